/* (cast(q) - z) * s = dequantize(q, s, z), for an 8- or 16-bit q, a whole number z in its range and s > 0.
 * It goes a step at a time: the cast has scale 1, and on that scale the subtraction is exact. */
#include <math.h>

#include "ir/passes/rewrite.h"

static bool is_unit_dequantize(const npuc_node *node)
{
    if (node == NULL || node->op != NPUC_OP_DEQUANTIZE)
        return false;
    const npuc_grid *grid = node->inputs[0].grid;
    return grid->count == 1 && grid->scales[0] == 1 && npuc_dtype_is_8_or_16_bit(grid->dtype);
}

/* Replaces `node` by a dequantize of the integers that `reader` reads. */
static bool dequantize(npuc_builder *builder, npuc_node *node, const npuc_node *reader, double scale,
                       double zero_point)
{
    npuc_node *q = npuc_node_input(reader, 0);
    const npuc_dtype_info *info = npuc_dtype_describe(q->type.dtype);
    if (!isfinite(scale) || scale <= 0 || zero_point != floor(zero_point) || zero_point < (double)info->min ||
        zero_point > (double)info->max)
        return false;
    const npuc_grid *grid =
        npuc_grid_per_tensor(&builder->graph->arena, q->type.dtype, (float)scale, (int32_t)zero_point);
    npuc_node *formed = npuc_build_dequantize(builder, q, grid);
    npuc_rewrite_absorb(builder, formed, reader);
    return npuc_rewrite_replace(builder, node, formed);
}

static bool form_dequantize(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    if (node->op == NPUC_OP_CAST)
        return node->type.dtype == NPUC_F32 &&
               npuc_dtype_is_8_or_16_bit(npuc_node_input(node, 0)->type.dtype) &&
               dequantize(builder, node, node, 1, 0);
    if (node->op != NPUC_OP_BINARY)
        return false;
    double scalar = 0;
    const npuc_node *unit = npuc_match_with_scalar(node, node->attrs.binary, &scalar);
    if (!is_unit_dequantize(unit))
        return false;
    double zero_point = unit->inputs[0].grid->zero_points[0];
    switch (node->attrs.binary) {
    case NPUC_BINARY_ADD:
        return scalar == floor(scalar) && dequantize(builder, node, unit, 1, zero_point - scalar);
    case NPUC_BINARY_SUB:
        return scalar == floor(scalar) && dequantize(builder, node, unit, 1, zero_point + scalar);
    case NPUC_BINARY_MUL:
        return dequantize(builder, node, unit, scalar, zero_point);
    default:
        return false;
    }
}

const npuc_pass npuc_pass_form_dequantize = {
    .name = "form-dequantize",
    .summary = "recognises a dequantize that is spelt as cast, sub and mul",
    .rewrite = form_dequantize,
};
