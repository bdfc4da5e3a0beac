/* backend-npu/lower/wrapping.h: int32 arithmetic modulo 2^32. The hardware saturates a product, and what it
 * does when a sum overflows is unknown, so this works on 16-bit halves and no step overflows. */
#ifndef NPUC_BACKEND_NPU_LOWER_WRAPPING_H
#define NPUC_BACKEND_NPU_LOWER_WRAPPING_H

#include "backend-npu/lower/lowering.h"

/* result = a <mode> b for ADD, SUB or MUL, on plain int32 views. The operands broadcast. */
void npuc_npu_wrapping(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, const npuc_npu_view *a,
                       const npuc_npu_view *b, const npuc_npu_view *result);

/* The same in one operation, for a result that is known to fit. */
void npuc_npu_unwrapped(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, const npuc_npu_view *a,
                        const npuc_npu_view *b, const npuc_npu_view *result);

#endif
