/* AMD Quark's Q and DQ. They are the standard pair, with more types: the zero point may also be a 32-bit
 * integer, a float16 or a bfloat16. On the two float types, Q rounds to that type and not to a whole number.
 */
#include "frontend/onnx/operators/quantization.h"

#define LARGEST_FLOAT16 65504.0

static bool is_half(const npuc_node *x)
{
    return x->type.dtype == NPUC_F16 || x->type.dtype == NPUC_BF16;
}

/* NULL if the parameter is one constant that changes nothing, as in every float preset. */
static npuc_node *unless_neutral(npuc_node *parameter, double neutral)
{
    bool is_neutral = parameter != NULL && npuc_node_is_constant(parameter) &&
                      npuc_type_elements(&parameter->type) == 1 &&
                      npuc_element_real(parameter->data, parameter->type.dtype, 0) == neutral;
    return is_neutral ? NULL : parameter;
}

static npuc_quantization read_mapping(npuc_onnx_call *call, npuc_dtype dtype)
{
    npuc_quantization how = {call->inputs[1], call->inputs[2], npuc_onnx_int(call, "axis", 1)};
    if (npuc_onnx_check_parameters(call, &how, dtype)) {
        how.scale = unless_neutral(how.scale, 1);
        how.zero_point = unless_neutral(how.zero_point, 0);
    }
    return how;
}

npuc_node *npuc_onnx_extended_quantize(npuc_onnx_call *call)
{
    if (call->inputs[2] == NULL || !is_half(call->inputs[2]))
        return npuc_onnx_quantize_linear(call);
    npuc_dtype dtype = call->inputs[2]->type.dtype;
    npuc_quantization how = read_mapping(call, dtype);
    npuc_node *x = npuc_compose_cast(call->builder, call->inputs[0], NPUC_F32);
    x = npuc_onnx_apply_parameter(call, NPUC_BINARY_DIV, x, how.scale, &how);
    x = npuc_onnx_apply_parameter(call, NPUC_BINARY_ADD, x, how.zero_point, &how);
    /* Quark saturates float16, where a Cast would give infinity. */
    if (dtype == NPUC_F16)
        x = npuc_build_unary(call->builder, NPUC_UNARY_CLAMP, x, -LARGEST_FLOAT16, LARGEST_FLOAT16);
    return npuc_build_cast(call->builder, x, dtype);
}

npuc_node *npuc_onnx_extended_dequantize(npuc_onnx_call *call)
{
    if (!is_half(call->inputs[0]))
        return npuc_onnx_dequantize_linear(call);
    npuc_quantization how = read_mapping(call, call->inputs[0]->type.dtype);
    npuc_node *x = npuc_build_cast(call->builder, call->inputs[0], NPUC_F32);
    x = npuc_onnx_apply_parameter(call, NPUC_BINARY_SUB, x, how.zero_point, &how);
    return npuc_onnx_apply_parameter(call, NPUC_BINARY_MUL, x, how.scale, &how);
}
