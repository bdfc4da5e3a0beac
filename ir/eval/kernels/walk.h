/* ir/eval/kernels/walk.h: stepping through an npuc_walk. Freestanding. */
#ifndef NPUC_IR_EVAL_KERNELS_WALK_H
#define NPUC_IR_EVAL_KERNELS_WALK_H

#include "ir/eval/kernels/element.h"

/* Where one tensor's elements lie, for rows that differ only along axis 1. */
typedef struct npuc_rows {
    ptrdiff_t start, row_stride, stride;
} npuc_rows;

/* How many rows from `row` on, before `end`, differ only along axis 1. */
NPUC_INLINE uint32_t npuc_walk_run(const npuc_walk *walk, uint32_t row, uint32_t end)
{
    return npuc_min_u32(end - row, walk->dims[1] - row % walk->dims[1]);
}

NPUC_INLINE npuc_rows npuc_walk_rows(const npuc_walk *walk, int tensor, uint32_t row)
{
    const int32_t *strides = walk->strides[tensor];
    npuc_rows rows = {walk->starts[tensor], strides[1], strides[0]};
    for (uint32_t axis = 1; axis < walk->rank; axis++) {
        rows.start += (ptrdiff_t)(row % walk->dims[axis]) * strides[axis];
        row /= walk->dims[axis];
    }
    return rows;
}

NPUC_INLINE ptrdiff_t npuc_rows_at(npuc_rows rows, ptrdiff_t row, ptrdiff_t column)
{
    return rows.start + row * rows.row_stride + column * rows.stride;
}

#endif
