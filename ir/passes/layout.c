/* Layouts spread like a flood from the convolutions and pools, both up and down the graph. A value keeps the
 * first layout that reaches it, and a transpose is needed wherever the flood stops or meets itself. */
#include "ir/passes/layout.h"

#include "ir/passes/axes.h"
#include "ir/passes/match.h"

/* The flood crosses a later kind of node only when it can go nowhere else. Where two layouts must meet, they
 * then do so at a transpose of the model's own, which takes up the difference for free. */
typedef enum crossing {
    PLAIN,
    RESHAPE,
    TRANSPOSE,
    CROSSING_COUNT
} crossing;

typedef struct offer {
    const npuc_node *node;
    npuc_ints perm;
    bool was_reshaped;
} offer;

typedef struct flood {
    npuc_arena *arena;
    npuc_layout *layouts;
    bool *is_pinned;
    NPUC_LIST(offer) offers[CROSSING_COUNT];
    size_t taken[CROSSING_COUNT];
    bool failed;
} flood;

size_t npuc_layout_operand_count(const npuc_node *node)
{
    bool all = node->op == NPUC_OP_CONCAT || npuc_op_has(node->op, NPUC_OP_ELEMENTWISE);
    return all ? node->input_count : 1;
}

static crossing crossing_of(const npuc_node *node)
{
    if (node->op == NPUC_OP_RESHAPE)
        return RESHAPE;
    return node->op == NPUC_OP_VIEW && !npuc_perm_is_identity(&node->attrs.view.perm) ? TRANSPOSE : PLAIN;
}

static bool shapes_layout(const npuc_node *node)
{
    return npuc_match_window(node) || crossing_of(node) == TRANSPOSE;
}

/* Pins the quantizes that only plain float code parts from the inputs, and likewise the dequantizes before
 * the outputs. The flood stops there, so the transposes at the model's edges work on integers. */
static void pin_conversions(const npuc_graph *graph, bool *is_pinned, bool *is_inside)
{
    NPUC_EACH_NODE (node, graph) {
        bool inside =
            shapes_layout(node) || (node->op == NPUC_OP_DEQUANTIZE && npuc_match_stored(node) == NULL);
        for (size_t i = 0; i < node->input_count; i++)
            inside |= is_inside[npuc_node_input(node, i)->id];
        is_inside[node->id] = inside;
        is_pinned[node->id] = node->op == NPUC_OP_QUANTIZE && !inside;
    }
    for (const npuc_node *node = graph->last; node != NULL; node = node->previous) {
        bool inside = shapes_layout(node) || node->op == NPUC_OP_QUANTIZE;
        NPUC_EACH_USE (use, node)
            inside |= is_inside[use->reader->id];
        is_inside[node->id] = inside;
        is_pinned[node->id] |= node->op == NPUC_OP_DEQUANTIZE && !inside;
    }
}

/* A transpose that moves no data merges into the reshape, so it need not go further. */
static bool cross_reshape(const npuc_type *from, const npuc_ints *perm, const npuc_type *to,
                          npuc_ints *out_perm)
{
    npuc_ints shape = npuc_ints_of_shape(from);
    return !npuc_perm_keeps_order(perm, &shape) && npuc_perm_through_reshape(from, perm, to, out_perm);
}

/* Whether the node can compute its result in the offered layout, and in which it then reads its operands. */
static bool can_take(const offer *offered, npuc_ints *out_operands)
{
    const npuc_node *node = offered->node;
    int last = node->type.rank - 1;
    *out_operands = offered->perm;
    switch (node->op) {
    case NPUC_OP_RESHAPE:
        return cross_reshape(&node->type, &offered->perm, &npuc_node_input(node, 0)->type, out_operands);
    case NPUC_OP_VIEW:
        *out_operands = npuc_ints_permute(&node->attrs.view.perm, &offered->perm);
        return true;
    case NPUC_OP_GATHER:
        return npuc_node_input(node, 1)->type.rank == 1;
    case NPUC_OP_SOFTMAX: /* Past a reshape it is no image layer, and is best left along the last axis. */
        return !offered->was_reshaped || node->attrs.axis != last || offered->perm.at[last] == last;
    case NPUC_OP_TABLE:
    case NPUC_OP_CONCAT:
    case NPUC_OP_PAD:
    case NPUC_OP_REDUCE:
    case NPUC_OP_RESIZE:
        return true;
    default:
        return npuc_op_has(node->op, NPUC_OP_ELEMENTWISE);
    }
}

static void make_offer(flood *state, const npuc_node *crossed, offer offered)
{
    /* A pinned conversion still follows its float side, if the flood has come there by another way. */
    bool from_integers = (offered.node == crossed) == (offered.node->op == NPUC_OP_DEQUANTIZE);
    if (state->layouts[offered.node->id].is_chosen || (state->is_pinned[offered.node->id] && from_integers))
        return;
    offer *place = NPUC_PUSH(state->arena, &state->offers[crossing_of(crossed)]);
    state->failed |= place == NULL;
    offered.was_reshaped |= crossed->op == NPUC_OP_RESHAPE;
    if (place != NULL)
        *place = offered;
}

static void offer_to_reader(flood *state, const npuc_use *use, offer offered)
{
    const npuc_node *reader = offered.node = use->reader;
    npuc_ints perm = offered.perm;
    if ((size_t)(use - reader->inputs) >= npuc_layout_operand_count(reader))
        return;
    if (reader->op == NPUC_OP_VIEW) {
        npuc_ints undo = npuc_ints_invert(&reader->attrs.view.perm);
        offered.perm = npuc_ints_permute(&undo, &perm);
    }
    if (reader->op != NPUC_OP_RESHAPE ||
        cross_reshape(&use->value->type, &perm, &reader->type, &offered.perm))
        make_offer(state, reader, offered);
}

static void choose(flood *state, offer offered, const npuc_ints *operands)
{
    const npuc_node *node = offered.node;
    state->layouts[node->id] = (npuc_layout){true, offered.perm, *operands};
    for (size_t i = 0; i < npuc_layout_operand_count(node); i++)
        make_offer(state, node, (offer){npuc_node_input(node, i), *operands, offered.was_reshaped});
    NPUC_EACH_USE (use, node)
        offer_to_reader(state, use, offered);
}

static void spread(flood *state)
{
    for (int kind = 0; kind < CROSSING_COUNT;) {
        if (state->taken[kind] == state->offers[kind].count) {
            kind++;
            continue;
        }
        offer offered = state->offers[kind].items[state->taken[kind]++];
        npuc_ints operands;
        if (!state->layouts[offered.node->id].is_chosen && can_take(&offered, &operands))
            choose(state, offered, &operands);
        kind = 0;
    }
}

static npuc_ints channels_last(int rank)
{
    npuc_ints perm = npuc_ints_iota(rank);
    for (int axis = 1; axis < rank; axis++)
        perm.at[axis] = axis + 1 < rank ? axis + 1 : 1;
    return perm;
}

const npuc_layout *npuc_layouts_choose(npuc_arena *arena, const npuc_graph *graph)
{
    flood state = {arena, NPUC_NEW(arena, npuc_layout, graph->id_limit),
                   NPUC_NEW(arena, bool, graph->id_limit)};
    bool *is_inside = NPUC_NEW(arena, bool, graph->id_limit);
    if (state.layouts == NULL || state.is_pinned == NULL || is_inside == NULL)
        return NULL;
    pin_conversions(graph, state.is_pinned, is_inside);
    NPUC_EACH_NODE (node, graph) {
        if (!npuc_match_window(node) || node->attrs.window.channels_last)
            continue;
        npuc_ints perm = channels_last(node->type.rank);
        choose(&state, (offer){node, perm, false}, &perm);
    }
    spread(&state);
    return state.failed ? NULL : state.layouts;
}
