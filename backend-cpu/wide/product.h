/* backend-cpu/wide/product.h: a convolution, matrix product or pool of floats or 16-bit integers, in the one
 * form from which its kernels are set up. Which kernel it gets does not depend on the CPU level. */
#ifndef NPUC_BACKEND_CPU_WIDE_PRODUCT_H
#define NPUC_BACKEND_CPU_WIDE_PRODUCT_H

#include "backend-cpu/wide/schedule.h"

typedef struct npuc_wide_product {
    const npuc_node *node;
    npuc_wide_arithmetic arithmetic;
    npuc_strided input, weights;           /* A matrix product's are [..., M, K] and [..., K, N]. */
    bool packs_weights;                    /* They are constant, and the same for every batch. */
    npuc_q8_image image;                   /* of a window operator */
    int32_t groups, inputs, outputs, taps; /* the last three for one group */
} npuc_wide_product;

/* Returns false if no wide kernel can compute the node. */
bool npuc_wide_product_describe(const npuc_node *node, npuc_wide_product *out_product);

/* Has a matrix product read one of its operands, a view, where that view's own operand lies, if it can. */
bool npuc_wide_product_look_through(npuc_wide_product *product, const npuc_node *view);

/* Adds what follows the sums: their scale, the bias, and the rounding of the result. */
void npuc_wide_product_express(const npuc_wide_product *product, npuc_expression *e);

/* How an operand is read. Integer arithmetic leaves the scale to the formula. */
npuc_wide_source npuc_wide_product_source(const npuc_wide_product *product, size_t operand);

/* Constant weights less their zero points: integers for integer arithmetic, and otherwise floats. */
typedef struct npuc_wide_weights {
    npuc_dtype dtype;
    const uint8_t *data;                               /* at any alignment */
    int64_t group_stride, output_stride, input_stride; /* Taps are neighbours. */
} npuc_wide_weights;

NPUC_MUST_USE npuc_status npuc_wide_weights_read(npuc_cpu_lowering *lowering,
                                                 const npuc_wide_product *product,
                                                 npuc_wide_weights *out_weights);

/* Copies `count` weights, with distances in elements. */
void npuc_wide_weights_copy(const npuc_wide_weights *weights, int64_t first, int64_t from_stride, void *to,
                            int64_t to_stride, int64_t count);

/* The most accumulators of 16 lanes that leave a tile enough registers for its operands. */
int32_t npuc_wide_tile_sums(const npuc_cpu_lowering *lowering);

/* Cuts rows into tiles of at most `tile_rows`, and those into panels of about `panel_rows` at most. */
npuc_wide_tiling npuc_wide_cut_rows(int64_t rows, int64_t tile_rows, int64_t panel_rows);

/* The matrix-product kernel takes every product, and the other two those that suit them. */
bool npuc_wide_suits_window(const npuc_wide_product *product);
bool npuc_wide_suits_winograd(const npuc_wide_product *product);

typedef npuc_status npuc_wide_product_lowering(npuc_cpu_lowering *lowering, const npuc_wide_product *product,
                                               const npuc_schedule *schedule);
npuc_wide_product_lowering npuc_wide_lower_gemm, npuc_wide_lower_window, npuc_wide_lower_winograd;

#endif
