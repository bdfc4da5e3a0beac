/* dequantize(constant) = a float constant. It runs late, when no operator will take the grid any more.
 * The weights of a product with dequantized bytes stay, because the CPU multiplies both as integers. */
#include "ir/passes/fold.h"
#include "ir/passes/list.h"

static bool dequantizes_bytes(const npuc_node *node)
{
    return node->op == NPUC_OP_DEQUANTIZE && npuc_dtype_size(node->inputs[0].grid->dtype) == 1;
}

static bool is_weights_for_bytes(const npuc_node *node)
{
    const npuc_node *reader = npuc_node_sole_reader(node);
    if (reader == NULL || !dequantizes_bytes(node) ||
        (reader->op != NPUC_OP_CONV && reader->op != NPUC_OP_CONV_TRANSPOSE && reader->op != NPUC_OP_MATMUL))
        return false;
    const npuc_node *x = npuc_node_input(reader, 0);
    return npuc_node_input(reader, 1) == node && dequantizes_bytes(x) && x->inputs[0].grid->count == 1 &&
           !npuc_node_is_constant(npuc_node_input(x, 0));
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
