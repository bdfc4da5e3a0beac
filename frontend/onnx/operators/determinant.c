/* Det, by Gaussian elimination with row exchanges, unrolled over the static size of the matrices. */
#include <inttypes.h>

#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/families.h"

enum {
    MAX_SIZE = 256 /* Each row takes about 25 nodes. */
};

/* Multiplies the determinant by the best pivot of the first column, and returns the matrices that are left.
 */
static npuc_node *eliminate(npuc_builder *b, npuc_node *x, npuc_node **determinant)
{
    int64_t size = dim(x, 1);
    npuc_node *magnitudes = npuc_compose_function(b, NPUC_UNARY_ABS, slice(b, x, 2, 0, 1));
    npuc_node *best = reduce_along(b, NPUC_REDUCE_ARG_MAX, magnitudes, 1);
    npuc_node *is_best = equal(b, npuc_compose_iota(b, size, 1, 3), best);
    npuc_node *row = reduce_along(b, NPUC_REDUCE_SUM, or_else(b, is_best, x, 0), 1),
              *pivot = slice(b, row, 2, 0, 1);
    npuc_node *negated = npuc_compose_function(b, NPUC_UNARY_NEG, pivot);
    *determinant =
        multiply(b, *determinant,
                 npuc_compose_select(b, npuc_compose_with(b, NPUC_BINARY_EQUAL, best, 0), pivot, negated));

    npuc_node *rest = slice(b, npuc_compose_select(b, is_best, slice(b, x, 1, 0, 1), x), 1, 1, size - 1);
    pivot = or_else(b, cast(b, pivot, NPUC_BOOL), pivot, 1); /* A pivot of 0 has made the result 0 already. */
    rest = subtract(b, rest, multiply(b, divide(b, slice(b, rest, 2, 0, 1), pivot), row));
    return slice(b, rest, 2, 1, size - 1);
}

npuc_node *npuc_onnx_determinant(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    const npuc_type *type = &call->inputs[0]->type;
    int64_t size = dim(call->inputs[0], -1);
    if (type->rank < 2 || dim(call->inputs[0], -2) != size)
        return npuc_onnx_invalid(call, "the input is %s; expected square matrices",
                                 npuc_type_format(type).text);
    if (size > MAX_SIZE)
        return npuc_onnx_unsupported(call, "the matrices have %" PRId64 " rows; at most %d are supported",
                                     size, MAX_SIZE);
    int64_t count = npuc_type_product(type, 0, type->rank - 2);
    npuc_node *x = reshape(b, cast(b, call->inputs[0], NPUC_F64), INTS(count, size, size));
    npuc_node *determinant = filled(b, NPUC_F64, INTS(count, 1, 1), 1);
    for (int64_t i = 0; i < size; i++)
        x = eliminate(b, x, &determinant);
    return reshape(b, cast(b, determinant, type->dtype),
                   dropping(npuc_ints_of_shape(type), type->rank - 2, 2));
}
