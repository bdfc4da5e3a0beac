/* A running sum or product along one axis. Reals are accumulated in double, in order. */
#include "ir/eval/kernels/combine.h"

void npuc_kernel_cumulate(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_axis_params p = *(const npuc_axis_params *)params;
    const int32_t function = p.function == NPUC_BINARY_MUL ? NPUC_BINARY_MUL : NPUC_BINARY_ADD;
    const void *x = args[0];
    void *result = args[1];
    (void)scratch;
    for (uint32_t item = begin; item < end; item++) {
        ptrdiff_t start = (ptrdiff_t)(item / p.inner) * p.size * p.inner + item % p.inner;
        double real = function == NPUC_BINARY_MUL;
        int64_t integer = function == NPUC_BINARY_MUL;
        for (ptrdiff_t i = 0; i < (ptrdiff_t)p.size; i++) {
            ptrdiff_t at = start + i * p.inner;
            if (npuc_is_real(p.dtype)) {
                real = npuc_combine_reals(function, real, npuc_read_real(p.dtype, x, at));
                npuc_write_real(p.dtype, result, at, real);
            } else {
                integer =
                    npuc_combine_integers(function, p.dtype, integer, npuc_read_integer(p.dtype, x, at));
                npuc_write_integer(p.dtype, result, at, integer);
            }
        }
    }
}
