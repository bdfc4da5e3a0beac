#include "backend-npu/lower/operand.h"

#include <float.h>
#include <math.h>

#include "backend-npu/lower/arithmetic.h"
#include "backend-npu/lower/weighting.h"

enum {
    /* With fewer pixels, a filter's scales take longer to fetch than its speed saves. */
    MANY_PIXELS = 64,
    SUM_WEIGHT = 64, /* The bias has so many steps in one of the input. */
};

/* By how many steps of the result a rounded constant may move it: at all, and before it gets 16 bits. */
static const double max_constant_error = 0.75, slight_constant_error = 1.0 / 32;

double npuc_npu_constant_real(const npuc_npu_constant_operand *operand, int64_t index)
{
    const npuc_use *use = operand->use;
    const npuc_type *type = &use->value->type;
    double value = npuc_element_real(use->value->data, type->dtype, index);
    const npuc_grid *grid = use->grid;
    if (grid != NULL) {
        int64_t channel =
            grid->count == 1 ? 0 : index / npuc_type_product(type, grid->axis + 1, type->rank) % grid->count;
        value = (value - npuc_grid_zero_point(grid, channel)) * npuc_grid_scale(grid, channel);
    }
    if (operand->inverted)
        return value == 0 ? INFINITY : 1 / value;
    return grid == NULL && fabs(value) > operand->limit ? copysign(operand->limit, value) : value;
}

/* Stores a constant on the grid of `like`. Returns the largest error, as a real number. */
static double store_constant(npuc_npu_lowering *lowering, const npuc_npu_constant_operand *operand,
                             const npuc_npu_view *like, npuc_npu_view *out_view)
{
    const npuc_type *type = &operand->use->value->type;
    void *data = npuc_npu_alloc(lowering, npuc_type_elements(type), npuc_dtype_size(like->dtype));
    double error = 0;
    for (int64_t i = 0, count = npuc_type_elements(type); data != NULL && i < count; i++) {
        double real = npuc_npu_constant_real(operand, i);
        npuc_element_set_real(data, like->dtype, i, nearbyint(real / like->scale) + like->zero_point);
        error = fmax(error,
                     fabs((npuc_element_real(data, like->dtype, i) - like->zero_point) * like->scale - real));
    }
    npuc_npu_view shape = npuc_npu_view_reshape(like, type->rank, type->dims);
    *out_view = npuc_npu_constant(lowering, &shape, data);
    return error;
}

/* A grid of this type that holds the constant: its own if that fits, else the finest symmetric one. */
static npuc_npu_view constant_grid(const npuc_npu_constant_operand *operand, npuc_dtype dtype, double largest)
{
    const npuc_grid *grid = operand->inverted ? NULL : operand->use->grid;
    npuc_npu_view like = npuc_npu_view_plain(&(npuc_npu_view){0}, dtype);
    if (grid != NULL && grid->count == 1 && npuc_dtype_size(grid->dtype) <= npuc_dtype_size(dtype)) {
        npuc_npu_view own = {
            .dtype = grid->dtype, .scale = grid->scales[0], .zero_point = grid->zero_points[0]};
        return npuc_npu_retyped_grid(&own, dtype);
    }
    like.zero_point = (like.min + like.max + 1) / 2;
    like.scale = largest > 0 ? fmaxf((float)(largest / (like.max - like.zero_point)), FLT_MIN) : 1;
    return like;
}

bool npuc_npu_measure_constant(npuc_npu_lowering *lowering, const npuc_npu_constant_operand *operand,
                               double *out_largest)
{
    *out_largest = 0;
    for (int64_t i = 0, count = npuc_type_elements(&operand->use->value->type); i < count; i++) {
        double real = npuc_npu_constant_real(operand, i);
        if (!(fabs(real) <= FLT_MAX))
            return npuc_npu_refuse(lowering, NPUC_RULE_QUANTIZATION, "use a finite constant",
                                   "its %s holds %g, which no integer stands for",
                                   operand->inverted ? "divisor's reciprocal" : "constant", real);
        *out_largest = fmax(*out_largest, fabs(real));
    }
    return true;
}

bool npuc_npu_quantize_constant(npuc_npu_lowering *lowering, const npuc_npu_constant_operand *operand,
                                npuc_ethos_elementwise_mode mode, const npuc_npu_view *other,
                                const npuc_npu_view *result, npuc_npu_view *out_view)
{
    double largest;
    if (!npuc_npu_measure_constant(lowering, operand, &largest))
        return false;
    if (npuc_npu_is_choice(mode)) {
        (void)store_constant(lowering, operand, result, out_view);
        return true;
    }
    double other_range = (double)npuc_npu_view_magnitude(other) * other->scale;
    double gain = (npuc_npu_is_sum(mode) ? 1 : other_range) / result->scale;
    npuc_npu_view like = constant_grid(operand, other->dtype, largest);
    double error = gain * store_constant(lowering, operand, &like, out_view);
    if (error > slight_constant_error && other->dtype != NPUC_I16) {
        like = constant_grid(operand, NPUC_I16, largest);
        error = gain * store_constant(lowering, operand, &like, out_view);
    }
    if (error > max_constant_error)
        return npuc_npu_refuse(
            lowering, NPUC_RULE_ACCURACY, "quantize the constant to 8 or 16 bits",
            "rounding its constant to 16 bits could move the result by %.3g steps; the limit is %.2f", error,
            max_constant_error);
    return true;
}

static bool suits_a_filter(npuc_ethos_elementwise_mode mode, const npuc_npu_view *x,
                           const npuc_npu_constant_operand *operand, const npuc_npu_view *result)
{
    const npuc_type *type = &operand->use->value->type;
    int64_t channels = npuc_type_elements(type), elements = npuc_npu_view_elements(x);
    if (channels == 1 || channels != type->dims[type->rank - 1] || elements != npuc_npu_view_elements(result))
        return false;
    const npuc_grid *grid = operand->use->grid;
    bool needs_rounding = operand->inverted || grid == NULL || grid->count > 1;
    if (mode == NPUC_ETHOS_MUL)
        return needs_rounding || elements >= MANY_PIXELS * channels;
    return npuc_npu_is_sum(mode) && elements >= MANY_PIXELS * channels &&
           0.5 / SUM_WEIGHT * x->scale / result->scale <= slight_constant_error;
}

bool npuc_npu_apply_by_channel(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                               const npuc_npu_view *x, bool constant_first,
                               const npuc_npu_constant_operand *operand, const npuc_npu_view *result)
{
    double largest, ratio = (double)x->scale / result->scale;
    if (!suits_a_filter(mode, x, operand, result) ||
        !npuc_npu_measure_constant(lowering, operand, &largest) ||
        (mode != NPUC_ETHOS_MUL && largest / x->scale * SUM_WEIGHT > 0x1p30))
        return false;
    npuc_npu_slide slide = npuc_npu_slide_over_rows(NPUC_ETHOS_OP_DEPTHWISE, x, result);
    int64_t count = slide.result.size[3];
    bool multiplies = mode == NPUC_ETHOS_MUL, subtracts = mode == NPUC_ETHOS_SUB;
    uint8_t *weights = npuc_npu_alloc(lowering, count, 1);
    for (int64_t i = 0; weights != NULL && i < count; i++) {
        double real = npuc_npu_constant_real(operand, i);
        int weight = multiplies                    ? (real > 0) - (real < 0)
                     : subtracts && constant_first ? -SUM_WEIGHT
                                                   : SUM_WEIGHT;
        weights[i] = (uint8_t)(SUM_WEIGHT + weight);
    }
    npuc_npu_channel *channels =
        npuc_npu_give_filter(lowering, &slide, (npuc_npu_own_weights){weights, SUM_WEIGHT, true},
                             multiplies ? 1 : ratio / SUM_WEIGHT);
    for (int64_t i = 0; channels != NULL && i < count; i++) {
        double real = npuc_npu_constant_real(operand, i);
        if (!multiplies)
            channels[i].bias = llround((subtracts && !constant_first ? -real : real) / x->scale * SUM_WEIGHT);
        else if (real != 0) /* Beyond 2^17 every product but 0 saturates. */
            channels[i].scale = npuc_npu_own_scale(lowering, &slide, fmin(fabs(real) * ratio, 0x1p17));
    }
    npuc_npu_slide_add(lowering, &slide);
    return true;
}
