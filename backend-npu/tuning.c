#include "backend-npu/tuning.h"

#include <math.h>

#include "base/checked.h"

enum {
    /* Small slices need little SRAM and let a layer start early; below this, their commands cost too much. */
    BUFFERED_SLICE_BYTES = 16 << 10,
    DIRECT_SLICE_BYTES = 4 << 20, /* only to bound the compiler's memory */
    STREAM_OVERHEAD_BYTES = 64,
};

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
                               int block_depth, bool buffered)
{
    int input_region = npuc_npu_locate(tuner->schedule->places, &operation->ifm).region;
    int64_t slice_bytes = buffered ? npuc_min(BUFFERED_SLICE_BYTES, tuner->buffer_bytes) : DIRECT_SLICE_BYTES;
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

/* INFINITY if no block of the depth fits. */
static double kernel_cycles(const npuc_npu_tuner *tuner, const npuc_npu_operation *operation,
                            const npuc_npu_tuning *tuning)
{
    const npuc_ethos_config *config = tuner->schedule->config;
    npuc_slot buffer = {.memory = tuner->buffer_memory};
    npuc_npu_step step = {.operation = *operation, .buffer = tuning->buffered ? &buffer : NULL};
    if (!npuc_npu_blocking_choose(config, operation, tuning->block_depth, tuning->weight_cost,
                                  &step.blocking))
        return INFINITY;
    int64_t outputs = npuc_ceil_div(operation->ofm.depth, config->cores);
    for (int core = 0; core < config->cores; core++) {
        step.weights.streams[core].size = likely_stream_bytes(operation, outputs);
        step.weights.scales[core].size = outputs * NPUC_ETHOS_SCALE_RECORD_BYTES;
    }
    npuc_ethos_kernel kernel = npuc_npu_step_kernel(tuner->schedule, &step);
    return (double)npuc_ethos_kernel_cost(config, tuner->timing, &kernel).cycles;
}

static double transfer_cycles(const npuc_npu_tuner *tuner, int64_t bytes)
{
    npuc_ethos_dma dma = {.source = {NPUC_NPU_CONSTANT_REGION, 0, bytes},
                          .destination = {weight_region(tuner, true), 0, bytes}};
    return (double)npuc_ethos_dma_cost(tuner->timing, &dma).cycles;
}

/* Each slice is fetched while the one before it runs, and the first during the idle cycles. */
static double with_transfers(const npuc_npu_tuner *tuner, const npuc_npu_operation *operation,
                             const npuc_npu_tuning *tuning, double compute_cycles, int64_t idle_cycles)
{
    int64_t depth = operation->ofm.depth,
            slice_bytes = likely_bytes(operation, npuc_min(tuning->slice_depth, depth));
    if (slice_bytes > tuner->buffer_bytes)
        return INFINITY;
    double slices = fmax(1, (double)depth / (double)tuning->slice_depth);
    double transfer = transfer_cycles(tuner, slice_bytes), compute = compute_cycles / slices;
    return fmax(0, transfer - (double)idle_cycles) + (slices - 1) * fmax(transfer, compute) + compute;
}

static double estimate(const npuc_npu_tuner *tuner, const npuc_npu_operation *operations, size_t count,
                       const npuc_npu_tuning *tuning, int64_t idle_cycles)
{
    double cycles = 0;
    for (size_t i = 0; i < count; i++)
        cycles += kernel_cycles(tuner, &operations[i], tuning);
    return tuning->buffered ? with_transfers(tuner, operations, tuning, cycles, idle_cycles) : cycles;
}

npuc_npu_tuning npuc_npu_tune(const npuc_npu_tuner *tuner, const npuc_npu_operation *operations, size_t count,
                              int64_t idle_cycles)
{
    const npuc_ethos_config *config = tuner->schedule->config;
    npuc_npu_tuning best = {0};
    double best_cycles = INFINITY;
    for (int depth = 0; (depth = npuc_npu_next_block_depth(config, operations, depth)) != 0;)
        for (int buffered = 0; buffered <= (operations->filter != NULL); buffered++) {
            npuc_npu_tuning tuning = propose(tuner, operations, depth, buffered);
            double cycles = estimate(tuner, operations, count, &tuning, idle_cycles);
            if (cycles < best_cycles) {
                best_cycles = cycles;
                best = tuning;
            }
        }
    return best;
}
