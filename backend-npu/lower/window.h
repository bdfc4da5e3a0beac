/* backend-npu/lower/window.h: slides a window of any stride and dilation over images of any size, in as many
 * operations as the hardware's limits make necessary. */
#ifndef NPUC_BACKEND_NPU_LOWER_WINDOW_H
#define NPUC_BACKEND_NPU_LOWER_WINDOW_H

#include "backend-npu/lower/lowering.h"

enum {
    NPUC_NPU_MAX_STRIDE = 3,
    NPUC_NPU_MAX_PAD = 127,
};

typedef struct npuc_npu_slide {
    /* Its axes may exceed the hardware's limits. Their pad_after is ignored: the two sizes imply it. */
    npuc_npu_operation operation;
    npuc_npu_view input, result; /* [N, H, W, C] */
    /* For a pool: windows at the border shrink to their real elements, and so need no padding. */
    bool crops;
    /* Unless 0: each sum is multiplied by this over the number of taps. */
    double mean_factor;
} npuc_npu_slide;

/* Gives the views and axes the geometry of the node's window. A single spatial axis becomes the width.
 * Rejects what is not channels-last with one or two spatial axes. */
bool npuc_npu_slide_start(npuc_npu_lowering *lowering, npuc_npu_slide *slide);

/* The padding that the last window really uses. */
int64_t npuc_npu_used_pad_after(const npuc_npu_axis *axis, int64_t input_size, int64_t result_size);

/* Whether it is certain that every window holds a real element, which npuc_npu_slide_add requires. */
bool npuc_npu_slide_always_reads(const npuc_npu_slide *slide);

/* Rejects a window that is too large. */
void npuc_npu_slide_add(npuc_npu_lowering *lowering, const npuc_npu_slide *slide);

#endif
