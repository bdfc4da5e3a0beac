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

    int32_t bias;
    float real_bias, multiplier;
} npuc_cpu_filter;

typedef struct npuc_cpu_convolution {
    const npuc_node *input;
    const npuc_node *late_zero_point; /* NULL unless the input's zero point is computed at run time */
    const npuc_node *residual;        /* NULL unless an add has been fused */
    const npuc_node *result;
    const npuc_node *transposed; /* the conv_transpose whose phases this computes, or NULL */
    npuc_cpu_place staging;      /* If it has a slot, the result goes there and not to the node's. */
    npuc_q8_image image;
    npuc_q8_epilogue epilogue;
    int32_t groups, group_inputs, group_outputs, taps;
    npuc_q8_groups input_groups, result_groups;
    npuc_cpu_filter *filters;
    int32_t largest_weight;      /* the greatest magnitude of an npuc_cpu_filter_weight */
    bool has_weight_zero_points; /* Otherwise they are all 0, because every number fits int8. */
} npuc_cpu_convolution;

/* Describes a conv, conv_transpose or matmul in `arena`, or yields NULL if it does not have this form. Both
 * operands need grids. Without one, the result is float32 or, if its type says so, the sums themselves. */
NPUC_MUST_USE npuc_status npuc_cpu_convolution_describe(npuc_arena *arena, const npuc_node *node,
                                                        npuc_cpu_convolution **out_convolution,
                                                        npuc_error *err);

/* Sets the form and the integers of a node's result. False if the kernels cannot write it. */
bool npuc_cpu_describe_result(const npuc_node *node, npuc_q8_epilogue *epilogue);

/* Whether the kernels can scale sums up to this magnitude for a node's result, alike on every level. */
bool npuc_cpu_can_scale(const npuc_node *node, double largest_sum, float multiplier, float real_bias);

/* With the kernel that suits it best. */
NPUC_MUST_USE npuc_status npuc_cpu_convolution_lower(npuc_cpu_lowering *lowering,
                                                     const npuc_cpu_convolution *conv);

/* A transposed convolution is an ordinary one with outputs of its own for each phase of the stride. The first
 * function makes that node in `arena`, outside any graph, or yields NULL. The second sorts its results. */
NPUC_MUST_USE npuc_status npuc_cpu_split_phases(npuc_arena *arena, const npuc_node *node,
                                                const npuc_node **out_conv, npuc_error *err);
NPUC_MUST_USE npuc_status npuc_cpu_lower_phases(npuc_cpu_lowering *lowering,
                                                const npuc_cpu_convolution *conv);

/* How a kernel lays out the output channels: in runs that each take a whole number of vectors. */
typedef struct npuc_cpu_channel_layout {
    npuc_q8_dot dot;
    int32_t run_channels, run_vectors;
    bool keeps_weight_zero_points; /* in the products, to take them off afterwards */
} npuc_cpu_channel_layout;

/* Adds the other arguments to a step that has its kernel and its weights, and emits it. */
NPUC_MUST_USE npuc_status npuc_cpu_convolution_emit(npuc_cpu_lowering *lowering,
                                                    const npuc_cpu_convolution *conv,
                                                    npuc_cpu_channel_layout layout, npuc_cpu_step *step);

/* For a kernel's parameters: without the numbers that it takes as arguments, so that layers can share it. */
npuc_q8_image npuc_cpu_shared_image(const npuc_cpu_convolution *conv);
npuc_q8_epilogue npuc_cpu_shared_epilogue(const npuc_cpu_convolution *conv);

/* One byte: that of `late` or, if that is NULL, a constant. */
NPUC_MUST_USE npuc_status npuc_cpu_place_zero_point(npuc_cpu_lowering *lowering, const npuc_node *late,
                                                    int32_t constant, npuc_cpu_place *out_place);

/* Sets all arguments but the weights and the channels. */
NPUC_MUST_USE npuc_status npuc_cpu_convolution_place(npuc_cpu_lowering *lowering,
                                                     const npuc_cpu_convolution *conv, npuc_cpu_step *step);

/* What each sum of stored weights must be multiplied by, to make up for the input's zero point. */
int32_t npuc_cpu_offset_factor(const npuc_cpu_convolution *conv, npuc_q8_dot dot);

int32_t npuc_cpu_convolution_outputs(const npuc_cpu_convolution *conv);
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
NPUC_MUST_USE npuc_status npuc_cpu_lower_gemm(npuc_cpu_lowering *lowering, const npuc_cpu_convolution *conv);

/* The matrix-product kernel's parameters, and all of its step but the arguments. Does not read the filters.
 */
void npuc_cpu_plan_gemm(const npuc_cpu_convolution *conv, const npuc_cpu_tuning *tuning,
                        npuc_gemm_q8_params *out_params, npuc_cpu_step *out_step);

#endif
