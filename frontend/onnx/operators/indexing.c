/* Operators that pick elements by their positions. */
#include <inttypes.h>

#include "frontend/onnx/algebra.h"
#include "frontend/onnx/extents.h"
#include "frontend/onnx/operators/families.h"

static bool is_index_type(npuc_dtype dtype)
{
    return dtype == NPUC_I32 || dtype == NPUC_I64;
}

/* Checks constant indices. Returns the first if they count up from it without a gap, or else -1. */
static int64_t start_of_run(npuc_onnx_call *call, const npuc_node *indices, int64_t size)
{
    int64_t start = -1;
    for (int64_t i = 0, count = npuc_type_elements(&indices->type); i < count; i++) {
        int64_t index = npuc_element_integer(indices->data, indices->type.dtype, i);
        if (index < -size || index >= size) {
            npuc_onnx_invalid(call, "index %" PRId64 " is out of range for an axis of %" PRId64, index, size);
            return -1;
        }
        index += index < 0 ? size : 0;
        start = i == 0 ? index : index == start + i ? start : -1;
    }
    return start;
}

static npuc_node *count_from_end(npuc_builder *b, npuc_node *indices, npuc_node *size)
{
    npuc_node *is_negative = npuc_compose_with(b, NPUC_BINARY_LESS, indices, 0);
    return npuc_compose_select(b, is_negative, add(b, indices, size), indices);
}

npuc_node *npuc_onnx_gather(npuc_onnx_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_node *x = call->inputs[0], *indices = call->inputs[1];
    int axis = npuc_onnx_axis(call, npuc_onnx_int(call, "axis", 0), x->type.rank);
    npuc_onnx_extent extent = npuc_onnx_extent_of(call->scope, x);
    if (extent.count != NULL && extent.axis == axis && is_index_type(indices->type.dtype)) {
        npuc_node *size = npuc_onnx_size_of_axis(call->scope, x, axis);
        indices = count_from_end(builder, cast(builder, indices, NPUC_I64), size);
    }
    npuc_node *gathered = gather(builder, x, indices, axis);
    if (gathered == NULL || !npuc_node_is_constant(indices))
        return gathered;

    /* Indexing with a number is a slice, which every back end can do. */
    int64_t start = start_of_run(call, indices, x->type.dims[axis]);
    if (start < 0)
        return gathered;
    x = npuc_compose_slice(builder, x, axis, start, npuc_type_elements(&indices->type));
    return npuc_compose_reshape(builder, x, npuc_ints_of_shape(&gathered->type));
}

npuc_node *npuc_onnx_element_positions(npuc_onnx_call *call, const npuc_type *x, npuc_node *indices, int axis)
{
    npuc_builder *b = call->builder;
    if (indices == NULL)
        return NULL;
    bool fits = indices->type.rank == x->rank && is_index_type(indices->type.dtype);
    for (int i = 0; fits && i < x->rank; i++)
        fits = i == axis || dim(indices, i) <= x->dims[i];
    if (!fits || !npuc_onnx_ok(call))
        return npuc_onnx_invalid(call, "%s cannot index %s", npuc_type_format(&indices->type).text,
                                 npuc_type_format(x).text);

    npuc_node *position =
        npuc_compose_with(b, NPUC_BINARY_MOD, cast(b, indices, NPUC_I64), (double)x->dims[axis]);
    position = times(b, position, (double)npuc_type_product(x, axis + 1, x->rank));
    for (int i = 0; i < x->rank; i++)
        if (i != axis && dim(indices, i) != 1)
            position = add(b, position,
                           times(b, npuc_compose_iota(b, dim(indices, i), i, x->rank),
                                 (double)npuc_type_product(x, i + 1, x->rank)));
    return position;
}

npuc_node *npuc_onnx_take_elements(npuc_onnx_call *call, npuc_node *x, npuc_node *indices, int axis)
{
    npuc_node *positions = x != NULL ? npuc_onnx_element_positions(call, &x->type, indices, axis) : NULL;
    return gather(call->builder, flatten(call->builder, x), positions, 0);
}

npuc_node *npuc_onnx_gather_elements(npuc_onnx_call *call)
{
    int axis = npuc_onnx_axis(call, npuc_onnx_int(call, "axis", 0), call->inputs[0]->type.rank);
    return npuc_onnx_take_elements(call, call->inputs[0], call->inputs[1], axis);
}

npuc_node *npuc_onnx_tuple_positions(npuc_onnx_call *call, const npuc_type *x, npuc_node *indices,
                                     int64_t batch_axes)
{
    npuc_builder *b = call->builder;
    int last = indices->type.rank - 1;
    bool fits = is_index_type(indices->type.dtype) && batch_axes >= 0 && batch_axes <= last &&
                batch_axes + dim(indices, last) <= x->rank;
    for (int axis = 0; fits && axis < batch_axes; axis++)
        fits = dim(indices, axis) == x->dims[axis];
    if (!fits)
        return npuc_onnx_invalid(call, "%s cannot index %s", npuc_type_format(&indices->type).text,
                                 npuc_type_format(x).text);

    int first = (int)batch_axes, end = first + (int)dim(indices, last);
    npuc_ints sizes = {0}, strides = {0}, batches = npuc_ints_filled(last, 1);
    for (int axis = first; axis < end; axis++) {
        sizes.at[sizes.count++] = x->dims[axis];
        strides.at[strides.count++] = npuc_type_product(x, axis + 1, end);
    }
    npuc_node *position = modulo(b, cast(b, indices, NPUC_I64), list(b, sizes));
    position = reduce_along(b, NPUC_REDUCE_SUM, multiply(b, position, list(b, strides)), last);
    position = reshape(b, position, dropping(shape_of(indices), last, 1));
    if (first == 0)
        return position;
    for (int axis = 0; axis < first; axis++)
        batches.at[axis] = x->dims[axis];
    npuc_node *batch = reshape(b, npuc_compose_iota(b, npuc_type_product(x, 0, first), 0, 1), batches);
    return add(b, position, times(b, batch, (double)npuc_type_product(x, first, end)));
}

npuc_node *npuc_onnx_gather_nd(npuc_onnx_call *call)
{
    npuc_node *x = call->inputs[0], *indices = call->inputs[1];
    int64_t batch_axes = npuc_onnx_int(call, "batch_dims", 0);
    npuc_node *positions = npuc_onnx_tuple_positions(call, &x->type, indices, batch_axes);
    if (positions == NULL)
        return NULL;
    int indexed = (int)(batch_axes + dim(indices, -1));
    if (indexed == 0)
        return npuc_onnx_invalid(call, "the indices name no axis");
    npuc_ints rows = dropping(shape_of(x), 0, indexed - 1);
    rows.at[0] = npuc_type_product(&x->type, 0, indexed);
    return gather(call->builder, reshape(call->builder, x, rows), positions, 0);
}

/* A vector counts as one row. */
npuc_node *npuc_onnx_array_feature_extractor(npuc_onnx_call *call)
{
    npuc_node *indices = flatten(call->builder, call->inputs[1]);
    npuc_node *x = npuc_build_raise_rank(call->builder, call->inputs[0], 2);
    return x != NULL ? gather(call->builder, x, indices, x->type.rank - 1) : NULL;
}

npuc_node *npuc_onnx_one_hot(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *indices = call->inputs[0], *values = call->inputs[2];
    int64_t depth = npuc_onnx_size_input(call, "depth", call->inputs[1], 0);
    npuc_ints shape = {indices->type.rank + 1};
    if (shape.count > NPUC_MAX_RANK)
        return npuc_onnx_unsupported(call, "the result would have more than %d axes", NPUC_MAX_RANK);
    int axis = npuc_onnx_axis(call, npuc_onnx_int(call, "axis", -1), shape.count);
    if (!npuc_onnx_require_shape(call, "values", values, INTS(2)))
        return NULL;
    for (int i = 0; i < shape.count; i++)
        shape.at[i] = i == axis ? 1 : dim(indices, i - (i > axis));
    indices = reshape(b, cast(b, indices, NPUC_I64), shape);
    indices = count_from_end(b, indices, npuc_build_scalar(b, NPUC_I64, 0, (double)depth));
    npuc_node *is_hot = equal(b, indices, npuc_compose_iota(b, depth, axis, shape.count));
    npuc_node *off = slice(b, values, 0, 0, 1), *on = slice(b, values, 0, 1, 1);
    return npuc_compose_select(b, is_hot, on, off);
}

npuc_node *npuc_onnx_reverse_sequence(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *x = call->inputs[0];
    int64_t batch_axis = npuc_onnx_int(call, "batch_axis", 1),
            time_axis = npuc_onnx_int(call, "time_axis", 0);
    if (x->type.rank < 2 || (batch_axis != 0 && batch_axis != 1) || time_axis != 1 - batch_axis)
        return npuc_onnx_invalid(call, "the batch and the time must be the first two axes");
    if (!npuc_onnx_require_shape(call, "sequence_lens", call->inputs[1], INTS(dim(x, (int)batch_axis))))
        return NULL;
    npuc_node *lengths = npuc_compose_along(b, cast(b, call->inputs[1], NPUC_I64), (int)batch_axis, 2);
    npuc_node *time = npuc_compose_iota(b, dim(x, (int)time_axis), (int)time_axis, 2);
    npuc_node *mirrored = plus(b, subtract(b, lengths, time), -1);
    time = npuc_compose_select(b, less(b, time, lengths), mirrored, time);
    const npuc_type steps = {x->type.dtype, 2, {dim(x, 0), dim(x, 1)}};
    npuc_node *positions = npuc_onnx_element_positions(call, &steps, time, (int)time_axis);
    npuc_ints rows = npuc_shape_without(&x->type, 1);
    rows.at[0] *= dim(x, 0);
    return gather(b, reshape(b, x, rows), positions, 0);
}

npuc_node *npuc_onnx_trilu(npuc_onnx_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_node *x = call->inputs[0], *k = call->inputs[1];
    int rank = x->type.rank;
    if (rank < 2 || (k != NULL && npuc_type_elements(&k->type) != 1))
        return npuc_onnx_invalid(call, "expected matrices and one diagonal's number");
    npuc_node *rows = npuc_compose_iota(builder, x->type.dims[rank - 2], rank - 2, rank);
    npuc_node *columns = npuc_compose_iota(builder, x->type.dims[rank - 1], rank - 1, rank);
    npuc_node *diagonals = npuc_build_binary(builder, NPUC_BINARY_SUB, columns, rows);
    if (k == NULL)
        k = npuc_compose_scalar(builder, diagonals, 0);
    bool upper = npuc_onnx_int(call, "upper", 1) != 0;
    npuc_node *keep =
        npuc_build_binary(builder, NPUC_BINARY_LESS_EQUAL, upper ? k : diagonals, upper ? diagonals : k);
    return npuc_compose_select(builder, keep, x, npuc_compose_scalar(builder, x, 0));
}
