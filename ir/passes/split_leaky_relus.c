/* quantize(leaky_relu(y)) = max(quantize(y), quantize(alpha * y)) for 0 < alpha <= 1, and the min for a
 * greater alpha, because quantizing never decreases. The second is a quantize of y with its scale divided by
 * alpha.
 *
 * AMD Quark leaves no rounding between an operator and its LeakyRelu, so y would have to be a float.
 * Computing it once for each grid keeps it on integers without adding a rounding. A long sum is too costly
 * for that, so it is rounded once to a far finer grid, which the maximum then reads with two scales. */
#include <math.h>

#include "ir/passes/rewrite.h"

enum {
    MAX_REPEATED_TERMS =
        256, /* An NPU sums about so many in the time that it takes to narrow 16 bits twice. */
    WIDE_STEPS = 65000,
    LEAST_FINENESS = 16,
};

static int64_t count_terms(const npuc_node *y)
{
    if (y->op == NPUC_OP_MATMUL)
        return npuc_node_input(y, 0)->type.dims[npuc_node_input(y, 0)->type.rank - 1];
    const npuc_type *weights = y->op == NPUC_OP_CONV ? &npuc_node_input(y, 1)->type : NULL;
    return weights == NULL ? 1 : npuc_type_product(weights, 1, weights->rank);
}

static const npuc_grid *new_grid(npuc_builder *builder, npuc_dtype dtype, float scale, int32_t zero_point)
{
    return npuc_rewrite_check_grid(builder,
                                   npuc_grid_per_tensor(&builder->graph->arena, dtype, scale, zero_point));
}

static npuc_node *quantize_copy(npuc_builder *builder, const npuc_node *y, const npuc_grid *grid)
{
    return npuc_build_quantize(builder, npuc_rewrite_copy_on(builder, y, npuc_node_input(y, 0)), grid);
}

/* The limits of a fused clamp are left to the maximum. */
static void round_twice(npuc_builder *builder, const npuc_node *y, const npuc_grid *grid, float alpha,
                        npuc_operand both[2])
{
    const npuc_grid *plain = new_grid(builder, grid->dtype, grid->scales[0], grid->zero_points[0]);
    const npuc_grid *sloped = new_grid(builder, grid->dtype, grid->scales[0] / alpha, grid->zero_points[0]);
    both[0] = (npuc_operand){quantize_copy(builder, y, plain), plain};
    both[1] = (npuc_operand){quantize_copy(builder, y, sloped), plain};
}

/* The grid spans every y that the result does not saturate on. Returns false if that leaves it too coarse. */
static bool round_finely(npuc_builder *builder, const npuc_node *y, const npuc_grid *grid, float alpha,
                         npuc_operand both[2])
{
    double above = fmax(grid->max - grid->zero_points[0], 0) + 1;
    double below = (fmax(grid->zero_points[0] - grid->min, 0) + 1) / alpha,
           fineness = WIDE_STEPS / (above + below);
    float scale = (float)(grid->scales[0] / fineness);
    if (fineness < LEAST_FINENESS * fmax(alpha, 1) || !isnormal(scale) || !isnormal(scale * alpha))
        return false;
    int32_t zero_point = INT16_MIN + (int32_t)ceil(below * fineness);
    const npuc_grid *fine = new_grid(builder, NPUC_I16, scale, zero_point);
    both[0] = (npuc_operand){quantize_copy(builder, y, fine), fine};
    both[1] = (npuc_operand){both[0].value, new_grid(builder, NPUC_I16, scale * alpha, zero_point)};
    return true;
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

    const npuc_grid *grid = node->grid;
    npuc_operand both[2];
    if (count_terms(y) <= MAX_REPEATED_TERMS || !round_finely(builder, y, grid, alpha, both))
        round_twice(builder, y, grid, alpha, both);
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
