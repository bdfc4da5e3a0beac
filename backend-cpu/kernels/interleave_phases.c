/* Sorts the phases of a transposed convolution into their pixels. */
#include "backend-cpu/kernels/vector.h"

npuc_kernel npuc_kernel_interleave_phases;

void npuc_kernel_interleave_phases(const void *params, void *const *args, void *scratch, uint32_t begin,
                                   uint32_t end)
{
    (void)scratch;
    const npuc_interleave_phases_params *p = params;
    const npuc_q8_axis *y = &p->y, *x = &p->x;
    size_t run_bytes = (size_t)p->group_bytes, group_bytes = run_bytes * y->stride * x->stride;
    uint8_t *to = (uint8_t *)args[1] + (size_t)begin * x->output * p->groups * run_bytes;
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        size_t row = item % (uint32_t)y->output + (size_t)y->pad_before;
        size_t first_pixel = ((size_t)(item / (uint32_t)y->output) * y->input + row / y->stride) * x->input;
        ROLLED_FOR (size_t column = (size_t)x->pad_before; column < (size_t)x->pad_before + x->output;
                    column++) {
            const uint8_t *from = (const uint8_t *)args[0] +
                                  (first_pixel + column / x->stride) * p->groups * group_bytes +
                                  (row % y->stride * x->stride + column % x->stride) * run_bytes;
            ROLLED_FOR (size_t group = 0; group < (size_t)p->groups; group++, to += run_bytes)
                __builtin_memcpy(to, from + group * group_bytes, run_bytes);
        }
    }
}
