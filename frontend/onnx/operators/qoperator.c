/* The QOperator dialect. Each operator becomes dequantize, its float form, and quantize: the call's inputs
 * are replaced by those of the float form, whose importer then runs on the same attributes. */
#include "frontend/onnx/operators/quantization.h"

/* The scale at `index`, and the zero point after it. */
static npuc_quantization quantization_at(const npuc_onnx_call *call, size_t index, int64_t axis)
{
    return (npuc_quantization){call->inputs[index], call->inputs[index + 1], axis};
}

/* The input at `index`, which its scale and zero point follow. */
static npuc_node *dequantize_at(npuc_onnx_call *call, size_t index, int64_t axis)
{
    return npuc_onnx_dequantize(call, call->inputs[index], quantization_at(call, index + 1, axis));
}

static bool replace_inputs(npuc_onnx_call *call, size_t count, npuc_node *a, npuc_node *b, npuc_node *c)
{
    call->inputs[0] = a;
    call->inputs[1] = b;
    call->inputs[2] = c;
    call->input_count = count;
    return npuc_onnx_ok(call);
}

/* An int32 bias lies on the grid of the products. */
static npuc_node *dequantize_bias(npuc_onnx_call *call, npuc_node *bias, npuc_node *a_scale,
                                  npuc_node *b_scale)
{
    npuc_builder *builder = call->builder;
    if (bias == NULL)
        return NULL;
    a_scale = npuc_compose_cast(builder, a_scale, NPUC_F32);
    b_scale = npuc_compose_cast(builder, b_scale, NPUC_F32);
    npuc_node *scale = npuc_build_binary(builder, NPUC_BINARY_MUL, a_scale, b_scale);
    return npuc_onnx_dequantize(call, bias, (npuc_quantization){scale, .axis = -1});
}

/* Moves the channels of a tensor that has them last to axis 1, or back. */
static npuc_node *move_channels(npuc_onnx_call *call, npuc_node *x, bool to_front)
{
    if (x == NULL || x->type.rank < 3 ||
        npuc_onnx_int(call, "channels_last", call->variant == NPUC_ONNX_NHWC) == 0)
        return x;
    npuc_ints perm = npuc_ints_iota(x->type.rank);
    for (int axis = 1; axis < perm.count; axis++)
        perm.at[axis] = axis == 1 ? perm.count - 1 : axis - 1;
    perm = to_front ? perm : npuc_ints_invert(&perm);
    return npuc_build_transpose(call->builder, x, &perm);
}

npuc_node *npuc_onnx_nhwc_max_pool(npuc_onnx_call *call)
{
    call->inputs[0] = move_channels(call, call->inputs[0], true);
    return npuc_onnx_ok(call) ? move_channels(call, npuc_onnx_max_pool(call), false) : NULL;
}

npuc_node *npuc_onnx_qlinear_conv(npuc_onnx_call *call)
{
    npuc_quantization result = quantization_at(call, 6, 1);
    call->inputs[0] = move_channels(call, call->inputs[0], true);
    npuc_node *x = dequantize_at(call, 0, 1), *weights = dequantize_at(call, 3, 0);
    npuc_node *bias = dequantize_bias(call, call->inputs[8], call->inputs[1], call->inputs[4]);
    if (!replace_inputs(call, 3, x, weights, bias))
        return NULL;
    return move_channels(call, npuc_onnx_quantize(call, npuc_onnx_conv(call), result, NPUC_U8), false);
}

npuc_node *npuc_onnx_qlinear_matmul(npuc_onnx_call *call)
{
    npuc_quantization result = quantization_at(call, 6, -2);
    npuc_node *a = dequantize_at(call, 0, -2), *b = dequantize_at(call, 3, -1);
    if (!replace_inputs(call, 2, a, b, NULL))
        return NULL;
    return npuc_onnx_quantize(call, npuc_onnx_matmul(call), result, NPUC_U8);
}

/* alpha * (A * B + C), with alpha taken into the scale of B. Without a scale the result stays real. */
npuc_node *npuc_onnx_qgemm(npuc_onnx_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_quantization result = quantization_at(call, 7, 1);
    npuc_dtype dtype = call->inputs[0]->type.dtype;
    call->inputs[4] =
        npuc_compose_with(builder, NPUC_BINARY_MUL, call->inputs[4], npuc_onnx_float(call, "alpha", 1));
    npuc_node *a = dequantize_at(call, 0, npuc_onnx_int(call, "transA", 0) != 0 ? 1 : 0);
    npuc_node *b = dequantize_at(call, 3, npuc_onnx_int(call, "transB", 0) != 0 ? 0 : 1);
    if (!npuc_onnx_ok(call))
        return NULL;

    npuc_node *bias = call->inputs[6];
    int64_t scale_count = npuc_type_elements(&call->inputs[4]->type);
    if (bias != NULL && scale_count > 1) { /* Each column needs an entry of its own. */
        npuc_ints shape = bias->type.rank > 0 ? npuc_ints_of_shape(&bias->type) : npuc_ints_filled(1, 1);
        shape.at[shape.count - 1] = scale_count;
        bias = npuc_compose_broadcast(builder, bias, shape);
    }
    if (!replace_inputs(call, 3, a, b, dequantize_bias(call, bias, call->inputs[1], call->inputs[4])))
        return NULL;
    npuc_node *product = npuc_onnx_scaled_gemm(call, 1, 1);
    return result.scale != NULL ? npuc_onnx_quantize(call, product, result, dtype) : product;
}

npuc_node *npuc_onnx_qlinear_binary(npuc_onnx_call *call)
{
    npuc_quantization result = quantization_at(call, 6, 1);
    npuc_dtype dtype = call->inputs[0]->type.dtype;
    npuc_node *a = dequantize_at(call, 0, 1), *b = dequantize_at(call, 3, 1);
    if (!replace_inputs(call, 2, a, b, NULL))
        return NULL;
    return npuc_onnx_quantize(call, npuc_onnx_binary(call), result, dtype);
}

npuc_node *npuc_onnx_qlinear_where(npuc_onnx_call *call)
{
    npuc_quantization result = quantization_at(call, 7, 1);
    npuc_node *a = dequantize_at(call, 1, 1), *b = dequantize_at(call, 4, 1);
    if (!replace_inputs(call, 3, call->inputs[0], a, b))
        return NULL;
    return npuc_onnx_quantize(call, npuc_onnx_where(call), result, NPUC_U8);
}

npuc_node *npuc_onnx_qlinear_concat(npuc_onnx_call *call)
{
    npuc_quantization result = quantization_at(call, 0, 1);
    if (call->input_count % 3 != 2)
        return npuc_onnx_invalid(call, "expected a scale and a zero point after each of its tensors");
    call->input_count /= 3;
    for (size_t i = 0; i < call->input_count; i++)
        call->inputs[i] = dequantize_at(call, 2 + 3 * i, 1);
    return npuc_onnx_ok(call) ? npuc_onnx_quantize(call, npuc_onnx_concat(call), result, NPUC_U8) : NULL;
}

static npuc_node *wrap_unary(npuc_onnx_call *call, npuc_onnx_importer *import)
{
    npuc_quantization result = quantization_at(call, 3, 1);
    npuc_dtype dtype = call->inputs[0]->type.dtype;
    call->inputs[0] = move_channels(call, call->inputs[0], true);
    if (!replace_inputs(call, 1, dequantize_at(call, 0, 1), NULL, NULL))
        return NULL;
    return move_channels(call, npuc_onnx_quantize(call, import(call), result, dtype), false);
}

npuc_node *npuc_onnx_qlinear_unary(npuc_onnx_call *call)
{
    const npuc_onnx_operator *quantized = npuc_onnx_find_operator(call->proto->domain, call->proto->op_type);
    const npuc_onnx_operator *plain = npuc_onnx_find_operator("", quantized->float_form);
    call->variant = plain->variant;
    return wrap_unary(call, plain->import);
}

/* An attribute records the opset of the Softmax that was quantized. */
static npuc_node *softmax_of_own_opset(npuc_onnx_call *call)
{
    return npuc_onnx_softmax_as_of(call, npuc_onnx_count(call, "opset"), -1);
}

npuc_node *npuc_onnx_qlinear_softmax(npuc_onnx_call *call)
{
    return wrap_unary(call, softmax_of_own_opset);
}
