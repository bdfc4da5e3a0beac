/* ArgMax and ArgMin. Each element becomes a 16-bit key that holds its index, such that the greatest key is
 * that of the first extreme. The index is then written as the four 16-bit parts of an int64. */
#include "backend-npu/lower/arithmetic.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/halving.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/weighting.h"

enum {
    SHORT_LENGTH = 128,
    INDEX_PARTS = 4,
};

/* key = +-256 * x + 127 - index, for bytes along the last axis. The largest weight is 255, so the scale makes
 * up the rest; that moves a bias of under 128 by less than a half. */
static npuc_npu_view byte_keys(npuc_npu_lowering *lowering, npuc_npu_view x, bool finds_least)
{
    static const uint8_t plus = UINT8_MAX, minus = 0;
    npuc_npu_view keys = npuc_npu_plain_scratch(lowering, &x, NPUC_I16);
    x.zero_point = x.min + 128 - finds_least;
    npuc_npu_slide slide = npuc_npu_slide_over_rows(NPUC_ETHOS_OP_DEPTHWISE, &x, &keys);
    const npuc_npu_own_weights weights = {finds_least ? &minus : &plus, finds_least ? UINT8_MAX : 0};
    npuc_npu_channel *channels = npuc_npu_give_filter(lowering, &slide, weights, 256.0 / 255);
    for (int64_t i = 0; channels != NULL && i < slide.result.size[3]; i++)
        channels[i].bias = SHORT_LENGTH - 1 - i;
    npuc_npu_slide_add(lowering, &slide);
    return keys;
}

/* key = -index where x is the extreme, and the least integer elsewhere. `x` is [outer, length, inner]. */
static npuc_npu_view marked_indices(npuc_npu_lowering *lowering, npuc_npu_view x, bool finds_least)
{
    x = npuc_npu_retype(lowering, &x, x.dtype == NPUC_U8 ? NPUC_I8 : x.dtype);
    x.zero_point = 0;
    npuc_npu_view first = npuc_npu_view_slice(&x, 1, 0, 1, 1), extremes = npuc_npu_scratch(lowering, &first);
    npuc_npu_find_extremes(lowering, finds_least ? NPUC_ETHOS_MIN : NPUC_ETHOS_MAX, x, &extremes);

    npuc_npu_view marks = npuc_npu_plain_scratch(lowering, &x, NPUC_I16),
                  keys = npuc_npu_scratch(lowering, &marks);
    npuc_npu_operation subtract = npuc_npu_plain_operation(NPUC_ETHOS_OP_ELEMENTWISE, NPUC_ETHOS_SUB);
    subtract.scale.multiplier = -INT16_MIN;
    npuc_npu_pointwise(lowering, &subtract, finds_least ? &extremes : &x, finds_least ? &x : &extremes,
                       &marks);

    int16_t *negated = npuc_npu_alloc(lowering, x.size[1], sizeof *negated);
    for (int64_t i = 0; negated != NULL && i < x.size[1]; i++)
        negated[i] = (int16_t)-i;
    npuc_npu_view indices = NPUC_NPU_RESHAPE(&marks, 1, x.size[1], 1);
    indices = npuc_npu_constant(lowering, &indices, negated);
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_MIN, &marks, &indices, 0, &keys);
    return keys;
}

/* result = -key, or 127 less its low byte. */
static void write_indices(npuc_npu_lowering *lowering, const npuc_npu_view *best, bool in_low_byte,
                          const npuc_npu_view *result)
{
    static const uint8_t negate_first[INDEX_PARTS] = {0, 1, 1, 1};
    npuc_npu_view column = NPUC_NPU_RESHAPE(best, npuc_npu_view_elements(best), 1);
    npuc_npu_slide slide = npuc_npu_slide_over_rows(NPUC_ETHOS_OP_CONV, &column, result);
    if (in_low_byte) {
        slide.input = npuc_npu_view_plain(&slide.input, NPUC_I8);
        slide.input.stride[1] *= 2;
        slide.input.stride[2] *= 2;
    }
    npuc_npu_channel *channels =
        npuc_npu_give_filter(lowering, &slide, (npuc_npu_own_weights){negate_first, 1, true}, 1);
    if (channels != NULL && in_low_byte)
        channels[0].bias = SHORT_LENGTH - 1;
    npuc_npu_slide_add(lowering, &slide);
}

void npuc_npu_lower_search(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    npuc_npu_view x, result;
    if (!npuc_npu_operand(lowering, 0, &x) || !npuc_npu_result_bits(lowering, NPUC_I16, &result))
        return;
    int axis = (int)node->attrs.reduce.axes.at[0];
    int64_t length = x.size[axis], inner = x.stride[axis],
            outer = npuc_npu_view_elements(&x) / length / inner;
    if (length > NPUC_NPU_MAX_SEARCH_LENGTH) {
        npuc_npu_set_verdict(lowering,
                             npuc_reject(NPUC_RULE_SHAPE, "move it to an end of the model",
                                         "it searches %lld elements; %s allows at most %d", (long long)length,
                                         lowering->target_name, NPUC_NPU_MAX_SEARCH_LENGTH));
        return;
    }
    bool finds_least = node->attrs.reduce.function == NPUC_REDUCE_ARG_MIN;
    bool is_short = x.dtype != NPUC_I16 && inner == 1 && length <= SHORT_LENGTH;
    x = npuc_npu_view_plain(&x, x.dtype);
    npuc_npu_view keys =
        is_short ? byte_keys(lowering, npuc_npu_view_reshape(&x, axis + 1, x.size), finds_least)
                 : marked_indices(lowering, NPUC_NPU_RESHAPE(&x, outer, length, inner), finds_least);
    keys = NPUC_NPU_RESHAPE(&keys, outer, length, inner);
    npuc_npu_view first = npuc_npu_view_slice(&keys, 1, 0, 1, 1), best = npuc_npu_scratch(lowering, &first);
    npuc_npu_find_extremes(lowering, NPUC_ETHOS_MAX, keys, &best);
    write_indices(lowering, &best, is_short, &result);
}
