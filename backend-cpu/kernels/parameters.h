/* backend-cpu/kernels/parameters.h: what the lowering tells each tuned kernel, and the form of the constants
 * that it packs for them. Freestanding. Every field has 32 bits, so there is no padding on any CPU.
 *
 * Tensors are dense, 8-bit and channels-last. A vector has 16 lanes of 32 bits on every CPU, and each lane is
 * one channel. A dot multiplies a few pairs of elements for each lane and adds them to it. */
#ifndef NPUC_BACKEND_CPU_KERNELS_PARAMETERS_H
#define NPUC_BACKEND_CPU_KERNELS_PARAMETERS_H

#include <stddef.h>
#include <stdint.h>

enum {
    NPUC_LANES = 16,
    NPUC_VECTOR_BYTES = 64,
    NPUC_DEPTH_WORDS = 2, /* the elements of a lane */
    NPUC_DEPTH_BYTES = 4,
    NPUC_DEPTH_LONG = 16,
    NPUC_MAX_RUN_STEPS = 8,
    NPUC_MAX_TILE_ROWS = 14,
    NPUC_MAX_TILE_VECTORS = 2,
    NPUC_MAX_DEPTHWISE_DOTS = 32,
    NPUC_WINOGRAD_OUTPUTS = 4, /* along each side of a tile */
    NPUC_WINOGRAD_INPUTS = 6,
    NPUC_WINOGRAD_POINTS = NPUC_WINOGRAD_INPUTS * NPUC_WINOGRAD_INPUTS
};

/* Weights are signed in all of these. Activations of the other signedness are moved by 128. */
typedef enum npuc_q8_dot {
    NPUC_DOT_WORDS,     /* 2 int16 */
    NPUC_DOT_UNSIGNED,  /* 4 uint8 */
    NPUC_DOT_SHORT,     /* 4 uint8, summed in 16 bits where that is safe; see short_sums.h */
    NPUC_DOT_SIGNED,    /* 4 int8 */
    NPUC_DOT_SYMMETRIC, /* 4 int8, and no weight is -128 */
    NPUC_DOT_LONG       /* 16 int8, for one lane at a time */
} npuc_q8_dot;

static inline int32_t npuc_q8_dot_depth(int32_t dot)
{
    return dot == NPUC_DOT_WORDS  ? NPUC_DEPTH_WORDS
           : dot == NPUC_DOT_LONG ? NPUC_DEPTH_LONG
                                  : NPUC_DEPTH_BYTES;
}

/* What a dot adds to the activations before it multiplies them. */
static inline int32_t npuc_q8_dot_shift(int32_t dot, int32_t input_is_signed)
{
    if (dot == NPUC_DOT_WORDS)
        return 0;
    return (input_is_signed ? 128 : 0) - (dot >= NPUC_DOT_SIGNED ? 128 : 0);
}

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
    int32_t has_late_zero_point; /* The input's is an argument. */
    int32_t has_unit_offsets;    /* The channels' offsets are for a zero point of 1. */
} npuc_q8_image;

/* result = round(a * a_multiplier + b * b_multiplier), where a and b are less their zero points. */
typedef struct npuc_q8_sum {
    npuc_q8 b, result;
    float a_multiplier, b_multiplier;
} npuc_q8_sum;

typedef enum npuc_q8_form {
    NPUC_FORM_BYTES,   /* round(real), and then, if there is a residual, that as the `a` of a sum */
    NPUC_FORM_REALS,   /* real = (float)integer * multiplier + real_bias */
    NPUC_FORM_INTEGERS /* integer = products + offset */
} npuc_q8_form;

/* How sums of products become a tensor. Layers of one shape should share their code, so the zero points and
 * multipliers are left out here and taken from a second copy, which is an argument. */
typedef struct npuc_q8_epilogue {
    int32_t form;
    int32_t pixel_stride; /* in elements */
    int32_t has_real_bias, has_residual;
    int32_t has_zero_points; /* Otherwise they are all 0. */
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
    NPUC_CONV_EPILOGUE,
    NPUC_CONV_ZERO_POINT,
    NPUC_CONV_RESIDUAL,
    NPUC_CONV_RESULT,
    NPUC_CONV_ARG_COUNT
};

/* The sums that stay in registers. A step is one dot, and a run the steps of one turn of the inner loop. */
typedef struct npuc_q8_tile {
    int32_t dot, rows, vectors, run_steps;
} npuc_q8_tile;

/* Where the groups of a tensor start. They lie along two axes, as the batches and heads of attention do. */
typedef struct npuc_q8_groups {
    int32_t inner_count, inner_stride, outer_stride;
} npuc_q8_groups;

static inline size_t npuc_q8_group_start(const npuc_q8_groups *groups, uint32_t group)
{
    return (size_t)(group / (uint32_t)groups->inner_count) * (size_t)groups->outer_stride +
           (size_t)(group % (uint32_t)groups->inner_count) * (size_t)groups->inner_stride;
}

/* The part of a run that is multiplied at once. See short_sums.h. */
typedef struct npuc_short_piece {
    uint32_t activations_at, vector;
    uint32_t factors; /* twice the same int16 */
} npuc_short_piece;

typedef struct npuc_short_sums {
    int32_t distance_limit, centre_limit;
    int32_t chunk_runs;  /* whose weights stay in the first level of cache */
    int32_t list_pieces; /* the room for the pieces of one chunk of one tile */
    int32_t starts_at, corrections_at, counts_at, lists_at; /* in the scratch memory */
} npuc_short_sums;

/* A panel is a run of pixels, and a block is tile.vectors of output channels. Weights are
 * int8[groups][blocks][steps][tile.vectors][16][depth], and an element's position along steps and depth is
 * that of (window y, window x, channel). `image.channels` is the distance from one pixel to the next. An item
 * is one block of one group of one panel. */
typedef struct npuc_gemm_q8_params {
    npuc_q8_image image;
    npuc_q8_epilogue epilogue;
    npuc_q8_tile tile;
    int32_t groups, group_inputs, group_outputs;
    npuc_q8_groups input_groups, result_groups;
    int32_t blocks, steps;
    int32_t has_weight_zero_points;
    int32_t prefetches_weights, prefetches_residual;
    int32_t panel_rows, row_bytes;
    int32_t row_sums_at, panel_at; /* in the scratch memory, which starts with the sums of a panel */
    npuc_short_sums short_sums;
} npuc_gemm_q8_params;

/* Packs a right operand that is not constant, as gemm_q8 takes weights and channels. One of the two strides
 * is 1. An item is one vector of columns. */
typedef struct npuc_pack_q8_params {
    npuc_q8_groups groups;
    int32_t inputs, input_stride, outputs, output_stride;
    int32_t is_signed;
    npuc_q8_tile tile;
    int32_t blocks, steps;
} npuc_pack_q8_params;

/* An argument, so that layers of one shape share their code. */
typedef struct npuc_pack_q8_numbers {
    int32_t offset_factor; /* of a column's sum */
    float multiplier;
} npuc_pack_q8_numbers;

enum {
    NPUC_PACK_INPUT,
    NPUC_PACK_ZERO_POINT,
    NPUC_PACK_NUMBERS,
    NPUC_PACK_CHANNELS,
    NPUC_PACK_WEIGHTS,
    NPUC_PACK_ARG_COUNT
};

/* Arguments: phases[batches][y.input][x.input][groups][y.stride][x.stride][group_bytes], and
 * result[batches][y.output][x.output][groups][group_bytes], which `pad_before` crops. An item is one row. */
typedef struct npuc_interleave_phases_params {
    npuc_q8_axis y, x;
    int32_t groups, group_bytes;
} npuc_interleave_phases_params;

/* Weights are int8[blocks][pairs][9][16][2], for pairs of input channels. A panel's rows are 4x4 patches of
 * the result. An item is one block of one panel. */
typedef struct npuc_winograd_q8_params {
    npuc_q8_image image;
    npuc_q8_epilogue epilogue;
    npuc_q8_tile tile;
    int32_t outputs, blocks, pairs;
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
 * one block of `patch_height` rows of the result. */
typedef struct npuc_depthwise_q8_params {
    npuc_q8_image image;
    npuc_q8_epilogue epilogue;
    int32_t dot, dots;
    int32_t patch_height, patch_width, tile_width;
    int32_t column_step;               /* dots start only at multiples of this many columns */
    int32_t ring_rows, ring_columns;   /* the vectors in the scratch memory */
    int32_t edges_before, edges_after; /* the columns of the ring that may meet padding */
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
