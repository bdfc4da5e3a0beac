/* Operators that pick elements by their positions. */
#include <inttypes.h>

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

npuc_node *npuc_onnx_gather(npuc_onnx_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_node *x = call->inputs[0], *indices = call->inputs[1];
    int axis = npuc_onnx_axis(call, npuc_onnx_int(call, "axis", 0), x->type.rank);
    npuc_node *gathered = npuc_compose(builder, NPUC_OP_GATHER, &(npuc_attrs){.axis = axis}, call->inputs, 2);
    if (gathered == NULL || !npuc_node_is_constant(indices))
        return gathered;

    /* Indexing with a number is a slice, which every back end can do. */
    int64_t start = start_of_run(call, indices, x->type.dims[axis]);
    if (start < 0)
        return gathered;
    x = npuc_compose_slice(builder, x, axis, start, npuc_type_elements(&indices->type));
    return npuc_compose_reshape(builder, x, npuc_ints_of_shape(&gathered->type));
}

/* A gather from the flattened tensor, at positions computed from the indices. */
npuc_node *npuc_onnx_gather_elements(npuc_onnx_call *call)
{
    npuc_builder *builder = call->builder;
    const npuc_type *x = &call->inputs[0]->type, *indices = &call->inputs[1]->type;
    int axis = npuc_onnx_axis(call, npuc_onnx_int(call, "axis", 0), x->rank);
    bool fits = indices->rank == x->rank && is_index_type(indices->dtype);
    for (int i = 0; fits && i < x->rank; i++)
        fits = i == axis || indices->dims[i] <= x->dims[i];
    if (!fits || !npuc_onnx_ok(call))
        return npuc_onnx_invalid(call, "%s cannot index %s", npuc_type_format(indices).text,
                                 npuc_type_format(x).text);

    npuc_node *chosen = npuc_compose_cast(builder, call->inputs[1], NPUC_I64), *position = NULL;
    chosen = npuc_compose_with(builder, NPUC_BINARY_MOD, chosen, (double)x->dims[axis]);
    for (int i = 0; i < x->rank; i++) {
        npuc_node *part = i == axis ? chosen : npuc_compose_iota(builder, indices->dims[i], i, x->rank);
        part =
            npuc_compose_with(builder, NPUC_BINARY_MUL, part, (double)npuc_type_product(x, i + 1, x->rank));
        position = i == 0 ? part : npuc_build_binary(builder, NPUC_BINARY_ADD, position, part);
    }
    npuc_node *operands[] = {npuc_compose_along(builder, call->inputs[0], 0, 1), position};
    return npuc_compose(builder, NPUC_OP_GATHER, &(npuc_attrs){.axis = 0}, operands, 2);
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
