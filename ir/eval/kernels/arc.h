/* ir/eval/kernels/arc.h: the inverse trigonometric functions and the hyperbolic ones, on the terms of real.h.
 * Freestanding. */
#ifndef NPUC_IR_EVAL_KERNELS_ARC_H
#define NPUC_IR_EVAL_KERNELS_ARC_H

#include "ir/eval/kernels/real.h"

/* Halving the angle twice leaves a tangent below 0.2, where Taylor's series is short. */
NPUC_INLINE double npuc_real_atan(double x)
{
    static const double terms[] = {-1.0 / 3,  1.0 / 5,  -1.0 / 7,  1.0 / 9,  -1.0 / 11, 1.0 / 13,
                                   -1.0 / 15, 1.0 / 17, -1.0 / 19, 1.0 / 21, -1.0 / 23};
    double size = __builtin_fabs(x), t = size > 1 ? 1 / size : size;
    t /= 1 + npuc_real_sqrt(1 + t * t);
    t /= 1 + npuc_real_sqrt(1 + t * t);
    double angle = 4 * (t + t * t * t * npuc_polynomial(t * t, terms, NPUC_COUNT(terms)));
    return __builtin_copysign(size > 1 ? 0x1.921fb54442d18p0 - angle : size < 0x1p-30 ? size : angle, x);
}

NPUC_INLINE double npuc_real_asin(double x)
{
    return npuc_real_atan(x / npuc_real_sqrt((1 - x) * (1 + x)));
}

NPUC_INLINE double npuc_real_acos(double x)
{
    return 2 * npuc_real_atan(npuc_real_sqrt((1 - x) / (1 + x)));
}

/* (exp(x) + sign exp(-x)) / 2 for x >= 0. Two factors keep it from overflowing before the result does. */
NPUC_INLINE double npuc_half_exp_sum(double x, double sign)
{
    double root = npuc_real_exp(x / 2);
    return (1 + sign + sign * npuc_real_expm1(-2 * x)) / 2 * root * root;
}

NPUC_INLINE double npuc_real_sinh(double x)
{
    return __builtin_copysign(npuc_half_exp_sum(__builtin_fabs(x), -1), x);
}

NPUC_INLINE double npuc_real_cosh(double x)
{
    return npuc_half_exp_sum(__builtin_fabs(x), 1);
}

/* log(1 + x) for x >= 0; the last term gives back what rounding the sum lost. */
NPUC_INLINE double npuc_real_log1p(double x)
{
    double sum = 1 + x;
    return npuc_real_log(sum) + (x < NPUC_INFINITY ? (x - (sum - 1)) / sum : 0);
}

/* From 2^28 on, both of the next two are log(2 x), and the square could overflow. */
NPUC_INLINE double npuc_real_asinh(double x)
{
    double size = __builtin_fabs(x), rest = size + size * size / (1 + npuc_real_sqrt(1 + size * size));
    bool is_far = size > 0x1p28;
    return __builtin_copysign(
        npuc_real_log1p(is_far ? size - 1 : rest) + (is_far ? NPUC_LN2_HIGH + NPUC_LN2_LOW : 0), x);
}

NPUC_INLINE double npuc_real_acosh(double x)
{
    double t = x < 1 ? NPUC_NAN : x - 1;
    bool is_far = x > 0x1p28;
    return npuc_real_log1p(is_far ? t : t + npuc_real_sqrt(t * (t + 2))) +
           (is_far ? NPUC_LN2_HIGH + NPUC_LN2_LOW : 0);
}

NPUC_INLINE double npuc_real_atanh(double x)
{
    double size = __builtin_fabs(x);
    return __builtin_copysign(npuc_real_log1p(2 * size / (1 - size)) / 2, x);
}

#endif
