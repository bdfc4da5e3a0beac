/* backend-npu/lower/families.h: the lowering of each operator. Each works on the lowering's current node. */
#ifndef NPUC_BACKEND_NPU_LOWER_FAMILIES_H
#define NPUC_BACKEND_NPU_LOWER_FAMILIES_H

#include "backend-npu/lower/lowering.h"

void npuc_npu_lower_conv(npuc_npu_lowering *lowering);
void npuc_npu_lower_matmul(npuc_npu_lowering *lowering);
void npuc_npu_lower_max_pool(npuc_npu_lowering *lowering);
void npuc_npu_lower_average_pool(npuc_npu_lowering *lowering);
void npuc_npu_lower_reduce(npuc_npu_lowering *lowering);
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

#endif
