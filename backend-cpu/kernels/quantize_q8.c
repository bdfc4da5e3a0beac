/* Quantizes float32 to 8 bits, and interleaves its planes on the way if there are several. */
#include "backend-cpu/kernels/vector.h"

typedef npuc_quantize_q8_params parameters;

enum {
    PLANES_IN_LANE = 4
};

INLINE u8x16 quantize(const parameters *p, const float *from)
{
    const npuc_q8 *q8 = &p->result;
    f32x16 reals = LOAD(f32x16, from) / p->scale;
    return round_to_bytes(
        clamp_reals(reals, (float)(q8->min - q8->zero_point), (float)(q8->max - q8->zero_point)), q8);
}

/* Up to four planes are joined in the lanes of `joined`, so that each pixel takes one copy. */
INLINE void interleave_planes(const parameters *p, const float *from, uint8_t *to, int32_t planes,
                              size_t pixels, uint32_t *joined)
{
    u32x16 lanes = 0;
    UNROLLED_FOR (int32_t plane = 0; plane < planes; plane++)
        lanes |= CONVERT(u32x16, quantize(p, from + (size_t)plane * p->pixels)) << 8 * plane;
    STORE(u32x16, joined, lanes);
    ROLLED_FOR (size_t pixel = 0; pixel < pixels; pixel++)
        __builtin_memcpy(to + pixel * p->planes, &joined[pixel], (size_t)planes);
}

npuc_kernel npuc_kernel_quantize_q8;

void npuc_kernel_quantize_q8(const void *params, void *const *args, void *scratch, uint32_t begin,
                             uint32_t end)
{
    const parameters *p = params;
    uint32_t batch_items = count_parts(p->pixels, NPUC_LANES);
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        size_t batch_start = (size_t)(item / batch_items) * p->planes * p->pixels;
        int32_t first = (int32_t)(item % batch_items * NPUC_LANES);
        const float *from = (const float *)args[0] + batch_start + first;
        uint8_t *to = (uint8_t *)args[1] + batch_start + (size_t)first * p->planes;
        if (p->planes == 1) {
            store_lanes(to, quantize(p, from), first, p->pixels);
            continue;
        }
        size_t pixels = (size_t)lesser(NPUC_LANES, p->pixels - first);
        size_t rest = (size_t)p->planes % PLANES_IN_LANE, whole = (size_t)p->planes - rest;
        ROLLED_FOR (size_t plane = 0; plane < whole; plane += PLANES_IN_LANE)
            interleave_planes(p, from + plane * p->pixels, to + plane, PLANES_IN_LANE, pixels, scratch);
        if (rest > 0)
            interleave_planes(p, from + whole * p->pixels, to + whole, (int32_t)rest, pixels, scratch);
    }
}
