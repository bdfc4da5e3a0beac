/* quantize(f(dequantize(a), ...)) = f with grids on its operands and result, which is how grids are defined.
 * Operands may also be float constants. The dequantizes are left to any other readers. */
#include "ir/passes/rewrite.h"

static bool fuse_grids(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    if (!npuc_match_fusable(node))
        return false;
    npuc_node *quantize = npuc_node_sole_reader(node);
    if (quantize == NULL || quantize->op != NPUC_OP_QUANTIZE)
        return false;
    npuc_operand *operands = npuc_rewrite_operands(builder, node);
    if (operands == NULL)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (operands[i].value->op == NPUC_OP_DEQUANTIZE)
            operands[i] =
                (npuc_operand){operands[i].value->inputs[0].value, operands[i].value->inputs[0].grid};

    npuc_node *fused =
        npuc_build(builder, node->op, &node->attrs, operands, node->input_count, quantize->grid);
    npuc_rewrite_absorb(builder, fused, quantize);
    for (size_t i = 0; i < node->input_count; i++)
        if (operands[i].grid != NULL)
            npuc_rewrite_absorb(builder, fused, npuc_node_input(node, i));
    return npuc_rewrite_replace(builder, quantize, fused);
}

const npuc_pass npuc_pass_fuse_grids = {
    .name = "fuse-grids",
    .summary = "gives an operator the grids of the dequantizes before it and the quantize after it",
    .rewrite = fuse_grids,
};
