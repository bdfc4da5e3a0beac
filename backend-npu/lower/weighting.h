/* backend-npu/lower/weighting.h: weighted sums that are not convolutions in the model. The MAC array adds and
 * scales faster than the pooling and elementwise units do, and has a scale for each channel. */
#ifndef NPUC_BACKEND_NPU_LOWER_WEIGHTING_H
#define NPUC_BACKEND_NPU_LOWER_WEIGHTING_H

#include "backend-npu/lower/window.h"

typedef struct npuc_npu_own_weights {
    const uint8_t
        *bytes; /* [output][input][row][column], or without the outputs if those are alike; NULL for ones */
    int32_t zero_point;
    bool differ_by_output;
} npuc_npu_own_weights;

/* A convolution or depthwise convolution of one tap between two views of any rank from 2, both dense. */
npuc_npu_slide npuc_npu_slide_over_rows(npuc_ethos_code code, const npuc_npu_view *input,
                                        const npuc_npu_view *result);

/* Gives a filter to a slide that has its code, axes and views. Every channel gets `factor` and no bias.
 * Returns the channels for the caller to change, or NULL if the node is rejected. Ties go away from zero. */
npuc_npu_channel *npuc_npu_give_filter(npuc_npu_lowering *lowering, npuc_npu_slide *slide,
                                       npuc_npu_own_weights weights, double factor);

/* The same with weights of 1. */
void npuc_npu_give_summing_filter(npuc_npu_lowering *lowering, npuc_npu_slide *slide, double factor);

/* A scale for one channel of such a filter. */
npuc_npu_scale npuc_npu_own_scale(npuc_npu_lowering *lowering, const npuc_npu_slide *slide, double factor);

#endif
