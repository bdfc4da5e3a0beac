/* Finds a fast block with few calls of the cycle model. Only even cuts of an axis are tried. A larger block
 * never fetches more, so the search starts from the largest ones that fit, and then makes the best of them
 * smaller for as long as filling and draining the pipeline sooner pays for that. */
#include "backend-npu/blocks.h"

#include <math.h>

#include "base/checked.h"
#include "ethos-u/blocks.h"

/* Time on a port also holds up the DMA and the commands, even where it does not bound the operation. */
static const double port_weight = 1.0 / 16;
/* Most filling and draining of the pipeline hides behind the neighbouring operations. */
static const double stall_weight = 1.0 / 4;

typedef struct search {
    const npuc_ethos_config *config;
    const npuc_ethos_timing *timing;
    npuc_ethos_kernel *kernel; /* holds the candidate */
    npuc_ethos_block best;
    npuc_ethos_cost best_cost;
    double best_score; /* INFINITY until a block fits */
} search;

/* Sets the kernel's block and its banks. Returns whether they fit. */
static bool lay_out(const npuc_ethos_config *config, npuc_ethos_kernel *kernel, npuc_ethos_block block)
{
    kernel->block = block;
    int top = npuc_ethos_working_banks(config, kernel), banks = npuc_ethos_input_banks(config, kernel);
    kernel->ifm2_start_bank = NPUC_ETHOS_OUTPUT_BANKS + banks;
    if (kernel->code == NPUC_ETHOS_OP_ELEMENTWISE) {
        kernel->ifm_end_bank = kernel->accumulator_start_bank = top;
        return kernel->ifm2_start_bank + (kernel->reads_ifm2 ? banks : 0) <= top;
    }
    kernel->ifm_end_bank = NPUC_ETHOS_OUTPUT_BANKS + banks;
    kernel->accumulator_start_bank = top - npuc_ethos_accumulator_banks(config, kernel);
    return kernel->ifm_end_bank <= kernel->accumulator_start_bank;
}

/* The least side that cuts an axis into no more pieces than `limit` does. 0 if `limit` is too small. */
static int even_side(int size, int limit, int micro_side)
{
    limit -= limit % micro_side;
    if (limit <= 0)
        return 0;
    return (int)npuc_round_up(npuc_ceil_div(size, npuc_ceil_div(size, limit)), micro_side);
}

static int even_height(const search *s, int limit)
{
    return even_side(s->kernel->ofm.height, limit, s->config->micro_block.height);
}

static int even_width(const search *s, int limit)
{
    return even_side(s->kernel->ofm.width, limit, s->config->micro_block.width);
}

/* Keeps the block, which fits, if it is the best so far. */
static bool try_block(search *s, npuc_ethos_block block)
{
    if (block.height == 0 || block.width == 0)
        return false;
    s->kernel->block = block;
    npuc_ethos_cost cost = npuc_ethos_kernel_cost(s->config, s->timing, s->kernel);
    double score = (double)cost.busy_cycles + stall_weight * (double)(cost.cycles - cost.busy_cycles) +
                   port_weight * (double)(cost.port_cycles[0] + cost.port_cycles[1]);
    if (score >= s->best_score)
        return false;
    s->best = block;
    s->best_cost = cost;
    s->best_score = score;
    return true;
}

/* Walks from tall and narrow to flat and wide, and tries each block that can grow in neither direction. */
static void try_largest_blocks(search *s, int depth)
{
    const npuc_ethos_block *micro = &s->config->micro_block;
    int widths[NPUC_ETHOS_MAX_BLOCK_WIDTH], count = 0;
    for (int width = NPUC_ETHOS_MAX_BLOCK_WIDTH; (width = even_width(s, width)) > 0; width -= micro->width)
        widths[count++] = width;
    for (int height = NPUC_ETHOS_MAX_BLOCK_HEIGHT; count > 0 && (height = even_height(s, height)) > 0;
         height -= micro->height) {
        int too_wide = count;
        while (too_wide > 0 &&
               lay_out(s->config, s->kernel, (npuc_ethos_block){height, widths[too_wide - 1], depth}))
            too_wide--;
        if (too_wide < count)
            try_block(s, (npuc_ethos_block){height, widths[too_wide], depth});
        count = too_wide;
    }
}

static void try_smaller_blocks(search *s)
{
    for (bool improves = true; improves;) {
        npuc_ethos_block flatter = s->best, narrower = s->best;
        flatter.height = even_height(s, flatter.height * 2 / 3);
        narrower.width = even_width(s, narrower.width * 2 / 3);
        improves = try_block(s, flatter);
        improves |= try_block(s, narrower);
    }
}

int npuc_npu_next_depth(const npuc_ethos_config *config, int ofm_depth, int depth)
{
    if (depth >= ofm_depth || depth >= NPUC_ETHOS_MAX_BLOCK_DEPTH)
        return 0;
    return (int)npuc_min(depth + NPUC_ETHOS_BRICK_DEPTH, npuc_round_up(ofm_depth, config->micro_block.depth));
}

bool npuc_npu_choose_block(const npuc_ethos_config *config, const npuc_ethos_timing *timing,
                           npuc_ethos_kernel *kernel, int depth, npuc_ethos_cost *out_cost)
{
    bool sums = npuc_ethos_has_weights(kernel->code) || npuc_ethos_mixes_channels(kernel);
    kernel->accumulator =
        sums && kernel->ifm.element_bytes == 2 ? NPUC_ETHOS_ACC_INT40 : NPUC_ETHOS_ACC_INT32;

    search s = {config, timing, kernel, .best_score = INFINITY};
    if (depth > 0)
        try_largest_blocks(&s, depth);
    for (int next = 0; depth == 0 && (next = npuc_npu_next_depth(config, kernel->ofm.depth, next)) > 0;)
        try_largest_blocks(&s, next);
    if (s.best_score == INFINITY)
        return false;
    try_smaller_blocks(&s);
    *out_cost = s.best_cost;
    return lay_out(config, kernel, s.best);
}

int npuc_npu_input_block_depth(const npuc_npu_operation *operation, bool part_kernel_first)
{
    return part_kernel_first || operation->ifm.dtype == NPUC_I16 ? 16 : 32;
}

int64_t npuc_npu_channel_weights(const npuc_npu_operation *operation)
{
    if (operation->filter == NULL)
        return 0;
    return operation->y.taps * operation->x.taps *
           (npuc_npu_mixes_channels(operation) ? operation->ifm.depth : 1);
}
