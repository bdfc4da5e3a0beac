/* Picks slices along one axis, which is not empty. */
#include "base/checked.h"
#include "ir/eval/kernels/element.h"

void npuc_kernel_gather(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_lookup_params *p = params;
    const void *x = args[0], *indices = args[1];
    void *result = args[2];
    (void)scratch;
    for (uint32_t item = begin; item < end; item++) {
        int64_t index = npuc_read_integer(p->index_dtype, indices, item % p->count);
        index = npuc_clamp(index < 0 ? index + p->size : index, 0, p->size - 1);
        size_t slice = (size_t)(item / p->count) * p->size + (size_t)index;
        npuc_move_run(npuc_width_bytes(p->dtype), result, (size_t)item * p->inner, x, slice * p->inner,
                      p->inner);
    }
}
