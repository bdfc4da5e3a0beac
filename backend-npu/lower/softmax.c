/* Softmax in 32-bit fixed point: exponentials of the distances from each row's maximum, by exact tables;
 * their sum; its reciprocal; and one product, which also converts to the result's grid. Every view is
 * [outer, length, inner], with its rows along the middle axis, so no axis has to move. */
#include <math.h>

#include "backend-npu/limits.h"
#include "backend-npu/lower/convolution.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/halving.h"
#include "backend-npu/lower/lookup.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/reciprocal.h"
#include "base/checked.h"

enum {
    FULL_BITS = 30, /* the most fraction bits with which 1 fits int32 */
    /* Rows are done in slices, so that the 32-bit tensors that exist together take about this much. */
    SLICE_BYTES = 48 * 1024,
    SLICE_MULTIPLE = 16,
    MAX_SLICES = 32,
};

/* By how many steps a result may be off before it is rounded, unless 32 bits cannot do better. */
static const double slight_error = 0.25;

typedef struct precision {
    npuc_npu_divisors sums; /* with as many fraction bits as let them fit */
    int exponential_bits;   /* more than that if rounding each term of the sum would cost too much */
} precision;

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
    npuc_npu_view bytes = npuc_npu_plain_scratch(lowering, &exponents, NPUC_I8),
                  one = npuc_npu_number(lowering, 1);
    bytes.zero_point = INT8_MAX;
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_MUL, &exponents, &one, 0, &bytes);
    bytes.zero_point = 0;
    return byte_exponentials(lowering, bytes, npuc_npu_scalar(lowering, &bytes, INT8_MAX), scale, FULL_BITS);
}

static npuc_npu_view with_number(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                                 npuc_npu_view a, int32_t value)
{
    return npuc_npu_compute(lowering, mode, a, npuc_npu_number(lowering, value), 0);
}

static npuc_npu_view first_column(const npuc_npu_view *rows)
{
    return npuc_npu_view_slice(rows, 1, 0, 1, 1);
}

/* A 16-bit distance is 256 * high + low, and its exponential the product of two exact ones. That is far
 * closer than the interpolating table. */
static npuc_npu_view exponentials(npuc_npu_lowering *lowering, const npuc_npu_view *rows, int bits)
{
    npuc_npu_view x = npuc_npu_view_plain(rows, rows->dtype), column = first_column(&x);
    npuc_npu_view maxima = npuc_npu_scratch(lowering, &column);
    npuc_npu_find_extremes(lowering, NPUC_ETHOS_MAX, x, &maxima);
    if (x.dtype != NPUC_I16)
        return byte_exponentials(lowering, x, maxima, rows->scale, bits);

    npuc_npu_view distance = npuc_npu_compute(lowering, NPUC_ETHOS_SUB, x, maxima, 0);
    /* With 127 added, rounding to nearest rounds up. */
    npuc_npu_view high =
        with_number(lowering, NPUC_ETHOS_SHR, with_number(lowering, NPUC_ETHOS_ADD, distance, 127), 8);
    npuc_npu_view whole = with_number(lowering, NPUC_ETHOS_MUL, high, 256);
    npuc_npu_view of_low = word_exponentials(
        lowering, npuc_npu_compute(lowering, NPUC_ETHOS_SUB, distance, whole, 0), rows->scale);
    npuc_npu_view of_high = word_exponentials(lowering, high, 256.0 * rows->scale);
    return npuc_npu_compute(lowering, NPUC_ETHOS_MUL, of_high, of_low, 2 * FULL_BITS - bits);
}

/* The hardware sums 32-bit numbers only along the channels. Along another axis, or too long a one, halves are
 * added. */
static npuc_npu_view row_sums(npuc_npu_lowering *lowering, npuc_npu_view terms)
{
    int64_t length = terms.size[1];
    if (length == 1 || length > NPUC_NPU_MAX_DIMENSION || terms.size[2] > 1)
        return npuc_npu_sum_words(lowering, terms);
    int64_t height = npuc_npu_image_height(terms.size[0]), width = terms.size[0] / height;
    npuc_npu_view column = first_column(&terms), sums = npuc_npu_scratch(lowering, &column);
    const npuc_npu_slide slide = {npuc_npu_plain_operation(NPUC_ETHOS_OP_POOL, NPUC_ETHOS_POOL_REDUCE_SUM),
                                  NPUC_NPU_RESHAPE(&terms, 1, height, width, length),
                                  NPUC_NPU_RESHAPE(&sums, 1, height, width, 1)};
    npuc_npu_slide_add(lowering, &slide);
    return sums;
}

/* Each row's sum over 2^shift. The bits that the shift drops are summed apart, so that they still count.
 * If even their sum could overflow, they are split in the same way. */
static npuc_npu_view shifted_sums(npuc_npu_lowering *lowering, npuc_npu_view terms, int shift)
{
    if (shift == 0)
        return row_sums(lowering, terms);
    npuc_npu_view high = with_number(lowering, NPUC_ETHOS_SHR, terms, shift),
                  high_sums = row_sums(lowering, high);
    npuc_npu_view whole = with_number(lowering, NPUC_ETHOS_MUL, high, 1 << shift);
    int low_shift = terms.size[1] << (shift - 1) > INT32_MAX ? shift / 2 : 0;
    npuc_npu_view low_sums =
        shifted_sums(lowering, npuc_npu_compute(lowering, NPUC_ETHOS_SUB, terms, whole, 0), low_shift);
    return npuc_npu_compute(lowering, NPUC_ETHOS_ADD, high_sums,
                            with_number(lowering, NPUC_ETHOS_SHR, low_sums, shift - low_shift), 0);
}

/* A relative error counts only up to the largest result that is not clamped. */
static double largest_steps(const npuc_npu_view *result)
{
    return fmax(fmin(1.0 / result->scale, result->max - result->zero_point + 1.0), 1);
}

/* The most that the result can be off before it is rounded, in its steps. */
static double worst_error(const precision *bits, const npuc_npu_view *input, const npuc_npu_view *result)
{
    double term = ldexp(0.5, -bits->exponential_bits) + (input->dtype == NPUC_I16 ? ldexp(1, -FULL_BITS) : 0);
    /* A sum in three parts is rounded twice, the first time at least 8 bits further down. */
    double sum = ldexp(0.5 + 0x1p-9, -bits->sums.bits);
    double relative = (double)bits->sums.range * term + sum + npuc_npu_reciprocal_error(&bits->sums);
    return largest_steps(result) * relative + (term + 0x1p-26) / result->scale;
}

static precision choose_precision(const npuc_npu_view *input, const npuc_npu_view *result)
{
    /* With a fine grid even the small reciprocals count, so they must be right to a step in all of 1. */
    double steps_in_one = result->dtype == NPUC_I16 ? 0x1p24 : fmax(1.0 / result->scale, 256);
    precision bits = {{FULL_BITS, input->size[1], 0.9 * slight_error / steps_in_one}};
    if (result->dtype != NPUC_I16)
        bits.sums.error = fmax(bits.sums.error, 0x1p-16);
    while (bits.sums.range << bits.sums.bits > INT32_MAX)
        bits.sums.bits--;
    bits.exponential_bits = bits.sums.bits;
    if (worst_error(&bits, input, result) > slight_error)
        bits.exponential_bits = FULL_BITS;
    return bits;
}

static bool accepts_rows(npuc_npu_lowering *lowering, int64_t length, const npuc_npu_view *result)
{
    if (length > NPUC_NPU_MAX_SOFTMAX_LENGTH)
        return npuc_npu_refuse(lowering, NPUC_RULE_SHAPE, "move it to an end of the model",
                               "its axis has %lld elements; %s allows at most %d", (long long)length,
                               lowering->target_name, NPUC_NPU_MAX_SOFTMAX_LENGTH);
    if (result->scale > 1 || result->scale < 0x1p-24f)
        return npuc_npu_refuse(lowering, NPUC_RULE_QUANTIZATION, "give the output a range of 0 to 1",
                               "its output's scale is %g; %s allows from 2^-24 to 1", result->scale,
                               lowering->target_name);
    return true;
}

static void add_slice(npuc_npu_lowering *lowering, const precision *bits, const npuc_npu_view *input,
                      const npuc_npu_view *result)
{
    int extra_bits = bits->exponential_bits - bits->sums.bits, shift = 0;
    npuc_npu_view terms = exponentials(lowering, input, bits->exponential_bits);
    npuc_npu_view sums = shifted_sums(lowering, terms, extra_bits);
    npuc_npu_view factors = npuc_npu_reciprocals(lowering, &sums, &bits->sums, 1.0 / result->scale, &shift);
    if (result->dtype != NPUC_U8) {
        npuc_npu_arithmetic(lowering, NPUC_ETHOS_MUL, &terms, &factors, shift + extra_bits, result);
        return;
    }
    /* Vela rounds a product to uint8 only twice, so a shift by nothing narrows it. */
    npuc_npu_view products = npuc_npu_compute(lowering, NPUC_ETHOS_MUL, terms, factors, shift + extra_bits),
                  zero = npuc_npu_number(lowering, 0);
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_SHR, &products, &zero, 0, result);
}

/* How many positions along `axis` one slice takes. */
static int64_t slice_size(const precision *bits, const npuc_npu_view *input, const npuc_npu_view *result,
                          int axis)
{
    bool is_wide = input->dtype == NPUC_I16 || bits->exponential_bits > bits->sums.bits;
    int64_t tensors = is_wide                                                                ? 4
                      : result->dtype == NPUC_U8 || input->size[2] > 1 || input->size[1] < 8 ? 2
                                                                                             : 1;
    int64_t bytes = npuc_npu_view_elements(input) * tensors * (int64_t)sizeof(int32_t);
    int64_t size = npuc_ceil_div(input->size[axis], npuc_min(npuc_ceil_div(bytes, SLICE_BYTES), MAX_SLICES));
    return size > SLICE_MULTIPLE ? npuc_round_up(size, SLICE_MULTIPLE) : size;
}

void npuc_npu_lower_softmax(npuc_npu_lowering *lowering)
{
    const npuc_type *type = &lowering->node->type;
    int axis = (int)lowering->node->attrs.axis;
    npuc_npu_view input, result;
    if (!npuc_npu_quantized_ends(lowering, &input, &result) ||
        !accepts_rows(lowering, type->dims[axis], &result))
        return;
    int64_t outer = npuc_type_product(type, 0, axis), inner = npuc_type_product(type, axis + 1, type->rank);
    input = NPUC_NPU_RESHAPE(&input, outer, type->dims[axis], inner);
    result = NPUC_NPU_RESHAPE(&result, outer, type->dims[axis], inner);
    precision bits = choose_precision(&input, &result);
    if (!npuc_npu_state_error(lowering, worst_error(&bits, &input, &result), &result,
                              "rounding its exponentials and their sum to fit 32 bits"))
        return;

    int cut = outer >= npuc_min(inner, MAX_SLICES) ? 0 : 2;
    int64_t size = slice_size(&bits, &input, &result, cut);
    for (int64_t start = 0; start < input.size[cut] && !npuc_npu_failed(lowering); start += size) {
        int64_t count = npuc_min(size, input.size[cut] - start);
        npuc_npu_view from = npuc_npu_view_slice(&input, cut, start, count, 1),
                      to = npuc_npu_view_slice(&result, cut, start, count, 1);
        add_slice(lowering, &bits, &from, &to);
    }
}
