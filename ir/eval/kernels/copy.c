/* A strided copy: views, reshapes, and each part of a concatenation. */
#include "ir/eval/kernels/walk.h"

NPUC_INLINE void copy_rows(uint32_t bytes, void *restrict result, npuc_rows to, const void *restrict x,
                           npuc_rows from, ptrdiff_t rows, ptrdiff_t length)
{
    if (length == 1 && from.row_stride == 1 && to.row_stride == 1) {
        npuc_move_run(bytes, result, to.start, x, from.start, rows);
    } else if (length >= 8 && from.stride == 1 && to.stride == 1) {
        for (ptrdiff_t i = 0; i < rows; i++)
            npuc_move_run(bytes, result, npuc_rows_at(to, i, 0), x, npuc_rows_at(from, i, 0), length);
    } else {
        for (ptrdiff_t i = 0; i < rows; i++)
            for (ptrdiff_t j = 0; j < length; j++)
                npuc_move(bytes, result, npuc_rows_at(to, i, j), x, npuc_rows_at(from, i, j));
    }
}

void npuc_kernel_copy(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_copy_params *p = params;
    (void)scratch;
    for (uint32_t row = begin, run; row < end; row += run) {
        run = npuc_walk_run(&p->walk, row, end);
        copy_rows(p->element_bytes, args[1], npuc_walk_rows(&p->walk, 1, row), args[0],
                  npuc_walk_rows(&p->walk, 0, row), run, p->walk.dims[0]);
    }
}
