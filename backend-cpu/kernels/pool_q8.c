/* The maximum, sum or mean of 8-bit windows. Padding is left out. */
#include "backend-cpu/kernels/vector.h"

typedef npuc_pool_q8_params parameters;

typedef struct span {
    int32_t first, count;
} span;

INLINE span clip_window(const npuc_q8_axis *axis, uint32_t position)
{
    int32_t start = (int32_t)position * axis->stride - axis->pad_before, first = greater(start, 0);
    return (span){first, lesser(start + axis->window, axis->input) - first};
}

INLINE u8x16 pool_window(const parameters *p, const uint8_t *corner, int32_t height, int32_t width)
{
    const npuc_q8_image *image = &p->image;
    u8x16 maxima = LOAD(u8x16, corner);
    i32x16 sums = -height * width * image->input.zero_point;
    ROLLED_FOR (size_t y = 0; y < (size_t)height; y++) {
        ROLLED_FOR (size_t x = 0; x < (size_t)width; x++) {
            u8x16 bytes = LOAD(u8x16, corner + (y * image->x.input + x) * image->channels);
            if (p->pooling == NPUC_POOLING_MAX)
                maxima = max_bytes(maxima, bytes, image->input.is_signed);
            else
                sums += widen_to_lanes(bytes, image->input.is_signed);
        }
    }
    if (p->pooling == NPUC_POOLING_MAX)
        return maxima;

    /* A true division, so that a mean halfway between two steps is seen to be a tie. */
    f32x16 reals = scale_reals(CONVERT(f32x16, sums), p->multiplier);
    return round_to_bytes(p->pooling == NPUC_POOLING_MEAN ? reals / (float)(height * width) : reals,
                          &p->result);
}

npuc_kernel npuc_kernel_pool_q8;

void npuc_kernel_pool_q8(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    (void)scratch;
    const parameters *p = params;
    const npuc_q8_image *image = &p->image;
    ROLLED_FOR (uint32_t pixel = begin; pixel < end; pixel++) {
        uint32_t row = pixel / (uint32_t)image->x.output, batch = row / (uint32_t)image->y.output;
        span y = clip_window(&image->y, row % (uint32_t)image->y.output);
        span x = clip_window(&image->x, pixel % (uint32_t)image->x.output);
        size_t corner = ((size_t)batch * image->y.input + y.first) * image->x.input + x.first;
        const uint8_t *from = (const uint8_t *)args[0] + corner * image->channels;
        uint8_t *to = (uint8_t *)args[1] + (size_t)pixel * image->channels;
        ROLLED_FOR (size_t channel = 0; channel < (size_t)image->channels; channel += NPUC_LANES)
            store_lanes(to + channel, pool_window(p, from + channel, y.count, x.count), (int32_t)channel,
                        image->channels);
    }
}
