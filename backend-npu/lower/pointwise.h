/* backend-npu/lower/pointwise.h: operations that work element by element, on views of any rank and size.
 * The hardware has three axes of limited length, so one call can yield many operations. */
#ifndef NPUC_BACKEND_NPU_LOWER_POINTWISE_H
#define NPUC_BACKEND_NPU_LOWER_POINTWISE_H

#include "backend-npu/lower/lowering.h"

/* An operation without a window or any scaling, and without its maps. */
npuc_npu_operation npuc_npu_plain_operation(npuc_ethos_code code, int mode);

/* Applies `operation` all over `result`. The views have one rank, and operands broadcast along axes of size 1
 * or stride 0. `b` is NULL for an operation with one operand. */
void npuc_npu_pointwise(npuc_npu_lowering *lowering, const npuc_npu_operation *operation,
                        const npuc_npu_view *a, const npuc_npu_view *b, const npuc_npu_view *result);

/* result = (a <mode> b) / 2^shift on the integers less their zero points; ties round upward. */
void npuc_npu_arithmetic(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                         const npuc_npu_view *a, const npuc_npu_view *b, int shift,
                         const npuc_npu_view *result);

#endif
