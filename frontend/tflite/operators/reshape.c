/* Operators that change a shape, join tensors, or make a tensor from a shape. */
#include <inttypes.h>

#include "base/checked.h"
#include "frontend/tflite/operators/families.h"

/* The shape is input 1 if that is a vector, and otherwise an option. One size may be -1. */
npuc_node *npuc_tflite_reshape(npuc_tflite_call *call)
{
    npuc_node *x = call->inputs[0], *given = call->inputs[1];
    npuc_ints shape = given != NULL && given->type.rank == 1 ? npuc_tflite_list(call, 1, -1, "shape")
                                                             : npuc_tflite_ints(call, 0);
    int64_t known = 1, elements = npuc_type_elements(&x->type);
    /* Old converters wrote [0] for a scalar, and some write no shape at all. */
    if (elements > 0 && (shape.count == 0 || (shape.count == 1 && shape.at[0] == 0)))
        shape = npuc_ints_of_shape(&call->declared);
    int open = -1;
    for (int axis = 0; axis < shape.count; axis++) {
        if (shape.at[axis] == -1 && open < 0)
            open = axis;
        else
            known = npuc_clamp(known * shape.at[axis], 0, (int64_t)NPUC_MAX_ELEMENTS + 1);
    }
    if (open >= 0)
        shape.at[open] = known > 0 ? elements / known : 0;
    return npuc_compose_reshape(call->builder, x, shape);
}

npuc_node *npuc_tflite_squeeze(npuc_tflite_call *call)
{
    const npuc_type *type = &call->inputs[0]->type;
    npuc_ints axes = npuc_tflite_ints(call, 0);
    unsigned mask = 0;
    for (int i = 0; i < axes.count; i++)
        mask |= 1u << npuc_tflite_axis(call, axes.at[i], type->rank);
    for (int axis = 0; axes.count == 0 && axis < type->rank; axis++)
        mask |= (unsigned)(type->dims[axis] == 1) << axis;
    return npuc_compose_reshape(call->builder, call->inputs[0], npuc_shape_without(type, mask));
}

static npuc_node *insert_axis(npuc_tflite_call *call, npuc_node *x, int64_t given)
{
    if (x == NULL)
        return NULL;
    if (x->type.rank == NPUC_MAX_RANK)
        return npuc_tflite_unsupported(call, "the result has more than %d dimensions", NPUC_MAX_RANK);
    int axis = npuc_tflite_axis(call, given, x->type.rank + 1);
    npuc_ints shape = npuc_ints_filled(x->type.rank + 1, 1);
    for (int i = 0; i < x->type.rank; i++)
        shape.at[i + (i >= axis)] = x->type.dims[i];
    return npuc_compose_reshape(call->builder, x, shape);
}

npuc_node *npuc_tflite_expand_dims(npuc_tflite_call *call)
{
    return insert_axis(call, call->inputs[0], npuc_tflite_list(call, 1, 1, "axis").at[0]);
}

static npuc_node *join(npuc_tflite_call *call, int64_t axis)
{
    if (call->inputs[0] == NULL)
        return NULL;
    npuc_attrs attrs = {.axis = npuc_tflite_axis(call, axis, call->inputs[0]->type.rank)};
    return npuc_compose(call->builder, NPUC_OP_CONCAT, &attrs, call->inputs, call->input_count);
}

npuc_node *npuc_tflite_concatenation(npuc_tflite_call *call)
{
    return join(call, npuc_tflite_int(call, 0, 0));
}

npuc_node *npuc_tflite_pack(npuc_tflite_call *call)
{
    int64_t axis = npuc_tflite_int(call, 1, 0);
    for (size_t i = 0; i < call->input_count; i++)
        call->inputs[i] = insert_axis(call, call->inputs[i], axis);
    return join(call, axis);
}

static npuc_node *integers(npuc_tflite_call *call, npuc_type type, const int64_t *values)
{
    if (type.dtype != NPUC_I32 && type.dtype != NPUC_I64)
        return npuc_tflite_invalid(call, "the output is %s; expected int32 or int64",
                                   npuc_dtype_name(type.dtype));
    void *data = npuc_builder_alloc(call->builder, NPUC_MAX_RANK, sizeof *values);
    for (int64_t i = 0; data != NULL && i < npuc_type_elements(&type); i++)
        npuc_element_set_integer(data, type.dtype, i, values[i]);
    return npuc_build_constant(call->builder, &type, data);
}

npuc_node *npuc_tflite_shape(npuc_tflite_call *call)
{
    const npuc_type *type = &call->inputs[0]->type;
    return integers(call, (npuc_type){call->declared.dtype, 1, {type->rank}}, type->dims);
}

npuc_node *npuc_tflite_rank(npuc_tflite_call *call)
{
    return integers(call, (npuc_type){call->declared.dtype}, &(int64_t){call->inputs[0]->type.rank});
}

npuc_node *npuc_tflite_fill(npuc_tflite_call *call)
{
    return npuc_compose_broadcast(call->builder, call->inputs[1], npuc_tflite_list(call, 0, -1, "shape"));
}

npuc_node *npuc_tflite_zeros_like(npuc_tflite_call *call)
{
    npuc_node *x = call->inputs[0];
    return npuc_compose_broadcast(call->builder, npuc_compose_scalar(call->builder, x, 0),
                                  npuc_ints_of_shape(&x->type));
}

npuc_node *npuc_tflite_broadcast_to(npuc_tflite_call *call)
{
    return npuc_compose_broadcast(call->builder, call->inputs[0], npuc_tflite_list(call, 1, -1, "shape"));
}

npuc_node *npuc_tflite_range(npuc_tflite_call *call)
{
    npuc_builder *builder = call->builder;
    int64_t start = npuc_tflite_list(call, 0, 1, "start").at[0],
            limit = npuc_tflite_list(call, 1, 1, "limit").at[0],
            step = npuc_tflite_list(call, 2, 1, "step").at[0];
    if (step == 0)
        return npuc_tflite_invalid(call, "the step is 0");
    int64_t count = step > 0 ? npuc_ceil_div(npuc_max(limit - start, 0), step)
                             : npuc_ceil_div(npuc_max(start - limit, 0), -step);
    npuc_node *x =
        npuc_compose_with(builder, NPUC_BINARY_MUL, npuc_compose_iota(builder, count, 0, 1), (double)step);
    return npuc_compose_cast(builder, npuc_compose_with(builder, NPUC_BINARY_ADD, x, (double)start),
                             call->declared.dtype);
}
