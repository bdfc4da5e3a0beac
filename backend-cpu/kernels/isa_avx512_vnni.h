/* backend-cpu/kernels/isa_avx512_vnni.h: the two dot products, each of which is one instruction. Part of
 * vector.h. */
#ifndef NPUC_BACKEND_CPU_KERNELS_ISA_AVX512_VNNI_H
#define NPUC_BACKEND_CPU_KERNELS_ISA_AVX512_VNNI_H

#include <immintrin.h>

#define HAS_DOT_WORDS
INLINE u32x16 dot_words(u32x16 sums, u32x16 activations, u32x16 weights)
{
    return (u32x16)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)activations, (__m512i)weights);
}

#define HAS_DOT_UNSIGNED
INLINE u32x16 dot_unsigned(u32x16 sums, u32x16 activations, u32x16 weights)
{
    return (u32x16)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)activations, (__m512i)weights);
}

#endif
