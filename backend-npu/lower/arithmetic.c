#include "backend-npu/lower/arithmetic.h"

#include <math.h>

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/scale.h"
#include "base/checked.h"

/* By how many steps of a sum the ratio of its operands' scales may be off, if that makes it faster. */
static const double slight_ratio_error = 1.0 / 64;

/* The view on the grid of `like`, in a new tensor unless it is on that grid already. */
static npuc_npu_view regrid(npuc_npu_lowering *lowering, const npuc_npu_view *view, const npuc_npu_view *like)
{
    if (npuc_npu_view_same_grid(view, like))
        return *view;
    npuc_npu_view copy = npuc_npu_plain_scratch(lowering, view, like->dtype);
    copy.scale = like->scale;
    copy.zero_point = like->zero_point;
    npuc_npu_copy(lowering, view, &copy);
    return copy;
}

npuc_npu_view npuc_npu_retyped_grid(const npuc_npu_view *view, npuc_dtype dtype)
{
    npuc_npu_view like = npuc_npu_view_plain(view, dtype);
    like.scale = view->scale;
    if (npuc_dtype_size(dtype) == npuc_dtype_size(view->dtype))
        like.zero_point = view->zero_point + like.min - (int32_t)npuc_dtype_describe(view->dtype)->min;
    return like;
}

npuc_npu_view npuc_npu_retype(npuc_npu_lowering *lowering, const npuc_npu_view *view, npuc_dtype dtype)
{
    npuc_npu_view like = npuc_npu_retyped_grid(view, dtype);
    return regrid(lowering, view, &like);
}

npuc_npu_view npuc_npu_unclamped_scratch(npuc_npu_lowering *lowering, const npuc_npu_view *like)
{
    npuc_npu_view whole = npuc_npu_retyped_grid(like, like->dtype);
    return npuc_npu_scratch(lowering, &whole);
}

/* The hardware wants both operands in one type. Of two 8-bit types, the smaller operand changes. Vela makes a
 * 16-bit result only of signed operands. */
static void unify_types(npuc_npu_lowering *lowering, npuc_npu_view operands[2], npuc_dtype result)
{
    int changed = npuc_npu_view_elements(&operands[1]) <= npuc_npu_view_elements(&operands[0]);
    npuc_dtype dtype = operands[changed].dtype == NPUC_I16 ? NPUC_I16 : operands[!changed].dtype;
    if (dtype == NPUC_U8 && result == NPUC_I16)
        dtype = NPUC_I8;
    for (int i = 0; i < 2; i++)
        operands[i] = npuc_npu_retype(lowering, &operands[i], dtype);
}

typedef struct fraction {
    int64_t numerator, denominator;
} fraction;

/* The last convergent of a ratio from 0 to 1 whose denominator is at most `limit`. */
static fraction approximate(double ratio, int64_t limit)
{
    fraction before = {1, 0}, best = {0, 1};
    for (double rest = ratio; rest * (double)limit > 1;) {
        int64_t term = (int64_t)(1 / rest);
        fraction next = {term * best.numerator + before.numerator,
                         term * best.denominator + before.denominator};
        if (next.denominator > limit)
            break;
        before = best;
        best = next;
        rest = 1 / rest - (double)term;
    }
    return best;
}

/* Multiplying each operand by a 16-bit integer takes two thirds of the time of scaling one in full. */
static bool scale_by_integers(npuc_npu_lowering *lowering, npuc_npu_operation *operation,
                              const npuc_npu_view operands[2], int fine, const npuc_npu_view *result)
{
    int64_t magnitudes = npuc_npu_view_magnitude(&operands[0]) + npuc_npu_view_magnitude(&operands[1]);
    double coarse = operands[!fine].scale, ratio = operands[fine].scale / coarse;
    fraction near = approximate(ratio, npuc_min(INT16_MAX, INT32_MAX / magnitudes));
    double error = fabs((double)near.numerator / (double)near.denominator - ratio) *
                   (double)npuc_npu_view_magnitude(&operands[fine]) * coarse / result->scale;
    if (error > slight_ratio_error)
        return false;
    operation->operand_scale.multiplier = (uint32_t)(fine == 0 ? near.numerator : near.denominator);
    operation->second_factor = (uint16_t)(fine == 0 ? near.denominator : near.numerator);
    operation->scale =
        npuc_npu_scale_above_for_double(lowering, coarse / (double)near.denominator / result->scale);
    return true;
}

/* Otherwise the operand with the coarser scale is shifted left, and the other is scaled to match it. */
static void scale_sum(npuc_npu_lowering *lowering, npuc_npu_operation *operation,
                      const npuc_npu_view operands[2], const npuc_npu_view *result)
{
    bool scales_first = operands[0].scale < operands[1].scale;
    if (scale_by_integers(lowering, operation, operands, !scales_first, result))
        return;
    int headroom = operands[0].dtype == NPUC_I16 ? 15 : 20;
    double coarse = operands[scales_first].scale, fine = operands[!scales_first].scale;
    double unit = ldexp(coarse, 1 - headroom);
    if (unit > result->scale)
        npuc_npu_set_verdict(lowering,
                             npuc_reject(NPUC_RULE_ACCURACY, "calibrate the output's range again",
                                         "an input's scale is %.3g times the output's; %s allows at most %d",
                                         coarse / result->scale, lowering->target_name, 1 << (headroom - 1)));
    operation->operand_scaling = scales_first ? NPUC_ETHOS_SCALE_A : NPUC_ETHOS_SCALE_B;
    operation->operand_scale = npuc_npu_scale_nearest(lowering, fine / unit, NPUC_NPU_MAX_SHIFT - headroom);
    operation->scale = npuc_npu_scale_above_for_double(lowering, unit / result->scale);
}

/* Vela's elementwise results have the operands' type, or go from one signed type to the other. */
npuc_npu_view npuc_npu_combined_view(npuc_npu_lowering *lowering, npuc_dtype operands,
                                     const npuc_npu_view *result)
{
    if (result->dtype == NPUC_I16 || (operands == NPUC_U8) == (result->dtype == NPUC_U8))
        return *result;
    npuc_npu_view retyped = npuc_npu_retyped_grid(result, operands == NPUC_U8 ? NPUC_U8 : NPUC_I8);
    return npuc_npu_scratch(lowering, &retyped);
}

/* Rounding keeps the order of numbers, so it may as well come before the choice. */
static void choose(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                   const npuc_npu_view operands[2], npuc_npu_view result)
{
    npuc_npu_view a = regrid(lowering, &operands[0], &result), b = regrid(lowering, &operands[1], &result);
    a.zero_point = b.zero_point = result.zero_point = 0;
    npuc_npu_arithmetic(lowering, mode, &a, &b, 0, &result);
}

void npuc_npu_combine(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                      const npuc_npu_view operands[2], const npuc_npu_view *result)
{
    if (npuc_npu_is_choice(mode)) {
        choose(lowering, mode, operands, *result);
        return;
    }
    npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_ELEMENTWISE, mode);
    npuc_npu_view alike[] = {operands[0], operands[1]};
    unify_types(lowering, alike, result->dtype);
    if (npuc_npu_is_sum(mode))
        scale_sum(lowering, &operation, alike, result);
    else
        operation.scale = npuc_npu_scale_above_for_double(lowering, (double)alike[0].scale * alike[1].scale /
                                                                        result->scale);
    npuc_npu_view written = npuc_npu_combined_view(lowering, alike[0].dtype, result);
    npuc_npu_pointwise(lowering, &operation, &alike[0], &alike[1], &written);
    if (written.tensor != result->tensor)
        npuc_npu_copy(lowering, &written, result);
}

void npuc_npu_scale_words(npuc_npu_lowering *lowering, const npuc_npu_view *words, double factor,
                          const npuc_npu_view *result)
{
    /* With 32-bit operands the hardware applies only the scale's shift. */
    npuc_npu_scale scale = npuc_npu_scale_above(lowering, factor);
    npuc_npu_view multiplier = npuc_npu_scalar(lowering, words, (int32_t)scale.multiplier);
    npuc_npu_view written = npuc_npu_combined_view(lowering, NPUC_I32, result);
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_MUL, words, &multiplier, scale.shift, &written);
    if (written.tensor != result->tensor)
        npuc_npu_copy(lowering, &written, result);
}
