/* Sets up kernels/gemm_q8.c. */
#include "backend-cpu/convolution.h"

#include "base/checked.h"

enum {
    MIN_PANEL_ROWS = 100, /* A block's weights are fetched and widened once for each panel. */
    SHARED_BLOCKS = 8     /* Gathering a panel takes about a fifth as long as multiplying it by one block. */
};

static int64_t step_bytes(const npuc_q8_tile *tile)
{
    return (int64_t)tile->vectors * NPUC_LANES * tile->depth;
}

static npuc_cpu_panels plan_panels(const npuc_cpu_convolution *conv, const npuc_cpu_tuning *tuning,
                                   int64_t row_bytes)
{
    int64_t wanted_rows =
        npuc_max(tuning->near_bytes / row_bytes, npuc_min(MIN_PANEL_ROWS, tuning->far_bytes / row_bytes));
    return npuc_cpu_cut_panels(tuning, npuc_cpu_convolution_pixels(conv), wanted_rows);
}

static void plan_kernel(const npuc_cpu_convolution *conv, const npuc_cpu_tuning *tuning,
                        npuc_gemm_q8_params *p, npuc_kernel_spec *spec)
{
    int32_t depth = npuc_cpu_convolution_depth(conv, tuning);
    int32_t vectors = (int32_t)npuc_min(tuning->tile_vectors, npuc_ceil_div(conv->group_outputs, NPUC_LANES));
    int32_t steps = (int32_t)npuc_ceil_div((int64_t)conv->group_inputs * conv->taps, depth);
    int32_t row_bytes = npuc_cpu_spread(steps * (int64_t)sizeof(int32_t));
    npuc_cpu_panels panels = plan_panels(conv, tuning, row_bytes);
    *p = (npuc_gemm_q8_params){
        .image = conv->image,
        .epilogue = conv->epilogue,
        .tile = {depth, panels.tile_rows, vectors},
        .groups = conv->groups,
        .blocks = (int32_t)npuc_ceil_div(conv->group_outputs, vectors * NPUC_LANES),
        .steps = steps,
        .has_weight_zero_points = conv->has_weight_zero_points,
        .widens_ahead = depth == NPUC_DEPTH_WORDS && tuning->far_bytes > 0 && panels.rows > panels.tile_rows,
        .panel_rows = panels.rows,
        .row_bytes = row_bytes,
        .panel_at = panels.tile_rows * vectors * NPUC_VECTOR_BYTES,
    };
    p->prefetches = tuning->far_bytes > 0 && step_bytes(&p->tile) * steps * p->blocks > tuning->far_bytes / 2;
    p->weights_at = p->panel_at + panels.rows * row_bytes + NPUC_VECTOR_BYTES; /* Gathering may overrun. */

    *spec = (npuc_kernel_spec){
        .name = "gemm_q8",
        .params = p,
        .params_size = sizeof *p,
        .work_items = (uint32_t)(panels.count * p->groups * p->blocks),
        .scratch_bytes =
            (uint32_t)(p->weights_at + (p->widens_ahead ? steps * vectors * NPUC_VECTOR_BYTES : 0))};
}

static void pack_filter(const npuc_cpu_convolution *conv, const npuc_gemm_q8_params *p,
                        npuc_cpu_filter filter, int8_t *lane)
{
    size_t taps = (size_t)conv->taps, inputs = (size_t)conv->group_inputs,
           stride = (size_t)step_bytes(&p->tile);
    size_t depth = (size_t)p->tile.depth, within = 0;
    for (size_t tap = 0; tap < taps; tap++) {
        for (size_t channel = 0; channel < inputs; channel++) {
            lane[within++] = npuc_cpu_filter_weight(&filter, channel * taps + tap);
            if (within == depth) {
                within = 0;
                lane += stride;
            }
        }
    }
    for (; within > 0 && within < depth; within++)
        lane[within] = filter.zero_point;
}

static npuc_status pack_weights(npuc_cpu_lowering *lowering, const npuc_cpu_convolution *conv,
                                const npuc_gemm_q8_params *p, npuc_cpu_place *out_place)
{
    size_t block_bytes = (size_t)(step_bytes(&p->tile) * p->steps);
    int32_t block_channels = p->tile.vectors * NPUC_LANES;
    void *bytes;
    NPUC_TRY(npuc_cpu_reserve_constant(lowering, block_bytes * p->blocks * p->groups, out_place, &bytes));
    for (int32_t i = 0; i < conv->epilogue.channels; i++) {
        int32_t position = i % conv->group_outputs;
        size_t block = (size_t)(i / conv->group_outputs) * p->blocks + position / block_channels;
        pack_filter(conv, p, conv->filters[i],
                    (int8_t *)bytes + block * block_bytes + position % block_channels * p->tile.depth);
    }
    return NPUC_OK;
}

npuc_status npuc_cpu_lower_gemm(npuc_cpu_lowering *lowering, const npuc_cpu_convolution *conv)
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
