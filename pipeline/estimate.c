#include "pipeline/estimate.h"

#include <math.h>

#include "targets/target.h"

void npuc_estimate_add(npuc_estimate_sum *sum, const npuc_ethos_estimate *stream)
{
    sum->cycles += stream->total.cycles;
    sum->macs += stream->total.macs;
    sum->kernel_count += stream->kernel_count;
    sum->dma_count += stream->dma_count;
    for (int port = 0; port < NPUC_ETHOS_PORT_COUNT; port++)
        sum->port_bytes[port] += stream->total.read_bytes[port] + stream->total.written_bytes[port];
}

void npuc_estimate_write(const npuc_estimate_sum *sum, double clock_hz, npuc_json_place object)
{
    npuc_json_add_count(object, "npu_cycles", (uint64_t)sum->cycles);
    npuc_json_add_number(object, "latency_ms",
                         sum->cycles == 0 ? 0 : round((double)sum->cycles * 1e9 / clock_hz) / 1e6);
    npuc_json_add_number(object, "clock_mhz", clock_hz / 1e6);
    npuc_json_add_count(object, "macs", (uint64_t)sum->macs);
    npuc_json_add_count(object, "operations", (uint64_t)sum->kernel_count);
    npuc_json_add_count(object, "dma_transfers", (uint64_t)sum->dma_count);
    npuc_json_add_count(object, "sram_port_bytes", (uint64_t)sum->port_bytes[NPUC_PORT_SRAM]);
    npuc_json_add_count(object, "external_port_bytes", (uint64_t)sum->port_bytes[NPUC_PORT_EXTERNAL]);
}
