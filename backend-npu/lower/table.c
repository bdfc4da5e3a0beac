/* Functions of one integer. 8-bit tables are exact; 16-bit ones are fitted to the hardware's 512 segments. */
#include <math.h>
#include <stdlib.h>

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/lookup.h"
#include "backend-npu/lower/pointwise.h"
#include "base/checked.h"

enum {
    WIDE_ENTRIES = 65536
};

/* A function of int16, sampled from INT16_MIN on, that is constant outside [low, high]. */
typedef struct curve {
    const int16_t *values;
    int32_t low, high;
} curve;

static int32_t entry(const npuc_node *table, int64_t index)
{
    npuc_dtype dtype = table->type.dtype;
    return (int32_t)npuc_element_integer(table->data, dtype, index) - npuc_npu_type_offset(dtype);
}

static int32_t value_at(const curve *function, int32_t x)
{
    return function->values[x - INT16_MIN];
}

static int32_t rise(int32_t slope, int32_t position)
{
    return (slope * position + NPUC_NPU_SEGMENT_LENGTH / 2) >> 7;
}

/* The best base for a slope, over the inputs `first` to `last` of the segment that begins at `start`.
 * Returns the worst error, and in `out_total` the sum of all errors, which breaks ties. */
static int32_t fit_base(const curve *function, int32_t start, int32_t first, int32_t last,
                        npuc_npu_segment *segment, int64_t *out_total)
{
    int32_t least = INT32_MAX, most = INT32_MIN;
    int64_t sum = 0;
    for (int32_t x = first; x <= last; x++) {
        int32_t base = value_at(function, x) - rise(segment->slope, x - start);
        least = base < least ? base : least;
        most = base > most ? base : most;
        sum += base;
    }
    /* Of the bases with the least worst error, the one nearest to the mean leaves the least bias. */
    int32_t spread = (most - least + 1) / 2, full_rise = rise(segment->slope, last - start);
    int64_t base = npuc_clamp(llround((double)sum / (last - first + 1)), most - spread, least + spread);
    /* Saturated inputs pile up at the ends, where an error would be a bias. An end that stands for all the
     * inputs beyond it is made exact at any price. */
    if (first == function->low || last == function->high) {
        bool at_first = first == function->low && (first > INT16_MIN || last != function->high);
        int32_t end = at_first ? first : last, slack = (int32_t)npuc_max(spread, 1);
        base = value_at(function, end) - rise(segment->slope, end - start);
        if (end == INT16_MIN || end == INT16_MAX)
            base = npuc_clamp(base, most - slack, least + slack);
    }
    /* What the hardware makes of a result beyond int16 is unknown. */
    base = npuc_clamp(base, INT16_MIN - npuc_min(full_rise, 0), INT16_MAX - npuc_max(full_rise, 0));
    segment->base = (int16_t)base;
    *out_total = llabs(sum - base * (last - first + 1));
    return (int32_t)npuc_max(most - base, base - least);
}

static int32_t fit_segment(const curve *function, int32_t start, npuc_npu_segment *out_segment)
{
    int32_t first = (int32_t)npuc_max(start, function->low);
    int32_t last = (int32_t)npuc_min(start + NPUC_NPU_SEGMENT_LENGTH - 1, function->high);
    if (first > last)
        return 0;
    double chord =
        (double)(value_at(function, last) - value_at(function, first)) / (double)npuc_max(last - first, 1);
    int64_t guess = llround(chord * NPUC_NPU_SEGMENT_LENGTH), best_total = 0;
    int32_t best = INT32_MAX;
    for (int64_t slope = guess - 1; slope <= guess + 1; slope++) {
        npuc_npu_segment segment = {.slope = (int16_t)npuc_clamp(slope, INT16_MIN, INT16_MAX)};
        int64_t total;
        int32_t error = fit_base(function, start, first, last, &segment, &total);
        if (error < best || (error == best && total < best_total)) {
            best = error;
            best_total = total;
            *out_segment = segment;
        }
    }
    return best;
}

/* Fits segments for the index x + offset, and returns the worst error. */
static int32_t fit_curve(const curve *function, int32_t offset, npuc_npu_segment *segments)
{
    int32_t worst = 0;
    for (int i = 0; i < NPUC_NPU_SEGMENTS; i++) {
        int32_t error = fit_segment(function, INT16_MIN + i * NPUC_NPU_SEGMENT_LENGTH - offset, &segments[i]);
        worst = error > worst ? error : worst;
    }
    return worst;
}

/* The clamp in front of the table takes care of flat ends, and of the corners at which they begin. */
static curve trim(curve function)
{
    while (function.low < function.high &&
           value_at(&function, function.low + 1) == value_at(&function, function.low))
        function.low++;
    while (function.high > function.low &&
           value_at(&function, function.high - 1) == value_at(&function, function.high))
        function.high--;
    return function;
}

/* The offset that puts the first input at the start of a segment. There is always room to move it down. */
static int32_t aligning_offset(const curve *function)
{
    return -((function->low - INT16_MIN) % NPUC_NPU_SEGMENT_LENGTH);
}

typedef struct fitted_curve {
    curve function;
    npuc_npu_segment *segments;
    int32_t offset, error;
} fitted_curve;

static int32_t fitted_at(const fitted_curve *part, int32_t x)
{
    int32_t index =
        (int32_t)npuc_clamp(x, part->function.low, part->function.high) + part->offset - INT16_MIN;
    const npuc_npu_segment *segment = &part->segments[index / NPUC_NPU_SEGMENT_LENGTH];
    return segment->base + rise(segment->slope, index % NPUC_NPU_SEGMENT_LENGTH);
}

/* The worst error counts most, and then whether the ends are exact. */
static int64_t badness(const fitted_curve *part)
{
    const curve *function = &part->function;
    return 2 * (int64_t)part->error + (fitted_at(part, function->low) != value_at(function, function->low) ||
                                       fitted_at(part, function->high) != value_at(function, function->high));
}

static fitted_curve fit_at(npuc_npu_lowering *lowering, curve function, int32_t offset)
{
    npuc_npu_segment *segments = npuc_npu_alloc(lowering, NPUC_NPU_SEGMENTS, sizeof *segments);
    return (fitted_curve){function, segments, offset,
                          segments == NULL ? 0 : fit_curve(&function, offset, segments)};
}

/* Segments either keep the integer 0 on a boundary, which suits a corner there, or begin with the function,
 * which suits a saturated end. */
static fitted_curve fit(npuc_npu_lowering *lowering, curve function)
{
    function = trim(function);
    fitted_curve plain = fit_at(lowering, function, 0);
    if (aligning_offset(&function) == 0)
        return plain;
    fitted_curve aligned = fit_at(lowering, function, aligning_offset(&function));
    return plain.segments != NULL && aligned.segments != NULL && badness(&aligned) < badness(&plain) ? aligned
                                                                                                     : plain;
}

static void apply(npuc_npu_lowering *lowering, const fitted_curve *part, const npuc_npu_view *input,
                  const npuc_npu_view *result)
{
    npuc_npu_interpolate(lowering, input, part->function.low, part->function.high, part->offset,
                         part->segments, result);
}

/* Where the function bends most sharply, judged over a few inputs so that rounding does not hide it. */
static int32_t sharpest_corner(const curve *function)
{
    const int32_t arm = 32;
    int32_t corner = function->low, sharpest = 0;
    for (int32_t x = function->low + arm; x <= function->high - arm; x++) {
        int32_t bend =
            abs(value_at(function, x - arm) - 2 * value_at(function, x) + value_at(function, x + arm));
        if (bend > sharpest) {
            sharpest = bend;
            corner = x;
        }
    }
    return corner;
}

/* A corner inside a segment, such as a LeakyRelu's at a zero point, is met by a table for each side of it:
 * f(x) = f(min(x, corner)) + f(max(x, corner)) - f(corner). */
static void apply_in_halves(npuc_npu_lowering *lowering, const fitted_curve halves[2], int32_t at_corner,
                            const npuc_npu_view *input, const npuc_npu_view *result)
{
    npuc_npu_view parts[2];
    for (int i = 0; i < 2; i++) {
        parts[i] = npuc_npu_plain_scratch(lowering, input, NPUC_I16);
        apply(lowering, &halves[i], input, &parts[i]);
    }
    parts[1].zero_point = at_corner;
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_ADD, &parts[0], &parts[1], 0, result);
}

static int32_t error_of_halves(const curve *function, const fitted_curve halves[2], int32_t at_corner)
{
    int32_t worst = 0;
    for (int32_t x = function->low; x <= function->high; x++) {
        int32_t error =
            abs(fitted_at(&halves[0], x) + fitted_at(&halves[1], x) - at_corner - value_at(function, x));
        worst = error > worst ? error : worst;
    }
    return worst;
}

/* `result` is plain, of any type. Returns the worst error. */
static int32_t approximate(npuc_npu_lowering *lowering, const int16_t *values, const npuc_npu_view *input,
                           const npuc_npu_view *result)
{
    fitted_curve whole = fit(lowering, (curve){values, INT16_MIN, INT16_MAX});
    if (whole.error > 1 && result->dtype == NPUC_I16) {
        int32_t corner = sharpest_corner(&whole.function), at_corner = value_at(&whole.function, corner);
        fitted_curve halves[2] = {fit(lowering, (curve){values, INT16_MIN, corner}),
                                  fit(lowering, (curve){values, corner, INT16_MAX})};
        if (npuc_npu_failed(lowering))
            return 0;
        int32_t error = error_of_halves(&whole.function, halves, at_corner);
        if (2 * error <= whole.error) {
            apply_in_halves(lowering, halves, at_corner, input, result);
            return error;
        }
    }
    npuc_npu_view wide =
        result->dtype == NPUC_I16 ? *result : npuc_npu_plain_scratch(lowering, result, NPUC_I16);
    apply(lowering, &whole, input, &wide);
    if (result->dtype != NPUC_I16)
        npuc_npu_copy(lowering, &wide, result);
    return whole.error;
}

static void lower_wide_table(npuc_npu_lowering *lowering, const npuc_node *table, const npuc_npu_view *input,
                             const npuc_npu_view *result)
{
    int16_t *values = npuc_npu_alloc(lowering, WIDE_ENTRIES, sizeof *values);
    if (values == NULL)
        return;
    for (int i = 0; i < WIDE_ENTRIES; i++)
        values[i] = (int16_t)entry(table, i);
    lowering->error_bound = approximate(lowering, values, input, result);
    int limit = result->dtype == NPUC_I16 ? NPUC_NPU_MAX_ERROR_STEPS : 1;
    if (lowering->error_bound > limit)
        npuc_npu_set_verdict(
            lowering,
            npuc_reject(NPUC_RULE_ACCURACY, "quantize its input to 8 bits, or to a narrower range",
                        "the %d straight segments of a 16-bit table on %s would miss this function "
                        "by %lld steps; the limit is %d",
                        NPUC_NPU_SEGMENTS, lowering->target_name, (long long)lowering->error_bound, limit));
}

/* An 8-bit index gives 8 or 32 bits, so 16-bit entries go by way of 32. */
static void lower_widening_table(npuc_npu_lowering *lowering, const npuc_node *table,
                                 const npuc_npu_view *input, const npuc_npu_view *result)
{
    int32_t *entries = npuc_npu_alloc(lowering, 256, sizeof *entries);
    if (entries == NULL)
        return;
    for (int i = 0; i < 256; i++)
        entries[i] = entry(table, i);
    npuc_npu_view least = npuc_npu_scalar(lowering, input, input->min);
    npuc_npu_view words = npuc_npu_plain_scratch(lowering, input, NPUC_I32);
    npuc_npu_view zero = npuc_npu_scalar(lowering, &words, 0);
    npuc_npu_look_up_words(lowering, input, &least, 0, entries, &words);
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_SHR, &words, &zero, 0, result);
}

void npuc_npu_lower_table(npuc_npu_lowering *lowering)
{
    const npuc_node *table = npuc_node_input(lowering->node, 1);
    npuc_npu_view input, result;
    if (!npuc_npu_operand(lowering, 0, &input) || !npuc_npu_result(lowering, &result))
        return;
    input = npuc_npu_view_plain(&input, input.dtype);
    result = npuc_npu_view_plain(&result, result.dtype);
    if (input.dtype == NPUC_I16)
        lower_wide_table(lowering, table, &input, &result);
    else if (result.dtype == NPUC_I16)
        lower_widening_table(lowering, table, &input, &result);
    else
        npuc_npu_look_up_bytes(lowering, &input, table->data, &result);
}

/* Any function of a quantized value has become a table; what is left is on floats, or on plain integers. */
void npuc_npu_lower_unary(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    npuc_npu_view input, result;
    if (!npuc_npu_operand(lowering, 0, &input) || !npuc_npu_result(lowering, &result))
        return;
    if (node->attrs.unary.function != NPUC_UNARY_CLAMP || npuc_node_has_grids(node)) {
        npuc_npu_refuse_operator(lowering);
        return;
    }
    double least = result.min, most = result.max;
    result.max = (int32_t)fmax(least, fmin(node->attrs.unary.beta + result.zero_point, most));
    result.min = (int32_t)fmax(least, fmin(node->attrs.unary.alpha + result.zero_point, result.max));
    npuc_npu_copy(lowering, &input, &result);
}
