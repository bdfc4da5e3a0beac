/* backend-npu/lower/segments.h: fits the 512 straight segments of the hardware's 16-bit table to a function.
 */
#ifndef NPUC_BACKEND_NPU_LOWER_SEGMENTS_H
#define NPUC_BACKEND_NPU_LOWER_SEGMENTS_H

#include "backend-npu/lower/lookup.h"

/* A function of int16, sampled from INT16_MIN on, that is constant outside [low, high]. */
typedef struct npuc_npu_curve {
    const int16_t *values;
    int32_t low, high;
} npuc_npu_curve;

typedef struct npuc_npu_fit {
    npuc_npu_curve function;
    npuc_npu_segment *segments; /* NULL if memory ran out */
    int32_t offset, error;      /* The table's index is x + offset. The error is the worst on any input. */
} npuc_npu_fit;

static inline int32_t npuc_npu_curve_at(const npuc_npu_curve *function, int32_t x)
{
    return function->values[x - INT16_MIN];
}

/* With the best offset, and without the function's flat ends; or just as asked. */
npuc_npu_fit npuc_npu_fit_curve(npuc_npu_lowering *lowering, npuc_npu_curve function);
npuc_npu_fit npuc_npu_fit_at(npuc_npu_lowering *lowering, npuc_npu_curve function, int32_t offset);

/* What the hardware gives. */
int32_t npuc_npu_fitted_at(const npuc_npu_fit *part, int32_t x);

#endif
