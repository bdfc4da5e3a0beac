/* backend-cpu/kernels/isa_avx2.h: a vector is two AVX2 registers. Part of vector.h.
 * Only AVX-VNNI has a dot of bytes here; short_sums.h is how plain AVX2 multiplies them. */
#ifndef NPUC_BACKEND_CPU_KERNELS_ISA_AVX2_H
#define NPUC_BACKEND_CPU_KERNELS_ISA_AVX2_H

#include <immintrin.h>

#define LOW_HALF(vector) __builtin_shufflevector(vector, vector, EVERY_8(0, 1))
#define HIGH_HALF(vector) __builtin_shufflevector(vector, vector, EVERY_8(8, 1))
#define JOIN_HALVES(low, high) __builtin_shufflevector(low, high, EVERY_8(0, 1))

/* Applies a function of three registers to each half. */
#define BY_HALVES(function, a, b, c)                                                                 \
    (u32x16) JOIN_HALVES(function((__m256i)LOW_HALF(a), (__m256i)LOW_HALF(b), (__m256i)LOW_HALF(c)), \
                         function((__m256i)HIGH_HALF(a), (__m256i)HIGH_HALF(b), (__m256i)HIGH_HALF(c)))

INLINE __m256i dot_half_words(__m256i sums, __m256i activations, __m256i weights)
{
#if defined(__AVXVNNI__)
    return _mm256_dpwssd_avx_epi32(sums, activations, weights);
#else
    return _mm256_add_epi32(sums, _mm256_madd_epi16(activations, weights));
#endif
}

#define HAS_PIN
INLINE u32x16 pin(u32x16 lanes)
{
    u32x8 low = LOW_HALF(lanes), high = HIGH_HALF(lanes);
    __asm__ volatile("" : "+x"(low), "+x"(high));
    return __builtin_shufflevector(low, high, EVERY_16(0, 1));
}

#define HAS_DOT_WORDS
INLINE u32x16 dot_words(u32x16 sums, u32x16 activations, u32x16 weights)
{
    return BY_HALVES(dot_half_words, sums, activations, weights);
}

#if defined(__AVXVNNI__)
#define HAS_DOT_UNSIGNED
INLINE u32x16 dot_unsigned(u32x16 sums, u32x16 activations, u32x16 weights)
{
    return BY_HALVES(_mm256_dpbusd_avx_epi32, sums, activations, weights);
}
#endif

#define HAS_SUM_BYTES
INLINE u32x8 sum_bytes(u8x32 bytes)
{
    return (u32x8)_mm256_sad_epu8((__m256i)bytes, _mm256_setzero_si256());
}

#define HAS_ROUND_REALS
INLINE f32x16 round_reals(f32x16 reals)
{
    return __builtin_elementwise_roundeven(reals);
}

/* The saturating packs do the clamping, unless an activation has narrowed the range. */
INLINE __m256i round_to_words(f32x16 reals, const npuc_q8 *to)
{
    __m256i words = _mm256_packs_epi32(_mm256_cvtps_epi32((__m256)LOW_HALF(reals)),
                                       _mm256_cvtps_epi32((__m256)HIGH_HALF(reals)));
    words = _mm256_adds_epi16(words, _mm256_set1_epi16((int16_t)to->zero_point));
    if (to->min > (to->is_signed ? -128 : 0))
        words = _mm256_max_epi16(words, _mm256_set1_epi16((int16_t)to->min));
    if (to->max < (to->is_signed ? 127 : 255))
        words = _mm256_min_epi16(words, _mm256_set1_epi16((int16_t)to->max));
    return words;
}

#define HAS_ROUND_TO_BYTES
INLINE u8x16 round_to_bytes(f32x16 reals, const npuc_q8 *to)
{
    __m256i words = round_to_words(reals, to);
    __m128i low = _mm256_castsi256_si128(words), high = _mm256_extracti128_si256(words, 1);
    __m128i bytes = to->is_signed ? _mm_packs_epi16(low, high) : _mm_packus_epi16(low, high);
    return (u8x16)_mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0)); /* The first pack works by halves. */
}

#define HAS_ROUND_TWO_TO_BYTES
INLINE void round_two_to_bytes(const f32x16 reals[2], const npuc_q8 *to, u8x16 out_bytes[2])
{
    __m256i first = round_to_words(reals[0], to), second = round_to_words(reals[1], to);
    u32x8 lanes =
        (u32x8)(to->is_signed ? _mm256_packs_epi16(first, second) : _mm256_packus_epi16(first, second));
    lanes = __builtin_shufflevector(lanes, lanes, 0, 4, 1, 5, 2, 6, 3, 7);
    __asm__("" : "+x"(lanes)); /* or LLVM would sort each half by itself */
    out_bytes[0] = (u8x16)__builtin_shufflevector(lanes, lanes, EVERY_4(0, 1));
    out_bytes[1] = (u8x16)__builtin_shufflevector(lanes, lanes, EVERY_4(4, 1));
}

#endif
