/* transpose(concat(transpose(a), transpose(b))) = concat(transpose(a), transpose(b)) with other permutations,
 * also across reshapes and tables. It is done if the last axis then stays last, because moving that one costs
 * several times as much as a copy of rows. */
#include "ir/passes/axes.h"
#include "ir/passes/rewrite.h"

enum {
    MAX_VISITS = 64 /* for one transpose, which keeps the pass linear */
};

/* transpose(reshape(x, shape), perm) */
typedef struct reordering {
    npuc_type shape;
    npuc_ints perm;
} reordering;

static bool keeps_last_axis(const reordering *order)
{
    int last = order->shape.rank - 1, taken = last;
    while (last > 0 && order->shape.dims[last] == 1)
        last--;
    while (taken > 0 && order->shape.dims[order->perm.at[taken]] == 1)
        taken--;
    return last < 0 || order->perm.at[taken] == last;
}

/* Makes `order` start from the operand of the transpose. */
static bool join_transpose(const npuc_node *transpose, reordering *order)
{
    npuc_ints undo = npuc_ints_invert(&transpose->attrs.view.perm), back;
    if (!npuc_perm_through_reshape(&transpose->type, &undo, &order->shape, &back))
        return false;
    npuc_ints shape = npuc_ints_of_shape(&order->shape), forth = npuc_ints_invert(&back);
    for (int axis = 0; axis < back.count; axis++)
        order->shape.dims[axis] = shape.at[back.at[axis]];
    order->perm = npuc_ints_permute(&forth, &order->perm);
    return true;
}

/* The axis of the shape that is the concat's own, or -1. */
static int joined_axis(const npuc_node *concat, const npuc_type *shape)
{
    const npuc_type *type = &concat->type;
    int own = (int)concat->attrs.axis;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == type->dims[own] &&
            npuc_type_product(shape, 0, axis) == npuc_type_product(type, 0, own))
            return axis;
    return -1;
}

static bool can_absorb(const npuc_node *node, reordering order, int *visits)
{
    if (++*visits > MAX_VISITS || npuc_node_sole_reader(node) == NULL || npuc_type_elements(&node->type) == 0)
        return false;
    if (npuc_match_transpose(node))
        return npuc_match_checked(npuc_node_input(node, 0)) && join_transpose(node, &order) &&
               keeps_last_axis(&order);
    if (node->op == NPUC_OP_RESHAPE || npuc_match_byte_function(node))
        return can_absorb(npuc_node_input(node, 0), order, visits);
    int axis = node->op == NPUC_OP_CONCAT ? joined_axis(node, &order.shape) : -1;
    for (size_t i = 0; axis >= 0 && i < node->input_count; i++) {
        order.shape.dims[axis] = npuc_node_input(node, i)->type.dims[node->attrs.axis];
        if (!can_absorb(npuc_node_input(node, i), order, visits))
            return false;
    }
    return axis >= 0;
}

static npuc_node *reordered(npuc_builder *builder, const npuc_node *node, reordering order)
{
    if (node->op == NPUC_OP_VIEW && join_transpose(node, &order)) {
        npuc_ints shape = npuc_ints_of_shape(&order.shape);
        builder->sources = node->sources;
        return npuc_build_transpose(builder, npuc_build_reshape(builder, npuc_node_input(node, 0), &shape),
                                    &order.perm);
    }
    if (node->op != NPUC_OP_CONCAT) {
        npuc_node *x = reordered(builder, npuc_node_input(node, 0), order);
        if (node->op != NPUC_OP_RESHAPE)
            return npuc_rewrite_copy_on(builder, node, x);
        npuc_rewrite_absorb(builder, x, node);
        return x;
    }
    npuc_node draft = *node;
    int axis = joined_axis(node, &order.shape);
    draft.attrs.axis = npuc_ints_invert(&order.perm).at[axis];
    npuc_operand *operands = npuc_rewrite_operands(builder, node);
    for (size_t i = 0; operands != NULL && i < node->input_count; i++) {
        order.shape.dims[axis] = operands[i].value->type.dims[node->attrs.axis];
        operands[i].value = reordered(builder, operands[i].value, order);
    }
    return npuc_rewrite_copy(builder, &draft, operands);
}

static bool raise_transpose(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    if (!npuc_match_transpose(node))
        return false;
    const npuc_node *x = npuc_node_input(node, 0);
    reordering order = {x->type, node->attrs.view.perm};
    int visits = 0;
    if (keeps_last_axis(&order) || !can_absorb(x, order, &visits))
        return false;
    npuc_node *raised = reordered(builder, x, order);
    npuc_rewrite_absorb(builder, raised, node);
    return npuc_rewrite_replace(builder, node, raised);
}

const npuc_pass npuc_pass_raise_transposes = {
    .name = "raise-transposes",
    .summary = "joins a transpose of the last axis with those that it undoes, across concats and reshapes",
    .rewrite = raise_transpose,
};
