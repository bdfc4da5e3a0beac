/* backend-cpu/kernels/isa_neon.h: a vector is four Neon registers. Part of vector.h. */
#ifndef NPUC_BACKEND_CPU_KERNELS_ISA_NEON_H
#define NPUC_BACKEND_CPU_KERNELS_ISA_NEON_H

#include <arm_neon.h>

/* The first or the second int16 of each lane. */
#define WORDS_OF(vector, which) \
    __builtin_shufflevector(BITS(i16x32, vector), BITS(i16x32, vector), EVERY_16(which, 2))

/* Two smlal for each register. */
#define HAS_DOT_WORDS
INLINE u32x16 dot_words(u32x16 sums, u32x16 activations, u32x16 weights)
{
    sums += BITS(u32x16, CONVERT(i32x16, WORDS_OF(activations, 0)) * CONVERT(i32x16, WORDS_OF(weights, 0)));
    return sums +
           BITS(u32x16, CONVERT(i32x16, WORDS_OF(activations, 1)) * CONVERT(i32x16, WORDS_OF(weights, 1)));
}

#if defined(__ARM_FEATURE_DOTPROD)

#define DOT_QUARTER(index)                                                         \
    vdotq_s32(QUARTER(int32x4_t, sums, index), QUARTER(int8x16_t, weights, index), \
              QUARTER(int8x16_t, activations, index))

#define HAS_DOT_SIGNED
INLINE u32x16 dot_signed(u32x16 sums, u32x16 activations, u32x16 weights, bool is_symmetric)
{
    (void)is_symmetric;
    return (u32x16)JOIN_QUARTERS(DOT_QUARTER(0), DOT_QUARTER(1), DOT_QUARTER(2), DOT_QUARTER(3));
}

#else

/* Two products fit an int16 unless both are -128 * -128, which takes three instructions for 16 of them. */
INLINE int32x4_t dot_quarter(int32x4_t sums, int8x8_t a, int8x8_t v, int8x8_t b, int8x8_t w,
                             bool is_symmetric)
{
    if (is_symmetric)
        return vpadalq_s16(sums, vmlal_s8(vmull_s8(a, v), b, w));
    return vpadalq_s16(vpadalq_s16(sums, vmull_s8(a, v)), vmull_s8(b, w));
}

#define DOT_QUARTER(index)                                                                                 \
    dot_quarter(QUARTER(int32x4_t, sums, index), QUARTER(int8x8_t, a, index), QUARTER(int8x8_t, v, index), \
                QUARTER(int8x8_t, b, index), QUARTER(int8x8_t, w, index), is_symmetric)

#define HAS_DOT_SIGNED
INLINE u32x16 dot_signed(u32x16 sums, u32x16 activations, u32x16 weights, bool is_symmetric)
{
    i16x16 a = WORDS_OF(activations, 0), b = WORDS_OF(activations, 1);
    i16x16 v = WORDS_OF(weights, 0), w = WORDS_OF(weights, 1);
    return (u32x16)JOIN_QUARTERS(DOT_QUARTER(0), DOT_QUARTER(1), DOT_QUARTER(2), DOT_QUARTER(3));
}

#endif

#define HAS_ROUND_REALS
INLINE f32x16 round_reals(f32x16 reals)
{
    return __builtin_elementwise_roundeven(reals);
}

INLINE int16x8_t round_to_words(float32x4_t low, float32x4_t high, int32_t zero_point)
{
    int16x8_t words = vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(low)), vcvtnq_s32_f32(high));
    return vqaddq_s16(words, vdupq_n_s16((int16_t)zero_point));
}

/* The saturating narrowings do the clamping, unless an activation has narrowed the range. */
#define HAS_ROUND_TO_BYTES
INLINE u8x16 round_to_bytes(f32x16 reals, const npuc_q8 *to)
{
    int16x8_t low =
        round_to_words(QUARTER(float32x4_t, reals, 0), QUARTER(float32x4_t, reals, 1), to->zero_point);
    int16x8_t high =
        round_to_words(QUARTER(float32x4_t, reals, 2), QUARTER(float32x4_t, reals, 3), to->zero_point);
    u8x16 bytes = to->is_signed ? (u8x16)vqmovn_high_s16(vqmovn_s16(low), high)
                                : (u8x16)vqmovun_high_s16(vqmovun_s16(low), high);
    return min_bytes(max_bytes(bytes, (uint8_t)to->min, to->is_signed), (uint8_t)to->max, to->is_signed);
}

#endif
