/* Keeps track of where the imported graph's values lie while passes reshape and transpose them. */
#include <string.h>

#include "base/checked.h"
#include "ir/builder.h"

/* The coarsest shape that two shapes of one tensor are both made of, by merging neighbouring axes. */
typedef struct pieces {
    npuc_ints size, axis_in_a, axis_in_b;
} pieces;

static bool split_into_pieces(npuc_ints a, npuc_ints b, pieces *out)
{
    int count = 0;
    for (int i = 0, j = 0; i < a.count && j < b.count;) {
        int64_t size = npuc_min(a.at[i], b.at[j]);
        if (size == 0 || npuc_max(a.at[i], b.at[j]) % size != 0 || (size > 1 && count == NPUC_MAX_RANK))
            return false;
        if (size > 1) {
            out->size.at[count] = size;
            out->axis_in_a.at[count] = i;
            out->axis_in_b.at[count++] = j;
        }
        a.at[i] /= size;
        b.at[j] /= size;
        i += a.at[i] == 1;
        j += b.at[j] == 1;
    }
    out->size.count = out->axis_in_a.count = out->axis_in_b.count = count;
    return true;
}

/* The permutation of the pieces that goes with a permutation of the axes that they belong to. */
static npuc_ints permute_pieces(const npuc_ints *axis_of_piece, const npuc_ints *perm)
{
    npuc_ints result = {0};
    for (int i = 0; i < perm->count; i++)
        for (int piece = 0; piece < axis_of_piece->count; piece++)
            if (axis_of_piece->at[piece] == perm->at[i])
                result.at[result.count++] = piece;
    return result;
}

static bool transpose_origin(npuc_origin *origin, const npuc_ints *shape, const npuc_ints *perm)
{
    if (npuc_perm_keeps_order(perm, shape))
        return true;
    if (origin->selection != NULL)
        return false;
    if (npuc_perm_keeps_order(&origin->order, &origin->shape)) {
        origin->shape = *shape;
        origin->order = *perm;
        return true;
    }
    pieces parts;
    if (!split_into_pieces(npuc_ints_permute(&origin->shape, &origin->order), *shape, &parts))
        return false;
    npuc_ints undo = npuc_ints_invert(&origin->order);
    npuc_ints to_original = permute_pieces(&parts.axis_in_a, &undo);
    npuc_ints from_original = npuc_ints_invert(&to_original);
    npuc_ints onward = permute_pieces(&parts.axis_in_b, perm);
    origin->shape = npuc_ints_permute(&parts.size, &to_original);
    origin->order = npuc_ints_permute(&from_original, &onward);
    return true;
}

void npuc_builder_inherit_transposed(npuc_builder *builder, npuc_node *node, const npuc_node *old,
                                     const npuc_ints *shape, const npuc_ints *perm)
{
    for (const npuc_origin *origin = old->origins; origin != NULL; origin = origin->next) {
        npuc_origin *copy = npuc_builder_alloc(builder, 1, sizeof *copy);
        if (copy == NULL)
            return;
        *copy = *origin;
        copy->next = node->origins;
        if (transpose_origin(copy, shape, perm))
            node->origins = copy;
    }
}

void npuc_builder_inherit(npuc_builder *builder, npuc_node *node, const npuc_node *old)
{
    const npuc_ints none = {0};
    if (builder->status == NPUC_OK && node->origins == NULL)
        node->origins = old->origins; /* Lists only grow at the front, so they can be shared. */
    else
        npuc_builder_inherit_transposed(builder, node, old, &none, &none);
}

/* A size that is named needs no call of memcpy. */
static void copy_element(void *to, const void *from, size_t size)
{
    if (size == 1)
        memcpy(to, from, 1);
    else if (size == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, size);
}

void npuc_origin_restore(const npuc_origin *origin, const void *elements, void *original)
{
    const npuc_type *type = &origin->node->type;
    const npuc_selection *selection = origin->selection;
    int64_t count = npuc_type_elements(type), offset = 0, channel = 0;
    if (count > 0 && selection == NULL && npuc_perm_keeps_order(&origin->order, &origin->shape)) {
        memcpy(original, elements, npuc_type_bytes(type));
        return;
    }
    size_t size = npuc_dtype_size(type->dtype);
    npuc_ints strides = npuc_ints_filled(origin->shape.count, 1);
    for (int axis = strides.count - 1; axis > 0; axis--)
        strides.at[axis - 1] = strides.at[axis] * origin->shape.at[axis];
    strides = npuc_ints_permute(&strides, &origin->order);
    npuc_ints shape = npuc_ints_permute(&origin->shape, &origin->order), position = {0};

    for (int64_t i = 0, held = 0; i < count; i++) {
        if (selection == NULL || selection->is_held[channel])
            copy_element((char *)original + (size_t)offset * size,
                         (const char *)elements + (size_t)held++ * size, size);
        else if (selection->values[channel] != NPUC_VARIES)
            npuc_element_set_integer(original, type->dtype, offset, selection->values[channel]);
        if (selection != NULL && ++channel == selection->count)
            channel = 0;
        for (int axis = shape.count - 1; axis >= 0; axis--) {
            offset += strides.at[axis];
            if (++position.at[axis] < shape.at[axis])
                break;
            offset -= strides.at[axis] * shape.at[axis];
            position.at[axis] = 0;
        }
    }
}
