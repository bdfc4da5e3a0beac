/* backend-cpu/wide/kernels/reals.h: 16 elements of any narrow type as float32, and back. Every level gives
 * the same bits, apart from the payload of a NaN. */
#ifndef NPUC_BACKEND_CPU_WIDE_KERNELS_REALS_H
#define NPUC_BACKEND_CPU_WIDE_KERNELS_REALS_H

#include "backend-cpu/kernels/vector.h"
#include "backend-cpu/wide/kernels/parameters.h"

/* The code generator inlines such a function after it has unrolled the loops around it. By then its arguments
 * are constants, so it copies only the case that applies. */
#define LATE static __attribute__((noinline, unused))

typedef VECTOR(16, uint16_t) halves16;
typedef VECTOR(16, double) doubles16;

/* Added to a float of magnitude under 2^22, it leaves the nearest integer in the low bits. */
#define INTEGER_BIAS 0x1.8p23f
#define LANE_NUMBERS ((i32x16){EVERY_16(0, 1)})

INLINE size_t dtype_bytes(int32_t dtype)
{
    if (dtype == NPUC_F32 || dtype == NPUC_I32)
        return 4;
    return dtype == NPUC_F16 || dtype == NPUC_BF16 || dtype == NPUC_I16 || dtype == NPUC_U16 ? 2 : 1;
}

INLINE ptrdiff_t map_index(const npuc_index_map *map, uint32_t index)
{
    ptrdiff_t at = 0;
    UNROLLED_FOR (int32_t i = 0; i < map->count; i++) {
        const struct npuc_index_term *term = &map->terms[i];
        uint32_t position = index / term->divisor;
        at += (ptrdiff_t)(term->size == 0 ? position : position % term->size) * term->stride;
    }
    return at;
}

#define MAGNITUDE __builtin_elementwise_abs
#define WITH_SIGN_OF __builtin_elementwise_copysign

/* These two keep a NaN in `a`, and are one instruction each on x86. The next two keep either's. */
#define LOWER_TO(a, b) ((b) < (a) ? (b) : (a))
#define RAISE_TO(a, b) ((b) > (a) ? (b) : (a))
#define MINIMUM(a, b) ((b) == (b) ? LOWER_TO(a, b) : (b))
#define MAXIMUM(a, b) ((b) == (b) ? RAISE_TO(a, b) : (b))

#if defined(__F16C__) || defined(__aarch64__)
typedef VECTOR(16, _Float16) float16s;

INLINE f32x16 from_f16(halves16 halves)
{
    f32x16 reals = CONVERT(f32x16, BITS(float16s, halves));
#ifdef __F16C__
    /* If LLVM saw where they came from, it would compute in float16, which x86 does one lane at a time. */
    __m256 low = (__m256)reals.lo, high = (__m256)reals.hi;
    __asm__("" : "+x"(low), "+x"(high));
    reals = __builtin_shufflevector(low, high, EVERY_16(0, 1));
#endif
    return reals;
}

INLINE halves16 to_f16(f32x16 x)
{
    return BITS(halves16, CONVERT(float16s, x));
}
#else
/* As base/half.h. */
INLINE f32x16 from_f16(halves16 halves)
{
    i32x16 bits = CONVERT(i32x16, halves), size = bits & 0x7FFF;
    i32x16 normal = (size << 13) + (size >= 0x7C00 ? (i32x16)(224 << 23) : 112 << 23);
    f32x16 value = size < 0x400 ? CONVERT(f32x16, size) * 0x1p-24f : BITS(f32x16, normal);
    return WITH_SIGN_OF(value, BITS(f32x16, BITS(u32x16, bits) << 16));
}

INLINE halves16 to_f16(f32x16 x)
{
    i32x16 size = BITS(i32x16, MAGNITUDE(x));
    i32x16 bits = (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    bits = size < 0x38800000 ? BITS(i32x16, MAGNITUDE(x) + 0.5f) & 0x7FF : bits;
    bits = size >= 0x477FF000 ? 0x7C00 : bits;
    bits = size > 0x7F800000 ? 0x7E00 : bits;
    return CONVERT(halves16, bits | (BITS(i32x16, x) >> 16 & 0x8000));
}
#endif

INLINE f32x16 round_to_bf16(f32x16 x)
{
    u32x16 bits = BITS(u32x16, x);
    return BITS(f32x16, (x == x ? bits + 0x7FFF + (bits >> 16 & 1) : bits | 0x400000) & 0xFFFF0000);
}

/* With `is_one`, every lane is the element at `from`. */
#define LOAD_LANES(vector, element, from, is_one) \
    ((is_one) ? (vector) * (const element *)(from) : LOAD(vector, from))

INLINE i32x16 load_integers(int32_t dtype, const uint8_t *from, bool is_one)
{
    switch (dtype) {
    case NPUC_I32:
        return LOAD_LANES(i32x16, int32_t, from, is_one);
    case NPUC_I16:
        return CONVERT(i32x16, LOAD_LANES(i16x16, int16_t, from, is_one));
    case NPUC_I8:
    case NPUC_I4:
        return CONVERT(i32x16, LOAD_LANES(i8x16, int8_t, from, is_one));
    case NPUC_BOOL:
        return CONVERT(i32x16, LOAD_LANES(u8x16, uint8_t, from, is_one) != 0) & 1;
    case NPUC_U16:
        return CONVERT(i32x16, LOAD_LANES(halves16, uint16_t, from, is_one));
    default:
        return CONVERT(i32x16, LOAD_LANES(u8x16, uint8_t, from, is_one));
    }
}

INLINE f32x16 load_reals(int32_t dtype, const uint8_t *from, bool is_one)
{
    switch (dtype) {
    case NPUC_F32:
        return LOAD_LANES(f32x16, float, from, is_one);
    case NPUC_F16:
        return from_f16(LOAD_LANES(halves16, uint16_t, from, is_one));
    case NPUC_BF16:
        return BITS(f32x16, load_integers(NPUC_U16, from, is_one) << 16);
    default:
        return CONVERT(f32x16, load_integers(dtype, from, is_one));
    }
}

INLINE f32x16 load_source(const npuc_wide_source *source, const uint8_t *from)
{
    f32x16 reals = load_reals(source->dtype, from, false);
    if (source->zero_point != 0)
        reals -= (float)source->zero_point;
    return source->scale == 1 ? reals : reals * source->scale;
}

/* Stores the first `count` lanes. Those of an integer type are within its limits, plus INTEGER_BIAS. */
INLINE void store_reals(int32_t dtype, uint8_t *to, f32x16 reals, size_t count)
{
    u32x16 integers = BITS(u32x16, reals);
    if (dtype_bytes(dtype) == 4) {
        __builtin_memcpy(to, &reals, count * 4);
    } else if (dtype_bytes(dtype) == 2) {
        halves16 halves = dtype == NPUC_F16    ? to_f16(reals)
                          : dtype == NPUC_BF16 ? CONVERT(halves16, BITS(u32x16, round_to_bf16(reals)) >> 16)
                                               : CONVERT(halves16, integers);
        __builtin_memcpy(to, &halves, count * 2);
    } else {
        u8x16 bytes = CONVERT(u8x16, integers);
        __builtin_memcpy(to, &bytes, count);
    }
}

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define HAS_FUSED_MULTIPLY_ADD
#endif

/* The only operation whose bits depend on the CPU. */
INLINE f32x16 multiply_add(f32x16 a, f32x16 b, f32x16 sums)
{
#ifdef HAS_FUSED_MULTIPLY_ADD
    return __builtin_elementwise_fma(a, b, sums);
#else
    return a * b + sums;
#endif
}

#endif
