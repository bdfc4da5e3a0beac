/* Writes rows to the places that the data name. Threads share out the columns, so updates keep their order.
 */
#include "ir/eval/kernels/combine.h"

NPUC_INLINE int32_t combiner(int32_t mode)
{
    switch (mode) {
    case NPUC_SCATTER_ADD:
        return NPUC_BINARY_ADD;
    case NPUC_SCATTER_MUL:
        return NPUC_BINARY_MUL;
    case NPUC_SCATTER_MIN:
        return NPUC_BINARY_MIN;
    default:
        return NPUC_BINARY_MAX;
    }
}

void npuc_kernel_scatter(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_scatter_params p = *(const npuc_scatter_params *)params;
    const int64_t *rows = args[0];
    const void *updates = args[1];
    void *result = args[2];
    (void)scratch;
    for (uint32_t i = 0; i < p.count; i++) {
        if ((uint64_t)rows[i] >= p.size)
            continue;
        ptrdiff_t to = (ptrdiff_t)rows[i] * p.columns, from = (ptrdiff_t)i * p.columns;
        for (ptrdiff_t j = begin; j < (ptrdiff_t)end; j++) {
            if (p.mode == NPUC_SCATTER_REPLACE)
                npuc_move(npuc_width_bytes(p.dtype), result, to + j, updates, from + j);
            else
                npuc_combine(combiner(p.mode), p.dtype, result, to + j, result, to + j, updates, from + j);
        }
    }
}
