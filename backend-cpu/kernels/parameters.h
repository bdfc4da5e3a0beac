/* backend-cpu/kernels/parameters.h: what the lowering tells each tuned kernel, and the form of the constants
 * that it packs for them. Freestanding. Every field has 32 bits, so there is no padding on any CPU.
 *
 * Tensors are dense, 8-bit and channels-last. A vector has 16 lanes of 32 bits on every CPU, and each lane is
 * one channel. A `dot` multiplies `depth` pairs of elements in each lane and adds them to it. */
#ifndef NPUC_BACKEND_CPU_KERNELS_PARAMETERS_H
#define NPUC_BACKEND_CPU_KERNELS_PARAMETERS_H

#include <stdint.h>

enum {
    NPUC_LANES = 16,
    NPUC_VECTOR_BYTES = 64,
    NPUC_DEPTH_WORDS = 2, /* int16 times int16 */
    NPUC_DEPTH_BYTES = 4, /* uint8 times int8; signed activations are raised by 128 */
    NPUC_MAX_TILE_ROWS = 14,
    NPUC_MAX_TILE_VECTORS = 2,
    NPUC_MAX_DEPTHWISE_DOTS = 32,
    NPUC_WINOGRAD_OUTPUTS = 4, /* along each side of a tile */
    NPUC_WINOGRAD_INPUTS = 6,
    NPUC_WINOGRAD_POINTS = NPUC_WINOGRAD_INPUTS * NPUC_WINOGRAD_INPUTS
};

/* The integers of one tensor. */
typedef struct npuc_q8 {
    int32_t is_signed, zero_point, min, max;
} npuc_q8;

typedef struct npuc_q8_axis {
    int32_t input, output; /* sizes */
    int32_t window, stride, dilation, pad_before;
} npuc_q8_axis;

typedef struct npuc_q8_image {
    int32_t batches, channels; /* of the input */
    npuc_q8_axis y, x;
    npuc_q8 input;
} npuc_q8_image;

/* result = round(a * a_multiplier + b * b_multiplier), where a and b are less their zero points. */
typedef struct npuc_q8_sum {
    npuc_q8 b, result;
    float a_multiplier, b_multiplier;
} npuc_q8_sum;

/* How sums of products become a tensor: round((float)(products + offset) * multiplier + real_bias), and then,
 * if there is a residual, that as the `a` of a sum. */
typedef struct npuc_q8_epilogue {
    int32_t channels;
    int32_t has_real_bias, has_residual;
    npuc_q8 result;
    npuc_q8_sum residual;
} npuc_q8_epilogue;

/* The constants of 16 output channels. */
typedef struct npuc_q8_channels {
    int32_t offsets[NPUC_LANES];
    float multipliers[NPUC_LANES], real_biases[NPUC_LANES];
    int16_t weight_zero_points[NPUC_LANES][NPUC_DEPTH_WORDS];
} npuc_q8_channels;

/* The arguments of the three convolution kernels. Without a residual, the result is passed in its place. */
enum {
    NPUC_CONV_INPUT,
    NPUC_CONV_WEIGHTS,
    NPUC_CONV_CHANNELS,
    NPUC_CONV_RESIDUAL,
    NPUC_CONV_RESULT,
    NPUC_CONV_ARG_COUNT
};

/* The sums that stay in registers. */
typedef struct npuc_q8_tile {
    int32_t depth, rows, vectors;
    int32_t is_crossed; /* as tile.h explains; only with NPUC_DEPTH_WORDS */
} npuc_q8_tile;

/* A panel is a run of pixels, a block is tile.vectors of output channels, and a step is one dot.
 * Weights are int8[groups][blocks][steps][tile.vectors][16][depth], and an element's position along steps and
 * depth is that of (window y, window x, channel). An item is one block of one panel. */
typedef struct npuc_gemm_q8_params {
    npuc_q8_image image;
    npuc_q8_epilogue epilogue;
    npuc_q8_tile tile;
    int32_t groups, blocks, steps;
    int32_t has_weight_zero_points; /* only with NPUC_DEPTH_WORDS */
    int32_t widens_ahead;           /* a block's weights become int16 once, and not in every tile */
    int32_t prefetches_weights, prefetches_residual;
    int32_t panel_rows, row_bytes;
    int32_t last_tile_rows; /* fewer than tile.rows, or 0 if the last tile is like the others */

    /* Offsets in the scratch memory, which starts with the sums of a panel. */
    int32_t row_terms_at, panel_at, weights_at;
} npuc_gemm_q8_params;

/* Weights are int8[blocks][pairs][9][16][2], for pairs of input channels. A panel's rows are 4x4 patches of
 * the result. An item is one block of one panel. */
typedef struct npuc_winograd_q8_params {
    npuc_q8_image image;
    npuc_q8_epilogue epilogue;
    npuc_q8_tile tile;
    int32_t blocks, pairs;
    int32_t chunk_pairs; /* whose weights are transformed at a time; divides `pairs` */
    int32_t has_weight_zero_points;
    int32_t panel_rows, row_bytes;

    /* The distances from one of the 36 points to the next. */
    int32_t panel_point_bytes, weight_point_bytes, sum_point_bytes;

    /* Offsets in the scratch memory, which starts with a vector for each point. There, transformed inputs are
     * [chunks][points][panel_rows], weights [points][chunk_pairs] and sums [points][panel_rows]. */
    int32_t panel_at, weights_at, sums_at;
} npuc_winograd_q8_params;

/* Weights are [blocks][window y][dots][16][depth], as int8 or int16, and less their zero points. An item is
 * one block of one patch of the result. */
typedef struct npuc_depthwise_q8_params {
    npuc_q8_image image;
    npuc_q8_epilogue epilogue;
    int32_t depth, dots;
    int32_t patch_height, patch_width;
    int32_t column_step;             /* dots start only at multiples of this many columns */
    int32_t ring_rows, ring_columns; /* the vectors in the scratch memory */
} npuc_depthwise_q8_params;

/* Arguments: a, b, result. An item is 16 elements. */
typedef struct npuc_add_q8_params {
    int32_t elements;
    npuc_q8 a;
    npuc_q8_sum sum;
} npuc_add_q8_params;

typedef enum npuc_q8_pooling {
    NPUC_POOLING_MAX,
    NPUC_POOLING_SUM,
    NPUC_POOLING_MEAN
} npuc_q8_pooling;

/* Arguments: input, result. No dilation, and no window is all padding. An item is one pixel of the result. */
typedef struct npuc_pool_q8_params {
    npuc_q8_image image;
    int32_t pooling;
    float multiplier;
    npuc_q8 result;
} npuc_pool_q8_params;

/* Arguments: float[batches][planes][pixels], result[batches][pixels][planes]. An item is 16 pixels. */
typedef struct npuc_quantize_q8_params {
    int32_t planes, pixels;
    float scale;
    npuc_q8 result;
} npuc_quantize_q8_params;

#endif
