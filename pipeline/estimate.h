/* pipeline/estimate.h: the `estimate` object of the report and of `npuc inspect`. Beside the cycle model's
 * time it has the counts that need no timings. A zeroed sum is that of no stream. */
#ifndef NPUC_PIPELINE_ESTIMATE_H
#define NPUC_PIPELINE_ESTIMATE_H

#include "ethos-u/cycles.h"
#include "formats/json.h"

typedef struct npuc_estimate_sum {
    int64_t cycles, macs, kernel_count, dma_count, port_bytes[NPUC_ETHOS_PORT_COUNT];
} npuc_estimate_sum;

void npuc_estimate_add(npuc_estimate_sum *sum, const npuc_ethos_estimate *stream);
void npuc_estimate_write(const npuc_estimate_sum *sum, double clock_hz, npuc_json_place object);

#endif
