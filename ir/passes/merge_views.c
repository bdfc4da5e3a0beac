/* view(view(x)) = view(x): positions along an axis are linear in the index, and so is their composition.
 * Two transposes also meet across a reshape, if the second keeps whole the axes that it merges or splits. */
#include "ir/passes/axes.h"
#include "ir/passes/rewrite.h"

static npuc_view compose(const npuc_view *inner, const npuc_view *outer)
{
    npuc_view merged = *outer;
    for (int i = 0; i < outer->perm.count; i++) {
        int64_t axis = outer->perm.at[i];
        merged.perm.at[i] = inner->perm.at[axis];
        merged.start.at[i] = inner->start.at[axis] + outer->start.at[i] * inner->step.at[axis];
        merged.step.at[i] = outer->shape.at[i] == 1 ? 1 : outer->step.at[i] * inner->step.at[axis];
    }
    return merged;
}

/* Slices of one shared transpose would each become a transpose. */
static bool would_spread_transpose(const npuc_node *inner, const npuc_node *outer)
{
    return npuc_node_sole_reader(inner) == NULL && !npuc_perm_is_identity(&inner->attrs.view.perm) &&
           npuc_perm_is_identity(&outer->attrs.view.perm);
}

static bool would_lose_origin(const npuc_node *inner, const npuc_node *outer)
{
    return !npuc_match_transpose(inner) && !npuc_match_transpose(outer) && npuc_holds_needed_origin(inner);
}

static void take_over(npuc_builder *builder, npuc_node *merged, const npuc_node *inner,
                      const npuc_node *outer)
{
    bool is_last_reader = npuc_node_sole_reader(inner) != NULL;
    if (is_last_reader)
        npuc_rewrite_absorb(builder, merged, inner);
    bool is_needed = npuc_holds_needed_origin(inner);
    if (npuc_match_transpose(inner) && (is_last_reader || is_needed))
        npuc_rewrite_untranspose_origins(builder, npuc_node_input(inner, 0), inner);
    else if (is_needed)
        npuc_builder_inherit_transposed(builder, merged, inner, &inner->attrs.view.shape,
                                        &outer->attrs.view.perm);
}

/* transpose(reshape(x), p) = reshape(transpose(x, q)), which the walk then merges with the transpose x. */
static bool cross_reshape(npuc_builder *builder, npuc_node *outer, const npuc_node *reshape)
{
    npuc_node *inner = npuc_node_input(reshape, 0);
    npuc_ints perm;
    if (!npuc_match_transpose(outer) || !npuc_match_transpose(inner) ||
        npuc_node_sole_reader(reshape) == NULL || npuc_node_sole_reader(inner) == NULL ||
        !npuc_perm_through_reshape(&reshape->type, &outer->attrs.view.perm, &inner->type, &perm))
        return false;
    npuc_builder_inherit(builder, inner, reshape);
    npuc_node *raised = npuc_build_transpose(builder, inner, &perm);
    builder->sources = reshape->sources;
    return npuc_rewrite_replace(builder, outer,
                                npuc_build_reshape(builder, raised, &outer->attrs.view.shape));
}

static bool merge_views(npuc_builder *builder, npuc_node *outer, const int64_t *options)
{
    (void)options;
    const npuc_node *inner = npuc_node_input(outer, 0);
    if (inner->op == NPUC_OP_RESHAPE)
        return cross_reshape(builder, outer, inner);
    if (outer->op != NPUC_OP_VIEW || inner->op != NPUC_OP_VIEW || npuc_type_elements(&outer->type) == 0 ||
        would_spread_transpose(inner, outer) || would_lose_origin(inner, outer))
        return false;
    npuc_view view = compose(&inner->attrs.view, &outer->attrs.view);
    npuc_node *merged = npuc_build_view(builder, npuc_node_input(inner, 0), &view);
    take_over(builder, merged, inner, outer);
    return npuc_rewrite_replace(builder, outer, merged);
}

const npuc_pass npuc_pass_merge_views = {
    .name = "merge-views",
    .summary = "joins a view of a view, and two transposes around a reshape",
    .rewrite = merge_views,
};
