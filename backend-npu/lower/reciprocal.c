/* Two methods. Newton's takes any range and precision, in 14 or 17 operations on 32 bits. For short rows with
 * 8-bit results, Goldschmidt's needs no normalizing and works on 16 bits, where zero points subtract for
 * free: 5 to 11 cheaper operations. */
#include "backend-npu/lower/reciprocal.h"

#include <math.h>

#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/scale.h"

enum {
    FULL_BITS = 30, /* the most fraction bits with which 1 fits int32 */
    SPAN = 65532,   /* of the 16-bit numbers, with some room for rounding */
    LEAST_SHORT_STEPS = 3,
    MOST_SHORT_STEPS = 6,
};

npuc_npu_view npuc_npu_compute(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, npuc_npu_view a,
                               npuc_npu_view b, int shift)
{
    const npuc_npu_view *shape = npuc_npu_view_elements(&a) >= npuc_npu_view_elements(&b) ? &a : &b;
    npuc_npu_view result = npuc_npu_plain_scratch(lowering, shape, NPUC_I32);
    npuc_npu_arithmetic(lowering, mode, &a, mode == NPUC_ETHOS_CLZ ? NULL : &b, shift, &result);
    return result;
}

npuc_npu_view npuc_npu_number(npuc_npu_lowering *lowering, int32_t value)
{
    return npuc_npu_scalar(lowering, &(npuc_npu_view){.dtype = NPUC_I32, .rank = 3}, value);
}

typedef struct method {
    bool is_short;
    int steps;
    double error;
} method;

/* For d from 1 to `range`, d * (1 + range - d) varies by only this factor. */
static double next_range(double range)
{
    return (range + 1) * (range + 1) / (4 * range);
}

/* The short method stops only once its steps miss by a quarter of what is allowed, since that error is a
 * bias. */
static method choose_method(const npuc_npu_divisors *known)
{
    double range = (double)known->range, rounding = 0;
    for (int steps = 1; steps <= MOST_SHORT_STEPS; steps++) {
        rounding += (0.5 * (range + 1) + 1) / SPAN;
        range = next_range(range);
        double miss = (range - 1) / (range + 1);
        if (steps >= LEAST_SHORT_STEPS && 4 * miss <= known->error && miss + rounding <= known->error)
            return (method){true, steps, miss + rounding};
    }
    int steps = pow(17, -4) <= known->error ? 2 : 3;
    return (method){false, steps, pow(17, -(1 << steps))};
}

double npuc_npu_reciprocal_error(const npuc_npu_divisors *known)
{
    return choose_method(known).error;
}

/* 2^60 / d for d from 2^30 to 2^31. The first guess is within 1/17, and each step squares that error. */
static npuc_npu_view newton(npuc_npu_lowering *lowering, npuc_npu_view d, int steps)
{
    npuc_npu_view slope = npuc_npu_number(lowering, (int32_t)(0x1p31 * 8 / 17));
    npuc_npu_view r =
        npuc_npu_compute(lowering, NPUC_ETHOS_SUB, npuc_npu_number(lowering, (int32_t)(0x1p30 * 24 / 17)),
                         npuc_npu_compute(lowering, NPUC_ETHOS_MUL, d, slope, 31), 0);
    npuc_npu_view two = npuc_npu_number(lowering, 1 << 30);
    for (int step = 0; step < steps; step++) {
        npuc_npu_view nearly_one = npuc_npu_compute(lowering, NPUC_ETHOS_MUL, d, r, 31);
        npuc_npu_view correction = npuc_npu_compute(lowering, NPUC_ETHOS_SUB, two, nearly_one, 0);
        r = npuc_npu_compute(lowering, NPUC_ETHOS_MUL, r, correction, 29);
    }
    return r;
}

/* multiplier * 2^(bits - 1) / sums */
static npuc_npu_view long_reciprocals(npuc_npu_lowering *lowering, npuc_npu_view sums, int bits, int steps,
                                      uint32_t multiplier)
{
    npuc_npu_view zeros = npuc_npu_compute(lowering, NPUC_ETHOS_CLZ, sums, sums, 0);
    npuc_npu_view headroom =
        npuc_npu_compute(lowering, NPUC_ETHOS_SUB, zeros, npuc_npu_number(lowering, 1), 0);
    npuc_npu_view r = newton(lowering, npuc_npu_compute(lowering, NPUC_ETHOS_SHL, sums, headroom, 0), steps);
    r = npuc_npu_compute(lowering, NPUC_ETHOS_MUL, r, npuc_npu_number(lowering, (int32_t)multiplier), 31);
    npuc_npu_view excess =
        npuc_npu_compute(lowering, NPUC_ETHOS_SUB, npuc_npu_number(lowering, FULL_BITS - bits), headroom, 0);
    return npuc_npu_compute(lowering, NPUC_ETHOS_SHR, r, excess, 0);
}

static npuc_npu_view short_scratch(npuc_npu_lowering *lowering, const npuc_npu_view *like, int32_t zero_point)
{
    npuc_npu_view scratch = npuc_npu_plain_scratch(lowering, like, NPUC_I16);
    scratch.zero_point = zero_point;
    return scratch;
}

static void multiply(npuc_npu_lowering *lowering, const npuc_npu_view *a, const npuc_npu_view *b,
                     npuc_npu_scale scale, const npuc_npu_view *result)
{
    npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_ELEMENTWISE, NPUC_ETHOS_MUL);
    operation.scale = scale;
    npuc_npu_pointwise(lowering, &operation, a, b, result);
}

static npuc_npu_view short_product(npuc_npu_lowering *lowering, const npuc_npu_view *a,
                                   const npuc_npu_view *b, double gain, int32_t zero_point)
{
    npuc_npu_view result = short_scratch(lowering, a, zero_point);
    multiply(lowering, a, b, npuc_npu_scale_nearest(lowering, gain, NPUC_NPU_MAX_SHIFT), &result);
    return result;
}

/* The two ends of d's range add up to SPAN. `minus_d` is stored, so that SPAN - d is the same integers with
 * another zero point. */
static npuc_npu_view complement(npuc_npu_view minus_d)
{
    minus_d.zero_point -= SPAN;
    return minus_d;
}

/* Each step multiplies d by its complement, which narrows its range, until it is all but constant. The
 * product of the complements is then a multiple of 1 / d. */
static npuc_npu_view short_reciprocals(npuc_npu_lowering *lowering, const npuc_npu_view *sums,
                                       const npuc_npu_divisors *known, int steps, double numerator,
                                       int *out_shift)
{
    double range = (double)known->range, low = SPAN / (range + 1);
    npuc_npu_view minus_d = short_scratch(lowering, sums, INT16_MAX);
    npuc_npu_view to_short = npuc_npu_number(lowering, (int32_t)-llround(ldexp(low, 15)));
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_MUL, sums, &to_short, known->bits + 15, &minus_d);

    /* Always sums * r = unit * d * (SPAN - d), and r is at most `largest`. */
    npuc_npu_view r = complement(minus_d);
    double unit = ldexp(1 / low, known->bits), largest = SPAN - low;
    for (int step = 1; step < steps; step++) {
        double least_product = low * (SPAN - low);
        range = next_range(range);
        low = SPAN / (range + 1);
        npuc_npu_view factor = complement(minus_d);
        minus_d = short_product(lowering, &minus_d, &factor, low / least_product, INT16_MAX);
        factor = complement(minus_d);
        unit *= least_product / low;
        largest *= SPAN - low;
        if (step + 1 == steps)
            break;
        double gain = SPAN / largest;
        if (step + 2 == steps) {
            /* The last product is not scaled, so this one makes up all that is no power of two. */
            double last_low = SPAN / (next_range(range) + 1), last_range = next_range(next_range(range));
            double constant = unit * low * (SPAN - low) * (SPAN - last_low) * (1 + last_range) / 2;
            *out_shift = ilogb(constant * gain / numerator);
            gain = ldexp(numerator / constant, *out_shift);
        }
        r = short_product(lowering, &r, &factor, gain, INT16_MIN);
        unit *= gain;
        largest *= gain;
    }
    npuc_npu_view result = npuc_npu_plain_scratch(lowering, sums, NPUC_I32), factor = complement(minus_d);
    multiply(lowering, &r, &factor, (npuc_npu_scale){1, 1}, &result);
    *out_shift -= 1;
    return result;
}

npuc_npu_view npuc_npu_reciprocals(npuc_npu_lowering *lowering, const npuc_npu_view *sums,
                                   const npuc_npu_divisors *known, double numerator, int *out_shift)
{
    method chosen = choose_method(known);
    if (chosen.is_short)
        return short_reciprocals(lowering, sums, known, chosen.steps, numerator, out_shift);
    npuc_npu_scale scale = npuc_npu_scale_nearest(lowering, numerator, NPUC_NPU_MAX_SHIFT);
    *out_shift = known->bits + scale.shift - 1;
    return long_reciprocals(lowering, *sums, known->bits, chosen.steps, scale.multiplier);
}
