/* cast(conv(cast(q) - z, w)) * m = conv(dequantize(q, 1, z), dequantize(w, m)), and likewise for matmul,
 * where the first product is in int32 and w is constant. That is how ConvInteger and MatMulInteger are
 * imported; on real numbers they can take a bias and grids like any other layer. */
#include <math.h>

#include "base/checked.h"
#include "ir/passes/rewrite.h"

typedef struct centred {
    npuc_node *integers;
    int32_t zero_point;
} centred;

static bool match_centred(npuc_node *node, centred *out)
{
    double zero_point = 0;
    const npuc_node *cast =
        node->op == NPUC_OP_CAST ? node : npuc_match_with_scalar(node, NPUC_BINARY_SUB, &zero_point);
    if (cast == NULL || cast->op != NPUC_OP_CAST)
        return false;
    *out = (centred){npuc_node_input(cast, 0), (int32_t)zero_point};
    const npuc_dtype_info *info = npuc_dtype_describe(out->integers->type.dtype);
    return npuc_dtype_is_8_or_16_bit(out->integers->type.dtype) && info->size_bytes == 1 &&
           out->zero_point >= info->min && out->zero_point <= info->max;
}

/* Finds the int8 zero point with which the weights fit a byte, if no sum of products can leave int32. */
static bool fits_bytes(const npuc_node *product, int32_t *out_zero_point)
{
    const npuc_node *weights = npuc_node_input(product, 1);
    int64_t count = npuc_type_elements(&weights->type), min = 0, max = 0;
    if (!npuc_node_is_constant(weights) || count == 0)
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t weight = npuc_element_integer(weights->data, NPUC_I32, i);
        min = npuc_min(min, weight);
        max = npuc_max(max, weight);
    }
    const npuc_type *x = &npuc_node_input(product, 0)->type;
    int64_t terms = product->op == NPUC_OP_CONV ? count / weights->type.dims[0] : x->dims[x->rank - 1];
    if (max - min > UINT8_MAX || terms * UINT8_MAX * npuc_max(max, -min) > INT32_MAX)
        return false;
    *out_zero_point = (int32_t)npuc_clamp(0, INT8_MIN - min, INT8_MAX - max);
    return true;
}

static npuc_node *build_reals(npuc_builder *builder, centred value, float scale)
{
    if (value.integers == NULL)
        return NULL;
    const npuc_grid *grid =
        npuc_grid_per_tensor(&builder->graph->arena, value.integers->type.dtype, scale, value.zero_point);
    return npuc_build_dequantize(builder, value.integers, grid);
}

static npuc_node *build_bytes(npuc_builder *builder, const npuc_node *weights, int32_t zero_point)
{
    npuc_type type = weights->type;
    type.dtype = NPUC_I8;
    int64_t count = npuc_type_elements(&type);
    int8_t *bytes = npuc_builder_alloc(builder, (size_t)count, sizeof *bytes);
    for (int64_t i = 0; bytes != NULL && i < count; i++)
        bytes[i] = (int8_t)(npuc_element_integer(weights->data, NPUC_I32, i) + zero_point);
    return npuc_build_constant(builder, &type, bytes);
}

static bool is_integer_product(const npuc_node *node)
{
    return (node->op == NPUC_OP_CONV || node->op == NPUC_OP_MATMUL) && node->type.dtype == NPUC_I32 &&
           node->input_count == 2 && !npuc_node_has_grids(node) && npuc_node_sole_reader(node) != NULL;
}

static bool form_real_product(npuc_builder *builder, npuc_node *mul, const int64_t *options)
{
    (void)options;
    double scale = 0;
    const npuc_node *cast = npuc_match_with_scalar(mul, NPUC_BINARY_MUL, &scale);
    if (cast == NULL || cast->op != NPUC_OP_CAST || cast->type.dtype != NPUC_F32 || !(scale > 0) ||
        !isnormal((float)scale) || npuc_node_sole_reader(cast) == NULL)
        return false;
    const npuc_node *product = npuc_node_input(cast, 0);
    centred x, weights;
    if (!is_integer_product(product) || !match_centred(npuc_node_input(product, 0), &x) ||
        !fits_bytes(product, &weights.zero_point))
        return false;

    builder->sources = (npuc_sources){0};
    weights.integers = build_bytes(builder, npuc_node_input(product, 1), weights.zero_point);
    npuc_operand operands[2] = {{build_reals(builder, x, 1), NULL}};
    operands[1].value = build_reals(builder, weights, (float)scale);
    npuc_node *real = npuc_rewrite_copy(builder, product, operands);
    npuc_rewrite_absorb(builder, real, cast);
    npuc_rewrite_absorb(builder, real, mul);
    for (const npuc_node *step = npuc_node_input(product, 0); step != x.integers;
         step = npuc_node_input(step, 0))
        npuc_rewrite_absorb(builder, real, step);
    return npuc_rewrite_replace(builder, mul, real);
}

const npuc_pass npuc_pass_form_real_products = {
    .name = "form-real-products",
    .summary = "makes an int32 convolution or matmul with a constant scale one on dequantized operands",
    .rewrite = form_real_product,
};
