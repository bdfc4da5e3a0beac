/* Convolutions, pools and matrix products. */
#include <inttypes.h>
#include <math.h>

#include "base/checked.h"
#include "frontend/tflite/operators/families.h"

/* The options that all window operators begin with. */
enum {
    PADDING,
    STRIDE_WIDTH,
    STRIDE_HEIGHT
};

static npuc_ints read_height_and_width(npuc_tflite_call *call, size_t width_field, int32_t fallback,
                                       const char *what)
{
    npuc_ints sizes = {
        2, {npuc_tflite_int(call, width_field + 1, fallback), npuc_tflite_int(call, width_field, fallback)}};
    if (sizes.at[0] >= 1 && sizes.at[1] >= 1)
        return sizes;
    npuc_tflite_invalid(call, "the %s is %" PRId64 "x%" PRId64 "; expected 1 or more", what, sizes.at[0],
                        sizes.at[1]);
    return npuc_ints_filled(2, 1);
}

/* The padding of a window that slides over `image`. An odd element goes after the data. */
static npuc_window read_window(npuc_tflite_call *call, const int64_t image[2], npuc_ints size,
                               npuc_ints dilation)
{
    npuc_window window = {size, read_height_and_width(call, STRIDE_WIDTH, 0, "stride"), dilation, .groups = 1,
                          .channels_last = true};
    window.pad_before = window.pad_after = npuc_ints_filled(2, 0);
    unsigned padding = npuc_tflite_byte(call, PADDING);
    if (padding > TFLITE_PADDING_VALID)
        npuc_tflite_invalid(call, "the padding is %u; expected SAME or VALID", padding);
    for (int i = 0; i < 2 && padding == TFLITE_PADDING_SAME; i++) {
        int64_t stride = window.stride.at[i], span = (size.at[i] - 1) * dilation.at[i] + 1;
        int64_t total = npuc_max((npuc_ceil_div(image[i], stride) - 1) * stride + span - image[i], 0);
        window.pad_before.at[i] = total / 2;
        window.pad_after.at[i] = total - total / 2;
    }
    return window;
}

/* Weights with their axes in the IR's order. Constants stay where they are unless elements have to move. */
static npuc_node *reorder_weights(npuc_tflite_call *call, npuc_tflite_operand weights, npuc_ints perm)
{
    npuc_builder *builder = call->builder;
    npuc_ints shape = npuc_ints_of_shape(&weights.stored->type);
    npuc_node *moved = npuc_perm_keeps_order(&perm, &shape)
                           ? npuc_compose_reshape(builder, weights.stored, npuc_ints_permute(&shape, &perm))
                           : npuc_build_transpose(builder, weights.stored, &perm);
    if (npuc_node_is_constant(weights.stored))
        moved = npuc_compose_folded(builder, moved);
    if (weights.grid == NULL)
        return moved;
    int axis = (int)npuc_ints_invert(&perm).at[weights.grid->axis];
    const npuc_grid *grid = npuc_grid_with_axis(&builder->graph->arena, weights.grid, axis);
    return grid != NULL ? npuc_tflite_dequantize(builder, moved, grid)
                        : npuc_build_dequantize(builder, moved, grid);
}

/* The 64-bit bias of a 16-bit layer as int32, or NULL if it does not fit. */
static npuc_node *narrow_bias(npuc_builder *builder, const npuc_node *bias)
{
    int64_t count = npuc_type_elements(&bias->type);
    int32_t *narrow = npuc_node_is_constant(bias) ? npuc_builder_alloc(builder, (size_t)count, 4) : NULL;
    for (int64_t i = 0; narrow != NULL && i < count; i++) {
        int64_t value = npuc_element_integer(bias->data, bias->type.dtype, i);
        if (value < INT32_MIN || value > INT32_MAX)
            return NULL;
        narrow[i] = (int32_t)value;
    }
    return narrow == NULL ? NULL : npuc_build_constant(builder, &(npuc_type){NPUC_I32, 1, {count}}, narrow);
}

npuc_node *npuc_tflite_bias(npuc_tflite_call *call, npuc_node *bias, const npuc_grid *x,
                            const npuc_grid *weights)
{
    npuc_builder *builder = call->builder;
    bias = npuc_compose_along(builder, bias, 0, 1);
    if (bias == NULL || x == NULL || weights == NULL || npuc_dtype_is_float(bias->type.dtype))
        return bias;
    if (x->count != 1 || (weights->count != 1 && weights->count != bias->type.dims[0]))
        return npuc_tflite_invalid(
            call, "the bias is %s, but the input has %" PRId64 " scales and the weights %" PRId64,
            npuc_type_format(&bias->type).text, x->count, weights->count);
    float *scales = npuc_builder_alloc(builder, (size_t)weights->count, sizeof *scales);
    if (scales == NULL)
        return NULL;
    bool is_grid = true;
    for (int64_t i = 0; i < weights->count; i++) {
        scales[i] = x->scales[0] * weights->scales[i];
        is_grid &= scales[i] > 0 && isfinite(scales[i]);
    }
    npuc_node *narrow = bias->type.dtype == NPUC_I32 ? bias : narrow_bias(builder, bias);
    if (narrow != NULL && is_grid) {
        const npuc_grid *grid =
            npuc_grid_per_channel(&builder->graph->arena, NPUC_I32, 0, weights->count, scales, NULL);
        return npuc_build_dequantize(builder, narrow, grid);
    }
    npuc_node *steps = npuc_build_constant(builder, &(npuc_type){NPUC_F32, 1, {weights->count}}, scales);
    return npuc_compose_folded(builder, npuc_build_binary(builder, NPUC_BINARY_MUL,
                                                          npuc_build_cast(builder, bias, NPUC_F32), steps));
}

/* Input 1 holds the weights in every such operator. `products` are those of one result element. */
static npuc_node *apply_weights(npuc_tflite_call *call, npuc_op op, const npuc_attrs *attrs, npuc_node *x,
                                npuc_node *weights, int64_t products)
{
    size_t data = op == NPUC_OP_CONV_TRANSPOSE ? 2 : 0, bias = op == NPUC_OP_CONV_TRANSPOSE ? 3 : 2;
    npuc_node *inputs[] = {x, weights,
                           npuc_tflite_bias(call, call->operands[bias].stored, call->operands[data].grid,
                                            call->operands[1].grid)};
    npuc_node *result = npuc_compose(call->builder, op, attrs, inputs, inputs[2] != NULL ? 3 : 2);
    if (result != NULL)
        call->work = (uint64_t)npuc_type_elements(&result->type) * (uint64_t)products;
    return result;
}

/* Weights are [O, H, W, C / groups], or [1, H, W, O] if depthwise. */
npuc_node *npuc_tflite_conv(npuc_tflite_call *call)
{
    if (!npuc_tflite_require_rank(call, 0, 4, "input") || !npuc_tflite_require_rank(call, 1, 4, "weights"))
        return NULL;
    bool is_depthwise = call->variant != 0;
    const int64_t *x = call->inputs[0]->type.dims, *w = call->inputs[1]->type.dims;
    npuc_ints dilation = read_height_and_width(call, is_depthwise ? 5 : 4, 1, "dilation");
    npuc_attrs attrs = {.window = read_window(call, x + 1, (npuc_ints){2, {w[1], w[2]}}, dilation)};
    int64_t depth = w[is_depthwise ? 0 : 3];
    attrs.window.groups = npuc_max(x[3] / npuc_max(depth, 1), 1);
    npuc_node *weights = reorder_weights(
        call, call->operands[1], is_depthwise ? (npuc_ints){4, {3, 0, 1, 2}} : (npuc_ints){4, {0, 3, 1, 2}});
    return apply_weights(call, NPUC_OP_CONV, &attrs, call->inputs[0], weights, depth * w[1] * w[2]);
}

/* The result starts where the matching convolution's padding ends, and has the size that input 0 asks for. */
npuc_node *npuc_tflite_transpose_conv(npuc_tflite_call *call)
{
    npuc_ints shape = npuc_tflite_list(call, 0, 4, "output shape");
    if (!npuc_tflite_require_rank(call, 2, 4, "input") || !npuc_tflite_require_rank(call, 1, 4, "weights"))
        return NULL;
    const int64_t *x = call->inputs[2]->type.dims, *w = call->inputs[1]->type.dims;
    npuc_window window =
        read_window(call, shape.at + 1, (npuc_ints){2, {w[1], w[2]}}, npuc_ints_filled(2, 1));
    for (int i = 0; i < 2; i++)
        window.pad_after.at[i] =
            (x[1 + i] - 1) * window.stride.at[i] + w[1 + i] - window.pad_before.at[i] - shape.at[1 + i];
    npuc_node *weights = reorder_weights(call, call->operands[1], (npuc_ints){4, {3, 0, 1, 2}});
    return apply_weights(call, NPUC_OP_CONV_TRANSPOSE, &(npuc_attrs){.window = window}, call->inputs[2],
                         weights, w[0] * w[1] * w[2]);
}

npuc_node *npuc_tflite_pool(npuc_tflite_call *call)
{
    npuc_builder *builder = call->builder;
    npuc_ints size = read_height_and_width(call, 3, 0, "filter");
    if (!npuc_tflite_require_rank(call, 0, 4, "input"))
        return NULL;
    npuc_node *x = call->inputs[0];
    npuc_attrs attrs = {.window = read_window(call, x->type.dims + 1, size, npuc_ints_filled(2, 1))};
    bool is_l2 = call->variant == NPUC_TFLITE_L2_POOL;
    if (is_l2)
        x = npuc_build_binary(builder, NPUC_BINARY_MUL, x, x);
    x = npuc_compose(builder, call->variant == NPUC_TFLITE_MAX_POOL ? NPUC_OP_MAX_POOL : NPUC_OP_AVERAGE_POOL,
                     &attrs, &x, 1);
    if (x != NULL)
        call->work = (uint64_t)npuc_type_elements(&x->type) *
                     (uint64_t)npuc_min(size.at[0] * size.at[1], NPUC_MAX_ELEMENTS);
    return is_l2 ? npuc_compose_function(builder, NPUC_UNARY_SQRT, x) : x;
}

/* The input is taken as rows of the weights' depth, whatever its shape. */
npuc_node *npuc_tflite_fully_connected(npuc_tflite_call *call)
{
    enum {
        WEIGHTS_FORMAT = 1,
        KEEP_NUM_DIMS
    };
    if (npuc_tflite_byte(call, WEIGHTS_FORMAT) != 0)
        return npuc_tflite_unsupported(call, "shuffled weights are not supported");
    if (!npuc_tflite_require_rank(call, 1, 2, "weights"))
        return NULL;
    npuc_node *x = call->inputs[0], *weights = call->inputs[1];
    npuc_ints kept = npuc_ints_of_shape(&x->type);
    int64_t depth = weights->type.dims[1], elements = npuc_type_elements(&x->type);
    if (depth == 0 || elements % depth != 0 || kept.count == 0)
        return npuc_tflite_invalid(call, "the input %s is not rows of %" PRId64 ", as the weights need",
                                   npuc_type_format(&x->type).text, depth);
    bool keeps_dims = npuc_tflite_byte(call, KEEP_NUM_DIMS) != 0;
    if (!keeps_dims || kept.count < 2)
        x = npuc_compose_reshape(call->builder, x, (npuc_ints){2, {elements / depth, depth}});
    x = apply_weights(call, NPUC_OP_MATMUL, &(npuc_attrs){.transpose_b = true}, x, weights, depth);
    kept.at[kept.count - 1] = weights->type.dims[0];
    return keeps_dims ? npuc_compose_reshape(call->builder, x, kept) : x;
}

npuc_node *npuc_tflite_batch_matmul(npuc_tflite_call *call)
{
    enum {
        ADJOINT_X,
        ADJOINT_Y
    };
    npuc_builder *builder = call->builder;
    npuc_node *a = call->inputs[0], *b = call->inputs[1];
    if (a->type.rank < 2 || b->type.rank < 2)
        return npuc_tflite_invalid(call, "cannot multiply %s by %s", npuc_type_format(&a->type).text,
                                   npuc_type_format(&b->type).text);
    int rank = a->type.rank > b->type.rank ? a->type.rank : b->type.rank;
    a = npuc_build_raise_rank(builder, a, rank);
    b = b->type.rank > 2 ? npuc_build_raise_rank(builder, b, rank) : b;
    if (npuc_tflite_byte(call, ADJOINT_X) != 0) {
        npuc_ints perm = npuc_ints_iota(rank);
        perm.at[rank - 2] = rank - 1;
        perm.at[rank - 1] = rank - 2;
        a = npuc_build_transpose(builder, a, &perm);
    }
    npuc_attrs attrs = {.transpose_b = npuc_tflite_byte(call, ADJOINT_Y) != 0};
    return a == NULL ? NULL : apply_weights(call, NPUC_OP_MATMUL, &attrs, a, b, a->type.dims[rank - 1]);
}
