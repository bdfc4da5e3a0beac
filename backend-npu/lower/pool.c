/* MaxPool and AveragePool. */
#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/window.h"
#include "base/checked.h"

enum {
    MANY_RESULTS = 8192,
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
    /* Inside a large image a filter gains more than the operations for the border cost. */
    slide.crops = !hardware_counts(&slide) ||
                  npuc_npu_view_elements(&slide.result) / slide.result.size[0] >= MANY_RESULTS;
    if (!slide.crops)
        slide.input.zero_point = slide.result.zero_point = 0;
    slide.mean_factor = (double)slide.input.scale / slide.result.scale;
    npuc_npu_slide_add(lowering, &slide);
    (void)sum_fits(lowering, &slide.input, slide.operation.y.taps * slide.operation.x.taps);
}
