/* backend-npu/lower/convolution.h: products with constant weights, which are the second operand of the
 * lowering's node; a third is the bias. Other lowerings put a stand-in there to bring their own. */
#ifndef NPUC_BACKEND_NPU_LOWER_CONVOLUTION_H
#define NPUC_BACKEND_NPU_LOWER_CONVOLUTION_H

#include "backend-npu/lower/window.h"

/* The slide has its views and axes; the node's window gives the groups. */
void npuc_npu_convolve(npuc_npu_lowering *lowering, npuc_npu_slide slide);

/* Multiplies each row of the dense input by one matrix, for the dense result. */
void npuc_npu_multiply_by_weights(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                                  const npuc_npu_view *result);

/* The height of an image that holds `rows` pixels and is as square as may be, which allows large blocks. */
int64_t npuc_npu_image_height(int64_t rows);

#endif
