/* Constants flow forward in one walk. Need flows backward from a work list, because residual connections tie
 * a layer's channels to those of layers before it; so each row of weights is looked at once at most. */
#include "ir/passes/channels.h"

#include <math.h>
#include <stdlib.h>

#include "base/checked.h"
#include "ir/passes/match.h"

enum {
    GROUP_CHANNELS = 8
};

typedef struct need {
    npuc_bundle *bundle;
    int64_t channel;
} need;

typedef struct analysis {
    npuc_arena *arena;
    npuc_channels *known;
    NPUC_LIST(need) pending;
    bool failed;
} analysis;

static void *allocate(analysis *state, int64_t count, size_t item_size)
{
    void *memory = npuc_arena_alloc(state->arena, (size_t)count, item_size);
    state->failed |= memory == NULL;
    return memory;
}

static npuc_bundle *bundle_of(const analysis *state, const npuc_node *node)
{
    npuc_bundle *bundle = state->known[node->id].bundle;
    for (; bundle != NULL && bundle->joined != NULL; bundle = bundle->joined)
        if (bundle->joined->joined != NULL)
            bundle->joined = bundle->joined->joined;
    return bundle;
}

static bool leaves_last_axis_alone(const npuc_node *node)
{
    const npuc_attrs *attrs = &node->attrs;
    int last = node->type.rank - 1;
    switch (node->op) {
    case NPUC_OP_TABLE:
    case NPUC_OP_REQUANTIZE:
    case NPUC_OP_RESHAPE:
    case NPUC_OP_BINARY:
    case NPUC_OP_PAD:
        return true;
    case NPUC_OP_MAX_POOL:
        return attrs->window.channels_last && npuc_match_movement(node);
    case NPUC_OP_AVERAGE_POOL:
        return attrs->window.channels_last && node->grid != NULL;
    case NPUC_OP_REDUCE:
        return npuc_match_movement(node) ||
               (attrs->reduce.function <= NPUC_REDUCE_MEAN && node->grid != NULL);
    case NPUC_OP_RESIZE:
        return attrs->resize.scales.at[last] == 1 && (node->grid != NULL || npuc_match_movement(node));
    case NPUC_OP_VIEW:
        return attrs->view.perm.at[last] == last && attrs->view.step.at[last] == 1;
    default:
        return false;
    }
}

static bool is_per_tensor(const npuc_grid *grid)
{
    return grid == NULL || grid->count == 1;
}

/* The operands that have the node's channels must be in bundles, or be constants that can be cut to match. */
static bool passes_channels(const analysis *state, const npuc_node *node, bool is_depthwise)
{
    if (node->type.rank == 0 || npuc_channel_count(node) < 2 || npuc_type_elements(&node->type) == 0 ||
        !npuc_dtype_is_8_or_16_bit(node->type.dtype) || !is_per_tensor(node->grid) ||
        !(is_depthwise || leaves_last_axis_alone(node)))
        return false;
    bool any = false;
    for (size_t i = 0; i < (node->op == NPUC_OP_BINARY ? 2 : 1); i++) {
        const npuc_node *x = npuc_node_input(node, i);
        bool is_whole = npuc_channel_count(x) == npuc_channel_count(node);
        bool is_bundled = is_whole && bundle_of(state, x) != NULL;
        if (!is_per_tensor(node->inputs[i].grid) || (is_whole && !is_bundled && !npuc_node_is_constant(x)))
            return false;
        any |= is_bundled;
    }
    return any;
}

static void join_operands(analysis *state, const npuc_node *node)
{
    npuc_channels *own = &state->known[node->id];
    for (size_t i = 0; i < (node->op == NPUC_OP_BINARY ? 2 : 1); i++) {
        npuc_bundle *other = bundle_of(state, npuc_node_input(node, i));
        if (other == NULL || other->count != npuc_channel_count(node) || other == own->bundle)
            continue;
        if (own->bundle == NULL)
            own->bundle = other;
        else
            other->joined = own->bundle;
    }
}

static void start_bundle(analysis *state, npuc_channels *own)
{
    const npuc_product *product = own->product;
    own->bundle = allocate(state, 1, sizeof *own->bundle);
    bool *is_needed = allocate(state, product->outputs, sizeof *is_needed);
    own->doubtful = allocate(state, product->inputs, sizeof *own->doubtful);
    if (state->failed)
        return;
    *own->bundle = (npuc_bundle){.count = product->outputs, .is_needed = is_needed};
    if (bundle_of(state, npuc_node_input(product->node, 0)) != NULL)
        for (; own->doubtful_count < product->inputs; own->doubtful_count++)
            own->doubtful[own->doubtful_count] = own->doubtful_count;
}

static void classify(analysis *state, const npuc_node *node)
{
    npuc_channels *own = &state->known[node->id];
    npuc_product product;
    bool is_product = npuc_match_product(node, &product);
    own->passes_channels = passes_channels(state, node, is_product && product.is_depthwise);
    if (!own->passes_channels && (!is_product || product.is_depthwise))
        return;
    own->values = allocate(state, npuc_channel_count(node), sizeof *own->values);
    own->product = is_product ? allocate(state, 1, sizeof product) : NULL;
    if (state->failed)
        return;
    if (is_product)
        *own->product = product;
    if (own->passes_channels)
        join_operands(state, node);
    else
        start_bundle(state, own);
    npuc_channels_find_values(state->known, node);
}

static void mark_needed(analysis *state, npuc_bundle *bundle, int64_t channel)
{
    if (bundle->is_needed[channel])
        return;
    bundle->is_needed[channel] = true;
    bundle->needed_count++;
    need *added = NPUC_PUSH(state->arena, &state->pending);
    state->failed |= added == NULL;
    if (added != NULL)
        *added = (need){bundle, channel};
}

/* Whether the bias of an output can take in what any of the doubtful inputs that are constant add to it. */
static bool bias_has_room(const npuc_channels *reader, const int32_t *values, int64_t output)
{
    const npuc_product *product = reader->product;
    int64_t reach;
    if (product->is_padded || !isnormal((float)npuc_product_step(product, output)) ||
        !npuc_product_whole_bias(product, output, &reach))
        return false;
    reach = llabs(reach);
    for (int64_t i = 0; i < reader->doubtful_count && reach <= INT32_MAX; i++)
        if (values[reader->doubtful[i]] != NPUC_VARIES)
            reach +=
                llabs(npuc_channel_term(product, output, reader->doubtful[i], values[reader->doubtful[i]]));
    return reach <= INT32_MAX;
}

static void need_inputs(analysis *state, npuc_channels *producer, int64_t output)
{
    const npuc_use *x = &producer->product->node->inputs[0];
    const npuc_channels *operand = &state->known[x->value->id];
    bool folds = producer->doubtful_count > 0 && bias_has_room(producer, operand->values, output);
    int64_t left = 0;
    for (int64_t i = 0; i < producer->doubtful_count; i++) {
        int64_t input = producer->doubtful[i];
        int32_t value = operand->values[input];
        if (operand->bundle->is_needed[input] || value == x->grid->zero_points[0])
            continue;
        npuc_weight_sums sums = npuc_product_weights(producer->product, output, input);
        if (sums.positive == sums.negative || (folds && value != NPUC_VARIES))
            producer->doubtful[left++] = input;
        else
            mark_needed(state, operand->bundle, input);
    }
    producer->doubtful_count = left;
}

static void spread_needs(analysis *state)
{
    while (state->pending.count > 0) {
        need next = state->pending.items[--state->pending.count];
        for (npuc_channels *at = next.bundle->producers; at != NULL; at = at->next_producer)
            need_inputs(state, at, next.channel);
    }
}

/* An origin can record only one choice of channels. */
static bool must_stay_whole(const analysis *state, const npuc_node *node)
{
    for (const npuc_origin *origin = node->origins; origin != NULL; origin = origin->next)
        if (origin->selection != NULL)
            return true;
    NPUC_EACH_USE (use, node) {
        const npuc_channels *reader = &state->known[use->reader->id];
        if (reader->bundle == NULL || (use != use->reader->inputs && use->reader->op != NPUC_OP_BINARY))
            return true;
    }
    return false;
}

/* No value may become empty, and both devices move whole groups of channels faster than a few less. Constant
 * channels are kept first, since they seldom need anything in turn. */
static void fill_up(analysis *state, const npuc_channels *own)
{
    npuc_bundle *bundle = own->bundle;
    int64_t least = npuc_max(bundle->needed_count, 1), whole = npuc_round_up(least, GROUP_CHANNELS);
    int64_t wanted = whole <= bundle->count ? whole : least;
    for (int64_t i = 0; i < 2 * bundle->count && bundle->needed_count < wanted; i++)
        if (i >= bundle->count || own->values[i] != NPUC_VARIES)
            mark_needed(state, bundle, i % bundle->count);
}

static void find_needs(analysis *state, const npuc_graph *graph)
{
    NPUC_EACH_NODE (node, graph) {
        npuc_channels *own = &state->known[node->id];
        own->bundle = bundle_of(state, node);
        if (own->bundle != NULL && !own->passes_channels) {
            own->next_producer = own->bundle->producers;
            own->bundle->producers = own;
        }
        if (own->bundle != NULL && must_stay_whole(state, node))
            for (int64_t channel = 0; channel < own->bundle->count; channel++)
                mark_needed(state, own->bundle, channel);
    }
    spread_needs(state);
    for (const npuc_node *node = graph->last; node != NULL; node = node->previous) {
        if (state->known[node->id].bundle != NULL)
            fill_up(state, &state->known[node->id]);
        spread_needs(state);
    }
}

const npuc_channels *npuc_channels_analyse(npuc_arena *arena, const npuc_graph *graph)
{
    analysis state = {arena, NPUC_NEW(arena, npuc_channels, graph->id_limit)};
    state.failed = state.known == NULL;
    for (const npuc_node *node = graph->first; node != NULL && !state.failed; node = node->next)
        classify(&state, node);
    if (!state.failed)
        find_needs(&state, graph);
    return state.failed ? NULL : state.known;
}
