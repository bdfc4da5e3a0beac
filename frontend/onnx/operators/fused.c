/* The operators into which ONNX Runtime's optimiser fuses several others, apart from attention. Each becomes
 * those others again, so that npuc's own passes and back ends decide what to fuse. */
#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/quantization.h"

npuc_node *npuc_onnx_fused_conv(npuc_onnx_call *call)
{
    npuc_node *x = npuc_onnx_conv(call);
    if (call->inputs[3] != NULL)
        x = add(call->builder, x, call->inputs[3]);
    const Onnx__AttributeProto *name = npuc_onnx_attribute(call, "activation", NPUC_ONNX_KIND(STRING));
    if (name == NULL)
        return x;
    npuc_onnx_reals parameters = npuc_onnx_real_list(call, "activation_params");
    npuc_onnx_activation activation = npuc_onnx_find_activation(call, name->s, &parameters, &parameters);
    return npuc_onnx_activate(call->builder, &activation, x);
}

npuc_node *npuc_onnx_fused_gemm(npuc_onnx_call *call)
{
    npuc_node *x = npuc_onnx_gemm(call);
    const Onnx__AttributeProto *name = npuc_onnx_attribute(call, "activation", NPUC_ONNX_KIND(STRING));
    if (name == NULL)
        return x;
    const char *second = npuc_onnx_has(call, "activation_gamma") ? "activation_gamma" : "activation_beta";
    float alpha = npuc_onnx_float(call, "activation_alpha", 0), beta = npuc_onnx_float(call, second, 0);
    npuc_onnx_reals alphas = {&alpha, npuc_onnx_has(call, "activation_alpha")},
                    betas = {&beta, npuc_onnx_has(call, second)};
    npuc_onnx_activation activation = npuc_onnx_find_activation(call, name->s, &alphas, &betas);
    return npuc_onnx_activate(call->builder, &activation, x);
}

/* With a batch transposed, the rows of the matrices come before the batch. */
static npuc_node *arrange(npuc_onnx_call *call, npuc_node *x, const char *batch, const char *matrices)
{
    int rank = x->type.rank;
    if (rank < 2)
        return x;
    npuc_ints perm = moving_axis(rank, npuc_onnx_int(call, batch, 0) != 0 ? 0 : rank - 2, rank - 2);
    npuc_ints swap = moving_axis(rank, rank - 2, npuc_onnx_int(call, matrices, 0) != 0 ? rank - 1 : rank - 2);
    return transpose(call->builder, x, npuc_ints_permute(&perm, &swap));
}

npuc_node *npuc_onnx_fused_matmul(npuc_onnx_call *call)
{
    call->inputs[0] = arrange(call, call->inputs[0], "transBatchA", "transA");
    call->inputs[1] = arrange(call, call->inputs[1], "transBatchB", "transB");
    return npuc_onnx_ok(call)
               ? times(call->builder, npuc_onnx_matmul(call), npuc_onnx_float(call, "alpha", 1))
               : NULL;
}

npuc_node *npuc_onnx_bias_gelu(npuc_onnx_call *call)
{
    npuc_node *x =
        call->inputs[1] != NULL ? add(call->builder, call->inputs[0], call->inputs[1]) : call->inputs[0];
    return npuc_compose_gelu(call->builder, x, call->variant == NPUC_ONNX_APPROXIMATE);
}

npuc_node *npuc_onnx_quick_gelu(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *x = call->inputs[0];
    return multiply(
        b, x,
        npuc_compose_function(b, NPUC_UNARY_SIGMOID, times(b, x, npuc_onnx_float(call, "alpha", 1.702f))));
}

npuc_node *npuc_onnx_skip_layer_normalization(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    bool is_simplified = call->variant == NPUC_ONNX_SIMPLIFIED;
    npuc_node *bias = call->inputs[is_simplified ? 3 : 4];
    npuc_node *sum = add(b, bias != NULL ? add(b, call->inputs[0], bias) : call->inputs[0], call->inputs[1]);
    npuc_onnx_set_output(call, 3, sum);
    return npuc_onnx_normalize_rows(call, sum, call->inputs[2], is_simplified ? NULL : call->inputs[3],
                                    !is_simplified);
}

enum {
    WORDS,
    POSITIONS,
    SEGMENTS,
    GAMMA,
    BETA,
    TABLE_COUNT
};

/* The tables are inputs 2 to 6. In the quantized operator, their scales and zero points follow the mask. */
static npuc_node *look_up(npuc_onnx_call *call, int table, npuc_node *rows)
{
    npuc_node *x = call->inputs[2 + table];
    x = rows != NULL ? gather(call->builder, x, rows, 0) : x;
    if (call->variant != NPUC_ONNX_QUANTIZED)
        return x;
    npuc_quantization how = {call->inputs[8 + table], call->inputs[8 + TABLE_COUNT + table]};
    return how.scale != NULL ? npuc_onnx_dequantize(call, x, how)
                             : npuc_onnx_invalid(call, "a table has no scale");
}

npuc_node *npuc_onnx_embed_layer_normalization(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *words = call->inputs[0], *segments = call->inputs[1], *mask = call->inputs[7];
    npuc_node *positions = call->variant != NPUC_ONNX_QUANTIZED ? call->inputs[8] : NULL;
    if (!npuc_onnx_require_shape(call, "input_ids", words, INTS(-1, -1)) ||
        !npuc_onnx_require_shape(call, "mask", mask, shape_of(words)))
        return NULL;
    if (positions == NULL && dim(words, 1) > dim(call->inputs[2 + POSITIONS], 0))
        return npuc_onnx_invalid(call, "the sequence is longer than the table of positions");
    npuc_node *sum = look_up(call, WORDS, words);
    sum = add(
        b, sum,
        look_up(call, POSITIONS, positions != NULL ? positions : npuc_compose_iota(b, dim(words, 1), 1, 2)));
    if (segments != NULL)
        sum = add(b, sum, look_up(call, SEGMENTS, segments));
    npuc_node *lengths = filled(b, NPUC_I32, INTS(dim(words, 0)), 0);
    if (mask != NULL) {
        npuc_node *ones = cast(b, npuc_compose_with(b, NPUC_BINARY_EQUAL, mask, 1), NPUC_I32);
        lengths = flatten(b, reduce_along(b, NPUC_REDUCE_SUM, ones, 1));
    }
    npuc_onnx_set_output(call, 1, lengths);
    npuc_onnx_set_output(call, 2, sum);
    npuc_node *gamma = look_up(call, GAMMA, NULL), *beta = look_up(call, BETA, NULL);
    return npuc_onnx_normalize_rows(call, sum, gamma, beta, true);
}
