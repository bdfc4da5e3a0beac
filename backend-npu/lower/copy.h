/* backend-npu/lower/copy.h: moving, converting and filling views. Any strides will do. */
#ifndef NPUC_BACKEND_NPU_LOWER_COPY_H
#define NPUC_BACKEND_NPU_LOWER_COPY_H

#include "backend-npu/lower/lowering.h"

/* Gives `to` the real numbers of `from`. Exact if the scales agree, or if both have 8 bits and one shape. */
void npuc_npu_copy(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_view *to);

/* A dense copy in a new tensor. */
npuc_npu_view npuc_npu_gather(npuc_npu_lowering *lowering, const npuc_npu_view *from);

/* Copies `from`, which is dense, into `to` at the position `before`, and sets all around it to `fill`. */
void npuc_npu_copy_padded(npuc_npu_lowering *lowering, const npuc_npu_view *from, const int64_t *before,
                          int32_t fill, const npuc_npu_view *to);

#endif
