/* Max and average pooling. A window that holds only padding gives the type's least value, or 0. */
#include "ir/eval/kernels/combine.h"
#include "ir/eval/kernels/span.h"

/* One item: its window, and where its results go. */
typedef struct window {
    npuc_span z, y, x;
    size_t outer;
    ptrdiff_t to;
} window;

NPUC_INLINE window find_window(const npuc_pool_params *p, uint32_t item)
{
    const npuc_window_axis *axes = p->axes;
    uint32_t row = item / axes[2].out, plane = row / axes[1].out;
    return (window){
        npuc_clip_window(axes[0], plane % axes[0].out), npuc_clip_window(axes[1], row % axes[1].out),
        npuc_clip_window(axes[2], item % axes[2].out), plane / axes[0].out, (ptrdiff_t)item * p->inner};
}

NPUC_INLINE void start_window(const npuc_pool_params *p, int32_t dtype, void *result, ptrdiff_t to,
                              double *sums)
{
    for (ptrdiff_t c = 0, inner = p->inner; c < inner; c++) {
        if (p->is_average)
            sums[c] = 0;
        else if (npuc_is_real(dtype))
            npuc_write_real(dtype, result, to + c, -NPUC_INFINITY);
        else
            npuc_write_integer(dtype, result, to + c, npuc_least(dtype));
    }
}

NPUC_INLINE void add_tap(const npuc_pool_params *p, int32_t dtype, const void *restrict x, ptrdiff_t from,
                         void *restrict result, ptrdiff_t to, double *restrict sums)
{
    for (ptrdiff_t c = 0, inner = p->inner; c < inner; c++) {
        if (p->is_average)
            sums[c] += npuc_read_real(dtype, x, from + c);
        else
            npuc_combine(NPUC_BINARY_MAX, dtype, result, to + c, result, to + c, x, from + c);
    }
}

NPUC_INLINE void pool_window(const npuc_pool_params *p, int32_t dtype, const void *x, void *result,
                             double *sums, window w)
{
    const npuc_window_axis *axes = p->axes;
    start_window(p, dtype, result, w.to, sums);
    for (size_t i = 0; i < w.z.count; i++) {
        size_t plane = w.outer * axes[0].in + w.z.first + i * axes[0].dilation;
        for (size_t j = 0; j < w.y.count; j++) {
            size_t row = plane * axes[1].in + w.y.first + j * axes[1].dilation;
            for (size_t k = 0; k < w.x.count; k++)
                add_tap(p, dtype, x, (row * axes[2].in + w.x.first + k * axes[2].dilation) * p->inner, result,
                        w.to, sums);
        }
    }
    uint32_t taps = w.z.count * w.y.count * w.x.count;
    for (ptrdiff_t c = 0; p->is_average && c < (ptrdiff_t)p->inner; c++)
        npuc_write_real(dtype, result, w.to + c, taps == 0 ? 0 : sums[c] / taps);
}

void npuc_kernel_pool(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_pool_params *p = params;
    for (uint32_t item = begin; item < end; item++) {
        if (p->dtype == NPUC_F32)
            pool_window(p, NPUC_F32, args[0], args[1], scratch, find_window(p, item));
        else
            pool_window(p, p->dtype, args[0], args[1], scratch, find_window(p, item));
    }
}
