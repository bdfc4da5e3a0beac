/* ethos-u/cycles.h: estimates how long a command stream takes, from its registers and the memory's timings.
 * The same model scores any compiler's stream. It has not been compared with silicon; docs/checker.md says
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
    int64_t mac_cycles;    /* of the MAC array and the weight decoder that feeds it */
    int64_t output_cycles; /* of the stage that scales and activates, and does elementwise arithmetic */
    int64_t port_cycles[NPUC_ETHOS_PORT_COUNT];

    /* These are counts, not estimates. The bytes include what each block fetches again. */
    int64_t macs; /* of convolutions, without padding channels */
    int64_t read_bytes[NPUC_ETHOS_PORT_COUNT], written_bytes[NPUC_ETHOS_PORT_COUNT];
} npuc_ethos_cost;

typedef struct npuc_ethos_estimate {
    npuc_ethos_cost total; /* Its `cycles` allow for DMA that runs beside kernel operations, and for waits. */
    int64_t dma_wait_cycles; /* in which no kernel operation can run until a DMA ends */
    int64_t kernel_count, dma_count;
    double latency_ms;
} npuc_ethos_estimate;

/* Fails if the stream cannot be decoded. */
NPUC_MUST_USE npuc_status npuc_ethos_estimate_stream(const npuc_ethos_stream *stream,
                                                     const npuc_ethos_timing *timing,
                                                     npuc_ethos_estimate *out_estimate, npuc_error *err);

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
