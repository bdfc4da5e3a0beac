/* An elementwise function of two tensors that broadcast. */
#include "ir/eval/kernels/combine.h"
#include "ir/eval/kernels/walk.h"

NPUC_INLINE void combine_rows(const npuc_walk *walk, int32_t function, int32_t dtype, void *const *args,
                              uint32_t begin, uint32_t end)
{
    const void *a = args[0], *b = args[1];
    void *result = args[2];
    ptrdiff_t length = walk->dims[0];
    for (uint32_t row = begin, run; row < end; row += run) {
        npuc_rows a_rows = npuc_walk_rows(walk, 0, row), b_rows = npuc_walk_rows(walk, 1, row);
        run = npuc_walk_run(walk, row, end);
        for (ptrdiff_t i = 0; i < (ptrdiff_t)run; i++)
            for (ptrdiff_t j = 0; j < length; j++)
                npuc_combine(function, dtype, result, (row + i) * length + j, a, npuc_rows_at(a_rows, i, j),
                             b, npuc_rows_at(b_rows, i, j));
    }
}

void npuc_kernel_binary(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_binary_params *p = params;
    (void)scratch;
    /* Naming the common cases gives them loops of their own in the native build. */
    if (p->dtype == NPUC_F32 && p->function == NPUC_BINARY_ADD)
        combine_rows(&p->walk, NPUC_BINARY_ADD, NPUC_F32, args, begin, end);
    else if (p->dtype == NPUC_F32 && p->function == NPUC_BINARY_MUL)
        combine_rows(&p->walk, NPUC_BINARY_MUL, NPUC_F32, args, begin, end);
    else
        combine_rows(&p->walk, p->function, p->dtype, args, begin, end);
}
