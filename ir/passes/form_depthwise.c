/* dequantize(q) * a + b = a depthwise 1x1 convolution, if a and b are constants along the channels. This is a
 * batch normalization that was not folded before quantizing; as one operator it can take the grids. */
#include <math.h>

#include "ir/passes/rewrite.h"

/* The weights' magnitude. A power of two keeps each factor exact, and a large one keeps the bias's step fine.
 */
enum {
    MAGNITUDE = 64
};

static bool is_channel_constant(const npuc_node *node, const npuc_type *shape)
{
    return npuc_node_is_constant(node) && node->type.dims[1] == shape->dims[1] &&
           npuc_type_elements(&node->type) == shape->dims[1];
}

static bool is_normalization(const npuc_node *add)
{
    const npuc_type *shape = &add->type;
    if (!npuc_match_binary(add, NPUC_BINARY_ADD) || shape->rank < 3 ||
        shape->rank > 2 + NPUC_MAX_SPATIAL_RANK || shape->dims[1] < 2 || npuc_type_elements(shape) == 0)
        return false;
    const npuc_node *mul = npuc_node_input(add, 0), *reader = npuc_node_sole_reader(add);
    if (reader == NULL || reader->op != NPUC_OP_QUANTIZE || !npuc_match_binary(mul, NPUC_BINARY_MUL))
        return false;
    const npuc_node *x = npuc_node_input(mul, 0);
    return x->op == NPUC_OP_DEQUANTIZE && npuc_type_same_shape(&x->type, shape) &&
           is_channel_constant(npuc_node_input(mul, 1), shape) &&
           is_channel_constant(npuc_node_input(add, 1), shape);
}

/* NULL, without failing, if a factor is too small or too large for a scale. */
static npuc_node *build_weights(npuc_builder *builder, const npuc_node *factors)
{
    npuc_type type = factors->type;
    int64_t count = type.dims[1];
    int8_t *signs = npuc_builder_alloc(builder, (size_t)count, sizeof *signs);
    float *scales = npuc_builder_alloc(builder, (size_t)count, sizeof *scales);
    if (signs == NULL || scales == NULL)
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        float factor = (float)npuc_element_real(factors->data, NPUC_F32, i);
        signs[i] = (int8_t)(MAGNITUDE * ((factor > 0) - (factor < 0)));
        scales[i] = (factor == 0 ? 1 : fabsf(factor)) / MAGNITUDE;
        if (!isnormal(scales[i]))
            return NULL;
    }
    type.dtype = NPUC_I8;
    type.dims[0] = count;
    type.dims[1] = 1;
    return npuc_build_dequantize(
        builder, npuc_build_constant(builder, &type, signs),
        npuc_grid_per_channel(&builder->graph->arena, NPUC_I8, 0, count, scales, NULL));
}

static bool form_depthwise(npuc_builder *builder, npuc_node *add, const int64_t *options)
{
    (void)options;
    if (!is_normalization(add))
        return false;
    const npuc_node *mul = npuc_node_input(add, 0);
    builder->sources = (npuc_sources){0};
    npuc_node *weights = build_weights(builder, npuc_node_input(mul, 1));
    if (weights == NULL)
        return false;
    int64_t channels = add->type.dims[1];
    npuc_node *bias =
        npuc_build_constant(builder, &(npuc_type){NPUC_F32, 1, {channels}}, npuc_node_input(add, 1)->data);

    npuc_ints ones = npuc_ints_filled(add->type.rank - 2, 1), zeros = npuc_ints_filled(ones.count, 0);
    npuc_attrs attrs = {.window = {ones, ones, ones, zeros, zeros, .groups = channels}};
    const npuc_operand operands[] = {{npuc_node_input(mul, 0), NULL}, {weights, NULL}, {bias, NULL}};
    builder->sources = add->sources;
    npuc_node *conv = npuc_build(builder, NPUC_OP_CONV, &attrs, operands, 3, NULL);
    npuc_rewrite_absorb(builder, conv, mul);
    return npuc_rewrite_replace(builder, add, conv);
}

const npuc_pass npuc_pass_form_depthwise = {
    .name = "form-depthwise",
    .summary = "makes a per-channel multiply and add on quantized values a depthwise convolution",
    .rewrite = form_depthwise,
};
