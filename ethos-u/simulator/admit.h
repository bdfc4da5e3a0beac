/* ethos-u/simulator/admit.h: decides whether the simulator can run an operation, from its registers alone.
 * An operation that passes stays within its regions, and its result is known. Leaving a region or the
 * hardware's limits is NPUC_BAD_STREAM; behaviour that only hardware could show is NPUC_UNSUPPORTED. */
#ifndef NPUC_ETHOS_SIMULATOR_ADMIT_H
#define NPUC_ETHOS_SIMULATOR_ADMIT_H

#include "ethos-u/decode.h"

NPUC_MUST_USE npuc_status npuc_ethos_admit_kernel(const npuc_ethos_config *config,
                                                  const size_t region_bytes[NPUC_ETHOS_REGION_COUNT],
                                                  const npuc_ethos_kernel *kernel, npuc_error *err);
NPUC_MUST_USE npuc_status npuc_ethos_admit_dma(const npuc_ethos_config *config,
                                               const size_t region_bytes[NPUC_ETHOS_REGION_COUNT],
                                               const npuc_ethos_dma *dma, npuc_error *err);

#endif
