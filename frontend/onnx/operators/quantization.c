#include "frontend/onnx/operators/quantization.h"

#include <inttypes.h>
#include <math.h>

#include "base/checked.h"

static bool is_single(const npuc_node *parameter)
{
    return parameter == NULL || npuc_type_elements(&parameter->type) == 1;
}

static npuc_node *fail_shape(npuc_onnx_call *call, const npuc_node *parameter, const npuc_node *x,
                             const npuc_quantization *how)
{
    return npuc_onnx_invalid(call, "a scale or zero point of %s does not fit axis %" PRId64 " of %s%s",
                             npuc_type_format(&parameter->type).text, how->axis,
                             npuc_type_format(&x->type).text,
                             how->block_size > 0 ? " with its block size" : "");
}

static npuc_node *spread_blocks(npuc_onnx_call *call, npuc_node *parameter, const npuc_node *x,
                                const npuc_quantization *how)
{
    int axis = npuc_onnx_axis(call, how->axis, x->type.rank);
    int64_t size = x->type.dims[axis];
    npuc_type blocks = x->type;
    blocks.dims[axis] = npuc_ceil_div(size, how->block_size);
    if (!npuc_type_same_shape(&parameter->type, &blocks))
        return fail_shape(call, parameter, x, how);
    if (blocks.dims[axis] <= 1)
        return parameter;
    parameter = npuc_compose_repeat(call->builder, parameter, axis, how->block_size);
    return npuc_compose_slice(call->builder, parameter, axis, 0, size);
}

/* A scale or zero point with the rank of x, ready to be broadcast. */
static npuc_node *spread(npuc_onnx_call *call, npuc_node *parameter, const npuc_node *x,
                         const npuc_quantization *how)
{
    if (parameter == NULL || x == NULL)
        return NULL;
    if (is_single(parameter))
        return npuc_compose_reshape(call->builder, parameter, npuc_ints_filled(x->type.rank, 1));
    if (how->block_size > 0)
        return spread_blocks(call, parameter, x, how);
    npuc_node *aligned = parameter->type.rank == 1
                             ? npuc_compose_along(call->builder, parameter,
                                                  npuc_onnx_axis(call, how->axis, x->type.rank), x->type.rank)
                             : npuc_build_raise_rank(call->builder, parameter, x->type.rank);
    bool fits = aligned != NULL && aligned->type.rank == x->type.rank;
    for (int axis = 0; fits && axis < x->type.rank; axis++)
        fits = aligned->type.dims[axis] == 1 || aligned->type.dims[axis] == x->type.dims[axis];
    return fits ? aligned : fail_shape(call, parameter, x, how);
}

/* How many channels a grid would have; 0 if the parameters do not have a grid's shape. */
static int64_t count_channels(const npuc_quantization *how, const npuc_type *x, int *out_axis)
{
    *out_axis = 0;
    if (is_single(how->scale) && is_single(how->zero_point))
        return 1;
    if (how->block_size > 0 || how->axis < -x->rank || how->axis >= x->rank)
        return 0;
    *out_axis = (int)(how->axis < 0 ? how->axis + x->rank : how->axis);
    const npuc_node *parameters[] = {how->scale, how->zero_point};
    for (size_t i = 0; i < NPUC_COUNT(parameters); i++)
        if (!is_single(parameters[i]) &&
            (parameters[i]->type.rank != 1 || parameters[i]->type.dims[0] != x->dims[*out_axis]))
            return 0;
    return x->dims[*out_axis];
}

static double channel_value(const npuc_node *parameter, int64_t channel)
{
    if (parameter == NULL)
        return 0;
    return npuc_element_real(parameter->data, parameter->type.dtype, is_single(parameter) ? 0 : channel);
}

/* NULL, without a failure, if no grid can say the same. */
static const npuc_grid *find_grid(npuc_onnx_call *call, const npuc_node *x, npuc_quantization how,
                                  npuc_dtype dtype)
{
    npuc_builder *builder = call->builder;
    int axis;
    int64_t count = count_channels(&how, &x->type, &axis);
    if (count == 0 || dtype < NPUC_I4 || dtype > NPUC_I32)
        return NULL;
    const npuc_node *scale = npuc_compose_folded(builder, how.scale);
    const npuc_node *zero_point = npuc_compose_folded(builder, how.zero_point);
    if (scale == NULL || !npuc_node_is_constant(scale) ||
        (zero_point != NULL && !npuc_node_is_constant(zero_point)))
        return NULL;

    float *scales = npuc_onnx_scope_alloc(call->scope, (size_t)count, sizeof *scales);
    int32_t *zero_points = npuc_onnx_scope_alloc(call->scope, (size_t)count, sizeof *zero_points);
    if (scales == NULL || zero_points == NULL)
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        scales[i] = (float)channel_value(scale, i);
        zero_points[i] = (int32_t)channel_value(zero_point, i);
        if (!isfinite(scales[i]) || scales[i] <= 0)
            return NULL;
    }
    const npuc_grid *grid =
        npuc_grid_per_channel(&builder->graph->arena, dtype, axis, count, scales, zero_points);
    if (grid == NULL)
        builder->status = npuc_out_of_memory(builder->err);
    return grid;
}

bool npuc_onnx_check_parameters(npuc_onnx_call *call, const npuc_quantization *how, npuc_dtype dtype)
{
    if (how->scale != NULL && !npuc_dtype_is_float(how->scale->type.dtype))
        npuc_onnx_unsupported(call, "a scale of type %s is not supported",
                              npuc_dtype_name(how->scale->type.dtype));
    if (how->zero_point != NULL && how->zero_point->type.dtype != dtype)
        npuc_onnx_invalid(call, "the zero point is %s, but the values are %s",
                          npuc_dtype_name(how->zero_point->type.dtype), npuc_dtype_name(dtype));
    return npuc_onnx_ok(call);
}

static bool check_types(npuc_onnx_call *call, const npuc_quantization *how, npuc_dtype dtype)
{
    if (npuc_dtype_is_float(dtype) || (dtype > NPUC_U32 && !npuc_dtype_is_packed(dtype)))
        npuc_onnx_unsupported(call, "%s is not supported as a quantized type", npuc_dtype_name(dtype));
    return npuc_onnx_check_parameters(call, how, dtype);
}

npuc_node *npuc_onnx_apply_parameter(npuc_onnx_call *call, npuc_binary function, npuc_node *x,
                                     npuc_node *parameter, const npuc_quantization *how)
{
    if (x == NULL || parameter == NULL)
        return x;
    parameter = npuc_compose_cast(call->builder, parameter, x->type.dtype);
    return npuc_build_binary(call->builder, function, x, spread(call, parameter, x, how));
}

npuc_node *npuc_onnx_quantize(npuc_onnx_call *call, npuc_node *x, npuc_quantization how, npuc_dtype dtype)
{
    npuc_builder *builder = call->builder;
    if (how.zero_point != NULL)
        dtype = how.zero_point->type.dtype;
    x = npuc_compose_cast(builder, x, NPUC_F32);
    if (x == NULL || !check_types(call, &how, dtype))
        return NULL;
    const npuc_grid *grid = find_grid(call, x, how, dtype);
    if (grid != NULL)
        return npuc_build_quantize(builder, x, grid);

    const npuc_dtype_info *limits = npuc_dtype_describe(dtype);
    x = npuc_compose_function(builder, NPUC_UNARY_ROUND,
                              npuc_onnx_apply_parameter(call, NPUC_BINARY_DIV, x, how.scale, &how));
    x = npuc_onnx_apply_parameter(call, NPUC_BINARY_ADD, x, how.zero_point, &how);
    x = npuc_build_unary(builder, NPUC_UNARY_CLAMP, x, (double)limits->min, (double)limits->max);
    return npuc_build_cast(builder, x, dtype);
}

npuc_node *npuc_onnx_dequantize(npuc_onnx_call *call, npuc_node *x, npuc_quantization how)
{
    if (x == NULL || !check_types(call, &how, x->type.dtype))
        return NULL;
    const npuc_grid *grid = find_grid(call, x, how, x->type.dtype);
    if (grid != NULL)
        return npuc_build_dequantize(call->builder, x, grid);

    /* The difference must be exact, which in float32 it is for up to 16 bits. */
    x = npuc_build_cast(call->builder, x, npuc_dtype_size(x->type.dtype) < 4 ? NPUC_F32 : NPUC_I64);
    x = npuc_compose_cast(
        call->builder, npuc_onnx_apply_parameter(call, NPUC_BINARY_SUB, x, how.zero_point, &how), NPUC_F32);
    return npuc_onnx_apply_parameter(call, NPUC_BINARY_MUL, x, how.scale, &how);
}

npuc_node *npuc_onnx_centre(npuc_onnx_call *call, npuc_node *x, npuc_quantization how)
{
    if (x == NULL || !check_types(call, &how, x->type.dtype))
        return NULL;
    return npuc_onnx_apply_parameter(call, NPUC_BINARY_SUB, npuc_compose_cast(call->builder, x, NPUC_I32),
                                     how.zero_point, &how);
}

static npuc_node *extreme(npuc_builder *builder, npuc_reduction function, npuc_node *x, double low,
                          double high)
{
    npuc_ints axes = npuc_ints_iota(x->type.rank);
    x = axes.count > 0 ? npuc_build_reduce(builder, function, x, &axes) : x;
    return npuc_build_unary(builder, NPUC_UNARY_CLAMP, npuc_compose_reshape(builder, x, (npuc_ints){0}), low,
                            high);
}

npuc_quantization npuc_onnx_fit_quantization(npuc_onnx_call *call, npuc_node *x)
{
    npuc_builder *builder = call->builder;
    npuc_node *low = extreme(builder, NPUC_REDUCE_MIN, x, -INFINITY, 0);
    npuc_node *high = extreme(builder, NPUC_REDUCE_MAX, x, 0, INFINITY);
    npuc_node *range = npuc_build_binary(builder, NPUC_BINARY_SUB, high, low);

    /* A tensor of zeros gets a scale of 1, as in ONNX Runtime. */
    npuc_node *is_flat = npuc_compose_with(builder, NPUC_BINARY_EQUAL, range, 0);
    npuc_node *scale = npuc_compose_with(builder, NPUC_BINARY_DIV, range, 255);
    scale = npuc_compose_select(builder, is_flat, npuc_compose_scalar(builder, scale, 1), scale);

    npuc_node *zero = npuc_compose_function(builder, NPUC_UNARY_NEG,
                                            npuc_build_binary(builder, NPUC_BINARY_DIV, low, scale));
    zero = npuc_compose_function(builder, NPUC_UNARY_ROUND,
                                 npuc_build_unary(builder, NPUC_UNARY_CLAMP, zero, 0, 255));
    return (npuc_quantization){scale, npuc_build_cast(builder, zero, NPUC_U8)};
}
