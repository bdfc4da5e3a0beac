/* Functions of one integer. 8-bit tables are exact; 16-bit ones are fitted to the hardware's 512 segments. */
#include <math.h>
#include <stdlib.h>

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/segments.h"
#include "backend-npu/lower/slope.h"
#include "base/checked.h"

enum {
    WIDE_ENTRIES = 65536,
    FIRST_ZOOM = 7,
    ZOOM_STEP = 4,
};

static int32_t entry(const npuc_node *table, int64_t index)
{
    npuc_dtype dtype = table->type.dtype;
    return (int32_t)npuc_element_integer(table->data, dtype, index) - npuc_npu_type_offset(dtype);
}

static void apply(npuc_npu_lowering *lowering, const npuc_npu_fit *part, const npuc_npu_view *input,
                  const npuc_npu_view *result)
{
    npuc_npu_interpolate(lowering, input, part->function.low, part->function.high, part->offset,
                         part->segments, result);
}

/* Where the function bends most sharply, judged over a few inputs so that rounding does not hide it. */
static int32_t sharpest_corner(const npuc_npu_curve *function)
{
    const int32_t arm = 32;
    int32_t corner = function->low, sharpest = 0;
    for (int32_t x = function->low + arm; x <= function->high - arm; x++) {
        int32_t bend = abs(npuc_npu_curve_at(function, x - arm) - 2 * npuc_npu_curve_at(function, x) +
                           npuc_npu_curve_at(function, x + arm));
        if (bend > sharpest) {
            sharpest = bend;
            corner = x;
        }
    }
    return corner;
}

/* A corner inside a segment, such as a LeakyRelu's at a zero point, is met by a table for each side of it:
 * f(x) = f(min(x, corner)) + f(max(x, corner)) - f(corner). */
static void apply_in_halves(npuc_npu_lowering *lowering, const npuc_npu_fit halves[2], int32_t at_corner,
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

static int32_t error_of_halves(const npuc_npu_curve *function, const npuc_npu_fit halves[2],
                               int32_t at_corner)
{
    int32_t worst = 0;
    for (int32_t x = function->low; x <= function->high; x++) {
        int32_t error = abs(npuc_npu_fitted_at(&halves[0], x) + npuc_npu_fitted_at(&halves[1], x) -
                            at_corner - npuc_npu_curve_at(function, x));
        worst = error > worst ? error : worst;
    }
    return worst;
}

/* Adds the table of the inputs from `first` on that fill it when they are stretched by 2^zoom. Returns its
 * error. */
static int32_t apply_zoomed(npuc_npu_lowering *lowering, const npuc_npu_curve *function, int32_t first,
                            int zoom, const npuc_npu_view *input, const npuc_npu_view *result)
{
    int32_t end = WIDE_ENTRIES - (1 << zoom);
    int16_t *values = npuc_npu_alloc(lowering, WIDE_ENTRIES, sizeof *values);
    if (values == NULL)
        return 0;
    for (int32_t i = 0; i <= end; i++) {
        int32_t x = first + (i >> zoom), y = npuc_npu_curve_at(function, x);
        /* No input lies between those that are stretched apart, so a segment with only one is flat. */
        int32_t rise = 1 << zoom == NPUC_NPU_SEGMENT_LENGTH ? 0 : npuc_npu_curve_at(function, x + 1) - y;
        values[i] = (int16_t)(y + lround(ldexp((double)rise * (i % (1 << zoom)), -zoom)));
    }
    npuc_npu_fit part = npuc_npu_fit_at(lowering, (npuc_npu_curve){values, INT16_MIN, INT16_MIN + end}, 0);
    npuc_npu_interpolate_stretched(lowering, input, first, zoom, part.segments, result);
    return part.error;
}

/* Adds `part` to the sum of the parts before it, which ends with `at_joint` where that part begins. */
static npuc_npu_view join_part(npuc_npu_lowering *lowering, const npuc_npu_view *sum, npuc_npu_view part,
                               int32_t at_joint, npuc_npu_view result)
{
    part.zero_point = at_joint;
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_ADD, sum, &part, 0, &result);
    return result;
}

static bool has_room_to_zoom(const npuc_npu_curve *function, int zoom)
{
    return function->low + (WIDE_ENTRIES >> zoom) <= INT16_MAX;
}

/* Log, Sqrt and Rsqrt are steepest where they begin. There they get up to two tables of their own, the first
 * with a segment for each input. The parts add up as the two sides of a corner do. */
static int32_t apply_in_parts(npuc_npu_lowering *lowering, npuc_npu_fit rest, const npuc_npu_view *input,
                              const npuc_npu_view *result)
{
    npuc_npu_view sum = {0};
    int32_t error = 0;
    for (int zoom = FIRST_ZOOM; zoom > 0 && rest.error > 2 && has_room_to_zoom(&rest.function, zoom);
         zoom -= ZOOM_STEP) {
        const npuc_npu_curve function = rest.function;
        npuc_npu_view part = npuc_npu_plain_scratch(lowering, input, NPUC_I16);
        error += apply_zoomed(lowering, &function, function.low, zoom, input, &part);
        sum = zoom == FIRST_ZOOM ? part
                                 : join_part(lowering, &sum, part, npuc_npu_curve_at(&function, function.low),
                                             npuc_npu_scratch(lowering, &part));
        rest = npuc_npu_fit_curve(
            lowering,
            (npuc_npu_curve){function.values, function.low + (WIDE_ENTRIES >> zoom) - 1, INT16_MAX});
    }
    npuc_npu_view part = npuc_npu_plain_scratch(lowering, input, NPUC_I16);
    apply(lowering, &rest, input, &part);
    (void)join_part(lowering, &sum, part, npuc_npu_curve_at(&rest.function, rest.function.low), *result);
    return error + rest.error;
}

/* `result` is plain, of any type. Returns the worst error. */
static int32_t approximate(npuc_npu_lowering *lowering, const int16_t *values, const npuc_npu_view *input,
                           const npuc_npu_view *result)
{
    npuc_npu_fit whole = npuc_npu_fit_curve(lowering, (npuc_npu_curve){values, INT16_MIN, INT16_MAX});
    if (whole.error > 1 && result->dtype == NPUC_I16) {
        int32_t corner = sharpest_corner(&whole.function),
                at_corner = npuc_npu_curve_at(&whole.function, corner);
        npuc_npu_fit halves[2] = {npuc_npu_fit_curve(lowering, (npuc_npu_curve){values, INT16_MIN, corner}),
                                  npuc_npu_fit_curve(lowering, (npuc_npu_curve){values, corner, INT16_MAX})};
        if (npuc_npu_failed(lowering))
            return 0;
        int32_t error = error_of_halves(&whole.function, halves, at_corner);
        if (npuc_min(error, whole.error) > NPUC_NPU_MAX_ERROR_STEPS &&
            has_room_to_zoom(&whole.function, FIRST_ZOOM))
            return apply_in_parts(lowering, whole, input, result);
        if (2 * error <= whole.error || whole.error > NPUC_NPU_MAX_ERROR_STEPS) {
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
    if (result->dtype == NPUC_I16 && npuc_npu_lower_as_slope(lowering, values, input, result))
        return;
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

/* A table costs nothing if it can ride on the operation before it, but a model's input has none. */
static void lower_byte_table(npuc_npu_lowering *lowering, const npuc_node *table, const npuc_npu_view *input,
                             const npuc_npu_view *result)
{
    int16_t values[256];
    for (int i = 0; i < 256; i++)
        values[i] = (int16_t)entry(table, i);
    if (npuc_node_input(lowering->node, 0)->op != NPUC_OP_INPUT || input->dtype != result->dtype ||
        !npuc_npu_lower_as_slope(lowering, values, input, result))
        npuc_npu_look_up_bytes(lowering, input, table->data, result);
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
        lower_byte_table(lowering, table, &input, &result);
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
