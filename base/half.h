/* base/half.h: float16 and bfloat16 to and from float32, rounding ties to even. Freestanding. */
#ifndef NPUC_BASE_HALF_H
#define NPUC_BASE_HALF_H

#include <stdint.h>

static inline float npuc_float_from_bits(uint32_t bits)
{
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t npuc_float_bits(float value)
{
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float npuc_bf16_to_float(uint16_t half)
{
    return npuc_float_from_bits((uint32_t)half << 16);
}

static inline uint16_t npuc_bf16_from_float(float value)
{
    uint32_t bits = npuc_float_bits(value);
    if ((bits & 0x7FFFFFFF) > 0x7F800000)
        return (uint16_t)(bits >> 16 | 0x40); /* Rounding could turn a NaN into infinity. */
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static inline float npuc_f16_to_float(uint16_t half)
{
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7FFFu;
    if (magnitude >= 0x7C00)
        return npuc_float_from_bits(sign | 0x7F800000 | magnitude << 13);
    if (magnitude < 0x400)
        return npuc_float_from_bits(sign | npuc_float_bits((float)magnitude * 0x1p-24f));
    return npuc_float_from_bits(sign | ((magnitude << 13) + (112u << 23)));
}

static inline uint16_t npuc_f16_from_float(float value)
{
    uint32_t sign = npuc_float_bits(value) >> 16 & 0x8000, magnitude = npuc_float_bits(value) & 0x7FFFFFFF;
    if (magnitude > 0x7F800000)
        return (uint16_t)(sign | 0x7E00);
    if (magnitude >= 0x477FF000) /* 65520, halfway between the largest float16 and the next power of two */
        return (uint16_t)(sign | 0x7C00);
    if (magnitude < 0x38800000) /* Subnormal: adding 0.5 makes the FPU round at 2^-24. */
        return (uint16_t)(sign | (npuc_float_bits(npuc_float_from_bits(magnitude) + 0.5f) & 0x7FF));
    return (uint16_t)(sign | (magnitude - (112u << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13);
}

#endif
