#include "ir/passes/axes.h"

int npuc_axis_after(const npuc_node *node, int axis)
{
    const npuc_type *from = &npuc_node_input(node, 0)->type, *to = &node->type;
    if (npuc_type_elements(to) == 0)
        return -1;
    for (int i = 0; i < to->rank; i++) {
        if (node->op == NPUC_OP_VIEW && node->attrs.view.perm.at[i] == axis)
            return i;
        if (node->op == NPUC_OP_RESHAPE && to->dims[i] == from->dims[axis] &&
            npuc_type_product(to, 0, i) == npuc_type_product(from, 0, axis))
            return i;
    }
    return -1;
}

static bool has_boundary_at(const npuc_type *type, int64_t elements)
{
    for (int axis = 0; axis <= type->rank; axis++)
        if (npuc_type_product(type, 0, axis) == elements)
            return true;
    return false;
}

/* A reshape regroups runs of axes. Each axis gets the name of its run: the product of the sizes before it. */
static npuc_ints name_runs(const npuc_type *type, const npuc_type *other)
{
    npuc_ints runs = {.count = type->rank};
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t before = npuc_type_product(type, 0, axis);
        runs.at[axis] = axis == 0 || has_boundary_at(other, before) ? before : runs.at[axis - 1];
    }
    return runs;
}

/* The axes of `to` that are longer than 1, run by run in the order in which `perm` visits the runs. */
static npuc_ints order_by_runs(const npuc_type *from, const npuc_ints *perm, const npuc_type *to)
{
    npuc_ints from_runs = name_runs(from, to), to_runs = name_runs(to, from), order = {0};
    for (int i = 0; i < perm->count; i++) {
        int first = (int)perm->at[i];
        if (from->dims[first] == 1 || from_runs.at[first] != npuc_type_product(from, 0, first))
            continue;
        for (int axis = 0; axis < to->rank; axis++)
            if (to->dims[axis] != 1 && to_runs.at[axis] == from_runs.at[first])
                order.at[order.count++] = axis;
    }
    return order;
}

bool npuc_perm_through_reshape(const npuc_type *from, const npuc_ints *perm, const npuc_type *to,
                               npuc_ints *out_perm)
{
    if (npuc_type_elements(from) == 0)
        return false;
    npuc_ints whole_runs = npuc_ints_iota(to->rank), order = order_by_runs(from, perm, to);
    for (int axis = 0, next = 0; axis < to->rank; axis++)
        if (to->dims[axis] != 1)
            whole_runs.at[axis] = order.at[next++];

    /* The way back gives `perm` again only if it split no run. */
    npuc_ints back = order_by_runs(to, &whole_runs, from);
    for (int i = 0, next = 0; i < perm->count; i++)
        if (from->dims[perm->at[i]] != 1 && perm->at[i] != back.at[next++])
            return false;
    *out_perm = whole_runs;
    return true;
}

bool npuc_perm_is_identity(const npuc_ints *perm)
{
    npuc_ints identity = npuc_ints_iota(perm->count);
    return npuc_ints_equal(perm, &identity);
}
