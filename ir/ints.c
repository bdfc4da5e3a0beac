/* Short lists of integers: shapes, permutations, and the views made of them. */
#include <string.h>

#include "ir/ops.h"

npuc_ints npuc_ints_filled(int count, int64_t value)
{
    npuc_ints list = {.count = count};
    for (int i = 0; i < count; i++)
        list.at[i] = value;
    return list;
}

npuc_ints npuc_ints_iota(int count)
{
    npuc_ints list = {.count = count};
    for (int i = 0; i < count; i++)
        list.at[i] = i;
    return list;
}

npuc_ints npuc_ints_of_shape(const npuc_type *type)
{
    npuc_ints list = {.count = type->rank};
    memcpy(list.at, type->dims, (size_t)type->rank * sizeof list.at[0]);
    return list;
}

bool npuc_ints_equal(const npuc_ints *a, const npuc_ints *b)
{
    return a->count == b->count && memcmp(a->at, b->at, (size_t)a->count * sizeof a->at[0]) == 0;
}

npuc_ints npuc_ints_permute(const npuc_ints *list, const npuc_ints *perm)
{
    /* A bad permutation from a file gets this far; the view's type rule then refuses it by name. */
    npuc_ints result = {.count = perm->count};
    for (int i = 0; i < perm->count; i++)
        result.at[i] = perm->at[i] >= 0 && perm->at[i] < list->count ? list->at[perm->at[i]] : 0;
    return result;
}

npuc_ints npuc_ints_invert(const npuc_ints *perm)
{
    npuc_ints inverse = {.count = perm->count};
    for (int i = 0; i < perm->count; i++)
        inverse.at[perm->at[i]] = i;
    return inverse;
}

npuc_view npuc_view_transposing(const npuc_type *type, const npuc_ints *perm)
{
    npuc_ints shape = npuc_ints_of_shape(type);
    return (npuc_view){.shape = npuc_ints_permute(&shape, perm),
                       .perm = *perm,
                       .start = npuc_ints_filled(perm->count, 0),
                       .step = npuc_ints_filled(perm->count, 1)};
}

bool npuc_view_is_transpose(const npuc_view *view, const npuc_type *type)
{
    for (int i = 0; i < view->perm.count; i++) {
        int64_t size = view->shape.at[i];
        if (size != type->dims[view->perm.at[i]] || (size > 1 && view->step.at[i] != 1))
            return false;
    }
    return true;
}

bool npuc_perm_keeps_order(const npuc_ints *perm, const npuc_ints *shape)
{
    int64_t previous = -1;
    for (int i = 0; i < perm->count; i++) {
        if (shape->at[perm->at[i]] == 1)
            continue;
        if (perm->at[i] < previous)
            return false;
        previous = perm->at[i];
    }
    return true;
}
