/* The activations that an attribute names: those of the recurrent operators, and of ONNX Runtime's fused
 * ones. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/checked.h"
#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/families.h"

enum {
    AFFINE = NPUC_UNARY_COUNT,
    THRESHOLDED_RELU,
    SCALED_TANH,
    SOFTSIGN,
    SELU,
    HARD_SWISH,
    PARAMETRIC_SOFTPLUS
};

static const struct {
    const char *name;
    int parameter_count;
    npuc_onnx_activation defaults;
} activations[] = {
    {"Relu", 0, {NPUC_UNARY_CLAMP, 0, INFINITY}},
    {"Clip", 2, {NPUC_UNARY_CLAMP, -INFINITY, INFINITY}},
    {"Tanh", 0, {NPUC_UNARY_TANH}},
    {"Sigmoid", 0, {NPUC_UNARY_SIGMOID}},
    {"Softplus", 0, {NPUC_UNARY_SOFTPLUS}},
    {"LeakyRelu", 1, {NPUC_UNARY_LEAKY_RELU, 0.01f}},
    {"Elu", 1, {NPUC_UNARY_ELU, 1}},
    {"HardSigmoid", 2, {NPUC_UNARY_HARD_SIGMOID, 0.2f, 0.5f}},
    {"Affine", 2, {AFFINE, 1, 0}},
    {"ThresholdedRelu", 1, {THRESHOLDED_RELU, 1}},
    {"ScaledTanh", 2, {SCALED_TANH, 1, 1}},
    {"Softsign", 0, {SOFTSIGN}},
    {"Selu", 2, {SELU, 1.67326319f, 1.05070102f}},
    {"HardSwish", 0, {HARD_SWISH}},
    {"ParametricSoftplus", 2, {PARAMETRIC_SOFTPLUS, 1, 1}},
};

static float take(npuc_onnx_reals *values, float fallback)
{
    if (values->count == 0)
        return fallback;
    values->count--;
    return *values->at++;
}

npuc_onnx_activation npuc_onnx_find_activation(npuc_onnx_call *call, ProtobufCBinaryData name,
                                               npuc_onnx_reals *alphas, npuc_onnx_reals *betas)
{
    const char *text = name.len > 0 ? (const char *)name.data : "";
    for (size_t i = 0; i < NPUC_COUNT(activations); i++) {
        if (strlen(activations[i].name) != name.len || strncasecmp(activations[i].name, text, name.len) != 0)
            continue;
        npuc_onnx_activation found = activations[i].defaults;
        found.alpha = activations[i].parameter_count > 0 ? take(alphas, found.alpha) : found.alpha;
        found.beta = activations[i].parameter_count > 1 ? take(betas, found.beta) : found.beta;
        return found;
    }
    npuc_onnx_unsupported(call, "the activation '%.*s' is not supported",
                          (int)npuc_min((int64_t)name.len, 64), text);
    return activations[0].defaults;
}

npuc_node *npuc_onnx_activate(npuc_builder *b, const npuc_onnx_activation *activation, npuc_node *x)
{
    float alpha = activation->alpha, beta = activation->beta;
    switch (activation->function) {
    case AFFINE:
        return plus(b, times(b, x, alpha), beta);
    case THRESHOLDED_RELU:
        return or_else(b, less(b, npuc_compose_scalar(b, x, alpha), x), x, 0);
    case SCALED_TANH:
        return times(b, npuc_compose_function(b, NPUC_UNARY_TANH, times(b, x, beta)), alpha);
    case SOFTSIGN:
        return divide(b, x, plus(b, npuc_compose_function(b, NPUC_UNARY_ABS, x), 1));
    case SELU:
        return times(b, npuc_build_unary(b, NPUC_UNARY_ELU, x, alpha, 0), beta);
    case HARD_SWISH:
        return multiply(b, x, npuc_build_unary(b, NPUC_UNARY_HARD_SIGMOID, x, 1.0f / 6, 0.5));
    case PARAMETRIC_SOFTPLUS:
        return times(b, npuc_compose_function(b, NPUC_UNARY_SOFTPLUS, times(b, x, beta)), alpha);
    default:
        return npuc_build_unary(b, (npuc_unary)activation->function, x, alpha, beta);
    }
}
