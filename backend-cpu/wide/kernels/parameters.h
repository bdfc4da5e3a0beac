/* backend-cpu/wide/kernels/parameters.h: what the lowering tells the kernels for floats and 16-bit integers.
 * Freestanding. Every field has 32 bits, so there is no padding on any CPU. Strides count elements. */
#ifndef NPUC_BACKEND_CPU_WIDE_KERNELS_PARAMETERS_H
#define NPUC_BACKEND_CPU_WIDE_KERNELS_PARAMETERS_H

#include <npuc/tensor.h>

#include "backend-cpu/kernels/parameters.h"

enum {
    NPUC_FORMULA_MAX_VALUES = 96,
    NPUC_FORMULA_MAX_STEPS = 160,
    NPUC_FORMULA_MAX_TENSORS = 12,
    NPUC_FORMULA_MAX_PASSES = 5,
    NPUC_FORMULA_MAX_SIDE_BY_SIDE = 4, /* vectors of a run that are computed at once */

    NPUC_WIDE_MAX_TILE_ROWS = 14,
    NPUC_WIDE_MAX_TILE_VECTORS = 4,
    NPUC_WIDE_CHUNK_STEPS = 128, /* 256 products of an int16 and a 9-bit weight fit int32. */

    NPUC_WIDE_PATCH = 4, /* Winograd's results along each side */
    NPUC_WIDE_SPAN = 6,  /* and its inputs */
    NPUC_WIDE_POINTS = NPUC_WIDE_SPAN * NPUC_WIDE_SPAN
};

/* Where element `index` of a dense shape lies in a strided tensor: the sum of index / divisor % size *
 * stride. A size of 0 stands for no remainder. */
typedef struct npuc_index_map {
    int32_t count;
    struct npuc_index_term {
        uint32_t divisor, size;
        int32_t stride;
    } terms[NPUC_MAX_RANK];
} npuc_index_map;

/* A formula computes in float32 alone, in which integers of up to 16 bits and booleans are exact. */
typedef enum npuc_formula_op {
    NPUC_FORMULA_GIVEN,  /* a product's sum, or what a pass has reduced; never a step */
    NPUC_FORMULA_LOAD,   /* tensor a */
    NPUC_FORMULA_SCALAR, /* float a of the constants */
    NPUC_FORMULA_KEEP,   /* puts the value in the scratch memory at byte a, for a later pass to */
    NPUC_FORMULA_FETCH,

    /* of one value */
    NPUC_FORMULA_NEG,
    NPUC_FORMULA_ABS,
    NPUC_FORMULA_ROUND,
    NPUC_FORMULA_TRUNCATE, /* of a number under 2^31 */
    NPUC_FORMULA_TO_F16,
    NPUC_FORMULA_TO_BF16,
    NPUC_FORMULA_SQRT,
    NPUC_FORMULA_EXP,
    NPUC_FORMULA_DECAY, /* exp of a number up to 0, and 0 if that would be subnormal */
    NPUC_FORMULA_EXPM1, /* of a number up to 0 */
    NPUC_FORMULA_LOG,
    NPUC_FORMULA_SIGMOID,
    NPUC_FORMULA_TANH,
    NPUC_FORMULA_SOFTPLUS,
    NPUC_FORMULA_ERF,

    /* of two */
    NPUC_FORMULA_ADD,
    NPUC_FORMULA_SUB,
    NPUC_FORMULA_MUL,
    NPUC_FORMULA_DIV,
    NPUC_FORMULA_MIN, /* NaN if either is */
    NPUC_FORMULA_MAX,
    NPUC_FORMULA_LOWER, /* b < a ? b : a */
    NPUC_FORMULA_RAISE, /* b > a ? b : a */
    NPUC_FORMULA_EQUAL,
    NPUC_FORMULA_LESS,
    NPUC_FORMULA_LESS_EQUAL,

    NPUC_FORMULA_SELECT /* a != 0 ? b : c */
} npuc_formula_op;

typedef struct npuc_formula_step {
    int32_t op, result, a, b, c;
} npuc_formula_step;

/* An element lies at lines(line) + column * column_stride + depth * depth_stride. Lanes are columns. */
typedef struct npuc_formula_tensor {
    int32_t arg, offset_bytes, dtype;
    npuc_index_map lines;
    int32_t column_stride, depth_stride;
} npuc_formula_tensor;

/* Scalars are read from an argument, so that layers which differ only in them share their code. Value 0 is
 * the sum that a product gives its formula. */
typedef struct npuc_formula {
    int32_t constants_arg, step_count, result_value;
    npuc_formula_tensor result, tensors[NPUC_FORMULA_MAX_TENSORS];
    npuc_formula_step steps[NPUC_FORMULA_MAX_STEPS];
} npuc_formula;

typedef enum npuc_formula_ending {
    NPUC_ENDING_SUM,
    NPUC_ENDING_MEAN,
    NPUC_ENDING_POSITIVE_SUM,
    NPUC_ENDING_MIN,
    NPUC_ENDING_MAX,
    NPUC_ENDING_PEAK, /* the greatest that is a number */
    NPUC_ENDING_STORE,
    NPUC_ENDING_STORE_ONE /* for the whole run, so there is no loop */
} npuc_formula_ending;

/* The steps from `first` on run once, and those from `loop_first` to `end` for each vector of the run. */
typedef struct npuc_formula_pass {
    int32_t first, loop_first, end;
    int32_t ending, operand, result;
} npuc_formula_pass;

/* An item is a run of vectors: `run_columns` of one line or, if there are depths, 16 columns at every depth.
 */
typedef struct npuc_formula_params {
    int32_t columns, run_columns, depths;
    int32_t spreads_lanes; /* Column strides may exceed 1, so the last vector overlaps, and is never short. */
    int32_t pass_count;
    npuc_formula_pass passes[NPUC_FORMULA_MAX_PASSES];
    npuc_formula formula;
} npuc_formula_params;

/* The first arguments of the kernels below. Those of their formula follow. */
enum {
    NPUC_WIDE_INPUT,
    NPUC_WIDE_WEIGHTS
};

/* An operand's elements stand for (element - zero_point) * scale. */
typedef struct npuc_wide_source {
    int32_t dtype, zero_point;
    float scale;
} npuc_wide_source;

typedef enum npuc_wide_arithmetic {
    NPUC_WIDE_FUSED,    /* float32, with one rounding for a product and its addition where the CPU can */
    NPUC_WIDE_UNFUSED,  /* float32, with two on every CPU */
    NPUC_WIDE_INTEGERS, /* exact */
    NPUC_WIDE_MAXIMUM,  /* These two are pools, without weights. */
    NPUC_WIDE_AVERAGE
} npuc_wide_arithmetic;

/* Rows are cut into `count` tiles, of which the first `tall_count` have `rows` rows and the rest one fewer.
 */
typedef struct npuc_wide_tiling {
    int32_t rows, vectors, count, tall_count;
    int32_t panel_tiles;
} npuc_wide_tiling;

/* Along one axis, a transposed convolution is `count` ordinary ones whose results take turns. */
typedef struct npuc_wide_phases {
    int32_t count, cropped, output;
} npuc_wide_phases;

/* Weights are [groups][phases][blocks] of [steps][vectors][16], and a step's position is that of (window y,
 * window x, channel). A step of integers is two elements, and their block starts with what is added to its
 * sums: 16 doubles for each vector if it is chunked, and otherwise int32. An item is one block of one panel.
 */
typedef struct npuc_gemm_wide_params {
    int32_t arithmetic;
    npuc_wide_source input, weights;
    npuc_wide_tiling tiling;
    int32_t groups, blocks, steps, inputs, outputs; /* the last four for one group */
    int32_t group_lines, group_columns;             /* how far a group moves the result */
    npuc_index_map input_groups, weight_groups;

    /* A row is `inputs` elements at input_rows(row), or else a window of an image. */
    int32_t has_windows;
    npuc_index_map input_rows;
    npuc_q8_axis y, x;
    int32_t pixel_stride;
    npuc_wide_phases y_phases, x_phases;

    int32_t weight_header_bytes, weight_block_stride, weight_step_stride;
    int32_t gathers, stages_weights; /* Otherwise each is read where it lies. */
    int32_t is_chunked, finishes_in_registers, prefetches_weights, prefetches_results;
    int32_t prefetched_tensor; /* with the results; counts from 1 */
    int32_t row_bytes;
    int32_t sums_at, panel_at,
        weights_at; /* in the scratch memory, which starts with a chunked tile's totals */
    npuc_formula formula;
} npuc_gemm_wide_params;

/* Weights are [blocks][inputs][9][16]. A row is a patch of the result. An item is one block of one panel. */
typedef struct npuc_winograd_wide_params {
    int32_t input_dtype, weight_dtype;
    npuc_q8_axis y, x;
    npuc_wide_tiling tiling;
    int32_t blocks, inputs, outputs;
    int32_t chunk_inputs; /* which are summed apart, so the same on every level */

    /* The scratch memory starts with a vector for each point. Then come transformed inputs
     * [chunks][points][rows][chunk_inputs], weights [6][chunk_inputs] and sums [points][rows]. */
    int32_t panel_at, weights_at, sums_at;
    int32_t panel_point_bytes, weight_point_bytes, sum_point_bytes;
    npuc_formula formula;
} npuc_winograd_wide_params;

/* Weights are [vectors][window y][window x][16]. An item is one row of the result. */
typedef struct npuc_window_wide_params {
    int32_t arithmetic;
    npuc_wide_source input;
    int32_t weight_dtype;
    npuc_q8_axis y, x;
    int32_t channels;
    int32_t inner_first, inner_end; /* the columns of the result whose windows miss the padding */
    int32_t tile_pixels;
    npuc_formula formula;
} npuc_window_wide_params;

enum {
    NPUC_MOVED_BYTES = 4096,
    NPUC_TRANSPOSED_ROWS = 256
};

/* Arguments: from, to. Each line is `columns` neighbours, of which an item is NPUC_MOVED_BYTES. Or it is a
 * matrix to transpose, of which an item is 64 bytes of NPUC_TRANSPOSED_ROWS rows. */
typedef struct npuc_move_params {
    int32_t element_bytes, columns;
    npuc_index_map from_lines, to_lines;
    int32_t rows, from_row_stride, to_column_stride;
} npuc_move_params;

/* Arguments: bytes, 256 entries by their bits, result. An item is 64 bytes. */
typedef struct npuc_table_bytes_params {
    int32_t elements;
} npuc_table_bytes_params;

#endif
