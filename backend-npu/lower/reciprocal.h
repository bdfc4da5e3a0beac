/* backend-npu/lower/reciprocal.h: division by the sums of a softmax, which the hardware lacks. */
#ifndef NPUC_BACKEND_NPU_LOWER_RECIPROCAL_H
#define NPUC_BACKEND_NPU_LOWER_RECIPROCAL_H

#include "backend-npu/lower/lowering.h"

typedef struct npuc_npu_divisors {
    int bits;      /* Each is at least 2^bits, */
    int64_t range; /* and at most this many times that, which fits int32. */
    double error;  /* the relative error that a reciprocal may have */
} npuc_npu_divisors;

/* The relative error that npuc_npu_reciprocals does have; over the one asked for only if that is below 2^-32.
 */
double npuc_npu_reciprocal_error(const npuc_npu_divisors *known);

/* A new int32 tensor of numerator * 2^shift / sums, for a shift of its choice that is above 0. */
npuc_npu_view npuc_npu_reciprocals(npuc_npu_lowering *lowering, const npuc_npu_view *sums,
                                   const npuc_npu_divisors *known, double numerator, int *out_shift);

/* (a <mode> b) / 2^shift in a new int32 tensor, and an int32 constant for it. All have three axes. */
npuc_npu_view npuc_npu_compute(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, npuc_npu_view a,
                               npuc_npu_view b, int shift);
npuc_npu_view npuc_npu_number(npuc_npu_lowering *lowering, int32_t value);

#endif
