/* reshape(reshape(x)) = reshape(x). */
#include "ir/passes/rewrite.h"

static bool merge_reshapes(npuc_builder *builder, npuc_node *outer, const int64_t *options)
{
    (void)options;
    const npuc_node *inner = npuc_node_input(outer, 0);
    if (outer->op != NPUC_OP_RESHAPE || inner->op != NPUC_OP_RESHAPE)
        return false;
    npuc_node *x = npuc_node_input(inner, 0), *merged = npuc_rewrite_copy_on(builder, outer, x);
    bool is_last_reader = npuc_node_sole_reader(inner) != NULL;
    if (is_last_reader)
        npuc_rewrite_absorb(builder, merged, inner);
    if (is_last_reader || npuc_holds_needed_origin(inner))
        npuc_builder_inherit(builder, x, inner);
    return npuc_rewrite_replace(builder, outer, merged);
}

const npuc_pass npuc_pass_merge_reshapes = {
    .name = "merge-reshapes",
    .summary = "joins a reshape of a reshape",
    .rewrite = merge_reshapes,
};
