/* The integers of a grid to float32. */
#include "ir/eval/kernels/regrid.h"

void npuc_kernel_dequantize(const void *params, void *const *args, void *scratch, uint32_t begin,
                            uint32_t end)
{
    (void)scratch;
    npuc_regrid(params, false, args, begin, end);
}
