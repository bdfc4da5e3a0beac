/* Operators that are settled at import, because shapes are static. */
#include <math.h>

#include "base/checked.h"
#include "frontend/onnx/operators/families.h"
#include "frontend/onnx/tensor.h"

static npuc_node *build_list(npuc_builder *builder, npuc_dtype dtype, size_t count, const void *values)
{
    return npuc_build_constant(builder, &(npuc_type){dtype, 1, {(int64_t)count}}, values);
}

static npuc_node *read_tensor(npuc_onnx_call *call, const char *name)
{
    const Onnx__AttributeProto *value = npuc_onnx_attribute(call, name, NPUC_ONNX_KIND(TENSOR));
    if (value == NULL || value->t == NULL)
        return npuc_onnx_invalid(call, "attribute '%s' is missing", name);
    return npuc_onnx_build_tensor(call->builder, call->model, value->t);
}

npuc_node *npuc_onnx_constant(npuc_onnx_call *call)
{
    npuc_builder *builder = call->builder;
    const Onnx__AttributeProto *value = npuc_onnx_attribute(call, "value_float", NPUC_ONNX_KIND(FLOAT));
    if (value != NULL)
        return npuc_build_constant(builder, &(npuc_type){NPUC_F32}, &value->f);
    value = npuc_onnx_attribute(call, "value_int", NPUC_ONNX_KIND(INT));
    if (value != NULL)
        return npuc_build_constant(builder, &(npuc_type){NPUC_I64}, &value->i);
    value = npuc_onnx_attribute(call, "value_floats", NPUC_ONNX_KIND(FLOATS));
    if (value != NULL)
        return build_list(builder, NPUC_F32, value->n_floats, value->floats);
    value = npuc_onnx_attribute(call, "value_ints", NPUC_ONNX_KIND(INTS));
    if (value != NULL)
        return build_list(builder, NPUC_I64, value->n_ints, value->ints);
    value = npuc_onnx_attribute(call, "sparse_value", NPUC_ONNX_KIND(SPARSE_TENSOR));
    if (value != NULL && value->sparse_tensor != NULL)
        return npuc_onnx_build_sparse_tensor(builder, call->model, value->sparse_tensor);
    return read_tensor(call, "value");
}

npuc_node *npuc_onnx_constant_of_shape(npuc_onnx_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_ints shape = npuc_onnx_ints(call, "input", call->inputs[0]);
    npuc_node *value = npuc_onnx_has(call, "value") ? read_tensor(call, "value")
                                                    : npuc_build_scalar(builder, NPUC_F32, 0, 0);
    return npuc_compose_broadcast(builder, npuc_compose_reshape(builder, value, (npuc_ints){0}), shape);
}

static int64_t read_position(npuc_onnx_call *call, const char *name, int64_t fallback)
{
    int64_t rank = call->inputs[0]->type.rank, position = npuc_onnx_int(call, name, fallback);
    return npuc_clamp(position < 0 ? position + rank : position, 0, rank);
}

npuc_node *npuc_onnx_shape(npuc_onnx_call *call)
{
    int64_t start = read_position(call, "start", 0), end = read_position(call, "end", NPUC_MAX_RANK);
    size_t count = (size_t)npuc_max(end - start, 0);
    int64_t *dims = npuc_builder_alloc(call->builder, count, sizeof *dims);
    for (size_t i = 0; dims != NULL && i < count; i++)
        dims[i] = call->inputs[0]->type.dims[start + (int64_t)i];
    return build_list(call->builder, NPUC_I64, count, dims);
}

npuc_node *npuc_onnx_size(npuc_onnx_call *call)
{
    return npuc_build_scalar(call->builder, NPUC_I64, 0, (double)npuc_type_elements(&call->inputs[0]->type));
}

static double read_number(npuc_onnx_call *call, size_t index, const char *name)
{
    if (npuc_type_elements(&call->inputs[index]->type) != 1)
        npuc_onnx_invalid(call, "input '%s' must have one element", name);
    const npuc_node *value = npuc_onnx_static(call, call->inputs[index], name);
    return value != NULL ? npuc_element_real(value->data, value->type.dtype, 0) : 1;
}

npuc_node *npuc_onnx_range(npuc_onnx_call *call)
{
    npuc_builder *builder = call->builder;
    double start = read_number(call, 0, "start"), limit = read_number(call, 1, "limit");
    double delta = read_number(call, 2, "delta");
    double count = delta != 0 ? ceil((limit - start) / delta) : NAN;
    if (!(count <= NPUC_MAX_ELEMENTS))
        return npuc_onnx_invalid(call, "a range from %g to %g in steps of %g is endless or too long", start,
                                 limit, delta);
    npuc_node *steps = npuc_compose_iota(builder, count > 0 ? (int64_t)count : 0, 0, 1);
    steps = npuc_compose_cast(builder, steps, call->inputs[0]->type.dtype);
    steps = npuc_build_binary(builder, NPUC_BINARY_MUL, steps, call->inputs[2]);
    return npuc_compose_folded(builder, npuc_build_binary(builder, NPUC_BINARY_ADD, steps, call->inputs[0]));
}

/* Only the branch that is taken is read, so the other may hold anything. */
npuc_node *npuc_onnx_if(npuc_onnx_call *call)
{
    const char *name = read_number(call, 0, "cond") != 0 ? "then_branch" : "else_branch";
    const Onnx__AttributeProto *branch = npuc_onnx_attribute(call, name, NPUC_ONNX_KIND(GRAPH));
    if (branch == NULL || branch->g == NULL)
        return npuc_onnx_invalid(call, "attribute '%s' is missing", name);
    npuc_onnx_inline_graph(call, branch->g);
    return call->outputs[0];
}
