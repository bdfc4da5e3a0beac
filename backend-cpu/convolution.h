/* backend-cpu/convolution.h: an 8-bit convolution, or a product with a constant matrix, in the one form from
 * which the three kernels for it are set up. Whether a node has this form does not depend on the CPU level,
 * and all three kernels give the same bits. Private to this folder. */
#ifndef NPUC_BACKEND_CPU_CONVOLUTION_H
#define NPUC_BACKEND_CPU_CONVOLUTION_H

#include "backend-cpu/lowering.h"
#include "backend-cpu/q8.h"

/* The weights of one output channel. Each stands for the number (int8_t)(byte - shift) - zero_point. */
typedef struct npuc_cpu_filter {
    const uint8_t *bytes; /* [group_inputs][window y][window x] */
    uint8_t shift;
    int8_t zero_point;
    int64_t positive_sum, negative_sum; /* of the numbers' magnitudes */

    int32_t bias; /* A kernel may add a term of its own, modulo 2^32. */
    float real_bias, multiplier;
} npuc_cpu_filter;

typedef struct npuc_cpu_convolution {
    const npuc_node *input;
    const npuc_node *residual; /* NULL unless an add has been fused */
    const npuc_node *result;
    npuc_q8_image image;
    npuc_q8_epilogue epilogue;
    int32_t groups, group_inputs, group_outputs, taps;
    npuc_cpu_filter *filters;
    bool has_weight_zero_points; /* Otherwise they are all 0, because every number fits int8. */
} npuc_cpu_convolution;

/* Describes a conv or matmul in the lowering's scratch arena, or yields NULL if it does not have this form.
 */
NPUC_MUST_USE npuc_status npuc_cpu_convolution_describe(npuc_cpu_lowering *lowering, const npuc_node *node,
                                                        npuc_cpu_convolution **out_convolution);

/* How a kernel lays out the output channels: in runs that each take a whole number of vectors. */
typedef struct npuc_cpu_channel_layout {
    int32_t depth; /* of the kernel's dot */
    int32_t run_channels, run_vectors;
} npuc_cpu_channel_layout;

/* Adds the other arguments to a step that has its kernel and its weights, and emits it. */
NPUC_MUST_USE npuc_status npuc_cpu_convolution_emit(npuc_cpu_lowering *lowering,
                                                    const npuc_cpu_convolution *conv,
                                                    npuc_cpu_channel_layout layout, npuc_cpu_step *step);

/* The depth of the fastest dot that can take these weights. */
int32_t npuc_cpu_convolution_depth(const npuc_cpu_convolution *conv, const npuc_cpu_tuning *tuning);
int64_t npuc_cpu_convolution_pixels(const npuc_cpu_convolution *conv);

static inline int8_t npuc_cpu_filter_weight(const npuc_cpu_filter *filter, size_t index)
{
    return (int8_t)(uint8_t)(filter->bytes[index] - filter->shift);
}

/* The matrix-product kernel takes every convolution, and the other two those that suit them. */
bool npuc_cpu_suits_depthwise(const npuc_cpu_convolution *conv, const npuc_cpu_tuning *tuning);
bool npuc_cpu_suits_winograd(const npuc_cpu_convolution *conv, const npuc_cpu_tuning *tuning);
NPUC_MUST_USE npuc_status npuc_cpu_lower_depthwise(npuc_cpu_lowering *lowering,
                                                   const npuc_cpu_convolution *conv);
NPUC_MUST_USE npuc_status npuc_cpu_lower_winograd(npuc_cpu_lowering *lowering,
                                                  const npuc_cpu_convolution *conv);
NPUC_MUST_USE npuc_status npuc_cpu_lower_gemm(npuc_cpu_lowering *lowering, npuc_cpu_convolution *conv);

#endif
