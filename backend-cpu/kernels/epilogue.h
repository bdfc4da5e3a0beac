/* backend-cpu/kernels/epilogue.h: turns sums of products into 8-bit results. A residual that is added here
 * gives the bits that the add kernel would, because both use add_quantized. */
#ifndef NPUC_BACKEND_CPU_KERNELS_EPILOGUE_H
#define NPUC_BACKEND_CPU_KERNELS_EPILOGUE_H

#include "backend-cpu/kernels/vector.h"

INLINE f32x16 load_centred(const uint8_t *from, const npuc_q8 *q8)
{
    return CONVERT(f32x16, widen_to_lanes(LOAD(u8x16, from), q8->is_signed) - q8->zero_point);
}

INLINE u8x16 add_quantized(f32x16 centred_a, const uint8_t *b, const npuc_q8_sum *sum)
{
    f32x16 reals = centred_a * sum->a_multiplier + load_centred(b, &sum->b) * sum->b_multiplier;
    return round_to_bytes(reals, &sum->result);
}

/* Where 16 channels of a convolution go, and how they are scaled. */
typedef struct destination {
    const uint8_t *residual;
    uint8_t *result;
    int32_t first, total; /* of the group's channels */
    f32x16 multipliers, real_biases;
} destination;

/* For the channels from `first` on, in the group that starts at `group_first` and has `total`. */
INLINE destination make_destination(void *const *args, const npuc_q8_channels *channels, int32_t group_first,
                                    int32_t first, int32_t total)
{
    return (destination){.residual = (const uint8_t *)args[NPUC_CONV_RESIDUAL] + group_first + first,
                         .result = (uint8_t *)args[NPUC_CONV_RESULT] + group_first + first,
                         .first = first,
                         .total = total,
                         .multipliers = LOAD(f32x16, channels->multipliers),
                         .real_biases = LOAD(f32x16, channels->real_biases)};
}

/* `sums` includes the offsets. */
INLINE void finish_pixel(const npuc_q8_epilogue *epilogue, const destination *to, size_t pixel, u32x16 sums)
{
    size_t at = pixel * (size_t)epilogue->channels;
    f32x16 reals = CONVERT(f32x16, BITS(i32x16, sums)) * to->multipliers;
    if (epilogue->has_real_bias)
        reals += to->real_biases;

    const npuc_q8 *q8 = &epilogue->result;
    u8x16 bytes;
    if (epilogue->has_residual) {
        reals = clamp_reals(reals, (float)(q8->min - q8->zero_point), (float)(q8->max - q8->zero_point));
        bytes = add_quantized(round_reals(reals), to->residual + at, &epilogue->residual);
    } else {
        bytes = round_to_bytes(reals, q8);
    }
    store_lanes(to->result + at, bytes, to->first, to->total);
}

#endif
