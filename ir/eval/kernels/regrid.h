/* ir/eval/kernels/regrid.h: onto a grid and off it, exactly as ONNX says. Freestanding. */
#ifndef NPUC_IR_EVAL_KERNELS_REGRID_H
#define NPUC_IR_EVAL_KERNELS_REGRID_H

#include "ir/eval/kernels/element.h"
#include "ir/eval/kernels/real.h"

/* The limits are whole numbers, so clamping first changes nothing, and keeps the value small enough for an
 * addition to round it. NaN gives the lower limit. */
NPUC_INLINE int32_t npuc_quantize_one(const npuc_grid_params *p, float real, float scale, int32_t zero_point)
{
    float steps = real / scale;
    if (p->dtype == NPUC_I32) {
        double q = npuc_real_round(steps) + zero_point;
        return q > p->max ? p->max : q > p->min ? (int32_t)q : p->min;
    }
    float low = (float)(p->min - zero_point), high = (float)(p->max - zero_point);
    steps = steps > low ? steps : low;
    steps = steps < high ? steps : high;
    return (int32_t)npuc_float_bits(steps + 0x1.8p23f) - (int32_t)npuc_float_bits(0x1.8p23f) + zero_point;
}

NPUC_INLINE float npuc_dequantize_one(int32_t dtype, int32_t q, float scale, int32_t zero_point)
{
    return (dtype == NPUC_I32 ? (float)((double)q - zero_point) : (float)(q - zero_point)) * scale;
}

/* Elements `begin` to `end`, whose scales and zero points lie `step` apart. */
NPUC_INLINE void npuc_regrid_run(const npuc_grid_params *p, bool quantizes, const void *restrict x,
                                 void *restrict result, const float *scales, const int32_t *zero_points,
                                 ptrdiff_t step, ptrdiff_t begin, ptrdiff_t end)
{
    for (ptrdiff_t i = begin; i < end; i++) {
        float scale = scales[(i - begin) * step];
        int32_t zero_point = zero_points[(i - begin) * step];
        if (quantizes) {
            /* The value is within the type's limits, so a 4-bit one needs no wrapping. */
            int32_t stored = npuc_width_bits(p->dtype) == 4 ? NPUC_I8 : p->dtype;
            npuc_write_integer(stored, result, i,
                               npuc_quantize_one(p, ((const float *)x)[i], scale, zero_point));
        } else {
            int32_t q = (int32_t)npuc_read_integer(p->dtype, x, i);
            ((float *)result)[i] = npuc_dequantize_one(p->dtype, q, scale, zero_point);
        }
    }
}

NPUC_INLINE void npuc_regrid_as(npuc_grid_params p, int32_t dtype, bool quantizes, void *const *args,
                                uint32_t begin, uint32_t end)
{
    p.dtype = dtype;
    if (p.channels == 1) {
        npuc_regrid_run(&p, quantizes, args[0], args[1], &p.scale, &p.zero_point, 0, begin, end);
        return;
    }
    for (uint32_t at = begin, run; at < end; at += run) {
        uint32_t channel = at / p.inner % p.channels;
        const float *scales = (const float *)args[1] + channel;
        const int32_t *zero_points = (const int32_t *)args[2] + channel;
        run = npuc_min_u32(end - at, p.inner == 1 ? p.channels - channel : p.inner - at % p.inner);
        if (p.inner == 1)
            npuc_regrid_run(&p, quantizes, args[0], args[3], scales, zero_points, 1, at, at + run);
        else
            npuc_regrid_run(&p, quantizes, args[0], args[3], scales, zero_points, 0, at, at + run);
    }
}

/* Naming the common types gives them vector loops in the native build too. */
NPUC_INLINE void npuc_regrid(const npuc_grid_params *p, bool quantizes, void *const *args, uint32_t begin,
                             uint32_t end)
{
    if (p->dtype == NPUC_I8)
        npuc_regrid_as(*p, NPUC_I8, quantizes, args, begin, end);
    else if (p->dtype == NPUC_U8)
        npuc_regrid_as(*p, NPUC_U8, quantizes, args, begin, end);
    else
        npuc_regrid_as(*p, p->dtype, quantizes, args, begin, end);
}

#endif
