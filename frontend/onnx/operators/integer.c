/* The operators of dynamic quantization. Their sums are computed in int32, so they are exact. */
#include "frontend/onnx/operators/quantization.h"

/* Makes the first two inputs int32 with their zero points subtracted, and drops the third. */
static bool centre_operands(npuc_onnx_call *call, npuc_quantization a, npuc_quantization b)
{
    call->inputs[0] = npuc_onnx_centre(call, call->inputs[0], a);
    call->inputs[1] = npuc_onnx_centre(call, call->inputs[1], b);
    call->inputs[2] = NULL;
    return npuc_onnx_ok(call);
}

npuc_node *npuc_onnx_conv_integer(npuc_onnx_call *call)
{
    npuc_quantization x = {.zero_point = call->inputs[2], .axis = 1},
                      weights = {.zero_point = call->inputs[3]};
    return centre_operands(call, x, weights) ? npuc_onnx_conv(call) : NULL;
}

static npuc_node *multiply(npuc_onnx_call *call, npuc_node *a_zero_point, npuc_node *b_zero_point)
{
    npuc_quantization rows = {.zero_point = a_zero_point, .axis = -2};
    npuc_quantization columns = {.zero_point = b_zero_point, .axis = -1};
    return centre_operands(call, rows, columns) ? npuc_onnx_matmul(call) : NULL;
}

npuc_node *npuc_onnx_matmul_integer(npuc_onnx_call *call)
{
    return multiply(call, call->inputs[2], call->inputs[3]);
}

static npuc_node *multiply_to_float(npuc_onnx_call *call, npuc_quantization a, npuc_quantization b,
                                    npuc_node *bias)
{
    npuc_builder *builder = call->builder;
    npuc_node *product = npuc_build_cast(builder, multiply(call, a.zero_point, b.zero_point), NPUC_F32);
    npuc_node *scale =
        npuc_compose_cast(builder, npuc_build_binary(builder, NPUC_BINARY_MUL, a.scale, b.scale), NPUC_F32);
    product = npuc_build_binary(builder, NPUC_BINARY_MUL, product, scale);
    product = npuc_compose_cast(builder, product, b.scale->type.dtype);
    return bias != NULL ? npuc_build_binary(builder, NPUC_BINARY_ADD, product, bias) : product;
}

npuc_node *npuc_onnx_matmul_integer_to_float(npuc_onnx_call *call)
{
    npuc_quantization a = {call->inputs[2], call->inputs[4]}, b = {call->inputs[3], call->inputs[5]};
    return multiply_to_float(call, a, b, call->inputs[6]);
}

npuc_node *npuc_onnx_dynamic_quantize_matmul(npuc_onnx_call *call)
{
    npuc_quantization a = npuc_onnx_fit_quantization(call, call->inputs[0]),
                      b = {call->inputs[2], call->inputs[3]};
    call->inputs[0] = npuc_onnx_quantize(call, call->inputs[0], a, NPUC_U8);
    return multiply_to_float(call, a, b, call->inputs[4]);
}

npuc_node *npuc_onnx_integer_product(npuc_onnx_call *call, npuc_node *a, npuc_quantization a_how,
                                     npuc_node *b, npuc_quantization b_how, npuc_node *bias)
{
    npuc_onnx_call product = *call;
    product.inputs = (npuc_node *[]){a, b, NULL};
    return npuc_onnx_ok(call) ? multiply_to_float(&product, a_how, b_how, bias) : NULL;
}
