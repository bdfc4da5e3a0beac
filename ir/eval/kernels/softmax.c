/* Softmax of float32 or float64 along one axis. */
#include "ir/eval/kernels/combine.h"

/* The sum has a loop of its own: it must go in order, and would keep the exponentials from vectorising. */
NPUC_INLINE void softmax_line(int32_t dtype, const void *x, void *result, ptrdiff_t start, ptrdiff_t size,
                              ptrdiff_t stride)
{
    double greatest = -NPUC_INFINITY, sum = 0;
    for (ptrdiff_t i = 0; i < size; i++)
        greatest =
            npuc_combine_reals(NPUC_BINARY_MAX, greatest, npuc_read_real(dtype, x, start + i * stride));
    for (ptrdiff_t i = 0; i < size; i++) {
        ptrdiff_t at = start + i * stride;
        npuc_write_real(dtype, result, at, npuc_real_exp(npuc_read_real(dtype, x, at) - greatest));
    }
    for (ptrdiff_t i = 0; i < size; i++)
        sum += npuc_read_real(dtype, result, start + i * stride);
    double factor = 1 / sum;
    for (ptrdiff_t i = 0; i < size; i++)
        npuc_write_real(dtype, result, start + i * stride,
                        npuc_read_real(dtype, result, start + i * stride) * factor);
}

void npuc_kernel_softmax(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_axis_params *p = params;
    (void)scratch;
    for (uint32_t item = begin; item < end; item++) {
        ptrdiff_t start = (ptrdiff_t)(item / p->inner) * p->size * p->inner + item % p->inner;
        softmax_line(p->dtype == NPUC_F64 ? NPUC_F64 : NPUC_F32, args[0], args[1], start, p->size, p->inner);
    }
}
