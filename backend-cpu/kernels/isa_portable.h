/* backend-cpu/kernels/isa_portable.h: defines the operations that differ between instruction sets, and
 * supplies those that the current one has not replaced. Part of vector.h. */
#ifndef NPUC_BACKEND_CPU_KERNELS_ISA_PORTABLE_H
#define NPUC_BACKEND_CPU_KERNELS_ISA_PORTABLE_H

/* Added to a float of magnitude under 2^22, it leaves the nearest integer, ties to even, in the low bits. */
#define ROUNDING_BIAS 0x1.8p23f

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

#ifndef HAS_DOT_BYTES
/* Adds to each lane the products of its four uint8 activations and its four int8 weights. Sums wrap. */
INLINE u32x16 dot_bytes(u32x16 sums, u32x16 activations, u32x16 weights)
{
    i16x32 weight_pairs = BITS(i16x32, weights);
    i16x32 even_weights = BITS(i16x32, weights << 8) >> 8, odd_weights = weight_pairs >> 8;
    sums = dot_words(sums, activations & 0x00FF00FF, BITS(u32x16, even_weights));
    return dot_words(sums, activations >> 8 & 0x00FF00FF, BITS(u32x16, odd_weights));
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

#endif
