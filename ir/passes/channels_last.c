/* f(x) = transpose(f'(transpose(x, p)), undo q), where f' is f with its axes renamed. Each node takes the
 * layout that was chosen for it, and between two nodes that agree the transposes cancel as they are made. */
#include "ir/passes/axes.h"
#include "ir/passes/layout.h"
#include "ir/passes/rewrite.h"

static bool is_added_transpose(const npuc_node *node)
{
    return npuc_match_transpose(node) && node->sources.count == 0 && node->origins == NULL;
}

/* `made` holds, for each of the first `id_limit` nodes, the last transpose of it, which readers share. */
typedef struct transposes {
    npuc_node **made;
    uint32_t id_limit;
} transposes;

static npuc_node *transposed(npuc_builder *builder, transposes *shared, npuc_node *x, const npuc_ints *perm)
{
    npuc_ints undo = npuc_ints_invert(perm);
    if (is_added_transpose(x) && npuc_ints_equal(&x->attrs.view.perm, &undo))
        return npuc_node_input(x, 0);
    if (npuc_perm_is_identity(perm) || npuc_type_elements(&x->type) == 1)
        return x;
    if (x->id >= shared->id_limit)
        return npuc_build_transpose(builder, x, perm);
    npuc_node **made = &shared->made[x->id];
    if (*made == NULL || !npuc_ints_equal(&(*made)->attrs.view.perm, perm))
        *made = npuc_build_transpose(builder, x, perm);
    return *made;
}

static const npuc_grid *transposed_grid(npuc_builder *builder, const npuc_grid *grid, const npuc_ints *perm)
{
    if (grid == NULL || grid->count == 1)
        return grid;
    npuc_ints place = npuc_ints_invert(perm);
    return npuc_rewrite_check_grid(
        builder, npuc_grid_with_axis(&builder->graph->arena, grid, (int)place.at[grid->axis]));
}

static npuc_ints transposed_axes(const npuc_ints *axes, const npuc_ints *perm)
{
    npuc_ints result = {0};
    for (int axis = 0; axis < perm->count; axis++)
        for (int i = 0; i < axes->count; i++)
            if (axes->at[i] == perm->at[axis])
                result.at[result.count++] = axis;
    return result;
}

static npuc_attrs transposed_attrs(const npuc_node *node, const npuc_ints *perm)
{
    const npuc_attrs *old = &node->attrs;
    npuc_attrs attrs = *old;
    switch (node->op) {
    case NPUC_OP_SOFTMAX:
    case NPUC_OP_CONCAT:
    case NPUC_OP_GATHER:
        attrs.axis = npuc_ints_invert(perm).at[old->axis];
        break;
    case NPUC_OP_REDUCE:
        attrs.reduce.axes = transposed_axes(&old->reduce.axes, perm);
        break;
    case NPUC_OP_PAD:
        attrs.pad.before = npuc_ints_permute(&old->pad.before, perm);
        attrs.pad.after = npuc_ints_permute(&old->pad.after, perm);
        break;
    case NPUC_OP_RESIZE:
        attrs.resize.shape = npuc_ints_permute(&old->resize.shape, perm);
        for (int axis = 0; axis < perm->count; axis++)
            attrs.resize.scales.at[axis] = old->resize.scales.at[perm->at[axis]];
        break;
    case NPUC_OP_RESHAPE:
        attrs.shape = npuc_ints_permute(&old->shape, perm);
        break;
    case NPUC_OP_VIEW: /* The operand's layout takes up the view's own permutation. */
        attrs.view =
            (npuc_view){npuc_ints_permute(&old->view.shape, perm), npuc_ints_iota(perm->count),
                        npuc_ints_permute(&old->view.start, perm), npuc_ints_permute(&old->view.step, perm)};
        break;
    default:
        if (npuc_match_window(node))
            attrs.window.channels_last = true;
    }
    return attrs;
}

static void change_layout(npuc_builder *builder, transposes *shared, npuc_node *node,
                          const npuc_layout *layout)
{
    builder->before = node;
    npuc_operand *operands = npuc_rewrite_operands(builder, node);
    for (size_t i = 0; operands != NULL && i < npuc_layout_operand_count(node); i++)
        operands[i] = (npuc_operand){transposed(builder, shared, operands[i].value, &layout->operands),
                                     transposed_grid(builder, operands[i].grid, &layout->operands)};
    npuc_node draft = *node;
    draft.attrs = transposed_attrs(node, &layout->result);
    draft.grid = transposed_grid(builder, node->grid, &layout->result);
    npuc_node *changed = npuc_rewrite_copy(builder, &draft, operands);
    if (changed == NULL)
        return;

    npuc_ints shape = npuc_ints_of_shape(&node->type), undo = npuc_ints_invert(&layout->result);
    npuc_builder_inherit_transposed(builder, changed, node, &shape, &layout->result);
    changed->name = node->name;
    node->name = NULL;
    node->origins = NULL;
    npuc_rewrite_replace(builder, node,
                         npuc_perm_is_identity(&undo) ? changed
                                                      : npuc_build_transpose(builder, changed, &undo));
}

static bool apply_layouts(npuc_builder *builder, const npuc_layout *layouts, transposes *shared)
{
    bool changed = false;
    for (npuc_node *node = builder->graph->first; node != NULL && builder->status == NPUC_OK;
         node = node->next) {
        const npuc_layout *layout = &layouts[node->id];
        if (!layout->is_chosen ||
            (npuc_perm_is_identity(&layout->result) && npuc_perm_is_identity(&layout->operands)))
            continue;
        change_layout(builder, shared, node, layout);
        changed = true;
    }
    return changed;
}

static bool channels_last(npuc_builder *builder, const int64_t *options)
{
    (void)options;
    npuc_arena scratch = {0};
    transposes shared = {NPUC_NEW(&scratch, npuc_node *, builder->graph->id_limit), builder->graph->id_limit};
    const npuc_layout *layouts = npuc_layouts_choose(&scratch, builder->graph);
    bool changed = false;
    if (layouts == NULL || shared.made == NULL)
        builder->status = npuc_out_of_memory(builder->err);
    else
        changed = apply_layouts(builder, layouts, &shared);
    npuc_arena_release(&scratch);
    return changed;
}

const npuc_pass npuc_pass_channels_last = {
    .name = "channels-last",
    .summary = "puts the channels last in convolutions and pools, and in all that connects them",
    .run = channels_last,
};
