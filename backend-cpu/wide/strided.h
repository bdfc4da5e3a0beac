/* backend-cpu/wide/strided.h: a tensor as strides into another, and the index maps by which kernels walk it.
 * A set of axes is a mask, with bit 0 for the outermost. */
#ifndef NPUC_BACKEND_CPU_WIDE_STRIDED_H
#define NPUC_BACKEND_CPU_WIDE_STRIDED_H

#include "backend-cpu/lowering.h"
#include "backend-cpu/wide/kernels/parameters.h"

typedef struct npuc_strided {
    const npuc_node *stored; /* whose elements these are */
    npuc_type type;
    int64_t start, strides[NPUC_MAX_RANK]; /* in elements; 0 along an axis of size 1 */
} npuc_strided;

npuc_strided npuc_strided_dense(const npuc_node *stored, const npuc_type *type);

/* A view node, as strides into its operand. */
npuc_strided npuc_strided_view(const npuc_node *view);

void npuc_strided_swap(npuc_strided *tensor, int axis, int other_axis);

/* Where the tensor's first element lies. */
NPUC_MUST_USE npuc_status npuc_strided_place(npuc_cpu_lowering *lowering, const npuc_strided *tensor,
                                             npuc_cpu_place *out_place);

/* The axes from `begin` up to but not including `end`. */
static inline unsigned npuc_axes_between(int begin, int end)
{
    return end <= begin ? 0 : (1u << end) - (1u << begin);
}

int64_t npuc_axes_product(const npuc_type *shape, unsigned axes);

/* Maps an index that counts through those axes of `shape`. Neighbours that move as one become one term. */
npuc_index_map npuc_index_map_make(const npuc_type *shape, const int64_t *strides, unsigned axes);

/* Whether the map is the index times one stride, which for a single element is 0. */
static inline bool npuc_index_map_is_linear(const npuc_index_map *map)
{
    return map->count == 0 || (map->count == 1 && map->terms[0].divisor == 1 && map->terms[0].size == 0);
}

#endif
