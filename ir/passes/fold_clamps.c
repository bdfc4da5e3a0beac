/* quantize(clamp(x, a, b)) = quantize(x) limited to quantize(a) ... quantize(b), as quantize never decreases.
 */
#include "base/checked.h"
#include "ir/passes/rewrite.h"

static bool fold_clamp(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    npuc_node *clamp = npuc_node_input(node, 0);
    if (node->op != NPUC_OP_QUANTIZE || node->grid->count != 1 || !npuc_match_unary(clamp, NPUC_UNARY_CLAMP))
        return false;
    int32_t low = npuc_grid_quantize(node->grid, 0, (float)clamp->attrs.unary.alpha);
    int32_t high = npuc_grid_quantize(node->grid, 0, (float)clamp->attrs.unary.beta);
    const npuc_grid *grid =
        npuc_grid_with_limits(&builder->graph->arena, node->grid, (int32_t)npuc_min(low, high), high);
    npuc_node *limited = npuc_build_quantize(builder, npuc_node_input(clamp, 0), grid);
    npuc_rewrite_absorb(builder, limited, clamp);
    return npuc_rewrite_replace(builder, node, limited);
}

const npuc_pass npuc_pass_fold_clamps = {
    .name = "fold-clamps",
    .summary = "makes a clamp before a quantize the limits of its grid",
    .rewrite = fold_clamp,
};
