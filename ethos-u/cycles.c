/* Places a stream's operations in time. Kernel operations and DMAs each run one after another, and the two
 * queues run side by side, held back only by waits and by the ports that they share. */
#include "ethos-u/cycles.h"

#include <math.h>

enum {
    KERNELS,
    DMAS,
    QUEUE_COUNT
};

enum {
    MAX_IN_FLIGHT = 2 /* of kernel operations, and of DMAs on any product */
};

typedef struct job {
    double cycles_left;                       /* if it ran alone */
    double port_share[NPUC_ETHOS_PORT_COUNT]; /* the part of that time in which it uses each port */
} job;

typedef struct queue {
    job jobs[MAX_IN_FLIGHT]; /* oldest first; only that one runs, and unused ones are zero */
    int count, capacity;
} queue;

typedef struct timeline {
    queue queues[QUEUE_COUNT];
    double now, dma_wait_cycles;
} timeline;

/* Runs until some job ends. If the two running jobs want more than all of a port, both slow down alike. */
static void advance(timeline *time)
{
    const job *kernel = &time->queues[KERNELS].jobs[0], *dma = &time->queues[DMAS].jobs[0];
    double progress = INFINITY, slowdown = 1;
    for (int port = 0; port < NPUC_ETHOS_PORT_COUNT; port++)
        slowdown = fmax(slowdown, kernel->port_share[port] + dma->port_share[port]);
    for (int i = 0; i < QUEUE_COUNT; i++) {
        if (time->queues[i].count > 0)
            progress = fmin(progress, time->queues[i].jobs[0].cycles_left);
    }
    time->now += progress * slowdown;
    if (time->queues[KERNELS].count == 0)
        time->dma_wait_cycles += progress;

    for (queue *q = time->queues; q < time->queues + QUEUE_COUNT; q++) {
        if (q->count > 0 && q->jobs[0].cycles_left > progress)
            q->jobs[0].cycles_left -= progress;
        else if (q->count > 0)
            *q = (queue){{q->jobs[1]}, q->count - 1, q->capacity};
    }
}

static void wait_for(timeline *time, int which, int left_in_flight)
{
    while (time->queues[which].count > left_in_flight)
        advance(time);
}

static void start(timeline *time, int which, npuc_ethos_cost cost, npuc_ethos_cost *total)
{
    queue *q = &time->queues[which];
    wait_for(time, which, q->capacity - 1);
    job *added = &q->jobs[q->count++];
    added->cycles_left = (double)cost.cycles;

    total->mac_cycles += cost.mac_cycles;
    total->output_cycles += cost.output_cycles;
    total->macs += cost.macs;
    for (int port = 0; port < NPUC_ETHOS_PORT_COUNT; port++) {
        added->port_share[port] = (double)cost.port_cycles[port] / fmax(1, added->cycles_left);
        total->port_cycles[port] += cost.port_cycles[port];
        total->read_bytes[port] += cost.read_bytes[port];
        total->written_bytes[port] += cost.written_bytes[port];
    }
}

static void place(timeline *time, const npuc_ethos_config *config, const npuc_ethos_timing *timing,
                  const npuc_ethos_command *command, npuc_ethos_estimate *estimate)
{
    if (npuc_ethos_is_kernel(command->code)) {
        start(time, KERNELS, npuc_ethos_kernel_cost(config, timing, &command->kernel), &estimate->total);
        estimate->kernel_count++;
    } else if (command->code == NPUC_ETHOS_OP_DMA_START) {
        start(time, DMAS, npuc_ethos_dma_cost(timing, &command->dma), &estimate->total);
        estimate->dma_count++;
    } else if (command->code == NPUC_ETHOS_OP_DMA_WAIT) {
        wait_for(time, DMAS, command->wait_count);
    } else if (command->code == NPUC_ETHOS_OP_KERNEL_WAIT) {
        wait_for(time, KERNELS, command->wait_count);
    } else if (command->code == NPUC_ETHOS_OP_STOP) {
        wait_for(time, DMAS, 0);
        wait_for(time, KERNELS, 0);
    }
}

npuc_status npuc_ethos_estimate_stream(const npuc_ethos_stream *stream, const npuc_ethos_timing *timing,
                                       npuc_ethos_estimate *out_estimate, npuc_error *err)
{
    timeline time = {
        .queues = {
            [KERNELS] = {.capacity = MAX_IN_FLIGHT}, [DMAS] = {.capacity = stream->config->dmas_in_flight}}};
    npuc_ethos_estimate estimate = {0};
    npuc_ethos_decoder decoder;
    npuc_ethos_command command;
    npuc_ethos_decoder_start(&decoder, stream);
    do {
        NPUC_TRY(npuc_ethos_decode_next(&decoder, &command, err));
        place(&time, stream->config, timing, &command, &estimate);
    } while (command.code != NPUC_ETHOS_OP_STOP);

    estimate.total.cycles = llround(time.now);
    estimate.dma_wait_cycles = llround(time.dma_wait_cycles);
    estimate.latency_ms = 1e3 * time.now / timing->clock_hz;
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
