/* slice(move(concat(a, b))) = move(a), if the slice takes just what came from a. Detection heads join boxes
 * and scores, move them about together, and part them again; apart, each can keep the layout that suits it.
 */
#include "ir/passes/axes.h"
#include "ir/passes/rewrite.h"

enum {
    MAX_VISITS = 64 /* for one slice, which keeps the pass linear */
};

typedef struct range {
    int axis;
    int64_t start, count;
} range;

static bool match_slice(const npuc_node *node, range *out)
{
    if (node->op != NPUC_OP_VIEW || !npuc_perm_is_identity(&node->attrs.view.perm))
        return false;
    const npuc_view *view = &node->attrs.view;
    int sliced = 0;
    for (int axis = 0; axis < node->type.rank; axis++) {
        if (view->step.at[axis] != 1)
            return false;
        if (node->type.dims[axis] != npuc_node_input(node, 0)->type.dims[axis]) {
            *out = (range){axis, view->start.at[axis], node->type.dims[axis]};
            sliced++;
        }
    }
    return sliced == 1 && npuc_type_elements(&node->type) > 0;
}

/* The operand of a concat along the range's axis that is just that range, or NULL. */
static npuc_node *whole_part(const npuc_node *concat, range wanted)
{
    for (size_t i = 0; i < concat->input_count && i < MAX_VISITS; i++) {
        npuc_node *part = npuc_node_input(concat, i);
        if (wanted.start == 0 && part->type.dims[wanted.axis] == wanted.count)
            return npuc_match_checked(part) ? part : NULL;
        wanted.start -= part->type.dims[wanted.axis];
    }
    return NULL;
}

/* The operands' axis that becomes this one of the result; -1 if a slice cannot pass the node. */
static int axis_before(const npuc_node *node, int axis)
{
    if (node->op == NPUC_OP_CONCAT || npuc_match_byte_function(node))
        return axis;
    if (node->op == NPUC_OP_RESHAPE || npuc_match_transpose(node))
        for (int before = 0; before < npuc_node_input(node, 0)->type.rank; before++)
            if (npuc_axis_after(node, before) == axis)
                return before;
    return -1;
}

static size_t data_operands(const npuc_node *node)
{
    return node->op == NPUC_OP_CONCAT ? node->input_count : 1;
}

static bool can_cut(const npuc_node *node, range wanted, int *visits)
{
    if (node->op == NPUC_OP_CONCAT && node->attrs.axis == wanted.axis)
        return whole_part(node, wanted) != NULL;
    wanted.axis = axis_before(node, wanted.axis);
    if (wanted.axis < 0)
        return false;
    for (size_t i = 0; i < data_operands(node); i++)
        if (++*visits > MAX_VISITS || npuc_node_sole_reader(npuc_node_input(node, i)) == NULL ||
            !can_cut(npuc_node_input(node, i), wanted, visits))
            return false;
    return true;
}

/* `heir` takes the sources of the concats that go. */
static npuc_node *cut(npuc_builder *builder, const npuc_node *node, range wanted, npuc_node *heir)
{
    if (node->op == NPUC_OP_CONCAT && node->attrs.axis == wanted.axis) {
        npuc_rewrite_absorb(builder, heir, node);
        return whole_part(node, wanted);
    }
    npuc_node draft = *node;
    if (node->op == NPUC_OP_RESHAPE)
        draft.attrs.shape.at[wanted.axis] = wanted.count;
    else if (node->op == NPUC_OP_VIEW)
        draft.attrs.view.shape.at[wanted.axis] = wanted.count;
    wanted.axis = axis_before(node, wanted.axis);
    npuc_operand *operands = npuc_rewrite_operands(builder, node);
    for (size_t i = 0; operands != NULL && i < data_operands(node); i++)
        operands[i].value = cut(builder, operands[i].value, wanted, heir);
    return npuc_rewrite_copy(builder, &draft, operands);
}

/* All readers rise together or none does, or the work on the way would be done twice. */
static bool raise_slices(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    range wanted;
    int64_t elements = 0;
    NPUC_EACH_USE (use, node) {
        int visits = 0;
        if (!match_slice(use->reader, &wanted) || !can_cut(node, wanted, &visits))
            return false;
        elements += npuc_type_elements(&use->reader->type);
    }
    if (elements > npuc_type_elements(&node->type))
        return false;
    while (node->uses != NULL && builder->status == NPUC_OK && match_slice(node->uses->reader, &wanted)) {
        npuc_node *slice = node->uses->reader, *part = cut(builder, node, wanted, slice);
        if (part != NULL && npuc_node_is_work(part))
            npuc_rewrite_absorb(builder, part, slice);
        npuc_rewrite_replace(builder, slice, part);
    }
    return true;
}

const npuc_pass npuc_pass_raise_slices = {
    .name = "raise-slices",
    .summary = "cancels slices against the concat that made their parts, across data movement",
    .rewrite = raise_slices,
};
