/* Operators that combine the elements along some axes. */
#include <math.h>

#include "frontend/tflite/operators/families.h"

/* Axes may repeat. ANY and ALL are the greatest and the least of booleans. */
npuc_node *npuc_tflite_reduce(npuc_tflite_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_node *x = call->inputs[0];
    npuc_ints listed = npuc_tflite_list(call, 1, -1, "axes");
    unsigned mask = 0;
    for (int i = 0; i < listed.count && x->type.rank > 0; i++)
        mask |= 1u << npuc_tflite_axis(call, listed.at[i], x->type.rank);
    if (mask == 0)
        return x;
    npuc_ints axes = npuc_axes_of_mask(mask);
    npuc_node *result = npuc_build_reduce(builder, (npuc_reduction)call->variant, x, &axes);
    bool keeps_dims = npuc_tflite_byte(call, 0) != 0;
    return keeps_dims ? result : npuc_compose_reshape(builder, result, npuc_shape_without(&x->type, mask));
}

npuc_node *npuc_tflite_arg_reduce(npuc_tflite_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_node *x = call->inputs[0];
    int axis = npuc_tflite_axis(call, npuc_tflite_list(call, 1, 1, "axis").at[0], x->type.rank);
    npuc_node *index = npuc_build_reduce(builder, (npuc_reduction)call->variant, x, &(npuc_ints){1, {axis}});
    index = npuc_compose_cast(builder, index, call->declared.dtype);
    return npuc_compose_reshape(builder, index, npuc_shape_without(&x->type, 1u << axis));
}

/* On a quantized input, beta is only a change of scale. */
npuc_node *npuc_tflite_softmax(npuc_tflite_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_node *x = call->inputs[0];
    npuc_attrs attrs = {.axis = npuc_tflite_axis(call, -1, x->type.rank)};
    const npuc_grid *grid = call->operands[0].grid;
    float beta = npuc_tflite_float(call, 0);
    if (beta != 1 && grid != NULL && grid->count == 1 && beta > 0 && isnormal(grid->scales[0] * beta)) {
        grid = npuc_grid_per_tensor(&builder->graph->arena, grid->dtype, grid->scales[0] * beta,
                                    grid->zero_points[0]);
        x = npuc_build_dequantize(builder, call->operands[0].stored, grid);
    } else {
        x = npuc_compose_with(builder, NPUC_BINARY_MUL, x, beta);
    }
    return npuc_compose(builder, NPUC_OP_SOFTMAX, &attrs, &x, 1);
}

npuc_node *npuc_tflite_log_softmax(npuc_tflite_call *call)
{
    npuc_node *x = call->inputs[0];
    return npuc_compose_log_softmax(call->builder, x, npuc_tflite_axis(call, -1, x->type.rank));
}

npuc_node *npuc_tflite_l2_normalization(npuc_tflite_call *call)
{
    static const double least_norm = 1e-6;
    npuc_builder *builder = call->builder;
    npuc_node *x = call->inputs[0];
    npuc_ints last = {1, {npuc_tflite_axis(call, -1, x->type.rank)}};
    npuc_node *norm =
        npuc_build_reduce(builder, NPUC_REDUCE_SUM, npuc_build_binary(builder, NPUC_BINARY_MUL, x, x), &last);
    norm = npuc_build_unary(builder, NPUC_UNARY_CLAMP, npuc_compose_function(builder, NPUC_UNARY_SQRT, norm),
                            least_norm, INFINITY);
    return npuc_build_binary(builder, NPUC_BINARY_DIV, x, norm);
}
