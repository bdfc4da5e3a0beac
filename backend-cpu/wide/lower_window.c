/* Sets up kernels/window_wide.c. */
#include "backend-cpu/wide/product.h"
#include "base/checked.h"

enum {
    MAX_INTEGER_TAPS = 128, /* So many products of 17 and 9 bits fit int32. */
    MAX_TILE_PIXELS = 8
};

static bool is_pool(const npuc_wide_product *product)
{
    return product->arithmetic >= NPUC_WIDE_MAXIMUM;
}

bool npuc_wide_suits_window(const npuc_wide_product *product)
{
    return is_pool(product) ||
           (product->node->op == NPUC_OP_CONV && product->inputs == 1 && product->outputs == 1 &&
            (product->arithmetic != NPUC_WIDE_INTEGERS || product->taps <= MAX_INTEGER_TAPS));
}

static npuc_status pack_weights(npuc_cpu_lowering *lowering, const npuc_wide_product *product,
                                npuc_window_wide_params *p, npuc_cpu_place *out_place)
{
    npuc_wide_weights weights;
    NPUC_TRY(npuc_wide_weights_read(lowering, product, &weights));
    p->weight_dtype = weights.dtype;
    size_t size = npuc_dtype_size(weights.dtype), taps = (size_t)product->taps;
    void *bytes;
    NPUC_TRY(npuc_cpu_reserve_constant(lowering, (size_t)npuc_round_up(p->channels, NPUC_LANES) * taps * size,
                                       out_place, &bytes));
    for (int32_t channel = 0; channel < p->channels; channel++) {
        size_t lane = (size_t)channel % NPUC_LANES;
        npuc_wide_weights_copy(&weights, channel * weights.group_stride, 1,
                               (uint8_t *)bytes + ((channel - lane) * taps + lane) * size, NPUC_LANES,
                               product->taps);
    }
    return NPUC_OK;
}

npuc_status npuc_wide_lower_window(npuc_cpu_lowering *lowering, const npuc_wide_product *product,
                                   const npuc_schedule *schedule)
{
    const npuc_q8_image *image = &product->image;
    const npuc_q8_axis *x = &image->x;
    int64_t last_start = x->input - 1 - (int64_t)(x->window - 1) * x->dilation + x->pad_before;
    npuc_window_wide_params p = {
        .arithmetic = product->arithmetic,
        .input = npuc_wide_product_source(product, 0),
        .y = image->y,
        .x = *x,
        .channels = image->channels,
        .inner_first = (int32_t)npuc_ceil_div(x->pad_before, x->stride),
        .inner_end = (int32_t)(last_start < 0 ? 0 : npuc_min(last_start / x->stride + 1, x->output)),
        .formula = schedule->params.formula};
    int64_t most_pixels = npuc_clamp(
        npuc_wide_tile_sums(lowering) - (product->arithmetic == NPUC_WIDE_FUSED ? 0 : 2), 1, MAX_TILE_PIXELS);
    p.tile_pixels = npuc_wide_cut_rows(npuc_max(p.inner_end - p.inner_first, 1), most_pixels, 1).rows;

    int64_t rows = (int64_t)image->batches * image->y.output;
    npuc_cpu_step step = {.node = product->node,
                          .spec = {"window_wide", &p, sizeof p, (uint32_t)rows, 0},
                          .cost_cycles = (uint64_t)(2 * rows * x->output * product->taps *
                                                    npuc_ceil_div(p.channels, NPUC_LANES))};
    NPUC_TRY(npuc_strided_place(lowering, &product->input, &step.args[NPUC_WIDE_INPUT]));
    step.args[NPUC_WIDE_WEIGHTS] = step.args[NPUC_WIDE_INPUT];
    if (!is_pool(product))
        NPUC_TRY(pack_weights(lowering, product, &p, &step.args[NPUC_WIDE_WEIGHTS]));
    return npuc_schedule_emit(lowering, schedule, &step);
}
