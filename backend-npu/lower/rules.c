#include "backend-npu/rules.h"

#include "backend-npu/lower/families.h"

/* A conversion to or from float. */
static void lower_float_boundary(npuc_npu_lowering *lowering)
{
    npuc_npu_view unused;
    if (npuc_npu_operand(lowering, 0, &unused))
        (void)npuc_npu_result(lowering, &unused);
}

static bool is_sum(const npuc_node *node)
{
    return node->attrs.reduce.function == NPUC_REDUCE_SUM || node->attrs.reduce.function == NPUC_REDUCE_MEAN;
}

static bool is_extreme(const npuc_node *node)
{
    return node->attrs.reduce.function == NPUC_REDUCE_MAX || node->attrs.reduce.function == NPUC_REDUCE_MIN;
}

static bool is_search(const npuc_node *node)
{
    return node->attrs.reduce.function >= NPUC_REDUCE_ARG_MAX;
}

static bool pads_with_a_constant(const npuc_node *node)
{
    return node->attrs.pad.mode == NPUC_PAD_CONSTANT;
}

/* clang-format off */
#define INPUT_CHANNELS {"input_channels", "input channels for one output", NPUC_NPU_MAX_DIMENSION}
#define WEIGHT_SUM {"weight_sum", "as the sum of one output's weight magnitudes", NPUC_NPU_MAX_WEIGHT_SUM}
#define PRODUCT_OPERATIONS {"operations", "NPU operations, in place of the general limit", NPUC_NPU_MAX_PRODUCT_OPERATIONS}
#define POOL_LIMITS {{"window_rows", "rows in a window", NPUC_NPU_MAX_POOL_HEIGHT}, \
                     {"window_area", "elements in a window", NPUC_NPU_MAX_POOL_AREA}}

const npuc_npu_rule npuc_npu_common_rule = {
    .operators = "",
    .condition = "activations are int8, uint8, int16 or uint16, with one scale and any zero point; weights are "
                 "constants of 4 or 8 bits, per tensor or per output channel",
    .limits = {{"operations", "NPU operations for one node", NPUC_NPU_MAX_NODE_OPERATIONS},
               {"error_steps", "steps of error in a 16-bit result, and 1 in an 8-bit one", NPUC_NPU_MAX_ERROR_STEPS}},
};

const npuc_npu_rule npuc_npu_rules[] = {
    {NPUC_OP_CONV, NULL, npuc_npu_lower_conv, "Conv BatchNormalization",
     "1 or 2 spatial axes; any window, stride, dilation, padding, groups and depth multiplier; a window of over 64 "
     "rows or 4,096 taps may be cut into tiles, each of which counts the input channels again",
     {INPUT_CHANNELS, WEIGHT_SUM, PRODUCT_OPERATIONS}},
    {NPUC_OP_CONV_TRANSPOSE, NULL, npuc_npu_lower_conv_transpose, "ConvTranspose",
     "as Conv, but without tiles; the limits hold for the taps that reach one result",
     {{"window_rows", "rows of taps", NPUC_NPU_MAX_FILTER_HEIGHT}, {"window_area", "taps", NPUC_NPU_MAX_FILTER_AREA},
      INPUT_CHANNELS, WEIGHT_SUM}},
    {NPUC_OP_MATMUL, NULL, npuc_npu_lower_matmul, "Gemm MatMul",
     "constant weights on either side, or two activations; any batch",
     {INPUT_CHANNELS, WEIGHT_SUM, PRODUCT_OPERATIONS}},
    {NPUC_OP_MAX_POOL, NULL, npuc_npu_lower_max_pool, "MaxPool",
     "1 or 2 spatial axes; any stride and dilation; every window holds a real element", POOL_LIMITS},
    {NPUC_OP_AVERAGE_POOL, NULL, npuc_npu_lower_average_pool, "AveragePool", "as MaxPool", POOL_LIMITS},
    {NPUC_OP_REDUCE, is_sum, npuc_npu_lower_sum, "ReduceMean ReduceSum GlobalAveragePool", "any axes and sizes"},
    {NPUC_OP_REDUCE, is_extreme, npuc_npu_lower_extreme, "ReduceMax ReduceMin GlobalMaxPool", "any axes and sizes"},
    {NPUC_OP_REDUCE, is_search, npuc_npu_lower_search, "ArgMax ArgMin", "any axis; the NPU writes the int64 result",
     {{"axis_length", "elements along the axis", NPUC_NPU_MAX_SEARCH_LENGTH}}},
    {NPUC_OP_SOFTMAX, NULL, npuc_npu_lower_softmax, "Softmax", "any axis; an output scale from 2^-24 to 1",
     {{"axis_length", "elements along the axis", NPUC_NPU_MAX_SOFTMAX_LENGTH}}},
    {NPUC_OP_BINARY, npuc_npu_yields_wide_integers, npuc_npu_lower_wide_binary, "Add Sub Mul",
     "on plain int32, which wraps; any broadcast"},
    {NPUC_OP_BINARY, NULL, npuc_npu_lower_binary, "Add Sub Mul Div Min Max PRelu Sum Mean",
     "any broadcast; a constant may be float; a divisor is constant"},
    {NPUC_OP_UNARY, NULL, npuc_npu_lower_unary, "Relu Clip", "any bounds"},
    {NPUC_OP_TABLE, NULL, npuc_npu_lower_table,
     "Abs Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Log Neg Reciprocal Sigmoid Softplus Sqrt Tanh",
     "and any other function of one value, or chain of them; exact on 8 bits"},
    {NPUC_OP_REQUANTIZE, NULL, npuc_npu_lower_requantize, "QuantizeLinear", "of a DequantizeLinear"},
    {NPUC_OP_CAST, NULL, npuc_npu_lower_cast, "Cast", "between integers; widening to at most 32 bits"},
    {NPUC_OP_RESIZE, NULL, npuc_npu_lower_resize, "Resize Upsample",
     "nearest or linear; any axes, factors and coordinate mapping"},
    {NPUC_OP_RESHAPE, npuc_npu_yields_wide_integers, npuc_npu_lower_wide_move},
    {NPUC_OP_RESHAPE, NULL, npuc_npu_lower_reshape, "Reshape Flatten Squeeze Unsqueeze",
     "also of 32- and 64-bit integers"},
    {NPUC_OP_VIEW, npuc_npu_yields_wide_integers, npuc_npu_lower_wide_move},
    {NPUC_OP_VIEW, NULL, npuc_npu_lower_view, "Slice Split Transpose Expand Tile DepthToSpace SpaceToDepth",
     "any axes, and steps of either sign; also of 32- and 64-bit integers"},
    {NPUC_OP_CONCAT, NULL, npuc_npu_lower_concat, "Concat", "any axis"},
    {NPUC_OP_PAD, pads_with_a_constant, npuc_npu_lower_pad, "Pad", "any axes; with a constant, or by reflect, edge or wrap"},
    {NPUC_OP_PAD, NULL, npuc_npu_lower_repeating_pad},
    {NPUC_OP_GATHER, NULL, npuc_npu_lower_gather, "Gather", "constant indices"},
    {NPUC_OP_QUANTIZE, NULL, lower_float_boundary},
    {NPUC_OP_DEQUANTIZE, NULL, lower_float_boundary},
    {0},
};
/* clang-format on */
