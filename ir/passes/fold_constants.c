/* f(constants) = a constant. Quantized weights stay integers: a dequantize is kept, and so is a reshape or
 * view that it can still sink through. */
#include "ir/passes/axes.h"
#include "ir/passes/fold.h"
#include "ir/passes/rewrite.h"

static bool moves_quantized_weights(const npuc_node *node)
{
    const npuc_node *x = npuc_node_input(node, 0);
    if (x->op != NPUC_OP_DEQUANTIZE || (node->op != NPUC_OP_RESHAPE && node->op != NPUC_OP_VIEW))
        return false;
    const npuc_grid *grid = x->inputs[0].grid;
    return grid->count == 1 || npuc_axis_after(node, grid->axis) >= 0;
}

static bool fold_constant(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    if (node->op == NPUC_OP_DEQUANTIZE || moves_quantized_weights(node))
        return false;
    return npuc_fold_node(builder, node, options);
}

const npuc_pass npuc_pass_fold_constants = {
    .name = "fold-constants",
    .summary = "computes what depends on no input, but leaves quantized constants as integers",
    .options = npuc_fold_options,
    .rewrite = fold_constant,
};
