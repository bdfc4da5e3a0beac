/* backend-npu/lower/own_filter.h: filters whose weights a lowering writes itself. */
#ifndef NPUC_BACKEND_NPU_LOWER_OWN_FILTER_H
#define NPUC_BACKEND_NPU_LOWER_OWN_FILTER_H

#include "backend-npu/lower/window.h"

/* The parts of a filter that its maker fills. All start as zeros. */
typedef struct npuc_npu_blank_filter {
    uint8_t *weights; /* [output][input][row][column] */
    int32_t *zero_points;
    npuc_npu_channel *channels;
} npuc_npu_blank_filter;

/* Gives a convolution, plain or depthwise, a new filter of its shape. Returns false if the node is rejected.
 */
bool npuc_npu_filter_start(npuc_npu_lowering *lowering, npuc_npu_slide *slide, npuc_dtype dtype,
                           npuc_npu_blank_filter *out_blank);

/* Gives it weights that copy each element of a window to an output of its own. In memory order the elements
 * are seen as a matrix of so many rows, and the outputs are its transpose. Both views have one grid. */
void npuc_npu_filter_copying(npuc_npu_lowering *lowering, npuc_npu_slide *slide, int64_t rows);

#endif
