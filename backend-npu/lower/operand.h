/* backend-npu/lower/operand.h: the constant operand of an elementwise operator, which may be float or lie on
 * any grid. */
#ifndef NPUC_BACKEND_NPU_LOWER_OPERAND_H
#define NPUC_BACKEND_NPU_LOWER_OPERAND_H

#include "backend-npu/lower/lowering.h"

typedef struct npuc_npu_constant_operand {
    const npuc_use *use;
    bool inverted; /* It stands for the reciprocals of its elements. */
    double limit;  /* Floats beyond this saturate the result as surely as the limit itself does. */
} npuc_npu_constant_operand;

double npuc_npu_constant_real(const npuc_npu_constant_operand *operand, int64_t index);

/* Finds the largest magnitude, and rejects the node if that is not finite. */
bool npuc_npu_measure_constant(npuc_npu_lowering *lowering, const npuc_npu_constant_operand *operand,
                               double *out_largest);

/* Gives the constant the type of the other operand or, if that is too coarse, 16 bits. */
bool npuc_npu_quantize_constant(npuc_npu_lowering *lowering, const npuc_npu_constant_operand *operand,
                                npuc_ethos_elementwise_mode mode, const npuc_npu_view *other,
                                const npuc_npu_view *result, npuc_npu_view *out_view);

/* result = x <mode> constant, or the reverse, as a depthwise convolution. Returns false, and does
 * nothing, unless the constant lies along the channels and that is the faster or more exact way. */
bool npuc_npu_apply_by_channel(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                               const npuc_npu_view *x, bool constant_first,
                               const npuc_npu_constant_operand *operand, const npuc_npu_view *result);

#endif
