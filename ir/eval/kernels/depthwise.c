/* A float32 convolution in which each channel is a group. A panel would serve a single filter and cost more
 * than it saves, so this adds one tap at a time to a whole row. */
#include "ir/eval/kernels/span.h"

NPUC_INLINE void add_tap(float *restrict sums, const float *restrict x, const float *restrict weights,
                         size_t positions, size_t stride, size_t inner)
{
    for (size_t i = 0; i < positions; i++)
        for (size_t c = 0; c < inner; c++)
            sums[i * inner + c] += x[i * stride * inner + c] * weights[c];
}

NPUC_INLINE void add_row(npuc_window_axis axis, float *sums, const float *x, const float *weights,
                         size_t inner)
{
    for (uint32_t tap = 0; tap < axis.size; tap++) {
        npuc_span span = npuc_clip_tap(axis, tap);
        if (span.count > 0)
            add_tap(sums + span.skipped * inner, x + span.first * inner, weights + tap * inner, span.count,
                    axis.stride, inner);
    }
}

NPUC_INLINE void convolve_row(const npuc_depthwise_params *p, void *const *args, uint32_t row, size_t inner)
{
    npuc_window_axis depth = p->axes[0], height = p->axes[1], width = p->axes[2];
    size_t outer = row / height.out / depth.out, channel = outer % p->planes;
    npuc_span z = npuc_clip_window(depth, row / height.out % depth.out),
              y = npuc_clip_window(height, row % height.out);
    float *sums = (float *)args[p->has_bias ? 3 : 2] + (size_t)row * width.out * inner;
    for (size_t i = 0; i < width.out; i++)
        for (size_t c = 0; c < inner; c++)
            sums[i * inner + c] = p->has_bias ? ((const float *)args[2])[channel + c] : 0;

    for (size_t i = 0; i < z.count; i++) {
        for (size_t j = 0; j < y.count; j++) {
            size_t from =
                (outer * depth.in + z.first + i * depth.dilation) * height.in + y.first + j * height.dilation;
            size_t taps = (channel * depth.size + z.skipped + i) * height.size + y.skipped + j;
            add_row(width, sums, (const float *)args[0] + from * width.in * inner,
                    (const float *)args[1] + taps * width.size * inner, inner);
        }
    }
}

void npuc_kernel_depthwise(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_depthwise_params *p = params;
    (void)scratch;
    for (uint32_t row = begin; row < end; row++) {
        if (p->inner == 1)
            convolve_row(p, args, row, 1);
        else
            convolve_row(p, args, row, p->inner);
    }
}
