/* ir/eval/kernels/combine.h: what each npuc_binary function does to two numbers. Freestanding. */
#ifndef NPUC_IR_EVAL_KERNELS_COMBINE_H
#define NPUC_IR_EVAL_KERNELS_COMBINE_H

#include "ir/eval/kernels/element.h"
#include "ir/eval/kernels/real.h"

NPUC_INLINE bool npuc_is_comparison(int32_t function)
{
    return function == NPUC_BINARY_EQUAL || function == NPUC_BINARY_LESS ||
           function == NPUC_BINARY_LESS_EQUAL;
}

NPUC_INLINE bool npuc_compare_reals(int32_t function, double a, double b)
{
    return function == NPUC_BINARY_EQUAL ? a == b : function == NPUC_BINARY_LESS ? a < b : a <= b;
}

NPUC_INLINE double npuc_real_mod(double a, double b)
{
    double rest = npuc_real_fmod(a, b);
    return rest == 0 ? __builtin_copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The least or greatest of two numbers is NaN if either is. */
NPUC_INLINE double npuc_combine_reals(int32_t function, double a, double b)
{
    switch (function) {
    case NPUC_BINARY_ADD:
        return a + b;
    case NPUC_BINARY_SUB:
        return a - b;
    case NPUC_BINARY_MUL:
        return a * b;
    case NPUC_BINARY_DIV:
        return a / b;
    case NPUC_BINARY_POW:
        return npuc_real_pow(a, b);
    case NPUC_BINARY_MIN:
        return b < a || __builtin_isnan(b) ? b : a;
    case NPUC_BINARY_MAX:
        return b > a || __builtin_isnan(b) ? b : a;
    case NPUC_BINARY_MOD:
        return npuc_real_mod(a, b);
    case NPUC_BINARY_FMOD:
        return npuc_real_fmod(a, b);
    default:
        return a < 0 ? a * b : a;
    }
}

NPUC_INLINE bool npuc_integer_less(int32_t dtype, int64_t a, int64_t b)
{
    return dtype == NPUC_U64 ? (uint64_t)a < (uint64_t)b : a < b;
}

NPUC_INLINE int64_t npuc_integer_multiply(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

NPUC_INLINE int64_t npuc_integer_divide(int32_t dtype, int64_t a, int64_t b)
{
    if (b == 0)
        return 0;
    if (dtype == NPUC_U64)
        return (int64_t)((uint64_t)a / (uint64_t)b);
    return b == -1 ? npuc_integer_multiply(a, b) : a / b;
}

/* With the sign of a, or of b if `floors`. */
NPUC_INLINE int64_t npuc_integer_remainder(int32_t dtype, int64_t a, int64_t b, bool floors)
{
    if (dtype == NPUC_U64)
        return b == 0 ? 0 : (int64_t)((uint64_t)a % (uint64_t)b);
    int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return floors && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

NPUC_INLINE int64_t npuc_integer_pow(int32_t dtype, int64_t base, int64_t exponent)
{
    if (npuc_integer_less(dtype, exponent, 0) && base != 1 && base != -1)
        return 0;
    int64_t result = 1;
    for (uint64_t n = (uint64_t)exponent; n != 0; n >>= 1, base = npuc_integer_multiply(base, base))
        result = npuc_integer_multiply(result, n & 1 ? base : 1);
    return result;
}

NPUC_INLINE int64_t npuc_combine_integers(int32_t function, int32_t dtype, int64_t a, int64_t b)
{
    switch (function) {
    case NPUC_BINARY_ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case NPUC_BINARY_SUB:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case NPUC_BINARY_MUL:
        return npuc_integer_multiply(a, b);
    case NPUC_BINARY_DIV:
        return npuc_integer_divide(dtype, a, b);
    case NPUC_BINARY_POW:
        return npuc_integer_pow(dtype, a, b);
    case NPUC_BINARY_MIN:
        return npuc_integer_less(dtype, b, a) ? b : a;
    case NPUC_BINARY_MAX:
        return npuc_integer_less(dtype, a, b) ? b : a;
    case NPUC_BINARY_MOD:
    case NPUC_BINARY_FMOD:
        return npuc_integer_remainder(dtype, a, b, function == NPUC_BINARY_MOD);
    case NPUC_BINARY_PRELU:
        return npuc_integer_less(dtype, a, 0) ? npuc_integer_multiply(a, b) : a;
    case NPUC_BINARY_EQUAL:
        return a == b;
    case NPUC_BINARY_LESS:
        return npuc_integer_less(dtype, a, b);
    case NPUC_BINARY_LESS_EQUAL:
        return !npuc_integer_less(dtype, b, a);
    case NPUC_BINARY_AND:
        return a & b;
    case NPUC_BINARY_OR:
        return a | b;
    case NPUC_BINARY_SHIFT_LEFT:
        return (uint64_t)b < 64 ? (int64_t)((uint64_t)a << b) : 0;
    case NPUC_BINARY_SHIFT_RIGHT:
        return (uint64_t)b >= 64 ? 0 : dtype == NPUC_U64 ? (int64_t)((uint64_t)a >> b) : a >> b;
    default:
        return a ^ b;
    }
}

/* result[at] = function(a[a_at], b[b_at]) */
NPUC_INLINE void npuc_combine(int32_t function, int32_t dtype, void *result, ptrdiff_t at, const void *a,
                              ptrdiff_t a_at, const void *b, ptrdiff_t b_at)
{
    if (!npuc_is_real(dtype)) {
        int64_t x = npuc_read_integer(dtype, a, a_at), y = npuc_read_integer(dtype, b, b_at);
        int32_t result_dtype = npuc_is_comparison(function) ? NPUC_BOOL : dtype;
        npuc_write_integer(result_dtype, result, at, npuc_combine_integers(function, dtype, x, y));
        return;
    }
    double x = npuc_read_real(dtype, a, a_at), y = npuc_read_real(dtype, b, b_at);
    if (npuc_is_comparison(function))
        npuc_write_integer(NPUC_BOOL, result, at, npuc_compare_reals(function, x, y));
    else
        npuc_write_real(dtype, result, at, npuc_combine_reals(function, x, y));
}

#endif
