/* backend-npu/lower/filter.h: checks the weights and bias of a convolution or matrix product, and works out
 * each output channel's integer bias and scale. Weights are read only if an overflow cannot be ruled out
 * without them. */
#ifndef NPUC_BACKEND_NPU_LOWER_FILTER_H
#define NPUC_BACKEND_NPU_LOWER_FILTER_H

#include "backend-npu/lower/lowering.h"

/* Whether an operand is fit to be weights whose outputs lie along this axis. */
bool npuc_npu_accepts_weights(npuc_npu_lowering *lowering, const npuc_use *weights, int output_axis);

/* The filter of the node, whose second operand holds the weights, with outputs along `output_axis`, and whose
 * third, if any, is the bias. `shape` gives the sizes and strides. NULL if the node is rejected. If the bias
 * needs it, `*input` becomes a 16-bit copy. */
const npuc_npu_filter *npuc_npu_filter_create(npuc_npu_lowering *lowering, const npuc_npu_filter *shape,
                                              int output_axis, npuc_npu_view *input,
                                              const npuc_npu_view *result);

/* NATURAL where Vela is seen to use it. With uint8 it is not, and the filter's scales then suit DOUBLE. */
npuc_ethos_rounding npuc_npu_filter_rounding(const npuc_npu_view *input, const npuc_npu_view *result);

#endif
