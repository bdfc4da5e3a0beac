/* Looks each element up in a table that has an entry for every value of its type. */
#include "ir/eval/kernels/element.h"

NPUC_INLINE void look_up(npuc_table_params p, const void *x, const void *entries, void *result,
                         ptrdiff_t begin, ptrdiff_t end)
{
    for (ptrdiff_t i = begin; i < end; i++)
        npuc_move(p.entry_bytes, result, i, entries, (ptrdiff_t)npuc_read_integer(p.dtype, x, i) - p.least);
}

void npuc_kernel_table(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    (void)scratch;
    look_up(*(const npuc_table_params *)params, args[0], args[1], args[2], begin, end);
}
