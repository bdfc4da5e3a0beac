#include "backend-npu/tuning.h"

#include <math.h>

#include "base/checked.h"

enum {
    DIRECT_SLICE_BYTES = 4 << 20, /* only to bound the compiler's memory */
    STREAM_OVERHEAD_BYTES = 64,
};

/* Small slices need little SRAM and let a layer start early; large ones need fewer operations. 0 is no
 * buffer. */
static const int64_t buffer_sizes[] = {0, 16 << 10, 64 << 10};

/* A larger buffer must save at least this share of the cycles. */
static const double least_gain = 0.01;

/* The size of compressed weights is known only after their order has been chosen. This is nearly always more.
 */
static int64_t likely_stream_bytes(const npuc_npu_operation *operation, int64_t outputs)
{
    return npuc_npu_channel_weights(operation) * outputs + STREAM_OVERHEAD_BYTES;
}

static int64_t likely_bytes(const npuc_npu_operation *operation, int64_t outputs)
{
    return likely_stream_bytes(operation, outputs) + outputs * NPUC_ETHOS_SCALE_RECORD_BYTES;
}

static double bytes_per_cycle(const npuc_npu_tuner *tuner, int region)
{
    return tuner->timing->ports[tuner->timing->region_port[region]].bytes_per_cycle;
}

static int weight_region(const npuc_npu_tuner *tuner, bool buffered)
{
    return buffered ? npuc_npu_region_of(&(npuc_slot){.memory = tuner->buffer_memory})
                    : NPUC_NPU_CONSTANT_REGION;
}

static npuc_npu_tuning propose(const npuc_npu_tuner *tuner, const npuc_npu_operation *operation,
                               int block_depth, int64_t buffer_bytes)
{
    bool buffered = buffer_bytes > 0;
    int input_region = npuc_npu_locate(tuner->schedule->places, &operation->ifm).region;
    int64_t slice_bytes = buffered ? npuc_min(buffer_bytes, tuner->buffer_bytes) : DIRECT_SLICE_BYTES;
    int64_t blocks =
        operation->filter == NULL ? operation->ofm.depth : slice_bytes / likely_bytes(operation, block_depth);
    return (npuc_npu_tuning){
        .block_depth = block_depth,
        .slice_depth = npuc_max(blocks, 1) * block_depth,
        .buffered = buffered,
        .weight_cost =
            bytes_per_cycle(tuner, input_region) / bytes_per_cycle(tuner, weight_region(tuner, buffered)),
    };
}

/* What one slice takes, as far as it matters to a transfer that runs beside it. */
typedef struct slice_cost {
    double cycles; /* INFINITY if no block of the depth fits */
    double constant_port_cycles;
} slice_cost;

static slice_cost cost_of_slice(const npuc_npu_tuner *tuner, const npuc_npu_operation *operation,
                                const npuc_npu_tuning *tuning, int64_t first)
{
    const npuc_ethos_config *config = tuner->schedule->config;
    npuc_slot buffer = {.memory = tuner->buffer_memory};
    npuc_npu_step step = {.operation = npuc_npu_slice(operation, first, tuning->slice_depth),
                          .buffer = tuning->buffered ? &buffer : NULL};
    if (!npuc_npu_blocking_choose(config, operation, tuning->block_depth, tuning->weight_cost,
                                  &step.blocking))
        return (slice_cost){INFINITY, 0};
    int64_t outputs = npuc_ceil_div(step.operation.ofm.depth, config->cores);
    for (int core = 0; core < config->cores; core++) {
        step.weights.streams[core].size = likely_stream_bytes(operation, outputs);
        step.weights.scales[core].size = outputs * NPUC_ETHOS_SCALE_RECORD_BYTES;
    }
    npuc_ethos_kernel kernel = npuc_npu_step_kernel(tuner->schedule, &step);
    npuc_ethos_cost cost = npuc_ethos_kernel_cost(config, tuner->timing, &kernel);
    return (slice_cost){(double)cost.cycles,
                        (double)cost.port_cycles[tuner->timing->region_port[NPUC_NPU_CONSTANT_REGION]]};
}

static slice_cost cost_of_slices(const npuc_npu_tuner *tuner, const npuc_npu_operation *operations,
                                 size_t count, const npuc_npu_tuning *tuning, int64_t first)
{
    slice_cost total = {0};
    for (size_t i = 0; i < count; i++) {
        slice_cost cost = cost_of_slice(tuner, &operations[i], tuning, first);
        total.cycles += cost.cycles;
        total.constant_port_cycles += cost.constant_port_cycles;
    }
    return total;
}

static double transfer_cycles(const npuc_npu_tuner *tuner, const npuc_npu_operation *operation,
                              const npuc_npu_tuning *tuning)
{
    int64_t bytes = likely_bytes(operation, npuc_min(tuning->slice_depth, operation->ofm.depth));
    if (!tuning->buffered)
        return 0;
    if (bytes > tuner->buffer_bytes)
        return INFINITY;
    npuc_ethos_dma dma = {.source = {NPUC_NPU_CONSTANT_REGION, 0, bytes},
                          .destination = {weight_region(tuner, true), 0, bytes}};
    return (double)npuc_ethos_dma_cost(tuner->timing, &dma).cycles;
}

/* Each slice is fetched while the one before it runs, and the first during the idle cycles. */
static double estimate(const npuc_npu_tuner *tuner, const npuc_npu_operation *operations, size_t count,
                       const npuc_npu_tuning *tuning, int64_t idle_cycles)
{
    int64_t others = npuc_ceil_div(operations->ofm.depth, tuning->slice_depth) - 1;
    double transfer = transfer_cycles(tuner, operations, tuning);
    double cycles = fmax(0, transfer - (double)idle_cycles) +
                    cost_of_slices(tuner, operations, count, tuning, others * tuning->slice_depth).cycles;
    if (others == 0)
        return cycles;
    slice_cost full = cost_of_slices(tuner, operations, count, tuning, 0);
    return cycles + (double)others * fmax(full.cycles, full.constant_port_cycles + transfer);
}

npuc_npu_tuning npuc_npu_tune(const npuc_npu_tuner *tuner, const npuc_npu_operation *operations, size_t count,
                              int64_t idle_cycles)
{
    const npuc_ethos_config *config = tuner->schedule->config;
    npuc_npu_tuning best = {0};
    double best_cycles = INFINITY;
    for (size_t size = 0; size < (operations->filter != NULL ? NPUC_COUNT(buffer_sizes) : 1); size++) {
        best_cycles *= 1 - least_gain;
        for (int depth = 0; (depth = npuc_npu_next_block_depth(config, operations, depth)) != 0;) {
            npuc_npu_tuning tuning = propose(tuner, operations, depth, buffer_sizes[size]);
            double cycles = estimate(tuner, operations, count, &tuning, idle_cycles);
            if (cycles < best_cycles) {
                best_cycles = cycles;
                best = tuning;
            }
        }
    }
    return best;
}

npuc_npu_operation npuc_npu_slice(const npuc_npu_operation *operation, int64_t first, int64_t depth)
{
    npuc_npu_operation slice = *operation;
    if (operation->filter == NULL)
        return slice;
    slice.first_output += first;
    slice.ofm.offset += first;
    slice.ofm.depth = npuc_min(depth, operation->ofm.depth - first);
    if (!npuc_npu_mixes_channels(operation)) {
        slice.ifm.offset += first;
        slice.ifm.depth = slice.ofm.depth;
    }
    return slice;
}
