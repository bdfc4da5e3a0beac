/* backend-cpu/wide/kernels/functions.h: functions of 16 float32 lanes. The polynomials are minimax fits. None
 * uses a fused multiply-add, so every level gives the same bits. docs/cpu-float.md states their accuracy. */
#ifndef NPUC_BACKEND_CPU_WIDE_KERNELS_FUNCTIONS_H
#define NPUC_BACKEND_CPU_WIDE_KERNELS_FUNCTIONS_H

#include "backend-cpu/wide/kernels/reals.h"

/* The first part has so few bits that its products with exponents are exact. */
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f
#define LOG2_E 0x1.715476p0f
#define INFINITE __builtin_inff()

/* These two keep a NaN in `a`, and are one instruction each on x86. */
INLINE f32x16 lower_to(f32x16 a, f32x16 b)
{
    return b < a ? b : a;
}

INLINE f32x16 raise_to(f32x16 a, f32x16 b)
{
    return b > a ? b : a;
}

INLINE f32x16 minimum(f32x16 a, f32x16 b)
{
    return b == b ? lower_to(a, b) : b;
}

INLINE f32x16 maximum(f32x16 a, f32x16 b)
{
    return b == b ? raise_to(a, b) : b;
}

/* Ties to even: from 2^23 up a float has no fraction, so the addition rounds. */
INLINE f32x16 nearest_integer(f32x16 x)
{
    f32x16 size = magnitude(x);
    return size < 0x1p23f ? with_sign_of(size + 0x1p23f - 0x1p23f, x) : x;
}

/* exp(x) = (1 + fraction) * 2^n, where the low bits of `biased` are n. */
typedef struct exponential {
    f32x16 fraction;
    u32x16 biased;
} exponential;

INLINE exponential split_exponential(f32x16 x)
{
    f32x16 biased = x * LOG2_E + INTEGER_BIAS, n = biased - INTEGER_BIAS;
    f32x16 r = x - n * LN2_HIGH - n * LN2_LOW, square = r * r;
    f32x16 high = 0.00138825097f * square + (0.00836658012f * r + 0.0416672006f);
    return (exponential){r + square * (high * square + (0.166665435f * r + 0.49999997f)),
                         BITS(u32x16, biased)};
}

/* Of the low nine bits of `n`. 2^-127 gives 0. */
INLINE f32x16 power_of_two(u32x16 n)
{
    return BITS(f32x16, (n + 127) << 23);
}

INLINE f32x16 exp_lanes(f32x16 x)
{
    exponential e = split_exponential(lower_to(raise_to(x, -104.0f), 89.0f));
    u32x16 half = e.biased >> 1; /* Two factors reach overflow and the subnormals. */
    return (1 + e.fraction) * power_of_two(half) * power_of_two(e.biased - half);
}

INLINE f32x16 decay_lanes(f32x16 x)
{
    exponential e = split_exponential(raise_to(x, -88.0f));
    return (1 + e.fraction) * power_of_two(e.biased);
}

/* For x up to 88. */
INLINE f32x16 expm1_lanes(f32x16 x)
{
    exponential e = split_exponential(raise_to(x, -20.0f));
    f32x16 power = power_of_two(e.biased);
    return e.fraction * power + (power - 1);
}

/* log(m * 2^n) = 2 atanh((m - 1) / (m + 1)) + n log(2), with m within a factor of sqrt(2) of 1. */
INLINE f32x16 log_lanes(f32x16 x)
{
    const uint32_t root_of_half = 0x3F3504F3;
    i32x16 is_subnormal = x < 0x1p-126f;
    u32x16 bits = BITS(u32x16, is_subnormal ? x * 0x1p23f : x) - root_of_half;
    f32x16 n = CONVERT(f32x16, (BITS(i32x16, bits) >> 23) - (is_subnormal & 23));
    f32x16 f = BITS(f32x16, (bits & 0x7FFFFF) + root_of_half) - 1, s = f / (2 + f), z = s * s;
    f32x16 rest = z * ((0.298721552f * z + 0.399775267f) * z + 0.666667759f);
    f32x16 y = n * LN2_HIGH + (f - (s * (f - rest) - n * LN2_LOW));
    y = x < INFINITE ? y : x;
    y = x == 0 ? -INFINITE : y;
    return x < 0 ? __builtin_nanf("") : y;
}

INLINE f32x16 sigmoid_lanes(f32x16 x)
{
    f32x16 e = exp_lanes(-magnitude(x));
    return (x < 0 ? e : 1.0f) / (1 + e);
}

INLINE f32x16 tanh_lanes(f32x16 x)
{
    f32x16 t = expm1_lanes(lower_to(2 * magnitude(x), 20.0f));
    return with_sign_of(t / (t + 2), x);
}

/* The last term is what the rounding of 1 + e has lost. */
INLINE f32x16 softplus_lanes(f32x16 x)
{
    f32x16 e = exp_lanes(-magnitude(x)), sum = 1 + e;
    return raise_to(x, 0.0f) + (log_lanes(sum) + (e - (sum - 1)) / sum);
}

/* From 1 on, 1 - erf(x) is the -8th power of a polynomial. */
INLINE f32x16 erf_lanes(f32x16 x)
{
    f32x16 size = lower_to(magnitude(x), 4.0f), z = size * size, t = size - 1;
    f32x16 small = ((7.85385564e-05f * z - 0.000801019196f) * z + 0.00518832728f) * z - 0.026853811f;
    small = size + size * (((small * z + 0.112835854f) * z - 0.37612626f) * z + 0.128379166f);
    f32x16 large = ((0.000547898642f * t - 0.000216935528f) * t + 0.005191823f) * t + 0.0146870101f;
    large = (((large * t + 0.0581177808f) * t + 0.201329187f) * t + 0.415675908f) * t + 1.26011205f;
    large *= large;
    large *= large;
    return with_sign_of(size < 1 ? small : 1 - 1 / (large * large), x);
}

#endif
