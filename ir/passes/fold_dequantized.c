/* dequantize(constant) = a float constant. It runs late, when no operator will take the grid any more.
 * The weights of a product with dequantized bytes stay, because the CPU multiplies both as integers. */
#include "ir/passes/fold.h"
#include "ir/passes/list.h"

static bool dequantizes_activation_bytes(const npuc_node *node)
{
    if (node->op != NPUC_OP_DEQUANTIZE || npuc_node_is_constant(npuc_node_input(node, 0)))
        return false;
    const npuc_grid *grid = node->inputs[0].grid;
    return grid->count == 1 && (grid->dtype == NPUC_I8 || grid->dtype == NPUC_U8);
}

static bool is_weights_for_bytes(const npuc_node *node)
{
    const npuc_node *reader = npuc_node_sole_reader(node);
    if (reader == NULL || npuc_dtype_size(node->inputs[0].grid->dtype) != 1 ||
        (reader->op != NPUC_OP_CONV && reader->op != NPUC_OP_CONV_TRANSPOSE && reader->op != NPUC_OP_MATMUL))
        return false;
    return npuc_node_input(reader, 1) == node && dequantizes_activation_bytes(npuc_node_input(reader, 0));
}

static bool fold_dequantized(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    return node->op == NPUC_OP_DEQUANTIZE && !is_weights_for_bytes(node) &&
           npuc_fold_node(builder, node, options);
}

const npuc_pass npuc_pass_fold_dequantized = {
    .name = "fold-dequantized",
    .summary = "stores as floats the quantized constants that float operators read",
    .options = npuc_fold_options,
    .rewrite = fold_dequantized,
};
