/* The two losses, which models also use to score their own results. */
#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/families.h"

static npuc_node *total(npuc_builder *b, npuc_node *x)
{
    return reshape(b, reduce_along(b, NPUC_REDUCE_SUM, flatten(b, x), 0), (npuc_ints){0});
}

static npuc_node *negative_likelihood(npuc_onnx_call *call, npuc_node *logs)
{
    static const char *const reductions[] = {"mean", "sum", "none", NULL};
    npuc_builder *b = call->builder;
    npuc_node *targets = call->inputs[1], *weights = call->inputs[2];
    if (logs == NULL ||
        !npuc_onnx_require_shape(call, "target", targets, npuc_shape_without(&logs->type, 2)) ||
        !npuc_onnx_require_shape(call, "weight", weights, INTS(dim(logs, 1))))
        return NULL;
    npuc_ints picked = shape_of(logs);
    picked.at[1] = 1;
    npuc_node *loss = npuc_onnx_take_elements(call, logs, reshape(b, targets, picked), 1);
    loss = npuc_compose_function(b, NPUC_UNARY_NEG, reshape(b, loss, shape_of(targets)));
    weights = weights != NULL ? gather(b, widen(b, weights), targets, 0)
                              : filled(b, logs->type.dtype, shape_of(targets), 1);
    loss = multiply(b, loss, weights);
    if (npuc_onnx_has(call, "ignore_index")) {
        npuc_node *is_ignored =
            equal(b, cast(b, targets, NPUC_I64), list(b, INTS(npuc_onnx_int(call, "ignore_index", 0))));
        npuc_node *counts = npuc_compose_function(b, NPUC_UNARY_NOT, is_ignored);
        loss = or_else(b, counts, loss, 0);
        weights = or_else(b, counts, weights, 0);
    }
    int reduction = npuc_onnx_choice(call, "reduction", reductions);
    loss = reduction == 2 ? loss : total(b, loss);
    return cast(b, reduction == 0 ? divide(b, loss, total(b, weights)) : loss, call->inputs[0]->type.dtype);
}

npuc_node *npuc_onnx_loss(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    const npuc_type *type = &call->inputs[0]->type;
    if (type->rank < 2)
        return npuc_onnx_invalid(call, "the input is %s; expected a batch and classes",
                                 npuc_type_format(type).text);
    npuc_node *logs = widen(b, call->inputs[0]);
    if (call->variant == NPUC_ONNX_LOG_SOFTMAX) {
        logs = npuc_compose_log_softmax(b, logs, 1);
        npuc_onnx_set_output(call, 1, cast(b, logs, type->dtype));
    }
    return negative_likelihood(call, logs);
}
