/* quantize(dequantize(q)) = requantize(q). */
#include "ir/passes/rewrite.h"

static bool form_requantize(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    const npuc_node *x = npuc_node_input(node, 0);
    if (node->op != NPUC_OP_QUANTIZE || x->op != NPUC_OP_DEQUANTIZE)
        return false;
    const npuc_operand operand = {npuc_node_input(x, 0), x->inputs[0].grid};
    npuc_node *requantize = npuc_build(builder, NPUC_OP_REQUANTIZE, NULL, &operand, 1, node->grid);
    npuc_rewrite_absorb(builder, requantize, x);
    return npuc_rewrite_replace(builder, node, requantize);
}

const npuc_pass npuc_pass_form_requantize = {
    .name = "form-requantize",
    .summary = "joins a dequantize and the quantize that reads it",
    .rewrite = form_requantize,
};
