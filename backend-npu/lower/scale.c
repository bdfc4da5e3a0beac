#include "backend-npu/lower/scale.h"

#include <math.h>

#include "base/checked.h"

static const double max_factor = 0x1p30;

static npuc_npu_scale convert(npuc_npu_lowering *lowering, double factor, int max_shift, double rounding)
{
    if (factor >= max_factor) {
        npuc_npu_set_verdict(lowering,
                             npuc_reject(NPUC_RULE_QUANTIZATION, "calibrate the output's range again",
                                         "its scales need a factor of %.3g; %s allows less than %.3g", factor,
                                         lowering->target_name, max_factor));
        return NPUC_NPU_UNIT_SCALE;
    }
    int exponent;
    (void)frexp(factor, &exponent);
    int shift = (int)npuc_min(31 - exponent, max_shift);
    uint32_t multiplier = (uint32_t)(ldexp(factor, shift) + rounding);
    if (multiplier == UINT32_C(1) << 31)
        return (npuc_npu_scale){multiplier / 2, shift - 1};
    return (npuc_npu_scale){multiplier, shift};
}

npuc_npu_scale npuc_npu_scale_nearest(npuc_npu_lowering *lowering, double factor, int max_shift)
{
    return convert(lowering, factor, max_shift, 0.5);
}

npuc_npu_scale npuc_npu_scale_above(npuc_npu_lowering *lowering, double factor)
{
    return convert(lowering, factor, NPUC_NPU_MAX_SHIFT, 1);
}

npuc_npu_scale npuc_npu_scale_above_for_double(npuc_npu_lowering *lowering, double factor)
{
    return convert(lowering, factor, factor >= 0x1p-8 ? 31 : NPUC_NPU_MAX_SHIFT, 1);
}
