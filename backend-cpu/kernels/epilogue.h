/* backend-cpu/kernels/epilogue.h: turns sums of products into results. A residual that is added here
 * gives the bits that the add kernel would, because both use add_scaled. */
#ifndef NPUC_BACKEND_CPU_KERNELS_EPILOGUE_H
#define NPUC_BACKEND_CPU_KERNELS_EPILOGUE_H

#include "backend-cpu/kernels/vector.h"

INLINE f32x16 load_centred(const uint8_t *from, const npuc_q8 *q8)
{
    return CONVERT(f32x16, widen_to_lanes(LOAD(u8x16, from), q8->is_signed) - q8->zero_point);
}

/* Not yet rounded. */
INLINE f32x16 add_scaled(f32x16 centred_a, const uint8_t *b, const npuc_q8_sum *sum)
{
    return scale_reals(centred_a, sum->a_multiplier) +
           scale_reals(load_centred(b, &sum->b), sum->b_multiplier);
}

INLINE u8x16 add_quantized(f32x16 centred_a, const uint8_t *b, const npuc_q8_sum *sum)
{
    return round_to_bytes(add_scaled(centred_a, b, sum), &sum->result);
}

INLINE int32_t input_zero_point(const npuc_q8_image *image, void *const *args)
{
    return image->has_late_zero_point ? load_byte(args[NPUC_CONV_ZERO_POINT], image->input.is_signed)
                                      : image->input.zero_point;
}

/* What the sums start from. Short sums are taken around the zero point, and so need nothing to make up for
 * it. */
INLINE u32x16 load_offsets(const npuc_q8_image *image, int32_t dot, void *const *args,
                           const npuc_q8_channels *channels)
{
    u32x16 offsets = LOAD(u32x16, channels->offsets);
    if (!image->has_unit_offsets)
        return offsets;
    int32_t zero_point = input_zero_point(image, args) + npuc_q8_dot_shift(dot, image->input.is_signed);
    return offsets * (uint32_t)(dot == NPUC_DOT_SHORT ? 0 : zero_point);
}

/* Where 16 channels of a convolution go, and how they are scaled. */
typedef struct destination {
    const uint8_t *residual;
    uint8_t *result;
    size_t start;         /* in elements */
    int32_t first, total; /* of the group's channels */
    f32x16 multipliers, real_biases;
    npuc_q8 own;     /* the convolution's integers */
    npuc_q8_sum sum; /* if there is a residual */
} destination;

/* For the channels from `first` on, in the group that starts at `group_start` and has `total`. */
INLINE destination make_destination(const npuc_q8_epilogue *epilogue, void *const *args,
                                    const npuc_q8_channels *channels, size_t group_start, int32_t first,
                                    int32_t total)
{
    destination to = {.residual = args[NPUC_CONV_RESIDUAL],
                      .result = args[NPUC_CONV_RESULT],
                      .start = group_start + (size_t)first,
                      .first = first,
                      .total = total,
                      .multipliers = LOAD(f32x16, channels->multipliers),
                      .real_biases = LOAD(f32x16, channels->real_biases),
                      .own = epilogue->result,
                      .sum = epilogue->residual};
    const npuc_q8_epilogue *numbers = args[NPUC_CONV_EPILOGUE];
    to.sum.a_multiplier = numbers->residual.a_multiplier;
    to.sum.b_multiplier = numbers->residual.b_multiplier;
    if (epilogue->has_zero_points) {
        to.own.zero_point = numbers->result.zero_point;
        to.sum.b.zero_point = numbers->residual.b.zero_point;
        to.sum.result.zero_point = numbers->residual.result.zero_point;
    }
    return to;
}

INLINE void store_wide_lanes(const destination *to, size_t at, u32x16 lanes)
{
    uint32_t *result = (uint32_t *)to->result + to->start + at;
    if (to->total % NPUC_LANES == 0 || to->total - to->first >= NPUC_LANES) {
        STORE(u32x16, result, lanes);
    } else {
        u32x16 copy = lanes; /* as in store_lanes */
        __builtin_memcpy(result, &copy, (uint32_t)to->total % NPUC_LANES * sizeof *result);
    }
}

/* The result before its last rounding. */
INLINE f32x16 scale_sums(const npuc_q8_epilogue *epilogue, const destination *to, size_t at, u32x16 sums)
{
    f32x16 reals = CONVERT(f32x16, BITS(i32x16, sums)) * to->multipliers;
    if (epilogue->has_real_bias)
        reals += to->real_biases;
    if (!epilogue->has_residual)
        return reals;
    const npuc_q8 *q8 = &to->own;
    reals = clamp_reals(reals, (float)(q8->min - q8->zero_point), (float)(q8->max - q8->zero_point));
    return add_scaled(round_reals(reals), to->residual + to->start + at, &to->sum);
}

/* Of `count` neighbouring pixels, which is a constant. The sums include the offsets. */
INLINE void finish_pixels(const npuc_q8_epilogue *epilogue, const destination *to, size_t first_pixel,
                          const u32x16 *sums, size_t count)
{
    size_t stride = (size_t)epilogue->pixel_stride;
    const npuc_q8 *q8 = epilogue->has_residual ? &to->sum.result : &to->own;
    UNROLLED_FOR (size_t pixel = 0; pixel < count; pixel += 2) {
        size_t at = (first_pixel + pixel) * stride, at_once = pixel + 1 < count ? 2 : 1;
        f32x16 reals[2];
        u8x16 bytes[2];
        UNROLLED_FOR (size_t i = 0; i < at_once; i++)
            reals[i] = scale_sums(epilogue, to, at + i * stride, sums[pixel + i]);
        if (at_once == 2)
            round_two_to_bytes(reals, q8, bytes);
        else
            bytes[0] = round_to_bytes(reals[0], q8);

        UNROLLED_FOR (size_t i = 0; i < at_once; i++) {
            if (epilogue->form == NPUC_FORM_BYTES)
                store_lanes(to->result + to->start + at + i * stride, bytes[i], to->first, to->total);
            else
                store_wide_lanes(to, at + i * stride,
                                 epilogue->form == NPUC_FORM_REALS ? BITS(u32x16, reals[i])
                                                                   : sums[pixel + i]);
        }
    }
}

#endif
