/* Places a stream's operations in time. Kernel operations and DMAs each run one after another, and the two
 * queues run side by side, held back only by waits and by the ports that they share. */
#include "ethos-u/cycles.h"

#include "base/checked.h"

enum {
    KERNELS_IN_FLIGHT = 2,
    REMEMBERED_ENDS = 2 /* No queue holds more. */
};

typedef struct queue {
    int64_t ends[REMEMBERED_ENDS]; /* when its latest operations end, newest first */
    int capacity;
} queue;

typedef struct timeline {
    int64_t now; /* when the next command is read */
    queue kernels, dmas;
    int64_t port_free[NPUC_ETHOS_PORT_COUNT]; /* when a port would be done, if it never paused for latency */
} timeline;

static void wait_for(timeline *time, const queue *operations, int left_in_flight)
{
    if (left_in_flight < REMEMBERED_ENDS)
        time->now = npuc_max(time->now, operations->ends[left_in_flight]);
}

static void run(timeline *time, queue *operations, const npuc_ethos_cost *cost)
{
    wait_for(time, operations, operations->capacity - 1);
    int64_t start = npuc_max(time->now, operations->ends[0]), end = start + cost->cycles;
    for (int port = 0; port < NPUC_ETHOS_PORT_COUNT; port++) {
        if (cost->port_cycles[port] > 0) {
            time->port_free[port] = npuc_max(time->port_free[port], start) + cost->port_cycles[port];
            end = npuc_max(end, time->port_free[port]);
        }
    }
    operations->ends[1] = operations->ends[0];
    operations->ends[0] = end;
}

static void add_cost(npuc_ethos_cost *total, const npuc_ethos_cost *cost)
{
    total->mac_cycles += cost->mac_cycles;
    total->output_cycles += cost->output_cycles;
    total->macs += cost->macs;
    for (int port = 0; port < NPUC_ETHOS_PORT_COUNT; port++) {
        total->port_cycles[port] += cost->port_cycles[port];
        total->read_bytes[port] += cost->read_bytes[port];
        total->written_bytes[port] += cost->written_bytes[port];
    }
}

static void place(timeline *time, const npuc_ethos_config *config, const npuc_ethos_timing *timing,
                  const npuc_ethos_command *command, npuc_ethos_estimate *estimate)
{
    int64_t kernels_can_start = npuc_max(time->now, time->kernels.ends[0]);
    if (npuc_ethos_is_kernel(command->code)) {
        npuc_ethos_cost cost = npuc_ethos_kernel_cost(config, timing, &command->kernel);
        run(time, &time->kernels, &cost);
        add_cost(&estimate->total, &cost);
        estimate->kernel_count++;
        return;
    }
    if (command->code == NPUC_ETHOS_OP_DMA_START) {
        npuc_ethos_cost cost = npuc_ethos_dma_cost(timing, &command->dma);
        run(time, &time->dmas, &cost);
        add_cost(&estimate->total, &cost);
        estimate->dma_count++;
    } else if (command->code == NPUC_ETHOS_OP_DMA_WAIT) {
        wait_for(time, &time->dmas, command->wait_count);
    } else if (command->code == NPUC_ETHOS_OP_KERNEL_WAIT) {
        wait_for(time, &time->kernels, command->wait_count);
    } else if (command->code == NPUC_ETHOS_OP_STOP) {
        wait_for(time, &time->dmas, 0);
        wait_for(time, &time->kernels, 0);
    }
    estimate->dma_wait_cycles += npuc_max(0, time->now - kernels_can_start);
}

npuc_status npuc_ethos_estimate_stream(const npuc_ethos_stream *stream, const npuc_ethos_timing *timing,
                                       npuc_ethos_estimate *out_estimate, npuc_error *err)
{
    timeline time = {.kernels.capacity = KERNELS_IN_FLIGHT, .dmas.capacity = stream->config->dmas_in_flight};
    npuc_ethos_estimate estimate = {0};
    npuc_ethos_decoder decoder;
    npuc_ethos_command command;
    npuc_ethos_decoder_start(&decoder, stream);
    do {
        NPUC_TRY(npuc_ethos_decode_next(&decoder, &command, err));
        place(&time, stream->config, timing, &command, &estimate);
    } while (command.code != NPUC_ETHOS_OP_STOP);

    estimate.total.cycles = time.now;
    estimate.latency_ms = 1e3 * (double)time.now / timing->clock_hz;
    *out_estimate = estimate;
    return NPUC_OK;
}

npuc_ethos_timing npuc_ethos_reference_timing(const npuc_ethos_config *config)
{
    /* Vela's Ethos_U55_High_End_Embedded with Shared_Sram, and Ethos_U65_High_End with Dedicated_Sram. */
    static const npuc_ethos_timing timings[] = {
        [NPUC_ETHOS_U55] = {500e6, {{8, 32, 32, 32, 4, 4}, {1, 64, 0, 128, 2, 0}}, .region_port = {1, 0, 0}},
        [NPUC_ETHOS_U65] = {1e9,
                            {{16, 32, 32, 32, 16, 16}, {3.75, 500, 250, 128, 24, 12}},
                            .region_port = {1, 1, 0}},
    };
    return timings[config->product];
}
