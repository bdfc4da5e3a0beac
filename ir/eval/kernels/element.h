/* ir/eval/kernels/element.h: aligned elements of any type, read as a double or an int64_t. Freestanding.
 *
 * Adding, subtracting, multiplying or dividing two float32 values in double and rounding the result gives the
 * float32 operation's bits. The optimiser knows that, so one formula serves every float type at no cost. */
#ifndef NPUC_IR_EVAL_KERNELS_ELEMENT_H
#define NPUC_IR_EVAL_KERNELS_ELEMENT_H

#include "base/half.h"
#include "ir/eval/kernels/params.h"

NPUC_INLINE bool npuc_is_real(int32_t dtype)
{
    return dtype == NPUC_F32 || dtype == NPUC_F64 || dtype == NPUC_F16 || dtype == NPUC_BF16;
}

NPUC_INLINE bool npuc_is_signed_integer(int32_t dtype)
{
    return dtype == NPUC_I2 || dtype == NPUC_I4 || dtype == NPUC_I8 || dtype == NPUC_I16 ||
           dtype == NPUC_I32 || dtype == NPUC_I64;
}

NPUC_INLINE uint32_t npuc_width_bits(int32_t dtype)
{
    switch (dtype) {
    case NPUC_BOOL:
        return 1;
    case NPUC_I2:
    case NPUC_U2:
        return 2;
    case NPUC_I4:
    case NPUC_U4:
        return 4;
    case NPUC_I8:
    case NPUC_U8:
        return 8;
    case NPUC_F16:
    case NPUC_BF16:
    case NPUC_I16:
    case NPUC_U16:
        return 16;
    case NPUC_F32:
    case NPUC_I32:
    case NPUC_U32:
        return 32;
    default:
        return 64;
    }
}

NPUC_INLINE uint32_t npuc_width_bytes(int32_t dtype)
{
    return (npuc_width_bits(dtype) + 7) / 8;
}

/* A uint64 keeps its bits, here and below. */
NPUC_INLINE int64_t npuc_greatest(int32_t dtype)
{
    return (int64_t)(UINT64_MAX >> (64 - npuc_width_bits(dtype) + npuc_is_signed_integer(dtype)));
}

NPUC_INLINE int64_t npuc_least(int32_t dtype)
{
    return npuc_is_signed_integer(dtype) ? -npuc_greatest(dtype) - 1 : 0;
}

NPUC_INLINE int64_t npuc_read_integer(int32_t dtype, const void *data, ptrdiff_t index)
{
    switch (dtype) {
    case NPUC_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case NPUC_I2:
    case NPUC_I4:
    case NPUC_I8:
        return ((const int8_t *)data)[index];
    case NPUC_U2:
    case NPUC_U4:
    case NPUC_U8:
        return ((const uint8_t *)data)[index];
    case NPUC_I16:
        return ((const int16_t *)data)[index];
    case NPUC_U16:
        return ((const uint16_t *)data)[index];
    case NPUC_I32:
        return ((const int32_t *)data)[index];
    case NPUC_U32:
        return ((const uint32_t *)data)[index];
    default:
        return ((const int64_t *)data)[index];
    }
}

/* Wraps to the type's width. */
NPUC_INLINE void npuc_write_integer(int32_t dtype, void *data, ptrdiff_t index, int64_t value)
{
    switch (npuc_width_bits(dtype)) {
    case 1:
        ((uint8_t *)data)[index] = value != 0;
        break;
    case 2:
        ((uint8_t *)data)[index] = (uint8_t)(dtype == NPUC_I2 ? ((value & 3) ^ 2) - 2 : value & 3);
        break;
    case 4:
        ((uint8_t *)data)[index] = (uint8_t)(dtype == NPUC_I4 ? ((value & 15) ^ 8) - 8 : value & 15);
        break;
    case 8:
        ((uint8_t *)data)[index] = (uint8_t)value;
        break;
    case 16:
        ((uint16_t *)data)[index] = (uint16_t)value;
        break;
    case 32:
        ((uint32_t *)data)[index] = (uint32_t)value;
        break;
    default:
        ((int64_t *)data)[index] = value;
    }
}

NPUC_INLINE double npuc_read_real(int32_t dtype, const void *data, ptrdiff_t index)
{
    switch (dtype) {
    case NPUC_F32:
        return ((const float *)data)[index];
    case NPUC_F16:
        return npuc_f16_to_float(((const uint16_t *)data)[index]);
    case NPUC_BF16:
        return npuc_bf16_to_float(((const uint16_t *)data)[index]);
    default:
        return ((const double *)data)[index];
    }
}

NPUC_INLINE void npuc_write_real(int32_t dtype, void *data, ptrdiff_t index, double value)
{
    switch (dtype) {
    case NPUC_F32:
        ((float *)data)[index] = (float)value;
        break;
    case NPUC_F16:
        ((uint16_t *)data)[index] = npuc_f16_from_float((float)value);
        break;
    case NPUC_BF16:
        ((uint16_t *)data)[index] = npuc_bf16_from_float((float)value);
        break;
    default:
        ((double *)data)[index] = value;
    }
}

/* Copies the bits of one element. */
NPUC_INLINE void npuc_move(uint32_t bytes, void *to, ptrdiff_t to_index, const void *from,
                           ptrdiff_t from_index)
{
    typedef uint16_t __attribute__((may_alias)) bits16;
    typedef uint32_t __attribute__((may_alias)) bits32;
    typedef uint64_t __attribute__((may_alias)) bits64;
    if (bytes == 1)
        ((uint8_t *)to)[to_index] = ((const uint8_t *)from)[from_index];
    else if (bytes == 2)
        ((bits16 *)to)[to_index] = ((const bits16 *)from)[from_index];
    else if (bytes == 4)
        ((bits32 *)to)[to_index] = ((const bits32 *)from)[from_index];
    else
        ((bits64 *)to)[to_index] = ((const bits64 *)from)[from_index];
}

NPUC_INLINE void npuc_move_run(uint32_t bytes, void *to, size_t to_index, const void *from, size_t from_index,
                               size_t count)
{
    __builtin_memcpy((uint8_t *)to + to_index * bytes, (const uint8_t *)from + from_index * bytes,
                     count * bytes);
}

NPUC_INLINE uint32_t npuc_min_u32(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

#endif
