/* sum(w * x) + bias = sum over the varying x of (w * x) + (bias + sum over the constant x of (w * x)), in
 * integers. So a channel need not be computed if all that read it have zero weights for it, or can take its
 * one value into their bias. channels.h finds such channels; this cuts them out. */
#include <string.h>

#include "ir/passes/channels.h"
#include "ir/passes/rewrite.h"

typedef struct cutter {
    npuc_builder *builder;
    const npuc_channels *known;
    npuc_node **cut; /* by id: the node that stands in for an old one, or NULL */
} cutter;

static bool shrinks(const npuc_bundle *bundle)
{
    return bundle != NULL && bundle->needed_count < bundle->count;
}

static npuc_node *cut_constant(npuc_builder *builder, npuc_node *constant, int axis,
                               const npuc_bundle *bundle)
{
    if (constant == NULL || !shrinks(bundle))
        return constant;
    npuc_type type = constant->type;
    type.dims[axis] = bundle->needed_count;
    size_t run = (size_t)npuc_type_product(&type, axis + 1, type.rank) * npuc_dtype_size(type.dtype);
    char *data = npuc_builder_alloc(builder, npuc_type_bytes(&type), 1), *to = data;
    const char *from = constant->data;
    for (int64_t outer = npuc_type_product(&type, 0, axis); data != NULL && outer > 0; outer--)
        for (int64_t channel = 0; channel < bundle->count; channel++, from += run)
            if (bundle->is_needed[channel])
                to = (char *)memcpy(to, from, run) + run;
    return npuc_build_constant(builder, &type, data);
}

static const npuc_grid *cut_grid(npuc_builder *builder, const npuc_grid *grid, const npuc_bundle *bundle)
{
    if (grid == NULL || grid->count == 1 || !shrinks(bundle))
        return grid;
    float *scales = npuc_builder_alloc(builder, (size_t)bundle->needed_count, sizeof *scales);
    int32_t *zero_points = npuc_builder_alloc(builder, (size_t)bundle->needed_count, sizeof *zero_points);
    if (builder->status != NPUC_OK)
        return NULL;
    for (int64_t channel = 0, kept = 0; channel < bundle->count; channel++)
        if (bundle->is_needed[channel]) {
            scales[kept] = grid->scales[channel];
            zero_points[kept++] = grid->zero_points[channel];
        }
    return npuc_rewrite_check_grid(builder,
                                   npuc_grid_per_channel(&builder->graph->arena, grid->dtype, grid->axis,
                                                         bundle->needed_count, scales, zero_points));
}

static int64_t dropped_sum(const npuc_product *product, const npuc_channels *operand, int64_t output)
{
    int64_t sum = 0;
    for (int64_t input = 0; input < product->inputs; input++)
        if (!operand->bundle->is_needed[input] && operand->values[input] != NPUC_VARIES)
            sum += npuc_channel_term(product, output, input, operand->values[input]);
    return sum;
}

/* Replaces `*bias`, which may be absent, if the dropped inputs add anything to an output that stays. */
static void fold_into_bias(npuc_builder *builder, const npuc_channels *own, const npuc_channels *operand,
                           npuc_operand *bias)
{
    const npuc_product *product = own->product;
    npuc_type type = {NPUC_I32, 1, {product->outputs}};
    int32_t *sums = npuc_builder_alloc(builder, (size_t)product->outputs, sizeof *sums);
    float *scales = npuc_builder_alloc(builder, (size_t)product->outputs, sizeof *scales);
    int32_t *zero_points = npuc_builder_alloc(builder, (size_t)product->outputs, sizeof *zero_points);
    bool changes = false;
    for (int64_t output = 0; builder->status == NPUC_OK && output < product->outputs; output++) {
        int64_t added = own->bundle->is_needed[output] ? dropped_sum(product, operand, output) : 0, whole;
        scales[output] = 1;
        if (added != 0 && npuc_product_whole_bias(product, output, &whole)) {
            changes = true;
            sums[output] = (int32_t)(whole + added);
            scales[output] = (float)npuc_product_step(product, output);
        } else if (bias->grid != NULL) {
            sums[output] = (int32_t)npuc_element_integer(bias->value->data, bias->value->type.dtype, output);
            scales[output] = npuc_grid_scale(bias->grid, output);
            zero_points[output] = npuc_grid_zero_point(bias->grid, output);
        }
    }
    if (changes)
        *bias = (npuc_operand){
            npuc_build_constant(builder, &type, sums),
            npuc_rewrite_check_grid(builder, npuc_grid_per_channel(&builder->graph->arena, NPUC_I32, 0,
                                                                   product->outputs, scales, zero_points))};
}

static void cut_product(const cutter *state, const npuc_node *node, npuc_node *draft, npuc_operand *operands)
{
    npuc_builder *builder = state->builder;
    const npuc_channels *own = &state->known[node->id],
                        *operand = &state->known[npuc_node_input(node, 0)->id];
    npuc_operand *weights = &operands[1], *bias = &operands[2];
    weights->value = cut_constant(builder, weights->value, own->product->output_axis, own->bundle);
    weights->grid = cut_grid(builder, weights->grid, own->bundle);
    if (own->product->is_depthwise) {
        draft->attrs.window.groups = own->bundle->needed_count;
    } else if (shrinks(operand->bundle)) {
        weights->value = cut_constant(builder, weights->value, own->product->input_axis, operand->bundle);
        fold_into_bias(builder, own, operand, bias);
    }
    *bias = (npuc_operand){cut_constant(builder, bias->value, 0, own->bundle),
                           cut_grid(builder, bias->grid, own->bundle)};
    draft->input_count = bias->value != NULL ? 3 : 2;
}

static void cut_attributes(npuc_builder *builder, const npuc_bundle *bundle, npuc_node *draft,
                           npuc_operand *operands)
{
    int last = draft->type.rank - 1;
    if (draft->op == NPUC_OP_RESHAPE)
        draft->attrs.shape.at[last] = bundle->needed_count;
    else if (draft->op == NPUC_OP_VIEW)
        draft->attrs.view.shape.at[last] = bundle->needed_count;
    else if (draft->op == NPUC_OP_RESIZE)
        draft->attrs.resize.shape.at[last] = bundle->needed_count;
    for (size_t i = 0; draft->op == NPUC_OP_BINARY && i < 2; i++)
        if (npuc_node_is_constant(operands[i].value) && npuc_channel_count(operands[i].value) > 1)
            operands[i].value = cut_constant(builder, operands[i].value, last, bundle);
}

static void inherit_selection(npuc_builder *builder, npuc_node *cut, const npuc_node *node,
                              const npuc_channels *own)
{
    const npuc_bundle *bundle = own->bundle;
    npuc_selection *selection = npuc_builder_alloc(builder, 1, sizeof *selection);
    bool *is_held = npuc_builder_alloc(builder, (size_t)bundle->count, sizeof *is_held);
    int32_t *values = npuc_builder_alloc(builder, (size_t)bundle->count, sizeof *values);
    if (builder->status != NPUC_OK)
        return;
    *selection =
        (npuc_selection){bundle->count, memcpy(is_held, bundle->is_needed, bundle->count * sizeof *is_held),
                         memcpy(values, own->values, bundle->count * sizeof *values)};
    cut->name = node->name;
    for (const npuc_origin *origin = node->origins; origin != NULL; origin = origin->next) {
        npuc_origin *copy = npuc_builder_alloc(builder, 1, sizeof *copy);
        if (copy == NULL)
            return;
        *copy = *origin;
        copy->selection = selection;
        copy->next = cut->origins;
        cut->origins = copy;
    }
}

static npuc_node *cut_node(const cutter *state, npuc_node *node)
{
    npuc_builder *builder = state->builder;
    const npuc_channels *own = &state->known[node->id];
    builder->before = node;
    npuc_operand *operands = npuc_rewrite_operands(builder, node);
    if (operands == NULL)
        return NULL;
    for (size_t i = 0; i < node->input_count; i++)
        if (shrinks(state->known[operands[i].value->id].bundle))
            operands[i].value = state->cut[operands[i].value->id];
    npuc_node draft = *node;
    if (own->product != NULL)
        cut_product(state, node, &draft, operands);
    else
        cut_attributes(builder, own->bundle, &draft, operands);
    npuc_node *cut = npuc_rewrite_copy(builder, &draft, operands);
    if (cut != NULL && shrinks(own->bundle))
        inherit_selection(builder, cut, node, own);
    return cut;
}

/* New nodes take over only at the end, so that until then every old node has its old operands. */
static bool cut_graph(const cutter *state)
{
    npuc_builder *builder = state->builder;
    uint32_t id_limit = builder->graph->id_limit;
    bool changed = false;
    for (npuc_node *node = builder->graph->first; node != NULL && builder->status == NPUC_OK;
         node = node->next) {
        const npuc_channels *own = &state->known[node->id];
        if (shrinks(own->bundle) ||
            (own->product != NULL && shrinks(state->known[npuc_node_input(node, 0)->id].bundle))) {
            state->cut[node->id] = cut_node(state, node);
            changed = true;
        }
    }
    NPUC_EACH_NODE (node, builder->graph)
        if (node->id < id_limit && state->cut[node->id] != NULL && !shrinks(state->known[node->id].bundle))
            npuc_builder_replace(builder, node, state->cut[node->id]);
    return changed;
}

static bool drop_channels(npuc_builder *builder, const int64_t *options)
{
    (void)options;
    npuc_arena scratch = {0};
    const cutter state = {builder, npuc_channels_analyse(&scratch, builder->graph),
                          NPUC_NEW(&scratch, npuc_node *, builder->graph->id_limit)};
    bool changed = false;
    if (state.known == NULL || state.cut == NULL)
        builder->status = npuc_out_of_memory(builder->err);
    else
        changed = cut_graph(&state);
    npuc_arena_release(&scratch);
    return changed;
}

const npuc_pass npuc_pass_drop_channels = {
    .name = "drop-channels",
    .summary = "removes channels that nothing reads, and folds constant ones into later biases",
    .run = drop_channels,
};
