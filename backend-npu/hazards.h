/* backend-npu/hazards.h: which operations may overlap in time, judged by the bytes that they touch, in any
 * tiles. Two accesses conflict if they share a byte and one of them writes. Answers err only on the side of
 * waiting. Nothing here keeps state. */
#ifndef NPUC_BACKEND_NPU_HAZARDS_H
#define NPUC_BACKEND_NPU_HAZARDS_H

#include "ethos-u/decode.h"

bool npuc_npu_conflicts(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel,
                        const npuc_ethos_dma *dma);
bool npuc_npu_dmas_conflict(const npuc_ethos_dma *a, const npuc_ethos_dma *b);

/* The largest safe BLOCKDEP: how many jobs of `kernel` may start before `previous` has ended. Only reading
 * what that one writes limits it, since blocks are written in order and only two operations are in flight. */
int npuc_npu_block_dependency(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel,
                              const npuc_ethos_kernel *previous);

#endif
