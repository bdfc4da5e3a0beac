/* dequantize(constant) = a float constant. It runs late, when no operator will take the grid any more. */
#include "ir/passes/fold.h"
#include "ir/passes/list.h"

static bool fold_dequantized(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    return node->op == NPUC_OP_DEQUANTIZE && npuc_fold_node(builder, node, options);
}

const npuc_pass npuc_pass_fold_dequantized = {
    .name = "fold-dequantized",
    .summary = "stores as floats the quantized constants that float operators read",
    .options = npuc_fold_options,
    .rewrite = fold_dequantized,
};
