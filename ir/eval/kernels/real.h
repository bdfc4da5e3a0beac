/* ir/eval/kernels/real.h: the elementary functions, without libm. Freestanding.
 *
 * They use only IEEE 754's exactly rounded operations, so every CPU gives the same bits. Each is within a few
 * units in the last place of a double, which leaves a float32 result within one. The exception is a float64
 * power, whose error grows with the logarithm of the result. */
#ifndef NPUC_IR_EVAL_KERNELS_REAL_H
#define NPUC_IR_EVAL_KERNELS_REAL_H

#include "base/bytes.h"
#include "ir/eval/kernels/params.h"

#define NPUC_INFINITY __builtin_inf()
#define NPUC_NAN __builtin_nan("")

/* ln 2 in two parts; the first has so few bits that its product with any exponent is exact. */
#define NPUC_LN2_HIGH 0x1.62e42feep-1
#define NPUC_LN2_LOW 0x1.a39ef35793c76p-33

NPUC_INLINE uint64_t npuc_real_bits(double x)
{
    return npuc_load_u64(&x);
}

NPUC_INLINE double npuc_real_from_bits(uint64_t bits)
{
    double x;
    npuc_store_u64(&x, bits);
    return x;
}

/* A NaN stays one. */
NPUC_INLINE double npuc_real_clamp(double x, double low, double high)
{
    double raised = x < low ? low : x;
    return raised > high ? high : raised;
}

/* Ties to even: from 2^52 up a double has no fraction, so the addition rounds. */
NPUC_INLINE double npuc_real_round(double x)
{
    double size = __builtin_fabs(x);
    return size < 0x1p52 ? __builtin_copysign(size + 0x1p52 - 0x1p52, x) : x;
}

NPUC_INLINE double npuc_real_floor(double x)
{
    double nearest = npuc_real_round(x);
    return nearest > x ? nearest - 1 : nearest;
}

NPUC_INLINE double npuc_real_sqrt(double x)
{
#if __has_builtin(__builtin_elementwise_sqrt)
    return __builtin_elementwise_sqrt(x); /* The plain one calls libm to set errno. */
#else
    return __builtin_sqrt(x);
#endif
}

/* terms[0] + terms[1] x + terms[2] x^2 ... */
NPUC_INLINE double npuc_polynomial(double x, const double *terms, int count)
{
    double sum = terms[count - 1];
#pragma GCC unroll 32
    for (int i = count - 2; i >= 0; i--)
        sum = sum * x + terms[i];
    return sum;
}

/* exp(x) - 1 for |x| <= ln(2) / 2, by Taylor's series. */
NPUC_INLINE double npuc_expm1_near_zero(double x)
{
    static const double terms[] = {1.0 / 2,       1.0 / 6,        1.0 / 24,        1.0 / 120,
                                   1.0 / 720,     1.0 / 5040,     1.0 / 40320,     1.0 / 362880,
                                   1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
    return x + x * x * npuc_polynomial(x, terms, NPUC_COUNT(terms));
}

/* 2^n for a whole n from -1022 to 1023. The addition leaves the biased exponent in the low bits. */
NPUC_INLINE double npuc_power_of_two(double n)
{
    return npuc_real_from_bits(npuc_real_bits(n + (0x1p52 + 1023)) << 52);
}

/* Splits exp(x) as 2^n (1 + fraction). */
NPUC_INLINE double npuc_exp_fraction(double x, double *out_n)
{
    *out_n = x * 0x1.71547652b82fep0 + 0x1.8p52 - 0x1.8p52;
    return npuc_expm1_near_zero(x - *out_n * NPUC_LN2_HIGH - *out_n * NPUC_LN2_LOW);
}

NPUC_INLINE double npuc_real_exp(double x)
{
    double n, fraction = npuc_exp_fraction(npuc_real_clamp(x, -750, 710), &n);
    double half = n * 0.5 + 0x1.8p52 - 0x1.8p52; /* Two factors reach overflow and the subnormals. */
    return (1 + fraction) * npuc_power_of_two(half) * npuc_power_of_two(n - half);
}

/* exp(x) - 1 for x <= 0. */
NPUC_INLINE double npuc_real_expm1(double x)
{
    double n, fraction = npuc_exp_fraction(npuc_real_clamp(x, -40, 0), &n);
    return fraction * npuc_power_of_two(n) + (npuc_power_of_two(n) - 1);
}

/* With x = 2^n m and m near 1, log m = 2 atanh(s) for s = (m - 1) / (m + 1). */
NPUC_INLINE double npuc_real_log(double x)
{
    static const double terms[] = {2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11,
                                   2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21};
    bool is_subnormal = x < 0x1p-1022;
    uint64_t bits = npuc_real_bits(is_subnormal ? x * 0x1p54 : x);
    uint64_t biased = (bits + (npuc_real_bits(1) - npuc_real_bits(0x1.6a09e667f3bcdp-1))) >> 52;
    double m = npuc_real_from_bits(bits - ((biased - 1023) << 52));
    double n = (int32_t)biased - (is_subnormal ? 1023 + 54 : 1023);
    double s = (m - 1) / (m + 1);
    double tail = s * s * s * npuc_polynomial(s * s, terms, NPUC_COUNT(terms));
    double result = n * NPUC_LN2_HIGH + (2 * s + (tail + n * NPUC_LN2_LOW));
    double special = x == 0 ? -NPUC_INFINITY : x < 0 ? NPUC_NAN : x;
    return x > 0 && x < NPUC_INFINITY ? result : special;
}

NPUC_INLINE double npuc_real_sigmoid(double x)
{
    double small = npuc_real_exp(-__builtin_fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

NPUC_INLINE double npuc_real_tanh(double x)
{
    double t = npuc_real_expm1(-2 * __builtin_fabs(x));
    return __builtin_copysign(t / (t + 2), x);
}

/* max(x, 0) + log(1 + exp(-|x|)); the last term gives back what rounding the sum lost. */
NPUC_INLINE double npuc_real_softplus(double x)
{
    double small = npuc_real_exp(-__builtin_fabs(x)), sum = 1 + small;
    return (x > 0 ? x : 0) + (npuc_real_log(sum) + (small - (sum - 1)) / sum);
}

/* Below 1, Taylor's series. From 1 to 6, where erf reaches 1, `far` interpolates exp(x^2) erfc(x) at the
 * Chebyshev nodes of t = (x - 3) / (x + 3). */
NPUC_INLINE double npuc_real_erf(double x)
{
    static const double near[] = {1.1283791670955126,      -0.37612638903183754,    0.11283791670955126,
                                  -0.026866170645131252,   0.005223977625442188,    -0.0008548327023450853,
                                  0.00012055332981789664,  -1.492565035840625e-05,  1.6462114365889248e-06,
                                  -1.6365844691234924e-07, 1.4807192815879218e-08,  -1.2290555301717928e-09,
                                  9.422759064650411e-11,   -6.7113668551641105e-12, 4.4632242632864775e-13,
                                  -2.7835162072109215e-14, 1.6342614095367152e-15,  -9.063970842808673e-17};
    static const double far[] = {
        0.17900115118138996,    -0.3262335600430372,    0.24560380171233487,    -0.15011593650077898,
        0.07166583719747308,    -0.024392499318915004,  0.004269136356961225,   0.0007077464666941425,
        -0.0005970624964924544, 4.525434558991009e-05,  6.406279226046039e-05,  -1.2845780030775907e-05,
        -8.00978093907608e-06,  2.0135111426447427e-06, 1.2755818949624478e-06, 3.3813551420428787e-09};
    double size = npuc_real_clamp(__builtin_fabs(x), 0, 6), square = size * size;
    double series = size * npuc_polynomial(square, near, NPUC_COUNT(near));
    double rest = npuc_real_exp(-square) * npuc_polynomial((size - 3) / (size + 3), far, NPUC_COUNT(far));
    return __builtin_copysign(size < 1 ? series : 1 - rest, x);
}

/* Writes a finite x >= 1/2 as a number of quarter turns, modulo 4, plus an angle within pi / 4. As Payne and
 * Hanek saw, only a window of the bits of 2 / pi matters: earlier ones add whole turns. */
NPUC_INLINE double npuc_reduce_angle(double x, uint32_t *out_quarters)
{
    static const uint32_t two_over_pi[] = {
        0,          0,          0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041,
        0xFE5163AB, 0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C, 0xB129A73E,
        0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639, 0x835339F4, 0x9C845F8B, 0xBDF9283B,
        0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF, 0x27CB09B7, 0x4F463F66, 0x9E5FEA2D,
        0x7527BAC7, 0xEBE5F17B, 0x3D0739F7, 0x8A5292EA, 0x6BFB5FB1, 0x1F8D5D08, 0x56033046};
    enum {
        WORDS = 6
    };
    uint64_t bits = npuc_real_bits(x);
    uint32_t low = (uint32_t)bits, high = (uint32_t)(bits >> 32 & 0xFFFFF) | 0x100000;
    uint32_t first_bit = (uint32_t)(bits >> 52) - 1075 + 64 - 2;

    /* The product of the significand and the window, lowest word first; its top two bits count quarters. */
    uint32_t product[WORDS], previous = 0;
    uint64_t carry = 0;
    for (int i = 0; i < WORDS; i++) {
        const uint32_t *at = &two_over_pi[first_bit / 32 + WORDS - 1 - i];
        uint32_t word = (uint32_t)(((uint64_t)at[0] << 32 | at[1]) >> (32 - first_bit % 32));
        uint64_t part = (uint64_t)word * low;
        carry += (part & UINT32_MAX) + (uint64_t)previous * high;
        product[i] = (uint32_t)carry;
        carry = (carry >> 32) + (part >> 32);
        previous = word;
    }
    uint32_t rounds_up = product[WORDS - 1] >> 29 & 1, flip = 0 - rounds_up;
    *out_quarters = (product[WORDS - 1] >> 30) + rounds_up;
    double fraction = 0;
    for (int i = 0; i < WORDS; i++)
        fraction = fraction * 0x1p-32 + ((product[i] ^ flip) & (i == WORDS - 1 ? 0x3FFFFFFF : UINT32_MAX));
    return (rounds_up ? -fraction : fraction) * 0x1.921fb54442d18p-30;
}

/* sin(x + quarters pi / 2) for x >= 0. */
NPUC_INLINE double npuc_shifted_sine(double x, uint32_t quarters)
{
    static const double odd[] = {
        -1.0 / 6,        1.0 / 120,        -1.0 / 5040,          1.0 / 362880,
        -1.0 / 39916800, 1.0 / 6227020800, -1.0 / 1307674368000, 1.0 / 355687428096000};
    static const double even[] = {-1.0 / 2,       1.0 / 24,        -1.0 / 720,         1.0 / 40320,
                                  -1.0 / 3628800, 1.0 / 479001600, -1.0 / 87178291200, 1.0 / 20922789888000};
    if (!(x < NPUC_INFINITY))
        return NPUC_NAN;
    uint32_t more = 0;
    double angle = x < 0.75 ? x : npuc_reduce_angle(x, &more), square = angle * angle;
    quarters += more;
    double value = quarters & 1 ? 1 + square * npuc_polynomial(square, even, NPUC_COUNT(even))
                                : angle + angle * square * npuc_polynomial(square, odd, NPUC_COUNT(odd));
    return quarters & 2 ? -value : value;
}

NPUC_INLINE double npuc_real_sin(double x)
{
    return npuc_shifted_sine(__builtin_fabs(x), npuc_real_bits(x) >> 63 ? 2 : 0);
}

NPUC_INLINE double npuc_real_cos(double x)
{
    return npuc_shifted_sine(__builtin_fabs(x), 1);
}

/* With C's special cases. Small whole exponents multiply, so that a square equals x * x. */
NPUC_INLINE double npuc_real_pow(double x, double y)
{
    bool is_whole = npuc_real_round(y) == y;
    if (is_whole && y >= 0 && y <= 64) {
        double result = 1;
        for (int32_t n = (int32_t)y; n != 0; n >>= 1, x *= x)
            result *= n & 1 ? x : 1;
        return result;
    }
    if (x < 0 && x > -NPUC_INFINITY && !is_whole)
        return NPUC_NAN;
    double size = __builtin_fabs(x) == 1 ? 1 : npuc_real_exp(y * npuc_real_log(__builtin_fabs(x)));
    return is_whole && npuc_real_round(y / 2) != y / 2 ? __builtin_copysign(size, x) : size;
}

/* Long division in base 2, in which every subtraction is exact. */
NPUC_INLINE double npuc_real_fmod(double x, double y)
{
    double rest = __builtin_fabs(x), divisor = __builtin_fabs(y);
    if (!(rest < NPUC_INFINITY && divisor > 0))
        return NPUC_NAN;
    double part = divisor;
    while (part * 2 <= rest)
        part *= 2;
    while (rest >= divisor) {
        rest -= rest >= part ? part : 0;
        part /= 2;
    }
    return __builtin_copysign(rest, x);
}

#endif
