/* The sum or difference of two 8-bit tensors of one shape. */
#include "backend-cpu/kernels/epilogue.h"

npuc_kernel npuc_kernel_add_q8;

void npuc_kernel_add_q8(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    (void)scratch;
    const npuc_add_q8_params *p = params;
    const uint8_t *a = args[0], *b = args[1];
    uint8_t *result = args[2];
    ROLLED_FOR (size_t at = (size_t)begin * NPUC_LANES; at < (size_t)end * NPUC_LANES; at += NPUC_LANES)
        store_lanes(result + at, add_quantized(load_centred(a + at, &p->a), b + at, &p->sum), (int32_t)at,
                    p->elements);
}
