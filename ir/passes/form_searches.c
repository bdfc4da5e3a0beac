/* arg_max(dequantize(q)) = arg_max(q), and likewise arg_min, because with one scale a greater integer stands
 * for a greater real number. */
#include <math.h>

#include "ir/passes/rewrite.h"

static bool form_search(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    if (node->op != NPUC_OP_REDUCE || node->attrs.reduce.function < NPUC_REDUCE_ARG_MAX ||
        npuc_node_input(node, 0)->op != NPUC_OP_DEQUANTIZE)
        return false;
    const npuc_node *dequantize = npuc_node_input(node, 0);
    const npuc_grid *grid = dequantize->inputs[0].grid;
    /* Float32 keeps such integers apart, unless it overflows. */
    if (grid->count != 1 || !npuc_dtype_is_8_or_16_bit(grid->dtype) || !isfinite(grid->scales[0] * 65536.0f))
        return false;
    npuc_node *search = npuc_rewrite_copy_on(builder, node, npuc_node_input(dequantize, 0));
    npuc_rewrite_absorb(builder, search, dequantize);
    return npuc_rewrite_replace(builder, node, search);
}

const npuc_pass npuc_pass_form_searches = {
    .name = "form-searches",
    .summary = "makes the search for the index of an extreme read the quantized integers",
    .rewrite = form_search,
};
