/* quantize(f(x) * m, scale) = quantize(f(x), scale / m) for a scalar m > 0, where f sums many elements and so
 * could take the grid. Quantizers for power-of-two hardware put such a factor after an average. */
#include <math.h>

#include "ir/passes/rewrite.h"

static bool sums_elements(const npuc_node *node)
{
    if (node->op == NPUC_OP_REDUCE)
        return node->attrs.reduce.function == NPUC_REDUCE_MEAN ||
               node->attrs.reduce.function == NPUC_REDUCE_SUM;
    return node->op == NPUC_OP_MATMUL || (npuc_match_window(node) && node->op != NPUC_OP_MAX_POOL);
}

static bool fold_scale(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    if (node->op != NPUC_OP_QUANTIZE || node->grid->count != 1)
        return false;
    double factor = 0;
    npuc_node *mul = npuc_node_input(node, 0), *sum = npuc_match_with_scalar(mul, NPUC_BINARY_MUL, &factor);
    if (sum == NULL || !sums_elements(sum) || !(factor > 0))
        return false;
    float scale = node->grid->scales[0] / (float)factor;
    if (!isnormal(scale))
        return false;

    npuc_grid *grid = npuc_builder_alloc(builder, 1, sizeof *grid);
    float *scales = npuc_builder_alloc(builder, 1, sizeof *scales);
    if (grid == NULL || scales == NULL)
        return false;
    scales[0] = scale;
    *grid = *node->grid;
    grid->scales = scales;
    npuc_node *scaled = npuc_build_quantize(builder, sum, grid);
    npuc_rewrite_absorb(builder, scaled, mul);
    return npuc_rewrite_replace(builder, node, scaled);
}

const npuc_pass npuc_pass_fold_scales = {
    .name = "fold-scales",
    .summary = "moves a scalar factor between an average, sum or product and its quantize into the scale",
    .rewrite = fold_scale,
};
