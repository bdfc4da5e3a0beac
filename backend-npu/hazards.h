/* backend-npu/hazards.h: which operations may overlap in time, judged by the addresses that they touch.
 * Answers err only on the side of waiting. Feature maps have one tile. Nothing here keeps state. */
#ifndef NPUC_BACKEND_NPU_HAZARDS_H
#define NPUC_BACKEND_NPU_HAZARDS_H

#include "ethos-u/decode.h"

/* Whether the kernel operation touches what the DMA, whose source is a constant, writes. */
bool npuc_npu_conflicts(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel,
                        const npuc_ethos_dma *dma);

/* How many jobs of `kernel` may start before `previous` has ended. `earlier` is the operation before that
 * one. Either may be NULL. */
int npuc_npu_block_dependency(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel,
                              const npuc_ethos_kernel *previous, const npuc_ethos_kernel *earlier);

#endif
