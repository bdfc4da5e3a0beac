/* ir/eval/kernels/params.h: the portable kernels and their parameters. Freestanding.
 *
 * Enums are stored as int32_t, because their size depends on the ABI. Strides and offsets count elements.
 * No kernel has undefined behaviour for any data, and apart from the payload of a NaN each gives the same
 * bits on every CPU. */
#ifndef NPUC_IR_EVAL_KERNELS_PARAMS_H
#define NPUC_IR_EVAL_KERNELS_PARAMS_H

#include "ir/eval/kernel.h"
#include "ir/ops.h"

/* Kernels are written once for all types. Inlining with constant arguments is what makes them specific. */
#define NPUC_INLINE static inline __attribute__((always_inline))

enum {
    NPUC_WALK_TENSORS = 3,
    NPUC_PANEL_LANES = 16,
    NPUC_PANEL_DEPTH = 256,
};

/* A loop nest over up to three strided tensors, INNERMOST axis first. A work item is one row, the whole of
 * axis 0, so that its length is a constant. A nest that would be a single row has rows of one element. */
typedef struct npuc_walk {
    uint32_t rank; /* at least 2 */
    uint32_t dims[NPUC_MAX_RANK];
    int32_t starts[NPUC_WALK_TENSORS];
    int32_t strides[NPUC_WALK_TENSORS][NPUC_MAX_RANK];
} npuc_walk;

/* (x, result), both strided. */
typedef struct npuc_copy_params {
    npuc_walk walk;
    uint32_t element_bytes;
} npuc_copy_params;

/* (condition, a, b, result) */
typedef npuc_copy_params npuc_select_params;

/* (a, b, result) */
typedef struct npuc_binary_params {
    npuc_walk walk;
    int32_t dtype, function;
} npuc_binary_params;

/* (x, result); an item is an element. */
typedef struct npuc_unary_params {
    int32_t dtype, function;
    double alpha, beta;
    int64_t low, high; /* a clamp's bounds if the type is an integer */
} npuc_unary_params;

/* (x, result); an item is an element. */
typedef struct npuc_cast_params {
    int32_t from, to;
} npuc_cast_params;

/* (x, entries, result); an item is an element. */
typedef struct npuc_table_params {
    int32_t dtype;
    uint32_t entry_bytes;
    int32_t least;
} npuc_table_params;

/* (x, result), or with several channels (x, scales, zero points, result); an item is an element. */
typedef struct npuc_grid_params {
    int32_t dtype;
    uint32_t channels, inner;
    int32_t min, max;
    int32_t zero_point; /* these two only with one channel */
    float scale;
} npuc_grid_params;

/* One axis of a tensor seen as [outer, size, inner].
 * reduce  (x, result): an item is a result element.
 * softmax (x, result): an item is a line along the axis.
 * cumulate (x, result): likewise; the function is an npuc_binary. */
typedef struct npuc_axis_params {
    int32_t dtype, function;
    uint32_t size, inner;
} npuc_axis_params;

/* [outer, size, inner] to [outer, count, inner]; an item is `inner` elements.
 * gather      (x, indices[count], result)
 * interpolate (x, npuc_sample[count], result) */
typedef struct npuc_lookup_params {
    int32_t dtype, index_dtype;
    uint32_t size, count, inner;
} npuc_lookup_params;

/* A position `weight` of the way from element `below` to the next. */
typedef struct npuc_sample {
    uint32_t below;
    float weight;
} npuc_sample;

/* (x, fill, result), innermost axis first. Each position holds `inner` elements; an item is all of axis 0. */
typedef struct npuc_pad_params {
    int32_t mode;
    uint32_t element_bytes, inner, rank;
    struct npuc_pad_axis {
        uint32_t in, out, before;
    } axes[NPUC_MAX_RANK];
} npuc_pad_params;

typedef struct npuc_window_axis {
    uint32_t in, out, size, stride, dilation;
    int32_t pad_before;
} npuc_window_axis;

/* (x, result), as [outer, spatial..., inner]; an item is `inner` result elements. Missing spatial axes have
 * size 1 and come first. Averaging needs a double of scratch for each of those elements. */
typedef struct npuc_pool_params {
    npuc_window_axis axes[NPUC_MAX_SPATIAL_RANK];
    int32_t dtype, is_average;
    uint32_t inner;
} npuc_pool_params;

/* (x, weights[O, C / groups, window...], bias if it has one, result) of float32 or int32. An item is
 * NPUC_PANEL_LANES result positions of one group. Scratch holds a panel. */
typedef struct npuc_conv_params {
    npuc_window_axis axes[NPUC_MAX_SPATIAL_RANK];
    uint32_t groups, in_channels, out_channels; /* channels of one group */
    int32_t is_float, has_bias, channels_last, is_transposed;
} npuc_conv_params;

/* (x, weights[planes, window..., inner], bias if it has one, result) of float32, as [N, planes, spatial...,
 * inner]. The channels are the planes or the inner axis, and the other is 1. An item is a row of the result.
 */
typedef struct npuc_depthwise_params {
    npuc_window_axis axes[NPUC_MAX_SPATIAL_RANK];
    uint32_t planes, inner;
    int32_t has_bias;
} npuc_depthwise_params;

/* (a, b, bias if it has one, result) of a 32- or 64-bit type. `batches` walks the matrices of a and b, with
 * rows of one. An item is NPUC_PANEL_LANES columns of one result matrix. Scratch holds a panel. */
typedef struct npuc_matmul_params {
    npuc_walk batches;
    uint32_t rows, depth, columns;
    int32_t dtype, has_bias, transpose_b;
} npuc_matmul_params;

/* (x, result), from [outer, size, inner] to [outer, count, inner]; an item is a line along the axis. Scratch
 * holds `count` 32-bit positions. */
typedef struct npuc_sort_params {
    int32_t dtype, descending;
    uint32_t size, count, inner;
} npuc_sort_params;

/* (rows[count], updates[count, columns], result[size, columns]), which it changes; an item is a column. */
typedef struct npuc_scatter_params {
    int32_t dtype, mode;
    uint32_t size, count, columns;
} npuc_scatter_params;

/* (corners, scores, thresholds, result); an item is one class of one image. Scratch holds `boxes` 32-bit
 * positions. */
typedef struct npuc_suppress_params {
    uint32_t classes, boxes, count;
} npuc_suppress_params;

/* (x, regions, images, result); an item is one channel of one region. Sizes are height, then width. */
typedef struct npuc_roi_params {
    uint32_t images, channels, in[2], out[2], samples;
    int32_t takes_max;
} npuc_roi_params;

npuc_kernel npuc_kernel_cumulate, npuc_kernel_roi_align, npuc_kernel_scatter, npuc_kernel_sort,
    npuc_kernel_suppress;
npuc_kernel npuc_kernel_binary, npuc_kernel_cast, npuc_kernel_conv, npuc_kernel_copy, npuc_kernel_depthwise,
    npuc_kernel_dequantize, npuc_kernel_gather, npuc_kernel_interpolate, npuc_kernel_matmul, npuc_kernel_pad,
    npuc_kernel_pool, npuc_kernel_quantize, npuc_kernel_reduce, npuc_kernel_select, npuc_kernel_softmax,
    npuc_kernel_table, npuc_kernel_unary;

#endif
