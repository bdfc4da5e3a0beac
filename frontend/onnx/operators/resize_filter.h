/* frontend/onnx/operators/resize_filter.h: the kinds of Resize that the IR's operator lacks: cubic,
 * antialiased and cropping. Each axis becomes a gather of taps and a sum under constant weights. */
#ifndef NPUC_FRONTEND_ONNX_OPERATORS_RESIZE_FILTER_H
#define NPUC_FRONTEND_ONNX_OPERATORS_RESIZE_FILTER_H

#include "frontend/onnx/call.h"

typedef struct npuc_resize_filter {
    npuc_attrs attrs; /* of a resize, whose mode is linear if this one is cubic */
    bool is_cubic, antialiases, excludes_outside, crops;
    float cubic_a, extrapolation;
    float roi[NPUC_MAX_RANK][2]; /* for each axis, the first and last position of a crop, from 0 to 1 */
} npuc_resize_filter;

/* Of the call's first input. */
npuc_node *npuc_onnx_filter_resize(npuc_onnx_call *call, const npuc_resize_filter *filter);

#endif
