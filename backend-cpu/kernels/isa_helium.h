/* backend-cpu/kernels/isa_helium.h: a vector is four of Helium's eight registers. Part of vector.h. */
#ifndef NPUC_BACKEND_CPU_KERNELS_ISA_HELIUM_H
#define NPUC_BACKEND_CPU_KERNELS_ISA_HELIUM_H

#include <arm_mve.h>

INLINE int32x4_t dot_quarter(int32x4_t sums, int16x8_t activations, int16x8_t weights)
{
    sums = vaddq_s32(sums, vmullbq_int_s16(activations, weights));
    return vaddq_s32(sums, vmulltq_int_s16(activations, weights));
}

#define HAS_DOT_WORDS
INLINE u32x16 dot_words(u32x16 sums, u32x16 activations, u32x16 weights)
{
    return BY_QUARTERS(dot_quarter, int16x8_t, sums, activations, weights);
}

#endif
