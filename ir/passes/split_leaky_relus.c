/* quantize(leaky_relu(y)) = max(quantize(y), quantize(alpha * y)) for 0 < alpha <= 1, and the min for a
 * greater alpha, because quantizing never decreases. The second is a quantize of y with its scale divided by
 * alpha.
 *
 * AMD Quark leaves no rounding between an operator and its LeakyRelu, so y would have to be a float.
 * Computing it once for each grid keeps it on integers without adding a rounding. */
#include <math.h>

#include "ir/passes/rewrite.h"

static npuc_node *quantize_copy(npuc_builder *builder, const npuc_node *y, const npuc_grid *grid)
{
    return npuc_build_quantize(builder, npuc_rewrite_copy_on(builder, y, npuc_node_input(y, 0)), grid);
}

static bool split_leaky_relu(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    if (node->op != NPUC_OP_QUANTIZE || node->grid->count != 1 ||
        !npuc_dtype_is_8_or_16_bit(node->grid->dtype))
        return false;
    npuc_node *leaky = npuc_node_input(node, 0);
    if (!npuc_match_unary(leaky, NPUC_UNARY_LEAKY_RELU) || npuc_node_sole_reader(leaky) != node)
        return false;
    const npuc_node *y = npuc_node_input(leaky, 0);
    float alpha = (float)leaky->attrs.unary.alpha;
    if (!npuc_match_fusable(y) || npuc_node_sole_reader(y) != leaky || !(alpha > 0) ||
        !isnormal(node->grid->scales[0] / alpha))
        return false;

    /* The limits of a fused clamp are left to the maximum. */
    npuc_arena *arena = &builder->graph->arena;
    const npuc_grid *grid = node->grid;
    const npuc_grid *plain = npuc_grid_per_tensor(arena, grid->dtype, grid->scales[0], grid->zero_points[0]);
    const npuc_grid *sloped =
        npuc_grid_per_tensor(arena, grid->dtype, grid->scales[0] / alpha, grid->zero_points[0]);
    npuc_operand both[2] = {{quantize_copy(builder, y, plain), plain}};
    both[1] = (npuc_operand){quantize_copy(builder, y, sloped), plain};
    npuc_attrs choice = {.binary = alpha <= 1 ? NPUC_BINARY_MAX : NPUC_BINARY_MIN};
    npuc_node *chosen = npuc_build(builder, NPUC_OP_BINARY, &choice, both, NPUC_COUNT(both), grid);
    npuc_rewrite_absorb(builder, chosen, leaky);
    return npuc_rewrite_replace(builder, node, chosen);
}

const npuc_pass npuc_pass_split_leaky_relus = {
    .name = "split-leaky-relus",
    .summary = "turns a leaky relu of an unrounded result into the greater of two roundings of it",
    .rewrite = split_leaky_relu,
};
