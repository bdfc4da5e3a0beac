/* clamp(quantize(x)) = quantize(x) with narrower limits, for any node with a result grid and no other reader.
 * A requantize between grids of one meaning is such a clamp; an integer clamp that stays is written as one.
 */
#include <math.h>

#include "base/checked.h"
#include "ir/passes/rewrite.h"

typedef struct limits {
    int32_t min, max;
} limits;

static bool match_limits(const npuc_node *node, limits *out)
{
    if (!npuc_dtype_is_8_or_16_bit(node->type.dtype))
        return false;
    if (node->op == NPUC_OP_REQUANTIZE) {
        *out = (limits){node->grid->min, node->grid->max};
        return npuc_requantize_only_clamps(node);
    }
    if (!npuc_match_unary(node, NPUC_UNARY_CLAMP))
        return false;
    const npuc_dtype_info *info = npuc_dtype_describe(node->type.dtype);
    double low = fmax(node->attrs.unary.alpha, (double)info->min);
    double high = fmin(node->attrs.unary.beta, (double)info->max);
    if (low > high || low != floor(low) || high != floor(high))
        return false;
    *out = (limits){(int32_t)low, (int32_t)high};
    return true;
}

static bool narrow_producer(npuc_builder *builder, npuc_node *node, limits to)
{
    npuc_node *producer = npuc_node_input(node, 0);
    int32_t min = (int32_t)npuc_clamp(producer->grid->min, to.min, to.max);
    int32_t max = (int32_t)npuc_clamp(producer->grid->max, to.min, to.max);
    if (min == producer->grid->min && max == producer->grid->max)
        return npuc_rewrite_bypass(builder, node, npuc_node_input(node, 0));
    builder->before = producer;
    npuc_node *narrowed = npuc_rewrite_regrid(
        builder, producer, npuc_grid_with_limits(&builder->graph->arena, producer->grid, min, max));
    npuc_rewrite_absorb(builder, narrowed, node);
    return npuc_rewrite_replace(builder, node, narrowed);
}

static bool write_as_requantize(npuc_builder *builder, npuc_node *node, limits to)
{
    npuc_arena *arena = &builder->graph->arena;
    const npuc_grid *unit =
        npuc_rewrite_check_grid(builder, npuc_grid_per_tensor(arena, node->type.dtype, 1, 0));
    if (unit == NULL)
        return false;
    const npuc_operand operand = {npuc_node_input(node, 0), unit};
    const npuc_grid *grid =
        npuc_rewrite_check_grid(builder, npuc_grid_with_limits(arena, unit, to.min, to.max));
    return npuc_rewrite_replace(builder, node,
                                npuc_build(builder, NPUC_OP_REQUANTIZE, NULL, &operand, 1, grid));
}

static bool narrow_limits(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    limits to;
    if (!match_limits(node, &to))
        return false;
    const npuc_node *producer = npuc_node_input(node, 0);
    if (producer->grid != NULL && npuc_node_sole_reader(producer) != NULL)
        return narrow_producer(builder, node, to);
    return node->op == NPUC_OP_UNARY && write_as_requantize(builder, node, to);
}

const npuc_pass npuc_pass_narrow_limits = {
    .name = "narrow-limits",
    .summary = "makes a clamp of integers the limits of the grid that produces them",
    .rewrite = narrow_limits,
};
