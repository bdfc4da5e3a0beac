/* Softmax in 32-bit fixed point: exponentials of the distances from each row's maximum, by exact tables;
 * their sum; its reciprocal, by Newton's method; and one product, which also converts to the result's grid.
 */
#include <math.h>

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/lookup.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/scale.h"

enum {
    FULL_BITS = 30, /* the most fraction bits with which 1 fits int32 */
};

/* How many fraction bits the numbers have. */
typedef struct precision {
    int sum_bits;         /* as many as let a row's sum fit */
    int exponential_bits; /* more than that if rounding each term of the sum would cost too much */
    int newton_steps;
} precision;

static npuc_npu_view compute(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, npuc_npu_view a,
                             npuc_npu_view b, int shift)
{
    const npuc_npu_view *shape = npuc_npu_view_elements(&a) >= npuc_npu_view_elements(&b) ? &a : &b;
    npuc_npu_view result = npuc_npu_plain_scratch(lowering, shape, NPUC_I32);
    npuc_npu_arithmetic(lowering, mode, &a, mode == NPUC_ETHOS_CLZ ? NULL : &b, shift, &result);
    return result;
}

static npuc_npu_view number(npuc_npu_lowering *lowering, int32_t value)
{
    return npuc_npu_scalar(lowering, &(npuc_npu_view){.dtype = NPUC_I32, .rank = 2}, value);
}

/* exp((a - b) * scale) with `bits` fraction bits, for a - b from -255 to 0. */
static npuc_npu_view byte_exponentials(npuc_npu_lowering *lowering, npuc_npu_view a, npuc_npu_view b,
                                       double scale, int bits)
{
    npuc_npu_view result = npuc_npu_plain_scratch(lowering, &a, NPUC_I32);
    int32_t *entries = npuc_npu_alloc(lowering, 256, sizeof *entries);
    for (int i = 0; entries != NULL && i < 256; i++)
        entries[i] = (int32_t)llround(ldexp(exp((i - 255) * scale), bits));
    npuc_npu_look_up_words(lowering, &a, &b, 255, entries, &result);
    return result;
}

/* The same for one 32-bit operand. Vela feeds a table of 32-bit entries only from 8 bits, so it goes there.
 */
static npuc_npu_view word_exponentials(npuc_npu_lowering *lowering, npuc_npu_view exponents, double scale)
{
    npuc_npu_view bytes = npuc_npu_plain_scratch(lowering, &exponents, NPUC_I8), one = number(lowering, 1);
    bytes.zero_point = INT8_MAX;
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_MUL, &exponents, &one, 0, &bytes);
    bytes.zero_point = 0;
    return byte_exponentials(lowering, bytes, npuc_npu_scalar(lowering, &bytes, INT8_MAX), scale, FULL_BITS);
}

/* A 16-bit distance is 256 * high + low, and its exponential the product of two exact ones. That is far
 * closer than the interpolating table. */
static npuc_npu_view exponentials(npuc_npu_lowering *lowering, const npuc_npu_view *rows, int bits)
{
    npuc_npu_view x = npuc_npu_view_plain(rows, rows->dtype), column = npuc_npu_view_slice(&x, 1, 0, 1, 1);
    npuc_npu_view maxima = npuc_npu_scratch(lowering, &column);
    npuc_npu_pool_rows(lowering, NPUC_ETHOS_POOL_MAX, &x, &maxima);
    if (x.dtype != NPUC_I16)
        return byte_exponentials(lowering, x, maxima, rows->scale, bits);

    npuc_npu_view distance = compute(lowering, NPUC_ETHOS_SUB, x, maxima, 0);
    /* With 127 added, rounding to nearest rounds up. */
    npuc_npu_view high = compute(lowering, NPUC_ETHOS_ADD, distance, number(lowering, 127), 0);
    high = compute(lowering, NPUC_ETHOS_SHR, high, number(lowering, 8), 0);
    npuc_npu_view whole = compute(lowering, NPUC_ETHOS_MUL, high, number(lowering, 256), 0);
    npuc_npu_view of_low =
        word_exponentials(lowering, compute(lowering, NPUC_ETHOS_SUB, distance, whole, 0), rows->scale);
    npuc_npu_view of_high = word_exponentials(lowering, high, 256.0 * rows->scale);
    return compute(lowering, NPUC_ETHOS_MUL, of_high, of_low, 2 * FULL_BITS - bits);
}

static npuc_npu_view sum_rows(npuc_npu_lowering *lowering, npuc_npu_view terms)
{
    npuc_npu_view column = npuc_npu_view_slice(&terms, 1, 0, 1, 1),
                  sums = npuc_npu_scratch(lowering, &column);
    npuc_npu_pool_rows(lowering, NPUC_ETHOS_POOL_REDUCE_SUM, &terms, &sums);
    return sums;
}

/* Each row's sum over 2^shift. The bits that the shift drops are summed apart, so that they still count. */
static npuc_npu_view shifted_sums(npuc_npu_lowering *lowering, npuc_npu_view terms, int shift)
{
    if (shift == 0)
        return sum_rows(lowering, terms);
    npuc_npu_view count = number(lowering, shift);
    npuc_npu_view high = compute(lowering, NPUC_ETHOS_SHR, terms, count, 0),
                  high_sums = sum_rows(lowering, high);
    npuc_npu_view whole = compute(lowering, NPUC_ETHOS_MUL, high, number(lowering, 1 << shift), 0);
    npuc_npu_view low_sums = sum_rows(lowering, compute(lowering, NPUC_ETHOS_SUB, terms, whole, 0));
    return compute(lowering, NPUC_ETHOS_ADD, high_sums, compute(lowering, NPUC_ETHOS_SHR, low_sums, count, 0),
                   0);
}

/* 2^60 / d for d from 2^30 to 2^31. The first guess is within 1/17, and each step squares that error. */
static npuc_npu_view reciprocals(npuc_npu_lowering *lowering, npuc_npu_view d, int steps)
{
    npuc_npu_view slope =
        compute(lowering, NPUC_ETHOS_MUL, d, number(lowering, (int32_t)(0x1p31 * 8 / 17)), 31);
    npuc_npu_view r =
        compute(lowering, NPUC_ETHOS_SUB, number(lowering, (int32_t)(0x1p30 * 24 / 17)), slope, 0);
    npuc_npu_view two = number(lowering, 1 << 30);
    for (int step = 0; step < steps; step++) {
        npuc_npu_view nearly_one = compute(lowering, NPUC_ETHOS_MUL, d, r, 31);
        r = compute(lowering, NPUC_ETHOS_MUL, r, compute(lowering, NPUC_ETHOS_SUB, two, nearly_one, 0), 29);
    }
    return r;
}

/* multiplier * 2^(sum_bits - 1) / sum, for sums of at least 2^sum_bits. */
static npuc_npu_view row_factors(npuc_npu_lowering *lowering, npuc_npu_view sums, const precision *bits,
                                 uint32_t multiplier)
{
    npuc_npu_view zeros = compute(lowering, NPUC_ETHOS_CLZ, sums, sums, 0);
    npuc_npu_view headroom = compute(lowering, NPUC_ETHOS_SUB, zeros, number(lowering, 1), 0);
    npuc_npu_view r =
        reciprocals(lowering, compute(lowering, NPUC_ETHOS_SHL, sums, headroom, 0), bits->newton_steps);
    r = compute(lowering, NPUC_ETHOS_MUL, r, number(lowering, (int32_t)multiplier), 31);
    npuc_npu_view excess =
        compute(lowering, NPUC_ETHOS_SUB, number(lowering, FULL_BITS - bits->sum_bits), headroom, 0);
    return compute(lowering, NPUC_ETHOS_SHR, r, excess, 0);
}

/* The most that the result can be off before it is rounded, in its steps. A relative error counts only up to
 * the largest result that is not clamped. */
static double worst_error(const precision *bits, int64_t length, const npuc_npu_view *input,
                          const npuc_npu_view *result)
{
    double steps_in_one = 1.0 / result->scale,
           largest = fmin(steps_in_one, result->max - result->zero_point + 1.0);
    double term = ldexp(0.5, -bits->exponential_bits) + (input->dtype == NPUC_I16 ? ldexp(1, -FULL_BITS) : 0);
    double relative =
        (double)length * term + ldexp(0.5, -bits->sum_bits) + pow(17, -(1 << bits->newton_steps));
    return fmax(largest, 0) * relative + steps_in_one * (term + 0x1p-26);
}

static precision choose_precision(int64_t length, const npuc_npu_view *input, const npuc_npu_view *result)
{
    precision bits = {.sum_bits = FULL_BITS, .newton_steps = result->dtype == NPUC_I16 ? 3 : 2};
    while (length << bits.sum_bits > INT32_MAX)
        bits.sum_bits--;
    bits.exponential_bits = bits.sum_bits;
    if (worst_error(&bits, length, input, result) > 0.25)
        bits.exponential_bits = FULL_BITS;
    return bits;
}

static bool accepts_rows(npuc_npu_lowering *lowering, int64_t length, const npuc_npu_view *result)
{
    if (length > NPUC_NPU_MAX_SOFTMAX_LENGTH)
        return npuc_npu_refuse(lowering, NPUC_RULE_SHAPE, NULL,
                               "its axis has %lld elements; %s allows at most %d", (long long)length,
                               lowering->target_name, NPUC_NPU_MAX_SOFTMAX_LENGTH);
    if (result->scale > 1 || result->scale < 0x1p-24f)
        return npuc_npu_refuse(lowering, NPUC_RULE_QUANTIZATION, "give the output a range of 0 to 1",
                               "its output's scale is %g; %s allows from 2^-24 to 1", result->scale,
                               lowering->target_name);
    return true;
}

/* On dense views of shape [rows, length]. */
static void add_softmax(npuc_npu_lowering *lowering, const npuc_npu_view *input, const npuc_npu_view *result)
{
    int64_t length = input->size[1];
    precision bits = choose_precision(length, input, result);
    lowering->error_bound = 1 + (int64_t)worst_error(&bits, length, input, result);

    npuc_npu_scale to_grid = npuc_npu_scale_nearest(lowering, 1.0 / result->scale, NPUC_NPU_MAX_SHIFT);
    npuc_npu_view terms = exponentials(lowering, input, bits.exponential_bits);
    npuc_npu_view sums = shifted_sums(lowering, terms, bits.exponential_bits - bits.sum_bits);
    npuc_npu_view factors = row_factors(lowering, sums, &bits, to_grid.multiplier);
    int shift = bits.exponential_bits + to_grid.shift - 1;
    if (result->dtype != NPUC_U8) {
        npuc_npu_arithmetic(lowering, NPUC_ETHOS_MUL, &terms, &factors, shift, result);
        return;
    }
    /* Vela rounds a product to uint8 only twice, so a shift by nothing narrows it. */
    npuc_npu_view products = compute(lowering, NPUC_ETHOS_MUL, terms, factors, shift),
                  zero = number(lowering, 0);
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_SHR, &products, &zero, 0, result);
}

void npuc_npu_lower_softmax(npuc_npu_lowering *lowering)
{
    const npuc_type *type = &lowering->node->type;
    int axis = (int)lowering->node->attrs.axis;
    npuc_npu_view input, result;
    if (!npuc_npu_quantized_ends(lowering, &input, &result) ||
        !accepts_rows(lowering, type->dims[axis], &result))
        return;
    int64_t length = type->dims[axis], rows = npuc_type_elements(type) / length;
    int64_t inner = npuc_type_product(type, axis + 1, type->rank);
    if (inner == 1) {
        input = NPUC_NPU_RESHAPE(&input, rows, length);
        result = NPUC_NPU_RESHAPE(&result, rows, length);
        add_softmax(lowering, &input, &result);
        return;
    }

    /* Only channels can be summed, so the axis moves to the end and back. */
    const npuc_ints to_end = {3, {0, 2, 1}};
    input = NPUC_NPU_RESHAPE(&input, rows / inner, length, inner);
    input = npuc_npu_view_permute(&input, &to_end);
    input = npuc_npu_gather(lowering, &input);
    input = NPUC_NPU_RESHAPE(&input, rows, length);
    result = NPUC_NPU_RESHAPE(&result, rows / inner, length, inner);
    result = npuc_npu_view_permute(&result, &to_end);
    npuc_npu_view moved = npuc_npu_scratch(lowering, &result),
                  moved_rows = NPUC_NPU_RESHAPE(&moved, rows, length);
    add_softmax(lowering, &input, &moved_rows);
    npuc_npu_copy(lowering, &moved, &result);
}
