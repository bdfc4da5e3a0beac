/* Add, Sub, Mul, Min, Max and PRelu. Ties go away from zero: scales that are powers of two make them common,
 * and rounding them all upward would bias every residual connection. */
#include <float.h>
#include <math.h>

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/scale.h"

/* By how many steps of the result a rounded constant may move it: at all, and before it gets 16 bits. */
static const double max_constant_error = 0.75, slight_constant_error = 1.0 / 32;

static bool is_sum(npuc_ethos_elementwise_mode mode)
{
    return mode == NPUC_ETHOS_ADD || mode == NPUC_ETHOS_SUB;
}

static bool is_choice(npuc_ethos_elementwise_mode mode)
{
    return mode == NPUC_ETHOS_MIN || mode == NPUC_ETHOS_MAX;
}

/* The view on the grid of `like`, in a new tensor unless it is on that grid already. */
static npuc_npu_view regrid(npuc_npu_lowering *lowering, const npuc_npu_view *view, const npuc_npu_view *like)
{
    if (npuc_npu_view_same_grid(view, like))
        return *view;
    npuc_npu_view copy = npuc_npu_plain_scratch(lowering, view, like->dtype);
    copy.scale = like->scale;
    copy.zero_point = like->zero_point;
    npuc_npu_copy(lowering, view, &copy);
    return copy;
}

/* The grid that gives the numbers of `view` to a type that is at least as wide, without loss. */
static npuc_npu_view retyped_grid(const npuc_npu_view *view, npuc_dtype dtype)
{
    npuc_npu_view like = npuc_npu_view_plain(view, dtype);
    like.scale = view->scale;
    if (npuc_dtype_size(dtype) == npuc_dtype_size(view->dtype))
        like.zero_point = view->zero_point + like.min - (int32_t)npuc_dtype_describe(view->dtype)->min;
    return like;
}

/* The hardware wants both operands in one type. Of two 8-bit types, the smaller operand changes. A 16-bit
 * result gets 16-bit operands, as it does from Vela. */
static void unify_types(npuc_npu_lowering *lowering, npuc_npu_view operands[2], npuc_dtype result)
{
    for (int i = 0; i < 2 && result == NPUC_I16; i++)
        if (operands[i].dtype != NPUC_I16) {
            npuc_npu_view wide = retyped_grid(&operands[i], NPUC_I16);
            operands[i] = regrid(lowering, &operands[i], &wide);
        }
    int changed = npuc_npu_view_elements(&operands[1]) <= npuc_npu_view_elements(&operands[0]);
    if (operands[changed].dtype == NPUC_I16)
        changed = !changed;
    npuc_npu_view like = retyped_grid(&operands[changed], operands[!changed].dtype);
    operands[changed] = regrid(lowering, &operands[changed], &like);
}

/* A constant operand. Floats beyond `limit` saturate the result as surely as the limit itself does. */
typedef struct constant {
    const npuc_use *use;
    double limit;
} constant;

static double constant_real(const constant *operand, int64_t index)
{
    const npuc_use *use = operand->use;
    const npuc_type *type = &use->value->type;
    double value = npuc_element_real(use->value->data, type->dtype, index);
    const npuc_grid *grid = use->grid;
    if (grid == NULL)
        return fabs(value) > operand->limit ? copysign(operand->limit, value) : value;
    int64_t channel =
        grid->count == 1 ? 0 : index / npuc_type_product(type, grid->axis + 1, type->rank) % grid->count;
    return (value - npuc_grid_zero_point(grid, channel)) * npuc_grid_scale(grid, channel);
}

/* Stores a constant on the grid of `like`. Returns the largest error, as a real number. */
static double store_constant(npuc_npu_lowering *lowering, const constant *operand, const npuc_npu_view *like,
                             npuc_npu_view *out_view)
{
    const npuc_type *type = &operand->use->value->type;
    void *data = npuc_npu_alloc(lowering, npuc_type_elements(type), npuc_dtype_size(like->dtype));
    double error = 0;
    for (int64_t i = 0, count = npuc_type_elements(type); data != NULL && i < count; i++) {
        double real = constant_real(operand, i);
        npuc_element_set_real(data, like->dtype, i, nearbyint(real / like->scale) + like->zero_point);
        error = fmax(error,
                     fabs((npuc_element_real(data, like->dtype, i) - like->zero_point) * like->scale - real));
    }
    npuc_npu_view shape = npuc_npu_view_reshape(like, type->rank, type->dims);
    *out_view = npuc_npu_constant(lowering, &shape, data);
    return error;
}

/* A grid of this type that holds the constant: its own if that fits, else the finest symmetric one. */
static npuc_npu_view constant_grid(const npuc_use *use, npuc_dtype dtype, double largest)
{
    const npuc_grid *grid = use->grid;
    npuc_npu_view like = npuc_npu_view_plain(&(npuc_npu_view){0}, dtype);
    if (grid != NULL && grid->count == 1 && npuc_dtype_size(grid->dtype) <= npuc_dtype_size(dtype)) {
        npuc_npu_view own = {
            .dtype = grid->dtype, .scale = grid->scales[0], .zero_point = grid->zero_points[0]};
        return retyped_grid(&own, dtype);
    }
    like.zero_point = (like.min + like.max + 1) / 2;
    like.scale = largest > 0 ? fmaxf((float)(largest / (like.max - like.zero_point)), FLT_MIN) : 1;
    return like;
}

static bool measure_constant(npuc_npu_lowering *lowering, const constant *operand, double *out_largest)
{
    *out_largest = 0;
    for (int64_t i = 0, count = npuc_type_elements(&operand->use->value->type); i < count; i++) {
        double real = constant_real(operand, i);
        if (!(fabs(real) <= FLT_MAX))
            return npuc_npu_refuse(lowering, NPUC_RULE_QUANTIZATION, "use a finite constant",
                                   "its constant holds %g, which no integer stands for", real);
        *out_largest = fmax(*out_largest, fabs(real));
    }
    return true;
}

/* Gives a constant the type of the other operand or, if that is too coarse, 16 bits. */
static bool quantize_constant(npuc_npu_lowering *lowering, const npuc_use *use,
                              npuc_ethos_elementwise_mode mode, const npuc_npu_view *other,
                              const npuc_npu_view *result, npuc_npu_view *out_view)
{
    double other_range = (double)npuc_npu_view_magnitude(other) * other->scale, largest;
    double result_range = (double)npuc_npu_view_magnitude(result) * result->scale;
    const constant operand = {use, mode == NPUC_ETHOS_MUL ? INFINITY : other_range + result_range};
    if (!measure_constant(lowering, &operand, &largest))
        return false;
    if (is_choice(mode)) {
        (void)store_constant(lowering, &operand, result, out_view);
        return true;
    }
    double gain = (is_sum(mode) ? 1 : other_range) / result->scale;
    npuc_npu_view like = constant_grid(use, other->dtype, largest);
    double error = gain * store_constant(lowering, &operand, &like, out_view);
    if (error > slight_constant_error && other->dtype != NPUC_I16) {
        like = constant_grid(use, NPUC_I16, largest);
        error = gain * store_constant(lowering, &operand, &like, out_view);
    }
    if (error > max_constant_error)
        return npuc_npu_refuse(
            lowering, NPUC_RULE_ACCURACY, "quantize the constant to 8 or 16 bits",
            "rounding its constant to 16 bits could move the result by %.3g steps; the limit is %.2f", error,
            max_constant_error);
    return true;
}

static bool get_operands(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                         npuc_npu_view operands[2], npuc_npu_view *out_result)
{
    const npuc_node *node = lowering->node;
    int second = !npuc_node_is_constant(npuc_node_input(node, 0)), first = !second;
    bool makes_constant = node->grid != NULL && npuc_node_is_constant(npuc_node_input(node, second));
    if (!npuc_npu_operand(lowering, first, &operands[first]) ||
        (!makes_constant && !npuc_npu_operand(lowering, second, &operands[second])) ||
        !npuc_npu_result(lowering, out_result))
        return false;
    if (node->grid == NULL && !is_choice(mode))
        return npuc_npu_refuse_plain_integers(lowering);
    return !makes_constant || quantize_constant(lowering, &node->inputs[second], mode, &operands[first],
                                                out_result, &operands[second]);
}

/* The operand with the coarser scale is shifted left, and the other is scaled to match it. */
static void scale_sum(npuc_npu_lowering *lowering, npuc_npu_operation *operation,
                      const npuc_npu_view operands[2], const npuc_npu_view *result)
{
    int headroom = operands[0].dtype == NPUC_I16 ? 15 : 20;
    bool scales_first = operands[0].scale < operands[1].scale;
    double coarse = operands[scales_first].scale, fine = operands[!scales_first].scale;
    double unit = ldexp(coarse, 1 - headroom);
    if (unit > result->scale)
        npuc_npu_set_verdict(lowering,
                             npuc_reject(NPUC_RULE_ACCURACY, "calibrate the output's range again",
                                         "an input's scale is %.3g times the output's; %s allows at most %d",
                                         coarse / result->scale, lowering->target_name, 1 << (headroom - 1)));
    operation->operand_scaling = scales_first ? NPUC_ETHOS_SCALE_A : NPUC_ETHOS_SCALE_B;
    operation->operand_scale = npuc_npu_scale_nearest(lowering, fine / unit, NPUC_NPU_MAX_SHIFT - headroom);
    operation->scale = npuc_npu_scale_above_for_double(lowering, unit / result->scale);
}

static bool find_mode(npuc_binary function, npuc_ethos_elementwise_mode *out_mode)
{
    static const struct {
        npuc_binary function;
        npuc_ethos_elementwise_mode mode;
    } modes[] = {
        {NPUC_BINARY_ADD, NPUC_ETHOS_ADD}, {NPUC_BINARY_SUB, NPUC_ETHOS_SUB},
        {NPUC_BINARY_MUL, NPUC_ETHOS_MUL}, {NPUC_BINARY_MIN, NPUC_ETHOS_MIN},
        {NPUC_BINARY_MAX, NPUC_ETHOS_MAX},
    };
    for (size_t i = 0; i < NPUC_COUNT(modes); i++)
        if (modes[i].function == function) {
            *out_mode = modes[i].mode;
            return true;
        }
    return false;
}

/* Vela's elementwise results have the operands' type, or go from int16 to int8. For any other type, the
 * operation writes the same numbers in one of those, and an exact copy converts them. */
static void add_arithmetic(npuc_npu_lowering *lowering, const npuc_npu_operation *operation,
                           const npuc_npu_view operands[2], const npuc_npu_view *result)
{
    bool narrows = operands[0].dtype == NPUC_I16 && result->dtype != NPUC_I16;
    npuc_dtype dtype = narrows ? NPUC_I8 : operands[0].dtype;
    if (dtype == result->dtype) {
        npuc_npu_pointwise(lowering, operation, &operands[0], &operands[1], result);
        return;
    }
    npuc_npu_view retyped = npuc_npu_plain_scratch(lowering, result, dtype);
    retyped.scale = result->scale;
    retyped.zero_point = retyped_grid(result, dtype).zero_point;
    npuc_npu_pointwise(lowering, operation, &operands[0], &operands[1], &retyped);
    npuc_npu_copy(lowering, &retyped, result);
}

static void combine(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, npuc_npu_view operands[2],
                    npuc_npu_view result)
{
    npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_ELEMENTWISE, mode);
    if (is_choice(mode)) {
        /* Rounding keeps the order of numbers, so it may as well come before the choice. */
        operands[0] = regrid(lowering, &operands[0], &result);
        operands[1] = regrid(lowering, &operands[1], &result);
        operands[0].zero_point = operands[1].zero_point = result.zero_point = 0;
    } else {
        unify_types(lowering, operands, result.dtype);
        if (is_sum(mode))
            scale_sum(lowering, &operation, operands, &result);
        else
            operation.scale = npuc_npu_scale_above_for_double(lowering, (double)operands[0].scale *
                                                                            operands[1].scale / result.scale);
    }
    add_arithmetic(lowering, &operation, operands, &result);
}

/* A new tensor on the grid of `like` that takes every integer of its type. */
static npuc_npu_view unclamped_scratch(npuc_npu_lowering *lowering, const npuc_npu_view *like)
{
    npuc_npu_view scratch = npuc_npu_plain_scratch(lowering, like, like->dtype);
    scratch.scale = like->scale;
    scratch.zero_point = like->zero_point;
    return scratch;
}

/* prelu(x, a) = max(x, 0) + min(x, 0) * a. Both terms are on the result's grid and one of them is 0, so each
 * element is rounded once. */
static void lower_prelu(npuc_npu_lowering *lowering)
{
    npuc_npu_view factors[2], result;
    if (!get_operands(lowering, NPUC_ETHOS_MUL, factors, &result))
        return;
    const npuc_npu_view x = factors[0];
    npuc_npu_view terms[] = {unclamped_scratch(lowering, &result), unclamped_scratch(lowering, &result)};
    terms[0].min = result.zero_point;
    npuc_npu_copy(lowering, &x, &terms[0]);
    factors[0] = unclamped_scratch(lowering, &x);
    factors[0].max = x.zero_point;
    npuc_npu_copy(lowering, &x, &factors[0]);
    combine(lowering, NPUC_ETHOS_MUL, factors, terms[1]);
    combine(lowering, NPUC_ETHOS_ADD, terms, result);
}

void npuc_npu_lower_binary(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    npuc_ethos_elementwise_mode mode;
    npuc_npu_view operands[2], result;
    if (node->attrs.binary == NPUC_BINARY_PRELU && !npuc_node_is_constant(npuc_node_input(node, 0)) &&
        npuc_type_same_shape(&npuc_node_input(node, 0)->type, &node->type))
        lower_prelu(lowering);
    else if (!find_mode(node->attrs.binary, &mode))
        npuc_npu_refuse_operator(lowering);
    else if (get_operands(lowering, mode, operands, &result))
        combine(lowering, mode, operands, result);
}
