/* Sums, means, maxima and minima along any axes. */
#include <math.h>

#include "backend-npu/lower/arithmetic.h"
#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/halving.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/weighting.h"
#include "base/checked.h"

enum {
    CHUNK = 512 /* A sum that is too long for one window starts with sums of so many elements. */
};

/* A reduction of the middle axis of a dense view [outer, length, inner]. */
typedef struct reduction {
    npuc_npu_view input, result;
    int64_t width; /* the last of the axes that make up the length */
} reduction;

/* If kept axes lie between the node's, a copy first brings those together. */
static void cover_axes(npuc_npu_lowering *lowering, reduction *r)
{
    const npuc_type *type = &npuc_node_input(lowering->node, 0)->type, *kept = &lowering->node->type;
    int first = type->rank, last = -1;
    for (int axis = 0; axis < type->rank; axis++)
        if (type->dims[axis] != kept->dims[axis]) {
            first = (int)npuc_min(first, axis);
            last = axis;
        }
    int64_t length = npuc_type_elements(type) / npuc_type_elements(kept);
    int64_t inner = npuc_type_product(kept, last + 1, kept->rank), outer = npuc_type_elements(kept) / inner;
    if (last >= 0 && npuc_type_product(kept, first, last) > 1) {
        npuc_ints perm = {0};
        for (int reduced = 0; reduced <= 1; reduced++)
            for (int axis = 0; axis <= last; axis++)
                if ((type->dims[axis] != kept->dims[axis]) == reduced)
                    perm.at[perm.count++] = axis;
        npuc_npu_view permuted = npuc_npu_view_permute(&r->input, &perm);
        r->input = npuc_npu_gather(lowering, &permuted);
    }
    r->input = NPUC_NPU_RESHAPE(&r->input, outer, length, inner);
    r->result = NPUC_NPU_RESHAPE(&r->result, outer, 1, inner);
    r->width = last < 0 ? 1 : type->dims[last];
}

/* One window keeps the shape of its image; many are the rows of one. */
static npuc_npu_slide window_over(const reduction *r, npuc_ethos_pool_mode mode)
{
    int64_t outer = r->input.size[0], length = r->input.size[1], inner = r->input.size[2];
    int64_t height = outer == 1 && length / r->width <= NPUC_NPU_MAX_POOL_HEIGHT ? length / r->width : 1;
    npuc_npu_slide slide = {npuc_npu_plain_operation(NPUC_ETHOS_OP_POOL, mode),
                            NPUC_NPU_RESHAPE(&r->input, 1, outer * height, length / height, inner),
                            NPUC_NPU_RESHAPE(&r->result, 1, outer, 1, inner)};
    slide.operation.y.taps = slide.operation.y.stride = height;
    slide.operation.x.taps = length / height;
    return slide;
}

/* The sums of `count` chunks of `size` elements each, from chunk `first` on. */
static void sum_chunks(npuc_npu_lowering *lowering, const npuc_npu_view *input, int64_t first, int64_t count,
                       int64_t size, int shift, const npuc_npu_view *sums)
{
    if (count == 0 || size == 0)
        return;
    int64_t outer = input->size[0], inner = input->size[2];
    npuc_npu_slide slide = {npuc_npu_plain_operation(NPUC_ETHOS_OP_DEPTHWISE, 0),
                            NPUC_NPU_RESHAPE(input, outer, count, size, inner),
                            NPUC_NPU_RESHAPE(sums, outer, count, 1, inner)};
    slide.input.stride[0] = input->stride[0];
    slide.input.offset += first * CHUNK * inner;
    slide.result.stride[0] = sums->stride[0];
    slide.result.offset += first * inner;
    slide.operation.x.taps = size;
    npuc_npu_give_summing_filter(lowering, &slide, ldexp(1, -shift));
    npuc_npu_slide_add(lowering, &slide);
}

static void sum_in_words(npuc_npu_lowering *lowering, const reduction *r, double factor)
{
    int64_t length = r->input.size[1], whole = length / CHUNK, chunks = npuc_ceil_div(length, CHUNK);
    int shift = 0;
    while ((length * npuc_npu_view_magnitude(&r->input) >> shift) + chunks > INT32_MAX)
        shift++;
    double unit = ldexp(factor, shift);
    if (!npuc_npu_state_error(lowering, shift > 0 ? 0.5 * (double)chunks * unit : 0, &r->result,
                              "rounding its partial sums to fit 32 bits"))
        return;
    npuc_npu_view sums = npuc_npu_view_slice(&r->input, 1, 0, chunks, 1);
    sums = npuc_npu_plain_scratch(lowering, &sums, NPUC_I32);
    sum_chunks(lowering, &r->input, 0, whole, CHUNK, shift, &sums);
    sum_chunks(lowering, &r->input, whole, 1, length % CHUNK, shift, &sums);
    sums = npuc_npu_sum_words(lowering, sums);
    npuc_npu_scale_words(lowering, &sums, unit, &r->result);
}

void npuc_npu_lower_sum(npuc_npu_lowering *lowering)
{
    reduction r;
    if (!npuc_npu_quantized_ends(lowering, &r.input, &r.result))
        return;
    cover_axes(lowering, &r);
    int64_t length = r.input.size[1];
    double factor = (double)r.input.scale / r.result.scale;
    if (lowering->node->attrs.reduce.function == NPUC_REDUCE_MEAN)
        factor /= (double)length;

    if (length > NPUC_NPU_MAX_DIMENSION || length * npuc_npu_view_magnitude(&r.input) > INT32_MAX) {
        sum_in_words(lowering, &r, factor);
    } else if (r.input.size[2] == 1) {
        /* A pool would use one of the MAC array's channels. */
        npuc_npu_view rows = NPUC_NPU_RESHAPE(&r.input, r.input.size[0], length);
        npuc_npu_slide slide = npuc_npu_slide_over_rows(NPUC_ETHOS_OP_CONV, &rows, &r.result);
        npuc_npu_give_summing_filter(lowering, &slide, factor);
        npuc_npu_slide_add(lowering, &slide);
    } else {
        npuc_npu_slide slide = window_over(&r, NPUC_ETHOS_POOL_AVERAGE);
        slide.mean_factor = factor * (double)length;
        npuc_npu_slide_add(lowering, &slide);
    }
}

/* The greatest integer stands for the greatest real, so a change of grid can follow. */
void npuc_npu_lower_extreme(npuc_npu_lowering *lowering)
{
    reduction r;
    if (!npuc_npu_operand(lowering, 0, &r.input) || !npuc_npu_result(lowering, &r.result))
        return;
    cover_axes(lowering, &r);
    const npuc_npu_view result = r.result;
    npuc_npu_view extremes = result;
    if (!npuc_npu_view_same_grid(&r.input, &result)) {
        extremes = npuc_npu_view_slice(&r.input, 1, 0, 1, 1);
        extremes = npuc_npu_unclamped_scratch(lowering, &extremes);
    }
    r.result = extremes;
    r.input.zero_point = r.result.zero_point = 0;

    bool is_maximum = lowering->node->attrs.reduce.function == NPUC_REDUCE_MAX;
    if (is_maximum && r.input.size[2] >= NPUC_ETHOS_IFM_MICRO_DEPTH &&
        r.input.size[1] <= NPUC_NPU_MAX_DIMENSION) {
        npuc_npu_slide slide = window_over(&r, NPUC_ETHOS_POOL_MAX);
        npuc_npu_slide_add(lowering, &slide);
    } else {
        npuc_npu_find_extremes(lowering, is_maximum ? NPUC_ETHOS_MAX : NPUC_ETHOS_MIN, r.input, &r.result);
    }
    if (extremes.tensor != result.tensor)
        npuc_npu_copy(lowering, &extremes, &result);
}
