/* conv(x, w) + c = conv(x, w, c), and likewise for conv_transpose and matmul, if c is a constant that varies
 * only along the channels. If there is a bias already, c is added to it.
 *
 * Before a quantize, conv(x, w) * m + c = conv(x, w, c / m) * m for a scalar m > 0, such as Gemm's alpha.
 * That leaves the factor where fold-scales can take it. */
#include "ir/passes/rewrite.h"

/* Far from where c / m could overflow or vanish. */
static const double max_factor = 0x1p32;

static bool can_be_bias(const npuc_node *product, const npuc_node *addend)
{
    if (product->op != NPUC_OP_CONV && product->op != NPUC_OP_CONV_TRANSPOSE && product->op != NPUC_OP_MATMUL)
        return false;
    if (npuc_node_has_grids(product) || npuc_node_sole_reader(product) == NULL ||
        product->type.dtype != NPUC_F32 || npuc_match_stored(addend) == NULL)
        return false;
    int axis = npuc_product_channel_axis(product);
    int64_t count = npuc_type_elements(&addend->type);
    return count == 1 || (count == addend->type.dims[axis] && count == product->type.dims[axis]);
}

/* `factor` may be NULL. */
static npuc_node *build_bias(npuc_builder *builder, const npuc_node *product, npuc_node *addend,
                             npuc_node *factor)
{
    npuc_ints length = npuc_ints_filled(1, npuc_type_elements(&addend->type));
    npuc_ints channels = npuc_ints_filled(1, product->type.dims[npuc_product_channel_axis(product)]);
    if (factor != NULL)
        addend = npuc_build_binary(builder, NPUC_BINARY_DIV, addend, factor);
    npuc_node *bias = npuc_build_reshape(builder, addend, &length);
    if (product->input_count == 3)
        return npuc_build_binary(builder, NPUC_BINARY_ADD, npuc_node_input(product, 2), bias);
    npuc_ints zero = npuc_ints_filled(1, 0);
    npuc_view repeat = {.shape = channels, .perm = zero, .start = zero, .step = zero};
    return npuc_ints_equal(&length, &channels) ? bias : npuc_build_view(builder, bias, &repeat);
}

/* The operand of an add or, if that only scales another value on its way to a quantize, that value. */
static npuc_node *unscaled(const npuc_node *add, size_t side)
{
    npuc_node *operand = npuc_node_input(add, side);
    const npuc_node *reader = npuc_node_sole_reader(add);
    if (reader == NULL || reader->op != NPUC_OP_QUANTIZE || npuc_node_sole_reader(operand) == NULL)
        return operand;
    double factor = 0;
    npuc_node *scaled = npuc_match_with_scalar(operand, NPUC_BINARY_MUL, &factor);
    return scaled != NULL && factor >= 1 / max_factor && factor <= max_factor ? scaled : operand;
}

static bool fold_bias(npuc_builder *builder, npuc_node *add, const int64_t *options)
{
    (void)options;
    if (!npuc_match_binary(add, NPUC_BINARY_ADD))
        return false;
    size_t side = can_be_bias(unscaled(add, 0), npuc_node_input(add, 1)) ? 0 : 1;
    npuc_node *product = unscaled(add, side), *addend = npuc_node_input(add, 1 - side);
    if (!can_be_bias(product, addend))
        return false;
    const npuc_node *mul = npuc_node_input(add, side);
    npuc_node *factor = mul == product ? NULL : npuc_node_input(mul, npuc_node_input(mul, 0) == product);

    builder->sources = (npuc_sources){0};
    const npuc_operand operands[] = {{npuc_node_input(product, 0), NULL},
                                     {npuc_node_input(product, 1), NULL},
                                     {build_bias(builder, product, addend, factor), NULL}};
    builder->sources = product->sources;
    npuc_node *biased = npuc_build(builder, product->op, &product->attrs, operands, 3, NULL);
    npuc_rewrite_absorb(builder, biased, add);
    if (factor != NULL) {
        builder->sources = mul->sources;
        biased = npuc_build_binary(builder, NPUC_BINARY_MUL, biased, factor);
    }
    return npuc_rewrite_replace(builder, add, biased);
}

const npuc_pass npuc_pass_fold_bias = {
    .name = "fold-bias",
    .summary = "makes a constant add after a convolution or matmul its bias",
    .rewrite = fold_bias,
};
