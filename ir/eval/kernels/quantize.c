/* float32 to the integers of a grid. */
#include "ir/eval/kernels/regrid.h"

void npuc_kernel_quantize(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    (void)scratch;
    npuc_regrid(params, true, args, begin, end);
}
