/* backend-cpu/kernels/isa_neon.h: a vector is four Neon registers. Part of vector.h. */
#ifndef NPUC_BACKEND_CPU_KERNELS_ISA_NEON_H
#define NPUC_BACKEND_CPU_KERNELS_ISA_NEON_H

#include <arm_neon.h>

INLINE int32x4_t dot_quarter_words(int32x4_t sums, int16x8_t a, int16x8_t w)
{
    return sums + vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(w)), vmull_high_s16(a, w));
}

#define HAS_DOT_WORDS
INLINE u32x16 dot_words(u32x16 sums, u32x16 activations, u32x16 weights)
{
    return BY_QUARTERS(dot_quarter_words, int16x8_t, sums, activations, weights);
}

#if defined(__ARM_FEATURE_DOTPROD)
#define HAS_DOT_SIGNED
INLINE u32x16 dot_signed(u32x16 sums, u32x16 activations, u32x16 weights)
{
    return BY_QUARTERS(vdotq_s32, int8x16_t, sums, weights, activations);
}
#endif

/* Without sdot, Neon multiplies element by element. So an operand is loaded in two planes: the first halves
 * of all lanes, and then the second halves. */
INLINE bool is_planar(int32_t kind)
{
#if defined(__ARM_FEATURE_DOTPROD)
    return kind == NPUC_DOT_WORDS;
#else
    return kind != NPUC_DOT_UNSIGNED;
#endif
}

#define HAS_PLANES
INLINE u32x16 load_planes(const void *from)
{
    int16x8x2_t low = vld2q_s16(from), high = vld2q_s16((const int16_t *)from + NPUC_LANES);
    return JOIN_QUARTERS((u32x4)low.val[0], (u32x4)high.val[0], (u32x4)low.val[1], (u32x4)high.val[1]);
}

INLINE u32x16 broadcast_planes(const void *from)
{
    u32x4 first = (u32x4)vld1q_dup_s16(from), second = (u32x4)vld1q_dup_s16((const int16_t *)from + 1);
    return JOIN_QUARTERS(first, first, second, second);
}

/* Eight lanes. Two products fit an int16 unless both are -128 * -128, which saves one instruction in four. */
INLINE u32x8 dot_planar_bytes(u32x4 low_sums, u32x4 high_sums, int8x16_t a, int8x16_t v, int8x16_t b,
                              int8x16_t w, bool is_symmetric)
{
    int32x4_t low = (int32x4_t)low_sums, high = (int32x4_t)high_sums;
    int16x8_t first_low = vmull_s8(vget_low_s8(a), vget_low_s8(v)), first_high = vmull_high_s8(a, v);
    int16x8_t second_low = vmull_s8(vget_low_s8(b), vget_low_s8(w)), second_high = vmull_high_s8(b, w);
    if (is_symmetric)
        return (u32x8)JOIN_TWO(vpadalq_s16(low, first_low + second_low),
                               vpadalq_s16(high, first_high + second_high));
    return (u32x8)JOIN_TWO(vpadalq_s16(vpadalq_s16(low, first_low), second_low),
                           vpadalq_s16(vpadalq_s16(high, first_high), second_high));
}

INLINE u32x8 dot_planar_words(u32x4 low_sums, u32x4 high_sums, int16x8_t a, int16x8_t v, int16x8_t b,
                              int16x8_t w)
{
    int32x4_t low = vmlal_s16((int32x4_t)low_sums, vget_low_s16(a), vget_low_s16(v));
    int32x4_t high = vmlal_high_s16((int32x4_t)high_sums, a, v);
    return (u32x8)JOIN_TWO(vmlal_s16(low, vget_low_s16(b), vget_low_s16(w)), vmlal_high_s16(high, b, w));
}

/* The operands of the two functions above, for the lanes from 8 * `half` on. */
#define PLANAR_HALF(type, half)                                             \
    QUARTER(u32x4, sums, 2 * (half)), QUARTER(u32x4, sums, 2 * (half) + 1), \
        QUARTER(type, activations, half), QUARTER(type, weights, half),     \
        QUARTER(type, activations, (half) + 2), QUARTER(type, weights, (half) + 2)

INLINE u32x16 dot_planes(u32x16 sums, u32x16 activations, u32x16 weights, int32_t kind)
{
    if (kind == NPUC_DOT_WORDS)
        return __builtin_shufflevector(dot_planar_words(PLANAR_HALF(int16x8_t, 0)),
                                       dot_planar_words(PLANAR_HALF(int16x8_t, 1)), EVERY_16(0, 1));
    bool is_symmetric = kind == NPUC_DOT_SYMMETRIC;
    return __builtin_shufflevector(dot_planar_bytes(PLANAR_HALF(int8x16_t, 0), is_symmetric),
                                   dot_planar_bytes(PLANAR_HALF(int8x16_t, 1), is_symmetric), EVERY_16(0, 1));
}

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
