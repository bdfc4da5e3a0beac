/* Functions of one element. Those that the IR lacks are spelt out; a pass turns such chains into tables. */
#include <math.h>

#include "frontend/tflite/operators/families.h"

npuc_node *npuc_tflite_unary(npuc_tflite_call *call)
{
    double alpha = call->variant == NPUC_UNARY_LEAKY_RELU ? npuc_tflite_float(call, 0)
                                                          : (double)(call->variant == NPUC_UNARY_ELU);
    return npuc_build_unary(call->builder, (npuc_unary)call->variant, call->inputs[0], alpha, 0);
}

npuc_node *npuc_tflite_relu(npuc_tflite_call *call)
{
    if (call->variant == TFLITE_ACTIVATION_NONE)
        return npuc_build_unary(call->builder, NPUC_UNARY_CLAMP, call->inputs[0], 0, 1);
    return npuc_tflite_activate(call, call->inputs[0], (unsigned)call->variant);
}

npuc_node *npuc_tflite_hard_swish(npuc_tflite_call *call)
{
    npuc_node *gate =
        npuc_build_unary(call->builder, NPUC_UNARY_HARD_SIGMOID, call->inputs[0], 1.0f / 6, 0.5);
    return npuc_build_binary(call->builder, NPUC_BINARY_MUL, call->inputs[0], gate);
}

npuc_node *npuc_tflite_gelu(npuc_tflite_call *call)
{
    return npuc_compose_gelu(call->builder, call->inputs[0], npuc_tflite_byte(call, 0) != 0);
}

npuc_node *npuc_tflite_rsqrt(npuc_tflite_call *call)
{
    npuc_node *root = npuc_compose_function(call->builder, NPUC_UNARY_SQRT, call->inputs[0]);
    return npuc_compose_function(call->builder, NPUC_UNARY_RECIPROCAL, root);
}

npuc_node *npuc_tflite_square(npuc_tflite_call *call)
{
    return npuc_build_binary(call->builder, NPUC_BINARY_MUL, call->inputs[0], call->inputs[0]);
}

npuc_node *npuc_tflite_binary(npuc_tflite_call *call)
{
    int swap = (call->variant & NPUC_TFLITE_SWAPPED) != 0;
    npuc_binary function = (npuc_binary)(call->variant & ~(NPUC_TFLITE_SWAPPED | NPUC_TFLITE_NEGATED));
    npuc_node *result =
        npuc_build_binary(call->builder, function, call->inputs[swap], call->inputs[1 - swap]);
    return (call->variant & NPUC_TFLITE_NEGATED) != 0
               ? npuc_compose_function(call->builder, NPUC_UNARY_NOT, result)
               : result;
}

npuc_node *npuc_tflite_squared_difference(npuc_tflite_call *call)
{
    npuc_node *difference =
        npuc_build_binary(call->builder, NPUC_BINARY_SUB, call->inputs[0], call->inputs[1]);
    return npuc_build_binary(call->builder, NPUC_BINARY_MUL, difference, difference);
}

npuc_node *npuc_tflite_floor_div(npuc_tflite_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_node *a = call->inputs[0], *b = call->inputs[1];
    if (npuc_dtype_is_float(a->type.dtype))
        return npuc_compose_function(builder, NPUC_UNARY_FLOOR,
                                     npuc_build_binary(builder, NPUC_BINARY_DIV, a, b));
    a = npuc_build_binary(builder, NPUC_BINARY_SUB, a, npuc_build_binary(builder, NPUC_BINARY_MOD, a, b));
    return npuc_build_binary(builder, NPUC_BINARY_DIV, a, b);
}

npuc_node *npuc_tflite_add_n(npuc_tflite_call *call)
{
    npuc_node *sum = call->inputs[0];
    for (size_t i = 1; i < call->input_count; i++)
        sum = npuc_build_binary(call->builder, NPUC_BINARY_ADD, sum, call->inputs[i]);
    return sum;
}

/* The first version lets a vector choose whole rows. */
npuc_node *npuc_tflite_select(npuc_tflite_call *call)
{
    npuc_node *condition = call->inputs[0];
    if (call->variant == 1 && condition->type.rank == 1 && call->inputs[1]->type.rank > 1)
        condition = npuc_compose_along(call->builder, condition, 0, call->inputs[1]->type.rank);
    return npuc_compose_select(call->builder, condition, call->inputs[1], call->inputs[2]);
}

/* A cast takes the stored integers, not what they stand for. */
npuc_node *npuc_tflite_cast(npuc_tflite_call *call)
{
    return npuc_compose_cast(call->builder, call->operands[0].stored, call->declared.dtype);
}

/* The operand has been dequantized and the result will be quantized, so only float16 is left to convert. */
npuc_node *npuc_tflite_convert(npuc_tflite_call *call)
{
    npuc_node *x = call->inputs[0];
    if (!npuc_dtype_is_float(x->type.dtype))
        return npuc_tflite_invalid(call, "the input is %s without a scale", npuc_type_format(&x->type).text);
    if (call->operands[0].grid != NULL)
        x->sources = call->builder->sources;
    return npuc_compose_cast(call->builder, x, NPUC_F32);
}
