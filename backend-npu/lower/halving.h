/* backend-npu/lower/halving.h: reductions that combine the two halves of an axis until one element is left.
 * They have no limit on its length, and unlike a pool they are fast along the last axis too. */
#ifndef NPUC_BACKEND_NPU_LOWER_HALVING_H
#define NPUC_BACKEND_NPU_LOWER_HALVING_H

#include "backend-npu/lower/lowering.h"

/* Both work on plain integers, and reduce the middle axis of a view [outer, length, inner] whose last
 * axis is dense. */

/* The minimum or maximum, for the dense `result` of the same type. */
void npuc_npu_find_extremes(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                            npuc_npu_view input, const npuc_npu_view *result);

/* The sums of 32-bit integers, which must not overflow. */
npuc_npu_view npuc_npu_sum_words(npuc_npu_lowering *lowering, npuc_npu_view words);

#endif
