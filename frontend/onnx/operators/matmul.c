/* Matrix products. */
#include "frontend/onnx/operators/families.h"

npuc_node *npuc_onnx_matmul(npuc_onnx_call *call)
{
    npuc_builder *builder = call->builder;
    const npuc_type *a = &call->inputs[0]->type, *b = &call->inputs[1]->type;
    if (a->rank == 0 || b->rank == 0)
        return npuc_onnx_invalid(call, "cannot multiply %s by %s", npuc_type_format(a).text,
                                 npuc_type_format(b).text);

    /* As in numpy, a vector counts as a row on the left or a column on the right, and that axis is dropped.
     */
    int rank = a->rank > b->rank ? a->rank : b->rank;
    rank = rank < 2 ? 2 : rank;
    npuc_node *operands[] = {npuc_build_raise_rank(builder, call->inputs[0], rank), call->inputs[1]};
    if (b->rank == 1)
        operands[1] = npuc_compose_along(builder, operands[1], 0, 2);
    else if (b->rank > 2)
        operands[1] = npuc_build_raise_rank(builder, operands[1], rank);

    npuc_node *product = npuc_compose(builder, NPUC_OP_MATMUL, NULL, operands, 2);
    if (product == NULL)
        return NULL;
    unsigned dropped = (a->rank == 1 ? 1u << (rank - 2) : 0) | (b->rank == 1 ? 1u << (rank - 1) : 0);
    return npuc_compose_reshape(builder, product, npuc_shape_without(&product->type, dropped));
}

static bool is_one_row(const npuc_type *c, int64_t columns)
{
    return c->rank > 0 && c->dims[c->rank - 1] == columns && npuc_type_elements(c) == columns;
}

npuc_node *npuc_onnx_scaled_gemm(npuc_onnx_call *call, float alpha, float beta)
{
    npuc_builder *builder = call->builder;
    npuc_node *a = call->inputs[0], *b = call->inputs[1], *c = beta != 0 ? call->inputs[2] : NULL;
    if (a->type.rank != 2 || b->type.rank != 2)
        return npuc_onnx_invalid(call, "expected two matrices, found %s and %s",
                                 npuc_type_format(&a->type).text, npuc_type_format(&b->type).text);
    if (!npuc_dtype_is_float(a->type.dtype) && (alpha != 1 || (c != NULL && beta != 1)))
        return npuc_onnx_unsupported(call, "alpha and beta are not supported on integers");
    if (npuc_onnx_int(call, "transA", 0) != 0)
        a = npuc_build_transpose(builder, a, &(npuc_ints){2, {1, 0}});
    npuc_attrs attrs = {.transpose_b = npuc_onnx_int(call, "transB", 0) != 0};
    int64_t columns = b->type.dims[attrs.transpose_b ? 0 : 1];

    if (c != NULL)
        c = npuc_compose_with(builder, NPUC_BINARY_MUL, c, beta);
    if (c != NULL && alpha == 1 && is_one_row(&c->type, columns)) {
        npuc_node *operands[] = {a, b, npuc_compose_along(builder, c, 0, 1)};
        return npuc_compose(builder, NPUC_OP_MATMUL, &attrs, operands, 3);
    }
    npuc_node *product = npuc_compose(builder, NPUC_OP_MATMUL, &attrs, (npuc_node *[]){a, b}, 2);
    product = npuc_compose_with(builder, NPUC_BINARY_MUL, product, alpha);
    return c != NULL ? npuc_build_binary(builder, NPUC_BINARY_ADD, product, c) : product;
}

npuc_node *npuc_onnx_gemm(npuc_onnx_call *call)
{
    float alpha = npuc_onnx_float(call, "alpha", 1), beta = npuc_onnx_float(call, "beta", 1);
    return npuc_onnx_scaled_gemm(call, alpha, beta);
}
