/* Sets up kernels/gemm_q8.c. */
#include "backend-cpu/convolution.h"

#include <string.h>

#include "base/checked.h"

enum {
    MIN_PANEL_ROWS = 100, /* A block's weights are fetched and widened once for each panel. */
    SHARED_BLOCKS = 8,    /* Gathering a panel takes about a fifth as long as multiplying it by one block. */
    MANY_ROWS = 100,      /* Among this many, the surplus rows of the last tile do not matter. */

    /* Crossing costs a little for each result and for each row, which small products do not win back. */
    MIN_CROSSED_ELEMENTS = 64,
    MIN_CROSSED_OUTPUTS = 64
};

static int64_t filter_elements(const npuc_cpu_convolution *conv)
{
    return (int64_t)conv->group_inputs * conv->taps;
}

static int64_t step_bytes(const npuc_q8_tile *tile)
{
    return (int64_t)tile->vectors * NPUC_LANES * tile->depth;
}

static npuc_q8_tile choose_tile(const npuc_cpu_convolution *conv, const npuc_cpu_tuning *tuning)
{
    int64_t pixels = npuc_cpu_convolution_pixels(conv),
            vectors = npuc_ceil_div(conv->group_outputs, NPUC_LANES);
    bool is_crossed = tuning->crossed_tile_rows > 0 && pixels > tuning->max_tile_rows &&
                      filter_elements(conv) >= MIN_CROSSED_ELEMENTS &&
                      vectors * NPUC_LANES >= MIN_CROSSED_OUTPUTS;
    return (npuc_q8_tile){.depth = npuc_cpu_convolution_depth(conv, tuning),
                          .rows = is_crossed ? tuning->crossed_tile_rows
                                             : npuc_cpu_choose_tile_rows(tuning, pixels),
                          .vectors = (int32_t)npuc_min(tuning->tile_vectors, vectors),
                          .is_crossed = is_crossed};
}

static void plan_kernel(const npuc_cpu_convolution *conv, const npuc_cpu_tuning *tuning,
                        npuc_gemm_q8_params *p, npuc_kernel_spec *spec)
{
    npuc_q8_tile tile = choose_tile(conv, tuning);
    int64_t pixels = npuc_cpu_convolution_pixels(conv);
    int64_t steps = npuc_round_up(npuc_ceil_div(filter_elements(conv), tile.depth), tile.is_crossed ? 2 : 1);
    int32_t row_bytes = npuc_cpu_spread(steps * (int64_t)sizeof(int32_t));
    int64_t wanted_rows = npuc_max(tuning->near_bytes / (row_bytes + tile.vectors * NPUC_VECTOR_BYTES),
                                   npuc_min(MIN_PANEL_ROWS, tuning->far_bytes / row_bytes));
    npuc_cpu_panels panels = npuc_cpu_cut_panels(pixels, tile.rows, wanted_rows);
    *p = (npuc_gemm_q8_params){
        .image = conv->image,
        .epilogue = conv->epilogue,
        .tile = tile,
        .groups = conv->groups,
        .blocks = (int32_t)npuc_ceil_div(conv->group_outputs, tile.vectors * NPUC_LANES),
        .steps = (int32_t)steps,
        .has_weight_zero_points = conv->has_weight_zero_points,
        .widens_ahead = tile.depth == NPUC_DEPTH_WORDS && tuning->far_bytes > 0 && panels.rows > tile.rows,
        .panel_rows = panels.rows,
        .row_bytes = row_bytes,
        .last_tile_rows = tile.is_crossed && pixels < MANY_ROWS ? (int32_t)(pixels % tile.rows) : 0,
        .row_terms_at = panels.rows * tile.vectors * NPUC_VECTOR_BYTES,
    };
    p->prefetches_residual =
        tuning->far_bytes > 0 && conv->residual != NULL && conv->group_outputs > NPUC_VECTOR_BYTES;
    p->prefetches_weights =
        tuning->far_bytes > 0 && step_bytes(&tile) * steps * p->blocks > tuning->far_bytes / 2;
    p->panel_at =
        p->row_terms_at + (int32_t)npuc_round_up(panels.rows * (int64_t)sizeof(int32_t), NPUC_VECTOR_BYTES);
    p->weights_at = p->panel_at + panels.rows * row_bytes + NPUC_VECTOR_BYTES; /* Gathering may overrun. */

    int64_t widened_bytes = p->widens_ahead ? steps * tile.vectors * NPUC_VECTOR_BYTES : 0;
    *spec = (npuc_kernel_spec){.name = "gemm_q8",
                               .params = p,
                               .params_size = sizeof *p,
                               .work_items = (uint32_t)(panels.count * p->groups * p->blocks),
                               .scratch_bytes = (uint32_t)(p->weights_at + widened_bytes)};
}

/* In the order of a panel's row. What follows the last element counts as 0. */
static void order_filter(const npuc_cpu_convolution *conv, npuc_cpu_filter filter, size_t count,
                         int8_t *restrict out_ordered)
{
    size_t taps = (size_t)conv->taps, inputs = (size_t)conv->group_inputs;
    for (size_t tap = 0; tap < taps; tap++)
        for (size_t channel = 0; channel < inputs; channel++)
            out_ordered[tap * inputs + channel] = npuc_cpu_filter_weight(&filter, channel * taps + tap);
    memset(out_ordered + taps * inputs, filter.zero_point, count - taps * inputs);
}

/* The term v w of a crossed tile. */
static uint32_t multiply_crosswise(const int8_t *ordered, size_t count, int32_t zero_point)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i += 4)
        sum += (uint32_t)((ordered[i] - zero_point) * (ordered[i + 2] - zero_point) +
                          (ordered[i + 1] - zero_point) * (ordered[i + 3] - zero_point));
    return sum;
}

/* Inlined with a constant depth, each copy is one move. */
static inline void scatter_steps(const int8_t *ordered, size_t steps, size_t depth, size_t stride,
                                 int8_t *lane)
{
    for (size_t step = 0; step < steps; step++)
        memcpy(lane + step * stride, ordered + step * depth, depth);
}

static npuc_status pack_weights(npuc_cpu_lowering *lowering, npuc_cpu_convolution *conv,
                                const npuc_gemm_q8_params *p, npuc_cpu_place *out_place)
{
    size_t steps = (size_t)p->steps, stride = (size_t)step_bytes(&p->tile), count = steps * p->tile.depth;
    int32_t block_channels = p->tile.vectors * NPUC_LANES;
    int8_t *ordered = NPUC_NEW(lowering->scratch, int8_t, count);
    if (ordered == NULL)
        return npuc_out_of_memory(lowering->err);
    void *bytes;
    NPUC_TRY(npuc_cpu_reserve_constant(lowering, steps * stride * p->blocks * p->groups, out_place, &bytes));

    for (int32_t i = 0; i < conv->epilogue.channels; i++) {
        npuc_cpu_filter *filter = &conv->filters[i];
        int32_t position = i % conv->group_outputs;
        size_t block = (size_t)(i / conv->group_outputs) * p->blocks + position / block_channels;
        int8_t *lane = (int8_t *)bytes + block * steps * stride + position % block_channels * p->tile.depth;
        order_filter(conv, *filter, count, ordered);
        if (p->tile.depth == NPUC_DEPTH_WORDS)
            scatter_steps(ordered, steps, NPUC_DEPTH_WORDS, stride, lane);
        else
            scatter_steps(ordered, steps, NPUC_DEPTH_BYTES, stride, lane);
        if (p->tile.is_crossed)
            filter->bias =
                (int32_t)((uint32_t)filter->bias - multiply_crosswise(ordered, count, filter->zero_point));
    }
    return NPUC_OK;
}

npuc_status npuc_cpu_lower_gemm(npuc_cpu_lowering *lowering, npuc_cpu_convolution *conv)
{
    npuc_gemm_q8_params p;
    npuc_cpu_step step = {0};
    plan_kernel(conv, lowering->tuning, &p, &step.spec);
    int64_t macs = npuc_cpu_convolution_pixels(conv) * p.groups * p.blocks * p.steps * step_bytes(&p.tile);
    step.cost_cycles = (uint64_t)(macs / lowering->tuning->macs_per_cycle);
    step.shared_items = (uint32_t)npuc_min(p.blocks, SHARED_BLOCKS);

    NPUC_TRY(pack_weights(lowering, conv, &p, &step.args[NPUC_CONV_WEIGHTS]));
    npuc_cpu_channel_layout layout = {p.tile.depth, conv->group_outputs, p.blocks * p.tile.vectors};
    return npuc_cpu_convolution_emit(lowering, conv, layout, &step);
}
