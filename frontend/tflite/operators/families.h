/* frontend/tflite/operators/families.h: the functions that the operator table names, by file. */
#ifndef NPUC_FRONTEND_TFLITE_OPERATORS_FAMILIES_H
#define NPUC_FRONTEND_TFLITE_OPERATORS_FAMILIES_H

#include "frontend/tflite/call.h"

/* Variants of a pool, and flags on the function of a comparison. */
enum {
    NPUC_TFLITE_MAX_POOL,
    NPUC_TFLITE_AVERAGE_POOL,
    NPUC_TFLITE_L2_POOL,
    NPUC_TFLITE_SWAPPED = 1 << 8,
    NPUC_TFLITE_NEGATED = 1 << 9
};

/* A bias as real numbers, or NULL for none. The interpreter adds its integers to the sum of products, so its
 * scale is that of `x` times that of `weights`, whatever the file says. */
npuc_node *npuc_tflite_bias(npuc_tflite_call *call, npuc_node *bias, const npuc_grid *x,
                            const npuc_grid *weights);

/* elementwise.c */
npuc_node *npuc_tflite_unary(npuc_tflite_call *call);
npuc_node *npuc_tflite_relu(npuc_tflite_call *call);
npuc_node *npuc_tflite_hard_swish(npuc_tflite_call *call);
npuc_node *npuc_tflite_gelu(npuc_tflite_call *call);
npuc_node *npuc_tflite_rsqrt(npuc_tflite_call *call);
npuc_node *npuc_tflite_square(npuc_tflite_call *call);
npuc_node *npuc_tflite_binary(npuc_tflite_call *call);
npuc_node *npuc_tflite_squared_difference(npuc_tflite_call *call);
npuc_node *npuc_tflite_floor_div(npuc_tflite_call *call);
npuc_node *npuc_tflite_add_n(npuc_tflite_call *call);
npuc_node *npuc_tflite_select(npuc_tflite_call *call);
npuc_node *npuc_tflite_cast(npuc_tflite_call *call);
npuc_node *npuc_tflite_convert(npuc_tflite_call *call);

/* filter.c */
npuc_node *npuc_tflite_conv(npuc_tflite_call *call);
npuc_node *npuc_tflite_transpose_conv(npuc_tflite_call *call);
npuc_node *npuc_tflite_pool(npuc_tflite_call *call);
npuc_node *npuc_tflite_fully_connected(npuc_tflite_call *call);
npuc_node *npuc_tflite_batch_matmul(npuc_tflite_call *call);

/* lstm.c */
npuc_node *npuc_tflite_sequence_lstm(npuc_tflite_call *call);

/* movement.c */
npuc_node *npuc_tflite_transpose(npuc_tflite_call *call);
npuc_node *npuc_tflite_reverse(npuc_tflite_call *call);
npuc_node *npuc_tflite_tile(npuc_tflite_call *call);
npuc_node *npuc_tflite_pad(npuc_tflite_call *call);
npuc_node *npuc_tflite_mirror_pad(npuc_tflite_call *call);
npuc_node *npuc_tflite_space_and_depth(npuc_tflite_call *call);
npuc_node *npuc_tflite_space_to_batch(npuc_tflite_call *call);
npuc_node *npuc_tflite_batch_to_space(npuc_tflite_call *call);

/* reduce.c */
npuc_node *npuc_tflite_reduce(npuc_tflite_call *call);
npuc_node *npuc_tflite_arg_reduce(npuc_tflite_call *call);
npuc_node *npuc_tflite_softmax(npuc_tflite_call *call);
npuc_node *npuc_tflite_log_softmax(npuc_tflite_call *call);
npuc_node *npuc_tflite_l2_normalization(npuc_tflite_call *call);

/* reshape.c */
npuc_node *npuc_tflite_reshape(npuc_tflite_call *call);
npuc_node *npuc_tflite_squeeze(npuc_tflite_call *call);
npuc_node *npuc_tflite_expand_dims(npuc_tflite_call *call);
npuc_node *npuc_tflite_concatenation(npuc_tflite_call *call);
npuc_node *npuc_tflite_pack(npuc_tflite_call *call);
npuc_node *npuc_tflite_shape(npuc_tflite_call *call);
npuc_node *npuc_tflite_rank(npuc_tflite_call *call);
npuc_node *npuc_tflite_fill(npuc_tflite_call *call);
npuc_node *npuc_tflite_zeros_like(npuc_tflite_call *call);
npuc_node *npuc_tflite_broadcast_to(npuc_tflite_call *call);
npuc_node *npuc_tflite_range(npuc_tflite_call *call);

/* resize.c */
npuc_node *npuc_tflite_resize(npuc_tflite_call *call);

/* slice.c */
npuc_node *npuc_tflite_slice(npuc_tflite_call *call);
npuc_node *npuc_tflite_strided_slice(npuc_tflite_call *call);
npuc_node *npuc_tflite_split(npuc_tflite_call *call);
npuc_node *npuc_tflite_split_v(npuc_tflite_call *call);
npuc_node *npuc_tflite_unpack(npuc_tflite_call *call);
npuc_node *npuc_tflite_gather(npuc_tflite_call *call);
npuc_node *npuc_tflite_embedding_lookup(npuc_tflite_call *call);
npuc_node *npuc_tflite_gather_nd(npuc_tflite_call *call);
npuc_node *npuc_tflite_one_hot(npuc_tflite_call *call);

#endif
