/* Reduces one axis. Reals are accumulated in double, in order. */
#include "ir/eval/kernels/combine.h"

NPUC_INLINE int32_t combiner(int32_t function)
{
    switch (function) {
    case NPUC_REDUCE_MAX:
        return NPUC_BINARY_MAX;
    case NPUC_REDUCE_MIN:
        return NPUC_BINARY_MIN;
    case NPUC_REDUCE_PRODUCT:
        return NPUC_BINARY_MUL;
    default:
        return NPUC_BINARY_ADD;
    }
}

NPUC_INLINE double reduce_reals(npuc_axis_params p, const void *x, ptrdiff_t start)
{
    double total = p.function == NPUC_REDUCE_MAX   ? -NPUC_INFINITY
                   : p.function == NPUC_REDUCE_MIN ? NPUC_INFINITY
                                                   : p.function == NPUC_REDUCE_PRODUCT;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)p.size; i++)
        total =
            npuc_combine_reals(combiner(p.function), total, npuc_read_real(p.dtype, x, start + i * p.inner));
    return p.function == NPUC_REDUCE_MEAN ? total / p.size : total;
}

NPUC_INLINE int64_t reduce_integers(npuc_axis_params p, const void *x, ptrdiff_t start)
{
    int64_t total = p.function == NPUC_REDUCE_MAX   ? npuc_least(p.dtype)
                    : p.function == NPUC_REDUCE_MIN ? npuc_greatest(p.dtype)
                                                    : p.function == NPUC_REDUCE_PRODUCT;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)p.size; i++)
        total = npuc_combine_integers(combiner(p.function), p.dtype, total,
                                      npuc_read_integer(p.dtype, x, start + i * p.inner));
    return p.function == NPUC_REDUCE_MEAN ? npuc_integer_divide(p.dtype, total, p.size) : total;
}

/* As in numpy, the first NaN beats every number. */
NPUC_INLINE bool beats(npuc_axis_params p, const void *x, ptrdiff_t rival, ptrdiff_t best)
{
    bool wants_max = p.function == NPUC_REDUCE_ARG_MAX;
    if (npuc_is_real(p.dtype)) {
        double a = npuc_read_real(p.dtype, x, rival), b = npuc_read_real(p.dtype, x, best);
        return !__builtin_isnan(b) && !(wants_max ? a <= b : a >= b);
    }
    int64_t a = npuc_read_integer(p.dtype, x, rival), b = npuc_read_integer(p.dtype, x, best);
    return wants_max ? npuc_integer_less(p.dtype, b, a) : npuc_integer_less(p.dtype, a, b);
}

NPUC_INLINE int64_t find_best(npuc_axis_params p, const void *x, ptrdiff_t start)
{
    ptrdiff_t best = 0;
    for (ptrdiff_t i = 1; i < (ptrdiff_t)p.size; i++)
        best = beats(p, x, start + i * p.inner, start + best * p.inner) ? i : best;
    return best;
}

void npuc_kernel_reduce(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_axis_params p = *(const npuc_axis_params *)params;
    const void *x = args[0];
    void *result = args[1];
    (void)scratch;
    for (uint32_t item = begin; item < end; item++) {
        ptrdiff_t start = (ptrdiff_t)(item / p.inner) * p.size * p.inner + item % p.inner;
        if (p.function == NPUC_REDUCE_ARG_MAX || p.function == NPUC_REDUCE_ARG_MIN)
            npuc_write_integer(NPUC_I64, result, item, find_best(p, x, start));
        else if (npuc_is_real(p.dtype))
            npuc_write_real(p.dtype, result, item, reduce_reals(p, x, start));
        else
            npuc_write_integer(p.dtype, result, item, reduce_integers(p, x, start));
    }
}
