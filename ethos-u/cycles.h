/* ethos-u/cycles.h: estimates how long a command stream takes, from its registers and the memory's timings.
 * The same model scores any compiler's stream. Nothing in it was measured on silicon; docs/cycles.md says
 * what it was compared with. Nothing here allocates or keeps state. */
#ifndef NPUC_ETHOS_CYCLES_H
#define NPUC_ETHOS_CYCLES_H

#include "ethos-u/decode.h"

enum {
    NPUC_ETHOS_PORT_COUNT = 2 /* AXI0, normally SRAM, and AXI1, normally flash or DRAM */
};

/* The memory behind one port. In Vela's terms, `bytes_per_cycle` is the clock scale times the bus width. */
typedef struct npuc_ethos_port {
    double bytes_per_cycle; /* above 0 */
    int read_latency_cycles, write_latency_cycles;
    int burst_bytes;           /* above 0 */
    int max_reads, max_writes; /* bursts in flight for weights, scales and DMA; 0 sets no limit */
} npuc_ethos_port;

typedef struct npuc_ethos_timing {
    double clock_hz;
    npuc_ethos_port ports[NPUC_ETHOS_PORT_COUNT];
    int region_port[NPUC_ETHOS_REGION_COUNT]; /* 0 or 1 */
} npuc_ethos_timing;

/* What an operation or a stream needs of each unit. The units work at the same time. */
typedef struct npuc_ethos_cost {
    int64_t cycles;        /* from start to end */
    int64_t busy_cycles;   /* without filling and draining the pipeline, which neighbours can hide */
    int64_t mac_cycles;    /* of the MAC array and the weight decoder that feeds it */
    int64_t output_cycles; /* of the stage that scales and activates, and does elementwise arithmetic */
    int64_t port_cycles[NPUC_ETHOS_PORT_COUNT];

    /* These are counts, not estimates. The bytes include what each block fetches again. */
    int64_t macs; /* of convolutions, without padding channels */
    int64_t read_bytes[NPUC_ETHOS_PORT_COUNT], written_bytes[NPUC_ETHOS_PORT_COUNT];
} npuc_ethos_cost;

typedef struct npuc_ethos_estimate {
    npuc_ethos_cost total; /* Its `cycles` allow for all overlap and waits, and its ports for the commands. */
    int64_t dma_wait_cycles; /* in which a DMA runs and no kernel operation does */
    int64_t stall_cycles;    /* of filling and draining the pipeline, where BLOCKDEP or a wait exposes that */
    int64_t kernel_count, dma_count;
    double latency_ms;
} npuc_ethos_estimate;

/* Fails if the stream cannot be decoded. */
NPUC_MUST_USE npuc_status npuc_ethos_estimate_stream(const npuc_ethos_stream *stream,
                                                     const npuc_ethos_timing *timing,
                                                     npuc_ethos_estimate *out_estimate, npuc_error *err);

/* One kernel operation's part in a stream's time. */
typedef struct npuc_ethos_lap {
    npuc_ethos_cost cost;    /* if it ran alone */
    int64_t end_cycle;       /* Less that of the one before, this is the time that it adds. */
    int64_t dma_wait_cycles; /* in which it waited for a DMA, since the one before ended */
} npuc_ethos_lap;

/* Also fills `out_laps`, in stream order, for the first `lap_count` kernel operations. */
NPUC_MUST_USE npuc_status npuc_ethos_estimate_laps(const npuc_ethos_stream *stream,
                                                   const npuc_ethos_timing *timing, npuc_ethos_lap *out_laps,
                                                   size_t lap_count, npuc_ethos_estimate *out_estimate,
                                                   npuc_error *err);

typedef enum npuc_ethos_bound {
    NPUC_ETHOS_BOUND_MAC,
    NPUC_ETHOS_BOUND_OUTPUT,
    NPUC_ETHOS_BOUND_AXI0,
    NPUC_ETHOS_BOUND_AXI1,
    NPUC_ETHOS_BOUND_LATENCY, /* No unit is busy for half of the time. */
} npuc_ethos_bound;

/* What sets the pace. */
npuc_ethos_bound npuc_ethos_bound_of(const npuc_ethos_cost *cost);

/* One operation that has the NPU to itself. Addresses do not matter, so a scheduler can score a candidate:
 * it sets the code and mode, the maps' regions, layouts, sizes and strides, the window, the block, the cores,
 * the accumulator, and the regions and sizes of the weights and scales. */
npuc_ethos_cost npuc_ethos_kernel_cost(const npuc_ethos_config *config, const npuc_ethos_timing *timing,
                                       const npuc_ethos_kernel *kernel);
npuc_ethos_cost npuc_ethos_dma_cost(const npuc_ethos_timing *timing, const npuc_ethos_dma *dma);

/* Arm's reference memory system for the product, for a stream that comes without a target: on U55, SRAM and
 * flash; on U65, DRAM with region 2 in SRAM. */
npuc_ethos_timing npuc_ethos_reference_timing(const npuc_ethos_config *config);

#endif
