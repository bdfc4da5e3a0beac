/* ir/eval/kernels/convert.h: between reals and integers of any width. Freestanding.
 * A 32-bit CPU has no instruction for the 64-bit cases, so those go in two halves. */
#ifndef NPUC_IR_EVAL_KERNELS_CONVERT_H
#define NPUC_IR_EVAL_KERNELS_CONVERT_H

#include "ir/eval/kernels/element.h"
#include "ir/eval/kernels/real.h"

NPUC_INLINE double npuc_integer_to_real(int32_t dtype, int64_t value)
{
    if (dtype == NPUC_U32)
        return (uint32_t)value;
    if (npuc_width_bits(dtype) < 64)
        return (int32_t)value;
    uint32_t high = (uint32_t)((uint64_t)value >> 32);
    return (dtype == NPUC_U64 ? (double)high : (double)(int32_t)high) * 0x1p32 + (uint32_t)value;
}

/* Truncates and saturates. NaN gives 0, but true as a bool. */
NPUC_INLINE int64_t npuc_real_to_integer(int32_t dtype, double value)
{
    if (dtype == NPUC_BOOL)
        return value != 0;
    double least = npuc_integer_to_real(dtype, npuc_least(dtype));
    double greatest = npuc_integer_to_real(dtype, npuc_greatest(dtype));
    value = __builtin_isnan(value) ? 0 : npuc_real_clamp(value, least, greatest);
    if (dtype == NPUC_U32)
        return (uint32_t)value;
    if (npuc_width_bits(dtype) < 64)
        return (int32_t)value;
    if (value == greatest) /* which was rounded up to a power of two */
        return npuc_greatest(dtype);
    double size = __builtin_fabs(value);
    uint32_t high = (uint32_t)(size * 0x1p-32);
    uint64_t whole = (uint64_t)high << 32 | (uint32_t)(size - high * 0x1p32);
    return (int64_t)(value < 0 ? 0 - whole : whole);
}

#endif
