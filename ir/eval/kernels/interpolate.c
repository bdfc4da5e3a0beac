/* Linear interpolation of float32 along one axis, at positions that the plan worked out. */
#include "ir/eval/kernels/element.h"

void npuc_kernel_interpolate(const void *params, void *const *args, void *scratch, uint32_t begin,
                             uint32_t end)
{
    const npuc_lookup_params *p = params;
    const npuc_sample *samples = args[1];
    size_t inner = p->inner;
    (void)scratch;
    for (uint32_t item = begin; item < end; item++) {
        npuc_sample sample = samples[item % p->count];
        const float *below =
            (const float *)args[0] + ((size_t)(item / p->count) * p->size + sample.below) * inner;
        float *result = (float *)args[2] + item * inner;
        if (sample.weight == 0) { /* There may be no next element. */
            npuc_move_run(sizeof(float), result, 0, below, 0, inner);
            continue;
        }
        for (size_t i = 0; i < inner; i++)
            result[i] = (1 - sample.weight) * below[i] + sample.weight * below[inner + i];
    }
}
