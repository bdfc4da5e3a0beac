/* backend-cpu/kernels/isa_portable.h: defines the operations that differ between instruction sets, and
 * supplies those that the current one has not replaced. Part of vector.h. */
#ifndef NPUC_BACKEND_CPU_KERNELS_ISA_PORTABLE_H
#define NPUC_BACKEND_CPU_KERNELS_ISA_PORTABLE_H

/* Added to a float of magnitude under 2^22, it leaves the nearest integer, ties to even, in the low bits. */
#define ROUNDING_BIAS 0x1.8p23f

#ifndef HAS_PIN
/* The identity, but LLVM must compute its operand at this point. Left alone, it may reorder a long sum until
 * it runs out of registers. */
INLINE u32x16 pin(u32x16 lanes)
{
#if defined(__aarch64__) || defined(__ARM_FEATURE_MVE)
    u32x4 a = QUARTER(u32x4, lanes, 0), b = QUARTER(u32x4, lanes, 1);
    u32x4 c = QUARTER(u32x4, lanes, 2), d = QUARTER(u32x4, lanes, 3);
    __asm__ volatile("" : "+w"(a), "+w"(b), "+w"(c), "+w"(d));
    return JOIN_QUARTERS(a, b, c, d);
#else
    return lanes;
#endif
}
#endif

#ifndef HAS_DOT_WORDS
/* Adds to each lane the products of its two int16 activations and its two int16 weights. Sums wrap. */
INLINE u32x16 dot_words(u32x16 sums, u32x16 activations, u32x16 weights)
{
    typedef VECTOR(32, int32_t) i32x32;
    i32x32 products = CONVERT(i32x32, BITS(i16x32, activations)) * CONVERT(i32x32, BITS(i16x32, weights));
    return sums + BITS(u32x16, __builtin_shufflevector(products, products, EVERY_16(0, 2)) +
                                   __builtin_shufflevector(products, products, EVERY_16(1, 2)));
}
#endif

/* Every other int8 of a vector, as int16. */
INLINE u32x16 even_bytes(u32x16 lanes)
{
    return BITS(u32x16, BITS(i16x32, lanes << 8) >> 8);
}

INLINE u32x16 odd_bytes(u32x16 lanes)
{
    return BITS(u32x16, BITS(i16x32, lanes) >> 8);
}

#ifndef HAS_DOT_UNSIGNED
/* Adds to each lane the products of its four uint8 activations and its four int8 weights. Sums wrap. */
INLINE u32x16 dot_unsigned(u32x16 sums, u32x16 activations, u32x16 weights)
{
    sums = dot_words(sums, activations & 0x00FF00FF, even_bytes(weights));
    return dot_words(sums, activations >> 8 & 0x00FF00FF, odd_bytes(weights));
}
#endif

#ifndef HAS_DOT_SIGNED
/* Likewise for int8 activations. */
INLINE u32x16 dot_signed(u32x16 sums, u32x16 activations, u32x16 weights)
{
    sums = dot_words(sums, even_bytes(activations), even_bytes(weights));
    return dot_words(sums, odd_bytes(activations), odd_bytes(weights));
}
#endif

/* Adds the products of 16 pairs of int8, which LLVM knows for one instruction of Helium. The sum wraps. */
INLINE uint32_t dot_long(uint32_t sum, i8x16 activations, i8x16 weights)
{
    return sum + (uint32_t)__builtin_reduce_add(CONVERT(i32x16, activations) * CONVERT(i32x16, weights));
}

#ifndef HAS_SUM_BYTES
/* Numbers that add up to the sum of the bytes. */
INLINE u32x8 sum_bytes(u8x32 bytes)
{
    u32x8 pairs = (BITS(u32x8, bytes) & 0x00FF00FF) + (BITS(u32x8, bytes) >> 8 & 0x00FF00FF);
    return (pairs & UINT16_MAX) + (pairs >> 16);
}
#endif

#ifndef HAS_ROUND_REALS
/* The nearest integers, ties to even, of floats of magnitude under 2^22. */
INLINE f32x16 round_reals(f32x16 reals)
{
    return reals + ROUNDING_BIAS - ROUNDING_BIAS;
}
#endif

#ifndef HAS_ROUND_TO_BYTES
/* clamp(round_half_even(real) + zero_point, min, max), for floats of magnitude under 2^31. */
INLINE u8x16 round_to_bytes(f32x16 reals, const npuc_q8 *to)
{
    reals = clamp_reals(reals, (float)(to->min - to->zero_point), (float)(to->max - to->zero_point));
    return CONVERT(u8x16, BITS(u32x16, reals + ROUNDING_BIAS)) + (uint8_t)to->zero_point;
}
#endif

#ifndef HAS_ROUND_TWO_TO_BYTES
INLINE void round_two_to_bytes(const f32x16 reals[2], const npuc_q8 *to, u8x16 out_bytes[2])
{
    out_bytes[0] = round_to_bytes(reals[0], to);
    out_bytes[1] = round_to_bytes(reals[1], to);
}
#endif

#endif
