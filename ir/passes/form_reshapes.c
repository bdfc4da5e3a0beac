/* view(x) = reshape(x), if the view only moves axes of size 1. */
#include "ir/passes/rewrite.h"

static bool form_reshape(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    if (!npuc_match_still_view(node))
        return false;
    return npuc_rewrite_replace(
        builder, node, npuc_build_reshape(builder, npuc_node_input(node, 0), &node->attrs.view.shape));
}

const npuc_pass npuc_pass_form_reshapes = {
    .name = "form-reshapes",
    .summary = "makes a view that moves no data a reshape",
    .rewrite = form_reshape,
};
