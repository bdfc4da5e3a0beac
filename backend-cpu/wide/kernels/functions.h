/* backend-cpu/wide/kernels/functions.h: functions of float32 lanes, with the same bits on every level. The
 * polynomials are minimax fits. docs/cpu-float.md states their accuracy. */
#ifndef NPUC_BACKEND_CPU_WIDE_KERNELS_FUNCTIONS_H
#define NPUC_BACKEND_CPU_WIDE_KERNELS_FUNCTIONS_H

#include "backend-cpu/wide/kernels/reals.h"

/* Each operation waits for the one before, so a core is only kept busy by several vectors side by side. */
#ifndef SIDE_BY_SIDE
#define SIDE_BY_SIDE 1
#endif
typedef VECTOR(SIDE_BY_SIDE *NPUC_LANES, float) lanes;
typedef VECTOR(SIDE_BY_SIDE *NPUC_LANES, uint32_t) lane_bits;
typedef VECTOR(SIDE_BY_SIDE *NPUC_LANES, int32_t) lane_integers;

#define PART(address, index) (((f32x16 *)(address))[index])

/* The first part has so few bits that its products with exponents are exact. */
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f
#define LOG2_E 0x1.715476p0f
#define INFINITE __builtin_inff()

/* a * b + c with one rounding. Without an instruction, the product is exact in double, and the sum is rounded
 * to odd, after which the second rounding does no harm. */
INLINE lanes fused(lanes a, lanes b, lanes c)
{
#ifdef HAS_FUSED_MULTIPLY_ADD
    return __builtin_elementwise_fma(a, b, c);
#else
    typedef VECTOR(SIDE_BY_SIDE * NPUC_LANES, double) doubles;
    typedef VECTOR(SIDE_BY_SIDE * NPUC_LANES, uint64_t) double_bits;
    doubles product = CONVERT(doubles, a) * CONVERT(doubles, b), addend = CONVERT(doubles, c);
    doubles sum = product + addend, added = sum - product,
            error = (product - (sum - added)) + (addend - added);
    double_bits bits = BITS(double_bits, sum), is_too_large = (bits ^ BITS(double_bits, error)) >> 63;
    return CONVERT(lanes, MAGNITUDE(error) > 0 ? BITS(doubles, (bits - is_too_large) | 1) : sum);
#endif
}

/* Ties to even: from 2^23 up a float has no fraction, so the addition rounds. */
INLINE lanes nearest_integer(lanes x)
{

#if defined(__SSE4_1__) || defined(__aarch64__)
    return __builtin_elementwise_roundeven(x);
#else
    lanes size = MAGNITUDE(x);
    return size < 0x1p23f ? WITH_SIGN_OF(size + 0x1p23f - 0x1p23f, x) : x;
#endif
}

/* exp(x) = (1 + fraction) * 2^n, where the low bits of `biased` are n + 127. */
typedef struct exponential {
    lanes fraction;
    lane_bits biased;
} exponential;

INLINE exponential split_exponential(lanes x)
{
    lanes biased = fused(x, LOG2_E, INTEGER_BIAS + 127), n = biased - (INTEGER_BIAS + 127);
    lanes r = fused(n, -LN2_LOW, fused(n, -LN2_HIGH, x));
    lanes rest =
        fused(fused(fused(fused(0.00138825097f, r, 0.00836658012f), r, 0.0416672006f), r, 0.166665435f), r,
              0.49999997f);
    return (exponential){fused(rest, r * r, r), BITS(lane_bits, biased)};
}

/* 2^-127 gives 0. */
INLINE lanes power_of_two(lane_bits biased)
{
    return BITS(lanes, biased << 23);
}

INLINE lanes exp_lanes(lanes x)
{
    x = RAISE_TO(x, -104.0f);
    exponential e = split_exponential(LOWER_TO(x, 89.0f));
    lane_bits half = (e.biased + 127) >> 1; /* Two factors reach overflow and the subnormals. */
    return (1 + e.fraction) * power_of_two(half) * power_of_two(e.biased + 127 - half);
}

INLINE lanes decay_lanes(lanes x)
{
    exponential e = split_exponential(RAISE_TO(x, -88.0f));
    return fused(e.fraction, power_of_two(e.biased), power_of_two(e.biased));
}

/* For x up to 88. */
INLINE lanes expm1_lanes(lanes x)
{
    exponential e = split_exponential(RAISE_TO(x, -20.0f));
    return fused(e.fraction, power_of_two(e.biased), power_of_two(e.biased) - 1);
}

/* log(m * 2^n) = 2 atanh((m - 1) / (m + 1)) + n log(2), with m within a factor of sqrt(2) of 1. */
INLINE lanes log_lanes(lanes x)
{
    const uint32_t root_of_half = 0x3F3504F3;
    lane_integers is_subnormal = x < 0x1p-126f;
    lane_bits bits = BITS(lane_bits, is_subnormal ? x * 0x1p23f : x) - root_of_half;
    lanes n = CONVERT(lanes, (BITS(lane_integers, bits) >> 23) - (is_subnormal & 23));
    lanes f = BITS(lanes, (bits & 0x7FFFFF) + root_of_half) - 1, s = f / (2 + f), z = s * s;
    lanes rest = z * fused(fused(0.298721552f, z, 0.399775267f), z, 0.666667759f);
    lanes y = n * LN2_HIGH + (f - (s * (f - rest) - n * LN2_LOW));
    y = x < INFINITE ? y : x;
    y = x == 0 ? -INFINITE : y;
    return x < 0 ? __builtin_nanf("") : y;
}

INLINE lanes sigmoid_lanes(lanes x)
{
    lanes e = exp_lanes(-MAGNITUDE(x));
    return (x < 0 ? e : 1.0f) / (1 + e);
}

INLINE lanes tanh_lanes(lanes x)
{
    lanes size = 2 * MAGNITUDE(x), t = expm1_lanes(LOWER_TO(size, 20.0f));
    return WITH_SIGN_OF(t / (t + 2), x);
}

/* The last term is what the rounding of 1 + e has lost. */
INLINE lanes softplus_lanes(lanes x)
{
    lanes e = exp_lanes(-MAGNITUDE(x)), sum = 1 + e;
    return RAISE_TO(x, 0.0f) + (log_lanes(sum) + (e - (sum - 1)) / sum);
}

/* From 1 on, 1 - erf(x) is the -8th power of a polynomial. */
INLINE lanes erf_lanes(lanes x)
{
    lanes size = LOWER_TO(MAGNITUDE(x), 4.0f), z = size * size, t = size - 1;
    lanes small =
        fused(fused(fused(7.85385564e-05f, z, -0.000801019196f), z, 0.00518832728f), z, -0.026853811f);
    small = fused(fused(fused(fused(small, z, 0.112835854f), z, -0.37612626f), z, 0.128379166f), size, size);
    lanes large =
        fused(fused(fused(0.000547898642f, t, -0.000216935528f), t, 0.005191823f), t, 0.0146870101f);
    large =
        fused(fused(fused(fused(large, t, 0.0581177808f), t, 0.201329187f), t, 0.415675908f), t, 1.26011205f);
    large *= large;
    large *= large;
    return WITH_SIGN_OF(size < 1 ? small : 1 - 1 / (large * large), x);
}

#endif
