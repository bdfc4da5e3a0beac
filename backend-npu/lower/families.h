/* backend-npu/lower/families.h: the lowering of each operator. Each works on the lowering's current node. */
#ifndef NPUC_BACKEND_NPU_LOWER_FAMILIES_H
#define NPUC_BACKEND_NPU_LOWER_FAMILIES_H

#include "backend-npu/lower/lowering.h"

void npuc_npu_lower_conv(npuc_npu_lowering *lowering);
void npuc_npu_lower_conv_transpose(npuc_npu_lowering *lowering);
void npuc_npu_lower_matmul(npuc_npu_lowering *lowering);
void npuc_npu_lower_max_pool(npuc_npu_lowering *lowering);
void npuc_npu_lower_average_pool(npuc_npu_lowering *lowering);
void npuc_npu_lower_sum(npuc_npu_lowering *lowering);
void npuc_npu_lower_extreme(npuc_npu_lowering *lowering);
void npuc_npu_lower_search(npuc_npu_lowering *lowering);
void npuc_npu_lower_binary(npuc_npu_lowering *lowering);
void npuc_npu_lower_table(npuc_npu_lowering *lowering);
void npuc_npu_lower_unary(npuc_npu_lowering *lowering);
void npuc_npu_lower_softmax(npuc_npu_lowering *lowering);
void npuc_npu_lower_resize(npuc_npu_lowering *lowering);
void npuc_npu_lower_requantize(npuc_npu_lowering *lowering);
void npuc_npu_lower_reshape(npuc_npu_lowering *lowering);
void npuc_npu_lower_view(npuc_npu_lowering *lowering);
void npuc_npu_lower_concat(npuc_npu_lowering *lowering);
void npuc_npu_lower_pad(npuc_npu_lowering *lowering);
void npuc_npu_lower_repeating_pad(npuc_npu_lowering *lowering);
void npuc_npu_lower_gather(npuc_npu_lowering *lowering);
void npuc_npu_lower_cast(npuc_npu_lowering *lowering);

/* For plain integers of 32 or 64 bits: reshapes and views, and arithmetic. */
bool npuc_npu_yields_wide_integers(const npuc_node *node);
void npuc_npu_lower_wide_move(npuc_npu_lowering *lowering);
void npuc_npu_lower_wide_binary(npuc_npu_lowering *lowering);

/* Whether the hardware has this function of two operands, and as which mode. */
bool npuc_npu_binary_mode(npuc_binary function, npuc_ethos_elementwise_mode *out_mode);

/* Rejects a matrix product that would lower, but that the target leaves to its CPU for speed. */
npuc_verdict npuc_npu_check_product_speed(const npuc_target *target, const npuc_node *node);

#endif
