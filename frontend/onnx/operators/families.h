/* frontend/onnx/operators/families.h: the importers that the operator table names, by the file that has them.
 * Where operators share one, the comment or enum beside it says what the row's variant means. */
#ifndef NPUC_FRONTEND_ONNX_OPERATORS_FAMILIES_H
#define NPUC_FRONTEND_ONNX_OPERATORS_FAMILIES_H

#include "frontend/compose.h"
#include "frontend/onnx/operators.h"

/* elementwise.c */
npuc_onnx_importer npuc_onnx_unary;          /* an npuc_unary */
npuc_onnx_importer npuc_onnx_binary;         /* an npuc_binary, applied from left to right */
npuc_onnx_importer npuc_onnx_swapped_binary; /* an npuc_binary, applied to (b, a) */
npuc_onnx_importer npuc_onnx_mean, npuc_onnx_mod, npuc_onnx_pow, npuc_onnx_where, npuc_onnx_cast,
    npuc_onnx_is_nan, npuc_onnx_is_inf, npuc_onnx_tan;

/* activation.c */
npuc_onnx_importer npuc_onnx_relu, npuc_onnx_clip, npuc_onnx_leaky_relu, npuc_onnx_prelu, npuc_onnx_elu,
    npuc_onnx_selu, npuc_onnx_celu, npuc_onnx_thresholded_relu, npuc_onnx_shrink, npuc_onnx_hard_sigmoid,
    npuc_onnx_hard_swish, npuc_onnx_swish, npuc_onnx_mish, npuc_onnx_softsign, npuc_onnx_gelu;

/* softmax.c */
enum {
    NPUC_ONNX_SOFTMAX,
    NPUC_ONNX_LOG_SOFTMAX,
    NPUC_ONNX_HARDMAX
};
npuc_onnx_importer npuc_onnx_softmax;
npuc_node *npuc_onnx_softmax_as_of(npuc_onnx_call *call, int64_t opset, int64_t default_axis);

/* window.c */
npuc_onnx_importer npuc_onnx_conv, npuc_onnx_conv_transpose, npuc_onnx_max_pool, npuc_onnx_average_pool;
npuc_onnx_importer npuc_onnx_global_pool; /* an npuc_reduction */

/* matmul.c */
npuc_onnx_importer npuc_onnx_matmul, npuc_onnx_gemm;
/* alpha * A * B + beta * C, with the call's operands and transpositions. */
npuc_node *npuc_onnx_scaled_gemm(npuc_onnx_call *call, float alpha, float beta);

/* normalization.c */
npuc_onnx_importer npuc_onnx_batch_normalization, npuc_onnx_instance_normalization,
    npuc_onnx_group_normalization, npuc_onnx_layer_normalization, npuc_onnx_rms_normalization,
    npuc_onnx_lp_normalization, npuc_onnx_mean_variance_normalization, npuc_onnx_lrn;

/* reduce.c */
enum {
    NPUC_ONNX_REDUCE_L1 = NPUC_REDUCE_COUNT,
    NPUC_ONNX_REDUCE_L2,
    NPUC_ONNX_REDUCE_SUM_SQUARE,
    NPUC_ONNX_REDUCE_LOG_SUM,
    NPUC_ONNX_REDUCE_LOG_SUM_EXP,
};
npuc_onnx_importer npuc_onnx_reduce;     /* an npuc_reduction, or one of the above */
npuc_onnx_importer npuc_onnx_arg_reduce; /* an npuc_reduction */
npuc_onnx_importer npuc_onnx_cumulative_sum;

/* reshape.c */
npuc_onnx_importer npuc_onnx_identity, npuc_onnx_dropout, npuc_onnx_reshape, npuc_onnx_flatten,
    npuc_onnx_squeeze, npuc_onnx_unsqueeze, npuc_onnx_transpose, npuc_onnx_depth_to_space,
    npuc_onnx_space_to_depth;

/* movement.c */
npuc_onnx_importer npuc_onnx_slice, npuc_onnx_split, npuc_onnx_concat, npuc_onnx_pad, npuc_onnx_expand,
    npuc_onnx_tile;

/* indexing.c */
npuc_onnx_importer npuc_onnx_gather, npuc_onnx_gather_elements, npuc_onnx_trilu;

/* resize.c */
npuc_onnx_importer npuc_onnx_resize;

/* constant.c */
npuc_onnx_importer npuc_onnx_constant, npuc_onnx_constant_of_shape, npuc_onnx_shape, npuc_onnx_size,
    npuc_onnx_range, npuc_onnx_if;

/* recurrent.c */
enum {
    NPUC_ONNX_RNN = 1, /* the number of gates */
    NPUC_ONNX_GRU = 3,
    NPUC_ONNX_LSTM = 4
};
npuc_onnx_importer npuc_onnx_recurrent;

/* qdq.c */
npuc_onnx_importer npuc_onnx_quantize_linear, npuc_onnx_dequantize_linear, npuc_onnx_dynamic_quantize_linear;

/* quark.c */
npuc_onnx_importer npuc_onnx_extended_quantize, npuc_onnx_extended_dequantize;

/* qoperator.c */
npuc_onnx_importer npuc_onnx_qlinear_conv, npuc_onnx_qlinear_matmul, npuc_onnx_qgemm,
    npuc_onnx_qlinear_concat, npuc_onnx_qlinear_where, npuc_onnx_qlinear_softmax;
npuc_onnx_importer npuc_onnx_qlinear_binary; /* an npuc_binary */
npuc_onnx_importer npuc_onnx_qlinear_unary;  /* runs the importer of the row's float form */

/* integer.c */
npuc_onnx_importer npuc_onnx_conv_integer, npuc_onnx_matmul_integer, npuc_onnx_matmul_integer_to_float,
    npuc_onnx_dynamic_quantize_matmul;

#endif
