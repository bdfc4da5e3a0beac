#include "backend-npu/blocks.h"

#include "base/checked.h"

enum {
    MAX_BLOCK_HEIGHT = 32,
    MAX_BLOCK_WIDTH = 64,
    OUTPUT_BANKS = 2, /* at the start of SHRAM */
    TABLE_BANKS = NPUC_ETHOS_TABLE_BYTES / NPUC_ETHOS_BANK_BYTES,
    BLOCK_OVERHEAD_BYTES = 256, /* Starting a block takes about as long as fetching this much. */
};

static int64_t input_bytes(const npuc_npu_operation *operation)
{
    return (int64_t)npuc_dtype_size(operation->ifm.dtype);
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

int64_t npuc_npu_weight_passes(const npuc_npu_operation *operation, const npuc_ethos_block *block)
{
    return npuc_ceil_div(operation->ofm.height, block->height) *
           npuc_ceil_div(operation->ofm.width, block->width);
}

int npuc_npu_next_block_depth(const npuc_ethos_config *config, const npuc_npu_operation *operation, int depth)
{
    if (depth >= operation->ofm.depth || depth >= NPUC_NPU_MAX_BLOCK_DEPTH)
        return 0;
    int64_t whole = npuc_round_up(operation->ofm.depth, config->micro_block.depth);
    return (int)npuc_min(depth + NPUC_ETHOS_BRICK_DEPTH, whole);
}

/* One order pads the input channels and the other the taps; the one with less padding is faster. */
static bool prefers_part_kernel(const npuc_npu_operation *operation)
{
    if (operation->code != NPUC_ETHOS_OP_CONV)
        return false;
    int64_t depth = operation->ifm.depth, taps = operation->y.taps * operation->x.taps;
    int64_t by_kernel =
        npuc_round_up(depth, NPUC_ETHOS_IFM_MICRO_DEPTH) * npuc_round_up(taps, 4 / input_bytes(operation));
    int64_t by_depth = npuc_round_up(depth, npuc_npu_input_block_depth(operation, false)) * taps;
    return depth <= NPUC_ETHOS_IFM_MICRO_DEPTH || by_kernel < by_depth;
}

static npuc_ethos_accumulator accumulator_for(const npuc_npu_operation *operation)
{
    bool sums_products = operation->filter != NULL || npuc_npu_mixes_channels(operation);
    return operation->ifm.dtype == NPUC_I16 && sums_products ? NPUC_ETHOS_ACC_INT40 : NPUC_ETHOS_ACC_INT32;
}

/* The inputs along an axis that one part of the window needs for `outputs` results. */
static int64_t input_extent(const npuc_npu_axis *axis, int64_t outputs, bool upscales)
{
    int64_t extent = (outputs - 1) * axis->stride + npuc_min(npuc_npu_reach(axis), NPUC_NPU_SUBKERNEL);
    return upscales ? npuc_ceil_div(extent + 1, 2) : extent;
}

/* Every buffer is there twice, so that one can fill while the other is used. */
static int double_buffer_banks(int64_t bytes, int granule)
{
    return (int)npuc_round_up(2 * npuc_ceil_div(bytes, NPUC_ETHOS_BANK_BYTES), granule);
}

static int input_banks(const npuc_ethos_config *config, const npuc_npu_operation *operation,
                       const npuc_npu_blocking *blocking)
{
    const npuc_ethos_block *block = &blocking->block, *micro = &config->micro_block;
    int64_t bytes = input_bytes(operation), depth = block->depth;
    if (npuc_npu_mixes_channels(operation)) {
        depth = npuc_min(operation->ifm.depth,
                         npuc_npu_input_block_depth(operation, blocking->part_kernel_first));
        depth = npuc_round_up(depth, bytes == 2 ? 4 : NPUC_ETHOS_IFM_MICRO_DEPTH);
    }
    int64_t height =
        npuc_round_up(input_extent(&operation->y, block->height, operation->upscales), micro->height);
    int64_t width =
        npuc_round_up(input_extent(&operation->x, block->width, operation->upscales), micro->width);
    return double_buffer_banks(height * width * npuc_round_up(depth * bytes, 8),
                               bytes == 4 ? config->granule_banks.ifm32 : config->granule_banks.ifm);
}

static int accumulator_banks(const npuc_ethos_config *config, const npuc_npu_operation *operation,
                             const npuc_npu_blocking *blocking)
{
    const npuc_ethos_block *block = &blocking->block;
    bool wide = blocking->accumulator == NPUC_ETHOS_ACC_INT40;
    /* On a single row the hardware lays its micro-blocks flat. */
    int64_t height = operation->ofm.height == 1 && operation->y.taps == 1 ? 1 : block->height;
    return double_buffer_banks(height * block->width * npuc_round_up(block->depth, 8) * (wide ? 5 : 4),
                               wide ? config->granule_banks.acc40 : config->granule_banks.acc32);
}

/* Sets the banks for the blocking's block. Returns whether they fit. */
static bool lay_out(const npuc_ethos_config *config, const npuc_npu_operation *operation,
                    npuc_npu_blocking *blocking)
{
    bool keeps_tables = !npuc_ethos_shares_table_banks(config) || operation->table.data != NULL;
    int top = config->shram_banks - (keeps_tables ? TABLE_BANKS : 0),
        banks = input_banks(config, operation, blocking);
    blocking->ifm2_start_bank = OUTPUT_BANKS + banks;
    if (operation->code == NPUC_ETHOS_OP_ELEMENTWISE) {
        blocking->ifm_end_bank = blocking->accumulator_start_bank = top;
        return blocking->ifm2_start_bank + (operation->ifm2.tensor != NULL ? banks : 0) <= top;
    }
    blocking->ifm_end_bank = OUTPUT_BANKS + banks;
    blocking->accumulator_start_bank = top - accumulator_banks(config, operation, blocking);
    return blocking->ifm_end_bank <= blocking->accumulator_start_bank;
}

/* The inputs that all blocks along an axis fetch together, for one part of the window. */
static double fetched_along(const npuc_npu_axis *axis, int64_t outputs, int block)
{
    int64_t blocks = npuc_ceil_div(outputs, block);
    return (double)((outputs - blocks) * axis->stride + blocks * input_extent(axis, 1, false));
}

static double fetch_cost(const npuc_npu_operation *operation, const npuc_ethos_block *block,
                         double weight_cost)
{
    const npuc_npu_map *ofm = &operation->ofm;
    double passes = (double)npuc_npu_weight_passes(operation, block);
    double depth_blocks = (double)npuc_ceil_div(ofm->depth, block->depth);
    double channels =
        npuc_npu_mixes_channels(operation) ? (double)operation->ifm.depth * depth_blocks : (double)ofm->depth;
    double inputs = fetched_along(&operation->y, ofm->height, block->height) *
                    fetched_along(&operation->x, ofm->width, block->width) * channels;
    double weights = (double)(npuc_npu_channel_weights(operation) * ofm->depth);
    return inputs * (double)input_bytes(operation) +
           passes * (weights * weight_cost + depth_blocks * BLOCK_OVERHEAD_BYTES);
}

bool npuc_npu_blocking_choose(const npuc_ethos_config *config, const npuc_npu_operation *operation, int depth,
                              double weight_cost, npuc_npu_blocking *out_blocking)
{
    const npuc_ethos_block *micro = &config->micro_block;
    int64_t tallest = npuc_min(npuc_round_up(operation->ofm.height, micro->height), MAX_BLOCK_HEIGHT);
    int width = (int)npuc_min(npuc_round_up(operation->ofm.width, micro->width), MAX_BLOCK_WIDTH);
    npuc_npu_blocking candidate = {.part_kernel_first = prefers_part_kernel(operation),
                                   .accumulator = accumulator_for(operation)};
    double best = 0;
    /* A wider block never fetches more, so each height is tried only with the widest block that fits. */
    for (int height = micro->height; height <= tallest && width > 0;) {
        candidate.block = (npuc_ethos_block){height, width, depth};
        if (!lay_out(config, operation, &candidate)) {
            width -= micro->width;
            continue;
        }
        double cost = fetch_cost(operation, &candidate.block, weight_cost);
        if (best == 0 || cost < best) {
            best = cost;
            *out_blocking = candidate;
        }
        height += micro->height;
    }
    return best > 0;
}
