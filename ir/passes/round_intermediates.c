/* quantize(g(f(x))) = quantize(g(round16(f(x)))) within one step, if the 16-bit grid is fine enough for that
 * on every input.
 *
 * A quantizer may leave floats between two operators: a Conv and its SiLU or Add, the parts of a three-input
 * Sum, the gates of a recurrent cell. An NPU has no floats, so each of them becomes a layer of its own, on
 * int16. The passes that follow form those layers. A region is rounded as a whole or not at all. */
#include <stdlib.h>

#include "ir/passes/regions.h"
#include "ir/passes/rewrite.h"

enum {
    MAX_MEMBERS = 256 /* Errors outgrow a step long before. */
};

/* Regions are sets that share a representative. */
typedef struct region_link {
    uint32_t parent;
    npuc_node *first, *next; /* the members in order: `first` is kept by the representative */
    bool is_open;            /* A float leaves it. */
} region_link;

static bool is_plain_grid(const npuc_grid *grid)
{
    return grid->count == 1 && npuc_dtype_is_8_or_16_bit(grid->dtype);
}

static bool is_member(const npuc_region_value *value)
{
    return value->role > NPUC_REGION_SOURCE;
}

static bool is_layer(const npuc_node *node)
{
    switch (node->op) {
    case NPUC_OP_CONV:
    case NPUC_OP_CONV_TRANSPOSE:
    case NPUC_OP_MATMUL: {
        const npuc_node *weights = npuc_node_input(node, 1);
        return weights->op == NPUC_OP_DEQUANTIZE && npuc_region_is_fixed(weights) &&
               npuc_dtype_size(weights->inputs[0].grid->dtype) == 1 &&
               (node->input_count < 3 || npuc_region_is_fixed(npuc_node_input(node, 2)));
    }
    case NPUC_OP_BINARY:
        return node->attrs.binary <= NPUC_BINARY_MUL || node->attrs.binary == NPUC_BINARY_MIN ||
               node->attrs.binary == NPUC_BINARY_MAX;
    case NPUC_OP_REDUCE:
        return node->attrs.reduce.function <= NPUC_REDUCE_MEAN;
    default:
        return node->op == NPUC_OP_AVERAGE_POOL;
    }
}

/* The one value that an elementwise node's operands are functions of, or NULL. */
static const npuc_node *common_argument(const npuc_node *node, const npuc_region_value *values)
{
    const npuc_node *argument = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        const npuc_node *operand = npuc_node_input(node, i), *own = values[operand->id].argument;
        if (npuc_region_is_fixed(operand) && npuc_type_elements(&operand->type) == 1)
            continue;
        if (own == NULL || (argument != NULL && argument != own))
            return NULL;
        argument = own;
    }
    return argument;
}

/* Errors are bounded by slopes, but here the least rounding of an argument can cause a whole jump. */
static bool jumps(const npuc_node *node)
{
    if (node->op == NPUC_OP_BINARY)
        return node->attrs.binary == NPUC_BINARY_MOD || node->attrs.binary == NPUC_BINARY_FMOD;
    return npuc_match_unary(node, NPUC_UNARY_SIGN) || npuc_match_unary(node, NPUC_UNARY_FLOOR) ||
           npuc_match_unary(node, NPUC_UNARY_CEIL) || npuc_match_unary(node, NPUC_UNARY_ROUND);
}

static npuc_region_role role_of(const npuc_node *node, const npuc_region_value *values)
{
    if (node->type.dtype != NPUC_F32 || !npuc_node_is_work(node) || npuc_region_is_fixed(node) ||
        npuc_type_elements(&node->type) == 0)
        return NPUC_REGION_OUTSIDE;
    if (node->op == NPUC_OP_DEQUANTIZE)
        return is_plain_grid(node->inputs[0].grid) ? NPUC_REGION_SOURCE : NPUC_REGION_OUTSIDE;
    size_t fixed = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const npuc_node *operand = npuc_node_input(node, i);
        fixed += npuc_region_is_fixed(operand);
        if (values[operand->id].role == NPUC_REGION_OUTSIDE && !npuc_region_is_fixed(operand))
            return NPUC_REGION_OUTSIDE;
    }
    if (fixed == node->input_count || npuc_node_has_grids(node))
        return NPUC_REGION_OUTSIDE;
    const npuc_node *first = npuc_node_input(node, 0);
    /* Such a clamp becomes the limits of the layer's grid. */
    if (npuc_match_unary(node, NPUC_UNARY_CLAMP) && values[first->id].role == NPUC_REGION_LAYER &&
        npuc_node_sole_reader(first) == node)
        return NPUC_REGION_LAYER;
    const npuc_node *argument =
        node->op == NPUC_OP_UNARY || node->op == NPUC_OP_BINARY ? common_argument(node, values) : NULL;
    if (argument != NULL)
        return jumps(node) && is_member(&values[argument->id]) ? NPUC_REGION_OUTSIDE : NPUC_REGION_FUNCTION;
    if (is_layer(node))
        return NPUC_REGION_LAYER;
    bool moves = (node->input_count == 1 || node->op == NPUC_OP_CONCAT) && npuc_match_movement(node);
    return moves ? NPUC_REGION_MOVE : NPUC_REGION_OUTSIDE;
}

/* Inside a function, only its end is stored. */
static bool reads_rounded(const npuc_use *use, const npuc_region_value *values)
{
    return values[use->value->id].role != NPUC_REGION_FUNCTION ||
           values[use->reader->id].role != NPUC_REGION_FUNCTION;
}

/* Whether it is one sum or product of a function's argument, which is a layer and not a table. */
static bool is_simple(const npuc_node *node, const npuc_region_value *values)
{
    return node->op == NPUC_OP_BINARY && node->attrs.binary <= NPUC_BINARY_MUL &&
           values[npuc_node_input(node, 0)->id].role != NPUC_REGION_FUNCTION &&
           values[npuc_node_input(node, 1)->id].role != NPUC_REGION_FUNCTION;
}

/* A table gets a 16-bit result even before a quantize, since straight segments fit 8-bit steps badly. */
static bool needs_rounding(const npuc_node *node, const npuc_region_value *values)
{
    npuc_region_role role = values[node->id].role;
    const npuc_node *reader = npuc_node_sole_reader(node);
    if (role == NPUC_REGION_MOVE)
        return node->op == NPUC_OP_CONCAT;
    if (reader != NULL && reader->op == NPUC_OP_QUANTIZE)
        return role == NPUC_REGION_FUNCTION && !is_simple(node, values);
    if (reader != NULL && reader->op == NPUC_OP_UNARY && values[reader->id].role == NPUC_REGION_LAYER)
        return false;
    NPUC_EACH_USE (use, node)
        if (reads_rounded(use, values))
            return true;
    return false;
}

static region_link *representative(region_link *links, uint32_t id)
{
    while (links[id].parent != id)
        id = links[id].parent = links[links[id].parent].parent;
    return &links[id];
}

static void find_regions(const npuc_graph *graph, npuc_region_value *values, region_link *links)
{
    NPUC_EACH_NODE (node, graph) {
        npuc_region_value *value = &values[node->id];
        value->role = role_of(node, values);
        if (value->role != NPUC_REGION_OUTSIDE)
            value->argument = value->role == NPUC_REGION_FUNCTION ? common_argument(node, values) : node;
        links[node->id].parent = node->id;
        for (size_t i = 0; is_member(value) && i < node->input_count; i++)
            if (is_member(&values[npuc_node_input(node, i)->id]))
                representative(links, npuc_node_input(node, i)->id)->parent =
                    representative(links, node->id)->parent;
    }
    for (npuc_node *node = graph->last; node != NULL; node = node->previous) {
        if (!is_member(&values[node->id]))
            continue;
        region_link *region = representative(links, node->id);
        links[node->id].next = region->first;
        region->first = node;
        values[node->id].is_rounded = needs_rounding(node, values);
        NPUC_EACH_USE (use, node)
            region->is_open |= use->reader->op == NPUC_OP_QUANTIZE ? !is_plain_grid(use->reader->grid)
                                                                   : !is_member(&values[use->reader->id]);
    }
}

static void round_member(npuc_builder *builder, npuc_node *node, const npuc_region_value *values)
{
    const npuc_grid *grid = npuc_grid_per_tensor(&builder->graph->arena, NPUC_I16, values[node->id].scale, 0);
    builder->before = node->next;
    builder->sources = (npuc_sources){0};
    npuc_node *quantize = npuc_build_quantize(builder, node, grid);
    npuc_node *rounded = npuc_build_dequantize(builder, quantize, grid);
    for (npuc_use *use = node->uses, *next; rounded != NULL && use != NULL; use = next) {
        next = use->next;
        if (use->reader != quantize && reads_rounded(use, values))
            npuc_use_set(use, rounded);
    }
}

static bool round_region(npuc_builder *builder, const region_link *region, const region_link *links,
                         npuc_region_value *values)
{
    npuc_node *members[MAX_MEMBERS];
    size_t count = 0, rounded = 0;
    for (npuc_node *node = region->first; node != NULL; node = links[node->id].next) {
        if (count == MAX_MEMBERS)
            return false;
        members[count++] = node;
        rounded += values[node->id].is_rounded;
    }
    if (rounded == 0 || !npuc_region_fits(builder, members, count, values))
        return false;
    for (size_t i = 0; i < count; i++) {
        members[i]->origins = NULL; /* It no longer holds the source's floats. */
        if (values[members[i]->id].is_rounded)
            round_member(builder, members[i], values);
    }
    return true;
}

static bool round_intermediates(npuc_builder *builder, const int64_t *options)
{
    (void)options;
    uint32_t count = builder->graph->id_limit;
    npuc_region_value *values = calloc(count + 1, sizeof *values);
    region_link *links = calloc(count + 1, sizeof *links);
    bool changed = false;
    if (values != NULL && links != NULL) {
        find_regions(builder->graph, values, links);
        for (uint32_t id = 0; id < count && builder->status == NPUC_OK; id++)
            changed |= links[id].first != NULL && !links[id].is_open &&
                       round_region(builder, &links[id], links, values);
    } else {
        npuc_builder_check(builder, npuc_out_of_memory(builder->err));
    }
    free(values);
    free(links);
    return changed;
}

const npuc_pass npuc_pass_round_intermediates = {
    .name = "round-intermediates",
    .summary =
        "for an NPU, gives the floats between two quantized operators a 16-bit grid that is fine enough",
    .run = round_intermediates,
    .for_integer_npu = true,
};
