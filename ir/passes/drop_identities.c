/* f(x) = x for a reshape, view, pad, concat, cast or requantize that changes nothing. */
#include "ir/passes/rewrite.h"

static bool is_identity_requantize(const npuc_node *node)
{
    const npuc_grid *grid = node->grid, *earlier = npuc_node_input(node, 0)->grid;
    if (!npuc_requantize_only_clamps(node))
        return false;
    return npuc_grid_spans_type(grid) ||
           (earlier != NULL && grid->min <= earlier->min && grid->max >= earlier->max);
}

static bool is_identity(const npuc_node *node)
{
    if (!npuc_type_equal(&node->type, &npuc_node_input(node, 0)->type))
        return false;
    switch (node->op) {
    case NPUC_OP_RESHAPE:
    case NPUC_OP_PAD:
    case NPUC_OP_CONCAT:
    case NPUC_OP_CAST:
        return true;
    case NPUC_OP_VIEW:
        return npuc_match_still_view(node);
    case NPUC_OP_REQUANTIZE:
        return is_identity_requantize(node);
    default:
        return false;
    }
}

static bool drop_identity(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    return is_identity(node) && npuc_rewrite_bypass(builder, node);
}

const npuc_pass npuc_pass_drop_identities = {
    .name = "drop-identities",
    .summary = "removes each reshape, view, pad, concat, cast and requantize that changes nothing",
    .rewrite = drop_identity,
};
