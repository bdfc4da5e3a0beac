#include <stdlib.h>
#include <string.h>

#include "frontend/onnx/operators/families.h"

#define WINDOW "auto_pad dilations kernel_shape pads strides"
#define BROADCAST "axis broadcast" /* before opset 7 */
#define REDUCE "axes keepdims noop_with_empty_axes"
#define RECURRENT "activations clip direction hidden_size layout"
#define QUANTIZE "axis block_size output_dtype precision saturate"
#define QLINEAR_UNARY "X X_scale X_zero_point? Y_scale Y_zero_point?"
#define QLINEAR_BINARY "A A_scale A_zero_point? B B_scale B_zero_point? C_scale C_zero_point?"

/* Each table is sorted as strcmp sorts. */
static const npuc_onnx_operator standard_operators[] = {
    {"Abs", "X", "", npuc_onnx_unary, NPUC_UNARY_ABS},
    {"Add", "A B", BROADCAST, npuc_onnx_binary, NPUC_BINARY_ADD},
    {"And", "A B", BROADCAST, npuc_onnx_binary, NPUC_BINARY_AND},
    {"ArgMax", "data", "axis keepdims select_last_index", npuc_onnx_arg_reduce, NPUC_REDUCE_ARG_MAX},
    {"ArgMin", "data", "axis keepdims select_last_index", npuc_onnx_arg_reduce, NPUC_REDUCE_ARG_MIN},
    {"AveragePool", "X", WINDOW " ceil_mode count_include_pad", npuc_onnx_average_pool},
    {"BatchNormalization", "X scale B mean var", "epsilon is_test momentum spatial training_mode",
     npuc_onnx_batch_normalization},
    {"BitwiseAnd", "A B", "", npuc_onnx_binary, NPUC_BINARY_AND},
    {"BitwiseNot", "X", "", npuc_onnx_unary, NPUC_UNARY_NOT},
    {"BitwiseOr", "A B", "", npuc_onnx_binary, NPUC_BINARY_OR},
    {"BitwiseXor", "A B", "", npuc_onnx_binary, NPUC_BINARY_XOR},
    {"Cast", "input", "round_mode saturate to", npuc_onnx_cast},
    {"CastLike", "input target_type", "round_mode saturate", npuc_onnx_cast},
    {"Ceil", "X", "", npuc_onnx_unary, NPUC_UNARY_CEIL},
    {"Celu", "X", "alpha", npuc_onnx_celu},
    {"Clip", "input min? max?", "max min", npuc_onnx_clip},
    {"Concat", "inputs*", "axis", npuc_onnx_concat},
    {"Constant", "", "sparse_value value value_float value_floats value_int value_ints", npuc_onnx_constant},
    {"ConstantOfShape", "input", "value", npuc_onnx_constant_of_shape},
    {"Conv", "X W B?", WINDOW " group", npuc_onnx_conv},
    {"ConvInteger", "x w x_zero_point? w_zero_point?", WINDOW " group", npuc_onnx_conv_integer, 0, "Conv"},
    {"ConvTranspose", "X W B?", WINDOW " group output_padding output_shape", npuc_onnx_conv_transpose},
    {"Cos", "input", "", npuc_onnx_unary, NPUC_UNARY_COS},
    {"CumSum", "x axis", "exclusive reverse", npuc_onnx_cumulative_sum},
    {"DepthToSpace", "input", "blocksize mode", npuc_onnx_depth_to_space},
    {"DequantizeLinear", "x x_scale x_zero_point?", QUANTIZE, npuc_onnx_dequantize_linear},
    {"Div", "A B", BROADCAST, npuc_onnx_binary, NPUC_BINARY_DIV},
    {"Dropout", "data ratio? training_mode?", "is_test ratio seed", npuc_onnx_dropout},
    {"DynamicQuantizeLinear", "x", "", npuc_onnx_dynamic_quantize_linear},
    {"Elu", "X", "alpha", npuc_onnx_elu},
    {"Equal", "A B", BROADCAST, npuc_onnx_binary, NPUC_BINARY_EQUAL},
    {"Erf", "input", "", npuc_onnx_unary, NPUC_UNARY_ERF},
    {"Exp", "input", "", npuc_onnx_unary, NPUC_UNARY_EXP},
    {"Expand", "input shape", "", npuc_onnx_expand},
    {"Flatten", "input", "axis", npuc_onnx_flatten},
    {"Floor", "X", "", npuc_onnx_unary, NPUC_UNARY_FLOOR},
    {"GRU", "X W R B? sequence_lens? initial_h?", RECURRENT " linear_before_reset", npuc_onnx_recurrent,
     NPUC_ONNX_GRU},
    {"Gather", "data indices", "axis", npuc_onnx_gather},
    {"GatherElements", "data indices", "axis", npuc_onnx_gather_elements},
    {"Gelu", "X", "approximate", npuc_onnx_gelu},
    {"Gemm", "A B C?", "alpha beta broadcast transA transB", npuc_onnx_gemm},
    {"GlobalAveragePool", "X", "", npuc_onnx_global_pool, NPUC_REDUCE_MEAN},
    {"GlobalMaxPool", "X", "", npuc_onnx_global_pool, NPUC_REDUCE_MAX},
    {"Greater", "A B", "broadcast", npuc_onnx_swapped_binary, NPUC_BINARY_LESS},
    {"GreaterOrEqual", "A B", "", npuc_onnx_swapped_binary, NPUC_BINARY_LESS_EQUAL},
    {"GroupNormalization", "X scale bias", "epsilon num_groups stash_type", npuc_onnx_group_normalization},
    {"HardSigmoid", "X", "alpha beta", npuc_onnx_hard_sigmoid},
    {"HardSwish", "X", "", npuc_onnx_hard_swish},
    {"Hardmax", "input", "axis", npuc_onnx_softmax, NPUC_ONNX_HARDMAX},
    {"Identity", "input", "", npuc_onnx_identity},
    {"If", "cond", "else_branch then_branch", npuc_onnx_if},
    {"InstanceNormalization", "input scale B", "epsilon", npuc_onnx_instance_normalization},
    {"IsInf", "X", "detect_negative detect_positive", npuc_onnx_is_inf},
    {"IsNaN", "X", "", npuc_onnx_is_nan},
    {"LRN", "X", "alpha beta bias size", npuc_onnx_lrn},
    {"LSTM", "X W R B? sequence_lens? initial_h? initial_c? P?", RECURRENT " input_forget",
     npuc_onnx_recurrent, NPUC_ONNX_LSTM},
    {"LayerNormalization", "X Scale B?", "axis epsilon stash_type", npuc_onnx_layer_normalization},
    {"LeakyRelu", "X", "alpha", npuc_onnx_leaky_relu},
    {"Less", "A B", BROADCAST, npuc_onnx_binary, NPUC_BINARY_LESS},
    {"LessOrEqual", "A B", "", npuc_onnx_binary, NPUC_BINARY_LESS_EQUAL},
    {"Log", "input", "", npuc_onnx_unary, NPUC_UNARY_LOG},
    {"LogSoftmax", "input", "axis", npuc_onnx_softmax, NPUC_ONNX_LOG_SOFTMAX},
    {"LpNormalization", "input", "axis p", npuc_onnx_lp_normalization},
    {"MatMul", "A B", "", npuc_onnx_matmul},
    {"MatMulInteger", "A B a_zero_point? b_zero_point?", "", npuc_onnx_matmul_integer, 0, "MatMul"},
    {"Max", "data*", "", npuc_onnx_binary, NPUC_BINARY_MAX},
    {"MaxPool", "X", WINDOW " ceil_mode storage_order", npuc_onnx_max_pool},
    {"Mean", "data*", "", npuc_onnx_mean, NPUC_BINARY_ADD},
    {"MeanVarianceNormalization", "X", "axes", npuc_onnx_mean_variance_normalization},
    {"Min", "data*", "", npuc_onnx_binary, NPUC_BINARY_MIN},
    {"Mish", "X", "", npuc_onnx_mish},
    {"Mod", "A B", "fmod", npuc_onnx_mod},
    {"Mul", "A B", BROADCAST, npuc_onnx_binary, NPUC_BINARY_MUL},
    {"Neg", "X", "", npuc_onnx_unary, NPUC_UNARY_NEG},
    {"Not", "X", "", npuc_onnx_unary, NPUC_UNARY_NOT},
    {"Or", "A B", BROADCAST, npuc_onnx_binary, NPUC_BINARY_OR},
    {"PRelu", "X slope", "", npuc_onnx_prelu},
    {"Pad", "data pads? constant_value? axes?", "mode pads value", npuc_onnx_pad},
    {"Pow", "X Y", "broadcast", npuc_onnx_pow},
    {"QLinearConv", "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B?", WINDOW " group",
     npuc_onnx_qlinear_conv, 0, "Conv"},
    {"QLinearMatMul", "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point", "",
     npuc_onnx_qlinear_matmul, 0, "MatMul"},
    {"QuantizeLinear", "x y_scale y_zero_point?", QUANTIZE, npuc_onnx_quantize_linear},
    {"RMSNormalization", "X scale", "axis epsilon stash_type", npuc_onnx_rms_normalization},
    {"RNN", "X W R B? sequence_lens? initial_h?", RECURRENT, npuc_onnx_recurrent, NPUC_ONNX_RNN},
    {"Range", "start limit delta", "", npuc_onnx_range},
    {"Reciprocal", "X", "", npuc_onnx_unary, NPUC_UNARY_RECIPROCAL},
    {"ReduceL1", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_ONNX_REDUCE_L1},
    {"ReduceL2", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_ONNX_REDUCE_L2},
    {"ReduceLogSum", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_ONNX_REDUCE_LOG_SUM},
    {"ReduceLogSumExp", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_ONNX_REDUCE_LOG_SUM_EXP},
    {"ReduceMax", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_REDUCE_MAX},
    {"ReduceMean", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_REDUCE_MEAN},
    {"ReduceMin", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_REDUCE_MIN},
    {"ReduceProd", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_REDUCE_PRODUCT},
    {"ReduceSum", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_REDUCE_SUM},
    {"ReduceSumSquare", "data axes?", REDUCE, npuc_onnx_reduce, NPUC_ONNX_REDUCE_SUM_SQUARE},
    {"Relu", "X", "", npuc_onnx_relu},
    {"Reshape", "data shape?", "allowzero shape", npuc_onnx_reshape},
    {"Resize", "X roi? scales? sizes?",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     npuc_onnx_resize},
    {"Round", "X", "", npuc_onnx_unary, NPUC_UNARY_ROUND},
    {"Selu", "X", "alpha gamma", npuc_onnx_selu},
    {"Shape", "data", "end start", npuc_onnx_shape},
    {"Shrink", "input", "bias lambd", npuc_onnx_shrink},
    {"Sigmoid", "X", "", npuc_onnx_unary, NPUC_UNARY_SIGMOID},
    {"Sign", "input", "", npuc_onnx_unary, NPUC_UNARY_SIGN},
    {"Sin", "input", "", npuc_onnx_unary, NPUC_UNARY_SIN},
    {"Size", "data", "", npuc_onnx_size},
    {"Slice", "data starts? ends? axes? steps?", "axes ends starts", npuc_onnx_slice},
    {"Softmax", "input", "axis", npuc_onnx_softmax, NPUC_ONNX_SOFTMAX},
    {"Softplus", "X", "", npuc_onnx_unary, NPUC_UNARY_SOFTPLUS},
    {"Softsign", "input", "", npuc_onnx_softsign},
    {"SpaceToDepth", "input", "blocksize", npuc_onnx_space_to_depth},
    {"Split", "input split?", "axis num_outputs split", npuc_onnx_split},
    {"Sqrt", "X", "", npuc_onnx_unary, NPUC_UNARY_SQRT},
    {"Squeeze", "data axes?", "axes", npuc_onnx_squeeze},
    {"Sub", "A B", BROADCAST, npuc_onnx_binary, NPUC_BINARY_SUB},
    {"Sum", "data*", "", npuc_onnx_binary, NPUC_BINARY_ADD},
    {"Swish", "X", "alpha", npuc_onnx_swish},
    {"Tan", "input", "", npuc_onnx_tan},
    {"Tanh", "input", "", npuc_onnx_unary, NPUC_UNARY_TANH},
    {"ThresholdedRelu", "X", "alpha", npuc_onnx_thresholded_relu},
    {"Tile", "input repeats", "", npuc_onnx_tile},
    {"Transpose", "data", "perm", npuc_onnx_transpose},
    {"Trilu", "input k?", "upper", npuc_onnx_trilu},
    {"Unsqueeze", "data axes?", "axes", npuc_onnx_unsqueeze},
    {"Upsample", "X scales?", "mode scales", npuc_onnx_resize},
    {"Where", "condition X Y", "", npuc_onnx_where},
    {"Xor", "A B", BROADCAST, npuc_onnx_binary, NPUC_BINARY_XOR},
};

static const npuc_onnx_operator microsoft_operators[] = {
    {"DequantizeLinear", "x x_scale x_zero_point?", "axis", npuc_onnx_dequantize_linear},
    {"DynamicQuantizeMatMul", "A B b_scale b_zero_point? bias?", "", npuc_onnx_dynamic_quantize_matmul, 0,
     "MatMul"},
    {"Gelu", "X", "", npuc_onnx_gelu},
    {"MatMulIntegerToFloat", "A B a_scale b_scale a_zero_point? b_zero_point? bias?", "",
     npuc_onnx_matmul_integer_to_float, 0, "MatMul"},
    {"QGemm", "A a_scale a_zero_point B b_scale b_zero_point C? y_scale? y_zero_point?",
     "alpha transA transB", npuc_onnx_qgemm, 0, "Gemm"},
    {"QLinearAdd", QLINEAR_BINARY, "", npuc_onnx_qlinear_binary, NPUC_BINARY_ADD, "Add"},
    {"QLinearAveragePool", QLINEAR_UNARY, WINDOW " ceil_mode channels_last count_include_pad",
     npuc_onnx_qlinear_unary, 0, "AveragePool"},
    {"QLinearConcat", "Y_scale Y_zero_point inputs*", "axis", npuc_onnx_qlinear_concat, 0, "Concat"},
    {"QLinearGlobalAveragePool", QLINEAR_UNARY, "channels_last", npuc_onnx_qlinear_unary, 0,
     "GlobalAveragePool"},
    {"QLinearLeakyRelu", QLINEAR_UNARY, "alpha", npuc_onnx_qlinear_unary, 0, "LeakyRelu"},
    {"QLinearMul", QLINEAR_BINARY, "", npuc_onnx_qlinear_binary, NPUC_BINARY_MUL, "Mul"},
    {"QLinearReduceMean", QLINEAR_UNARY, "axes keepdims", npuc_onnx_qlinear_unary, 0, "ReduceMean"},
    {"QLinearSigmoid", QLINEAR_UNARY, "", npuc_onnx_qlinear_unary, 0, "Sigmoid"},
    {"QLinearSoftmax", QLINEAR_UNARY, "axis opset", npuc_onnx_qlinear_softmax, NPUC_ONNX_SOFTMAX, "Softmax"},
    {"QLinearWhere", "condition X x_scale x_zero_point Y y_scale y_zero_point z_scale z_zero_point", "",
     npuc_onnx_qlinear_where, 0, "Where"},
    {"QuantizeLinear", "x y_scale y_zero_point?", "axis", npuc_onnx_quantize_linear},
};

/* AMD Quark's, under their present names and their earlier ones. */
static const npuc_onnx_operator quark_operators[] = {
    {"ExtendedDequantizeLinear", "x x_scale x_zero_point?", "axis", npuc_onnx_extended_dequantize, 0,
     "DequantizeLinear"},
    {"ExtendedQuantizeLinear", "x y_scale y_zero_point?", "axis", npuc_onnx_extended_quantize, 0,
     "QuantizeLinear"},
};

static const npuc_onnx_operator vai_operators[] = {
    {"VitisDequantizeLinear", "x x_scale x_zero_point?", "axis", npuc_onnx_extended_dequantize, 0,
     "DequantizeLinear"},
    {"VitisQuantizeLinear", "x y_scale y_zero_point?", "axis", npuc_onnx_extended_quantize, 0,
     "QuantizeLinear"},
};

/* A model need not list a domain among its opsets: Quark leaves some out, and none has a second version. */
static const struct {
    const char *name;
    const npuc_onnx_operator *operators;
    size_t count;
} domains[] = {
    {"", standard_operators, NPUC_COUNT(standard_operators)},
    {"com.microsoft", microsoft_operators, NPUC_COUNT(microsoft_operators)},
    {"com.amd.quark", quark_operators, NPUC_COUNT(quark_operators)},
    {"com.vai.quantize", vai_operators, NPUC_COUNT(vai_operators)},
};

static int compare_name(const void *name, const void *row)
{
    return strcmp(name, ((const npuc_onnx_operator *)row)->name);
}

const npuc_onnx_operator *npuc_onnx_find_operator(const char *domain, const char *name)
{
    for (size_t i = 0; i < NPUC_COUNT(domains); i++)
        if (strcmp(npuc_onnx_domain(domain), domains[i].name) == 0)
            return bsearch(npuc_onnx_text(name), domains[i].operators, domains[i].count,
                           sizeof(npuc_onnx_operator), compare_name);
    return NULL;
}

const char *npuc_onnx_plain_name(const npuc_onnx_operator *known)
{
    return known->float_form != NULL ? known->float_form : known->name;
}
