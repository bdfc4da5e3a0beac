/* Divides each region into bins, and pools bilinear samples of each bin. The arithmetic is float32. */
#include "base/checked.h"
#include "ir/eval/kernels/element.h"

/* One axis of a region. */
typedef struct bins {
    float start, width;
    uint32_t samples, size;
} bins;

typedef struct sample {
    uint32_t below, above;
    float weight; /* of the element above */
    bool is_inside;
} sample;

NPUC_INLINE bins divide(const npuc_roi_params *p, const float *region, int axis)
{
    bins along = {region[1 - axis], region[3 - axis] / (float)p->out[axis], p->samples, p->in[axis]};
    if (along.samples == 0 && along.width > 0) {
        float width = along.width < NPUC_MAX_ROI_SAMPLES ? along.width : NPUC_MAX_ROI_SAMPLES;
        along.samples = (uint32_t)width + ((float)(uint32_t)width < width);
    }
    return along;
}

NPUC_INLINE sample locate(bins along, uint32_t bin, uint32_t index)
{
    float at =
        along.start + (float)bin * along.width + ((float)index + 0.5f) * along.width / (float)along.samples;
    if (!(at >= -1 && at <= (float)along.size))
        return (sample){0};
    at = at > 0 ? at : 0;
    uint32_t below = (uint32_t)at, last = along.size - 1;
    return below >= last ? (sample){last, last, 0, true}
                         : (sample){below, below + 1, at - (float)below, true};
}

NPUC_INLINE float pool_two(bool takes_max, float a, float b)
{
    return !takes_max ? a + b : b > a ? b : a;
}

/* ONNX takes the greatest of the four weighted corners where the average takes their sum. */
NPUC_INLINE float read_sample(const npuc_roi_params *p, const float *plane, sample y, sample x)
{
    if (!y.is_inside || !x.is_inside)
        return 0;
    const float *upper = plane + (size_t)y.below * p->in[1], *lower = plane + (size_t)y.above * p->in[1];
    float value = (1 - y.weight) * (1 - x.weight) * upper[x.below];
    value = pool_two(p->takes_max, value, (1 - y.weight) * x.weight * upper[x.above]);
    value = pool_two(p->takes_max, value, y.weight * (1 - x.weight) * lower[x.below]);
    return pool_two(p->takes_max, value, y.weight * x.weight * lower[x.above]);
}

NPUC_INLINE float pool_bin(const npuc_roi_params *p, const float *plane, bins rows, bins columns,
                           uint32_t bin)
{
    float total = 0;
    for (uint32_t i = 0; i < rows.samples; i++) {
        sample y = locate(rows, bin / p->out[1], i);
        for (uint32_t j = 0; j < columns.samples; j++) {
            float value = read_sample(p, plane, y, locate(columns, bin % p->out[1], j));
            total = i + j == 0 ? value : pool_two(p->takes_max, total, value);
        }
    }
    uint32_t count = rows.samples * columns.samples;
    return p->takes_max || count == 0 ? total : total / (float)count;
}

void npuc_kernel_roi_align(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_roi_params *p = params;
    uint32_t bin_count = p->out[0] * p->out[1];
    (void)scratch;
    for (uint32_t item = begin; item < end; item++) {
        const float *region = (const float *)args[1] + (size_t)(item / p->channels) * 4;
        size_t image = (size_t)npuc_clamp(((const int64_t *)args[2])[item / p->channels], 0, p->images - 1);
        const float *plane =
            (const float *)args[0] + (image * p->channels + item % p->channels) * p->in[0] * p->in[1];
        bins rows = divide(p, region, 0), columns = divide(p, region, 1);
        for (uint32_t bin = 0; bin < bin_count; bin++)
            ((float *)args[3])[(size_t)item * bin_count + bin] = pool_bin(p, plane, rows, columns, bin);
    }
}
