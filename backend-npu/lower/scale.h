/* backend-npu/lower/scale.h: real factors as the hardware's multiplier and shift. */
#ifndef NPUC_BACKEND_NPU_LOWER_SCALE_H
#define NPUC_BACKEND_NPU_LOWER_SCALE_H

#include "backend-npu/lower/lowering.h"

enum {
    NPUC_NPU_MAX_SHIFT = 63
};

#define NPUC_NPU_UNIT_SCALE ((npuc_npu_scale){1, 0})

/* All reject the node if the factor, which must be above 0, is too large. */

/* The nearest scale whose shift is at most `max_shift`. */
npuc_npu_scale npuc_npu_scale_nearest(npuc_npu_lowering *lowering, double factor, int max_shift);

/* The next scale above the factor. It moves a product that would be a tie just off it, so that ties go away
 * from zero even under NATURAL rounding, which would send them all upward. */
npuc_npu_scale npuc_npu_scale_above(npuc_npu_lowering *lowering, double factor);

/* The same for DOUBLE rounding. With a shift over 31 that pushes results away from zero by 2^(30 - shift)
 * steps, so the shift is kept at 31 unless it would be large enough for this not to matter. */
npuc_npu_scale npuc_npu_scale_above_for_double(npuc_npu_lowering *lowering, double factor);

#endif
