/* The positions of the first elements of each line in sorted order. A heap holds the best so far, with the
 * worst of them on top, so that most elements take one comparison. */
#include "ir/eval/kernels/heap.h"

void npuc_kernel_sort(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_sort_params p = *(const npuc_sort_params *)params;
    for (uint32_t item = begin; item < end; item++) {
        ptrdiff_t outer = item / p.inner, inner = item % p.inner;
        npuc_heap heap = {scratch,
                          p.count,
                          p.dtype,
                          args[0],
                          outer * p.size * p.inner + inner,
                          p.inner,
                          p.descending != 0,
                          .last_on_top = true};
        for (uint32_t i = 0; i < p.count; i++)
            heap.positions[i] = i;
        npuc_heap_arrange(&heap);
        for (uint32_t i = p.count; i < p.size; i++)
            if (npuc_heap_precedes(&heap, i, heap.positions[0]))
                npuc_heap_sink(&heap, 0, i);
        int64_t *result = (int64_t *)args[1] + outer * p.count * p.inner + inner;
        for (size_t i = p.count; i-- > 0;)
            result[i * p.inner] = npuc_heap_pop(&heap);
    }
}
