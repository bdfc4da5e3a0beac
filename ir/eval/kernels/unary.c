/* An elementwise function of one tensor. */
#include "ir/eval/kernels/arc.h"
#include "ir/eval/kernels/combine.h"

NPUC_INLINE double apply_to_real(int32_t function, double x, double alpha, double beta)
{
    switch (function) {
    case NPUC_UNARY_CLAMP:
        return npuc_real_clamp(x, alpha, beta);
    case NPUC_UNARY_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case NPUC_UNARY_ELU:
        return x < 0 ? alpha * npuc_real_expm1(x) : x;
    case NPUC_UNARY_HARD_SIGMOID:
        return npuc_real_clamp(alpha * x + beta, 0, 1);
    case NPUC_UNARY_SIGMOID:
        return npuc_real_sigmoid(x);
    case NPUC_UNARY_TANH:
        return npuc_real_tanh(x);
    case NPUC_UNARY_SOFTPLUS:
        return npuc_real_softplus(x);
    case NPUC_UNARY_ERF:
        return npuc_real_erf(x);
    case NPUC_UNARY_EXP:
        return npuc_real_exp(x);
    case NPUC_UNARY_LOG:
        return npuc_real_log(x);
    case NPUC_UNARY_SQRT:
        return npuc_real_sqrt(x);
    case NPUC_UNARY_RECIPROCAL:
        return 1 / x;
    case NPUC_UNARY_SIN:
        return npuc_real_sin(x);
    case NPUC_UNARY_COS:
        return npuc_real_cos(x);
    case NPUC_UNARY_ASIN:
        return npuc_real_asin(x);
    case NPUC_UNARY_ACOS:
        return npuc_real_acos(x);
    case NPUC_UNARY_ATAN:
        return npuc_real_atan(x);
    case NPUC_UNARY_SINH:
        return npuc_real_sinh(x);
    case NPUC_UNARY_COSH:
        return npuc_real_cosh(x);
    case NPUC_UNARY_ASINH:
        return npuc_real_asinh(x);
    case NPUC_UNARY_ACOSH:
        return npuc_real_acosh(x);
    case NPUC_UNARY_ATANH:
        return npuc_real_atanh(x);
    case NPUC_UNARY_NEG:
        return -x;
    case NPUC_UNARY_ABS:
        return __builtin_fabs(x);
    case NPUC_UNARY_SIGN:
        return x > 0 ? 1 : x < 0 ? -1 : x;
    case NPUC_UNARY_FLOOR:
        return npuc_real_floor(x);
    case NPUC_UNARY_CEIL:
        return -npuc_real_floor(-x);
    default:
        return npuc_real_round(x);
    }
}

NPUC_INLINE int64_t apply_to_integer(const npuc_unary_params *p, int64_t x)
{
    bool is_negative = npuc_integer_less(p->dtype, x, 0);
    switch (p->function) {
    case NPUC_UNARY_CLAMP:
        x = npuc_combine_integers(NPUC_BINARY_MAX, p->dtype, x, p->low);
        return npuc_combine_integers(NPUC_BINARY_MIN, p->dtype, x, p->high);
    case NPUC_UNARY_NEG:
        return npuc_integer_multiply(x, -1);
    case NPUC_UNARY_ABS:
        return is_negative ? npuc_integer_multiply(x, -1) : x;
    case NPUC_UNARY_SIGN:
        return is_negative ? -1 : x != 0;
    case NPUC_UNARY_NOT:
        return p->dtype == NPUC_BOOL ? !x : ~x;
    default:
        return x; /* the roundings */
    }
}

NPUC_INLINE void map_reals(const npuc_unary_params *p, int32_t function, int32_t dtype, const void *x,
                           void *result, ptrdiff_t begin, ptrdiff_t end)
{
    double alpha = p->alpha, beta = p->beta;
    for (ptrdiff_t i = begin; i < end; i++)
        npuc_write_real(dtype, result, i, apply_to_real(function, npuc_read_real(dtype, x, i), alpha, beta));
}

NPUC_INLINE void map_integers(const npuc_unary_params *p, const void *x, void *result, ptrdiff_t begin,
                              ptrdiff_t end)
{
    for (ptrdiff_t i = begin; i < end; i++)
        npuc_write_integer(p->dtype, result, i, apply_to_integer(p, npuc_read_integer(p->dtype, x, i)));
}

void npuc_kernel_unary(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_unary_params *p = params;
    (void)scratch;
    if (p->dtype == NPUC_F32 && p->function == NPUC_UNARY_CLAMP)
        map_reals(p, NPUC_UNARY_CLAMP, NPUC_F32, args[0], args[1], begin, end);
    else if (npuc_is_real(p->dtype))
        map_reals(p, p->function, p->dtype, args[0], args[1], begin, end);
    else
        map_integers(p, args[0], args[1], begin, end);
}
