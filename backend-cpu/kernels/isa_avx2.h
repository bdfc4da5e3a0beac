/* backend-cpu/kernels/isa_avx2.h: a vector is two AVX2 registers. Part of vector.h.
 * There is no dot product of bytes here, because vpmaddubsw saturates. */
#ifndef NPUC_BACKEND_CPU_KERNELS_ISA_AVX2_H
#define NPUC_BACKEND_CPU_KERNELS_ISA_AVX2_H

#include <immintrin.h>

#define LOW_HALF(vector) __builtin_shufflevector(vector, vector, EVERY_8(0, 1))
#define HIGH_HALF(vector) __builtin_shufflevector(vector, vector, EVERY_8(8, 1))

#define HAS_DOT_WORDS
INLINE u32x16 dot_words(u32x16 sums, u32x16 activations, u32x16 weights)
{
    __m256i low = _mm256_madd_epi16((__m256i)LOW_HALF(activations), (__m256i)LOW_HALF(weights));
    __m256i high = _mm256_madd_epi16((__m256i)HIGH_HALF(activations), (__m256i)HIGH_HALF(weights));
    return sums + (u32x16)__builtin_shufflevector(low, high, EVERY_8(0, 1));
}

#define HAS_ROUND_REALS
INLINE f32x16 round_reals(f32x16 reals)
{
    return __builtin_elementwise_roundeven(reals);
}

/* The saturating packs do the clamping, unless an activation has narrowed the range. */
#define HAS_ROUND_TO_BYTES
INLINE u8x16 round_to_bytes(f32x16 reals, const npuc_q8 *to)
{
    __m256i words = _mm256_packs_epi32(_mm256_cvtps_epi32((__m256)LOW_HALF(reals)),
                                       _mm256_cvtps_epi32((__m256)HIGH_HALF(reals)));
    words = _mm256_adds_epi16(words, _mm256_set1_epi16((int16_t)to->zero_point));
    if (to->min > (to->is_signed ? -128 : 0))
        words = _mm256_max_epi16(words, _mm256_set1_epi16((int16_t)to->min));
    if (to->max < (to->is_signed ? 127 : 255))
        words = _mm256_min_epi16(words, _mm256_set1_epi16((int16_t)to->max));

    __m128i low = _mm256_castsi256_si128(words), high = _mm256_extracti128_si256(words, 1);
    __m128i bytes = to->is_signed ? _mm_packs_epi16(low, high) : _mm_packus_epi16(low, high);
    return (u8x16)_mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0)); /* The first pack works by halves. */
}

#endif
