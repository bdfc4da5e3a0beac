#include "backend-npu/lower/slope.h"

#include <math.h>
#include <stdlib.h>

#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/scale.h"
#include "base/checked.h"

typedef struct function {
    const int16_t *values;
    int32_t first, last; /* inputs */
    int32_t least, most; /* results, which may be clamped */
    double half;         /* how far a result may lie from the line */
} function;

/* The slope with which the mode gives the function, if `zero` is the input's zero point; or 0. */
static double find_slope(const function *f, npuc_ethos_elementwise_mode mode, int32_t zero)
{
    int32_t base = f->values[zero - f->first];
    double low = 0x1p-16, high = 0x1p16;
    for (int32_t x = f->first; x <= f->last && low < high; x++) {
        int32_t y = f->values[x - f->first], distance = mode == NPUC_ETHOS_ABS ? abs(x - zero) : x - zero;
        if (mode == NPUC_ETHOS_LRELU && distance >= 0 && y != npuc_min(base + distance, f->most))
            return 0;
        if (distance == 0 || (mode == NPUC_ETHOS_LRELU && distance > 0))
            continue;
        double below = (y == f->least ? -INFINITY : y - base - f->half) / distance;
        double above = (y == f->most ? INFINITY : y - base + f->half) / distance;
        low = fmax(low, fmin(below, above));
        high = fmin(high, fmax(below, above));
    }
    return low < high ? (low + high) / 2 : 0;
}

static void add_slope(npuc_npu_lowering *lowering, const function *f, npuc_ethos_elementwise_mode mode,
                      double slope, npuc_npu_view input, npuc_npu_view result)
{
    npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_ELEMENTWISE, mode);
    operation.scale = npuc_npu_scale_nearest(lowering, slope, 31); /* so that it rounds once */
    result.zero_point = f->values[input.zero_point - f->first];
    result.min = f->least;
    result.max = f->most;
    npuc_npu_view one = npuc_npu_scalar(lowering, &input, 1);
    npuc_npu_pointwise(lowering, &operation, &input, mode == NPUC_ETHOS_MUL ? &one : NULL, &result);
    lowering->error_bound = f->half > 0.5;
}

bool npuc_npu_lower_as_slope(npuc_npu_lowering *lowering, const int16_t *values, const npuc_npu_view *input,
                             const npuc_npu_view *result)
{
    bool is_wide = input->dtype == NPUC_I16;
    /* The reference's float32 rounds some 16-bit results the other way. */
    function f = {values, input->min, input->max, INT32_MAX, INT32_MIN, is_wide ? 0.52 : 0.4999};
    for (int32_t i = 0; i <= f.last - f.first; i++) {
        f.least = (int32_t)npuc_min(f.least, values[i]);
        f.most = (int32_t)npuc_max(f.most, values[i]);
    }
    if (f.least == f.most)
        return false;
    /* Vela has Abs only on signed types, and LeakyRelu only on 16 bits. */
    const npuc_ethos_elementwise_mode modes[] = {NPUC_ETHOS_MUL, NPUC_ETHOS_ABS, NPUC_ETHOS_LRELU};
    for (int i = 0; i < (is_wide ? 3 : input->dtype == NPUC_I8 ? 2 : 1); i++)
        for (int32_t zero = is_wide ? 0 : f.first; zero <= (is_wide ? 0 : f.last); zero++) {
            double slope = find_slope(&f, modes[i], zero);
            if (slope == 0)
                continue;
            npuc_npu_view centred = *input;
            centred.zero_point = zero;
            add_slope(lowering, &f, modes[i], slope, centred, *result);
            return true;
        }
    return false;
}
