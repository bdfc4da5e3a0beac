/* Pooling, and reductions as pools whose window is all that they reduce. */
#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/window.h"
#include "base/checked.h"

enum {
    MAX_PADDED_AVERAGE = 8 /* the tallest and widest window whose real elements the hardware can count */
};

static npuc_npu_slide pool_slide(npuc_ethos_pool_mode mode)
{
    return (npuc_npu_slide){.operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_POOL, mode)};
}

static bool start_pool(npuc_npu_lowering *lowering, npuc_npu_slide *slide)
{
    if (!npuc_npu_slide_start(lowering, slide))
        return false;
    if (!npuc_npu_slide_always_reads(slide))
        return npuc_npu_refuse(lowering, NPUC_RULE_PADDING, "pad by less than the window's size",
                               "some of its windows can hold nothing but padding, which %s cannot pool",
                               lowering->target_name);
    return true;
}

static bool sum_fits(npuc_npu_lowering *lowering, const npuc_npu_view *input, int64_t count)
{
    int64_t most = INT32_MAX / npuc_npu_view_magnitude(input);
    if (count > most)
        return npuc_npu_refuse(
            lowering, NPUC_RULE_WINDOW, "split it into two operators with smaller windows",
            "it adds up %lld elements; the 32-bit accumulator of %s holds at most %lld of these",
            (long long)count, lowering->target_name, (long long)most);
    return true;
}

/* The greatest integer stands for the greatest real, so a change of grid can follow the pool. */
static void add_maximum(npuc_npu_lowering *lowering, npuc_npu_slide *slide)
{
    npuc_npu_view result = slide->result;
    const npuc_npu_view *input = &slide->input;
    bool converts = !npuc_npu_view_same_grid(input, &result);
    npuc_npu_view maxima = result;
    if (converts) {
        maxima = npuc_npu_plain_scratch(lowering, &result, input->dtype);
        maxima.scale = input->scale;
        maxima.zero_point = input->zero_point;
    }
    slide->result = maxima;
    slide->input.zero_point = slide->result.zero_point = 0;
    npuc_npu_slide_add(lowering, slide);
    if (converts)
        npuc_npu_copy(lowering, &maxima, &result);
}

void npuc_npu_lower_max_pool(npuc_npu_lowering *lowering)
{
    npuc_npu_slide slide = pool_slide(NPUC_ETHOS_POOL_MAX);
    if (!npuc_npu_operand(lowering, 0, &slide.input) || !npuc_npu_result(lowering, &slide.result) ||
        !start_pool(lowering, &slide))
        return;
    slide.crops = npuc_max(slide.operation.y.taps, slide.operation.x.taps) > NPUC_NPU_MAX_PAD;
    add_maximum(lowering, &slide);
}

/* The hardware divides by the number of real elements itself if, and only if, an operation has padding. It
 * then cannot scale, and is not known to apply zero points. Without those, ties would go away from the
 * integer 0, which on uint8 is always upward; but a window of odd size has ties only at the border. */
static bool hardware_counts(const npuc_npu_slide *slide)
{
    const npuc_npu_axis *y = &slide->operation.y, *x = &slide->operation.x;
    bool is_padded = y->pad_before > 0 || x->pad_before > 0 ||
                     npuc_npu_used_pad_after(y, slide->input.size[1], slide->result.size[1]) > 0 ||
                     npuc_npu_used_pad_after(x, slide->input.size[2], slide->result.size[2]) > 0;
    return is_padded && npuc_npu_view_same_grid(&slide->input, &slide->result) &&
           npuc_max(y->taps, x->taps) <= MAX_PADDED_AVERAGE &&
           (slide->input.zero_point == 0 || y->taps * x->taps % 2 == 1);
}

void npuc_npu_lower_average_pool(npuc_npu_lowering *lowering)
{
    npuc_npu_slide slide = pool_slide(NPUC_ETHOS_POOL_AVERAGE);
    if (!npuc_npu_quantized_ends(lowering, &slide.input, &slide.result) || !start_pool(lowering, &slide))
        return;
    slide.crops = !hardware_counts(&slide);
    if (!slide.crops)
        slide.input.zero_point = slide.result.zero_point = 0;
    slide.mean_factor = (double)slide.input.scale / slide.result.scale;
    npuc_npu_slide_add(lowering, &slide);
    (void)sum_fits(lowering, &slide.input, slide.operation.y.taps * slide.operation.x.taps);
}

/* Makes `slide` reduce the middle axis of the dense input [outer, length, inner]. `width` is the last of the
 * axes that make up `length`. */
static void cover_middle_axis(npuc_npu_slide *slide, int64_t outer, int64_t length, int64_t inner,
                              int64_t width)
{
    /* One window keeps the shape of its image; many are the rows of one. */
    int64_t height = outer == 1 && length / width <= NPUC_NPU_MAX_POOL_HEIGHT ? length / width : 1;
    if (length / height > NPUC_NPU_MAX_DIMENSION && length % 2 == 0)
        height = 2;
    slide->operation.y.taps = slide->operation.y.stride = height;
    slide->operation.x.taps = length / height;
    slide->input = NPUC_NPU_RESHAPE(&slide->input, 1, outer * height, length / height, inner);
    slide->result = NPUC_NPU_RESHAPE(&slide->result, 1, outer, 1, inner);
}

/* Sets the window to the node's axes. If kept axes lie between them, a copy first brings them together. */
static void cover_axes(npuc_npu_lowering *lowering, npuc_npu_slide *slide)
{
    const npuc_type *type = &npuc_node_input(lowering->node, 0)->type, *kept = &lowering->node->type;
    int first = type->rank, last = -1;
    for (int axis = 0; axis < type->rank; axis++)
        if (type->dims[axis] != kept->dims[axis]) {
            first = (int)npuc_min(first, axis);
            last = axis;
        }
    int64_t length = npuc_type_elements(type) / npuc_type_elements(kept);
    int64_t inner = npuc_type_product(kept, last + 1, kept->rank);
    if (last >= 0 && npuc_type_product(kept, first, last) > 1) {
        npuc_ints perm = {0};
        for (int reduced = 0; reduced <= 1; reduced++)
            for (int axis = 0; axis <= last; axis++)
                if ((type->dims[axis] != kept->dims[axis]) == reduced)
                    perm.at[perm.count++] = axis;
        npuc_npu_view permuted = npuc_npu_view_permute(&slide->input, &perm);
        slide->input = npuc_npu_gather(lowering, &permuted);
    }
    cover_middle_axis(slide, npuc_type_elements(kept) / inner, length, inner,
                      last < 0 ? 1 : type->dims[last]);
}

/* to = the least plus the greatest integer of the type, less from: a mirror image that reverses the order. */
static void mirror(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_view *to)
{
    npuc_npu_view source = npuc_npu_view_plain(from, from->dtype),
                  destination = npuc_npu_view_plain(to, to->dtype);
    npuc_npu_view ends = npuc_npu_scalar(lowering, &source, source.min + source.max);
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_SUB, &ends, &source, 0, &destination);
}

static void add_minimum(npuc_npu_lowering *lowering, npuc_npu_slide *slide)
{
    npuc_npu_view input = slide->input, result = slide->result;
    slide->input = npuc_npu_plain_scratch(lowering, &input, input.dtype);
    slide->result = npuc_npu_plain_scratch(lowering, &result, input.dtype);
    mirror(lowering, &input, &slide->input);
    npuc_npu_slide_add(lowering, slide);
    mirror(lowering, &slide->result, &result);
}

static void lower_sum(npuc_npu_lowering *lowering, bool is_mean)
{
    npuc_npu_slide slide = pool_slide(NPUC_ETHOS_POOL_AVERAGE);
    if (!npuc_npu_quantized_ends(lowering, &slide.input, &slide.result))
        return;
    cover_axes(lowering, &slide);
    int64_t length = slide.operation.y.taps * slide.operation.x.taps;
    slide.mean_factor = (double)slide.input.scale / slide.result.scale * (is_mean ? 1 : (double)length);
    npuc_npu_slide_add(lowering, &slide);
    (void)sum_fits(lowering, &slide.input, length);
}

void npuc_npu_lower_reduce(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    npuc_reduction function = node->attrs.reduce.function;
    if (function == NPUC_REDUCE_SUM || function == NPUC_REDUCE_MEAN) {
        lower_sum(lowering, function == NPUC_REDUCE_MEAN);
        return;
    }
    if (function != NPUC_REDUCE_MAX && (function != NPUC_REDUCE_MIN || npuc_node_has_grids(node))) {
        npuc_npu_refuse_operator(lowering);
        return;
    }
    npuc_npu_slide slide = pool_slide(NPUC_ETHOS_POOL_MAX);
    if (!npuc_npu_operand(lowering, 0, &slide.input) || !npuc_npu_result(lowering, &slide.result))
        return;
    cover_axes(lowering, &slide);
    if (function == NPUC_REDUCE_MAX)
        add_maximum(lowering, &slide);
    else
        add_minimum(lowering, &slide);
}
