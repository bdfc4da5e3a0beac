/* backend-npu/lower/slope.h: tables that are really a product, an Abs or a LeakyRelu. The hardware computes
 * those in up to half the time of a look-up, and with no table to load. */
#ifndef NPUC_BACKEND_NPU_LOWER_SLOPE_H
#define NPUC_BACKEND_NPU_LOWER_SLOPE_H

#include "backend-npu/lower/lowering.h"

/* Lowers a table between plain views of one type as such an operation, which is exact on 8 bits and within a
 * step on 16. `values` has an entry for each integer of the type. Returns false, and does nothing, if none
 * fits. */
bool npuc_npu_lower_as_slope(npuc_npu_lowering *lowering, const int16_t *values, const npuc_npu_view *input,
                             const npuc_npu_view *result);

#endif
