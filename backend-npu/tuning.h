/* backend-npu/tuning.h: chooses an operation's block depth, and whether its weights pass through SRAM, by the
 * cycle model's estimate. The work is bounded by the number of block depths. */
#ifndef NPUC_BACKEND_NPU_TUNING_H
#define NPUC_BACKEND_NPU_TUNING_H

#include "backend-npu/schedule.h"

typedef struct npuc_npu_tuner {
    const npuc_npu_schedule *schedule; /* for its configuration and its places */
    const npuc_ethos_timing *timing;
    npuc_memory buffer_memory;
    int64_t buffer_bytes; /* the most that one weight buffer may take */
} npuc_npu_tuner;

typedef struct npuc_npu_tuning {
    int block_depth;
    int64_t slice_depth; /* output channels that make one operation; a multiple of the block depth */
    bool buffered;
    double weight_cost; /* for npuc_npu_blocking_choose */
} npuc_npu_tuning;

/* For `count` operations that share their weights, or for one that has none. `idle_cycles` is how long the
 * steps before them leave the DMA with nothing to do. */
npuc_npu_tuning npuc_npu_tune(const npuc_npu_tuner *tuner, const npuc_npu_operation *operations, size_t count,
                              int64_t idle_cycles);

/* The part of an operation that makes up to `depth` output channels from `first` on; all of one without
 * weights. */
npuc_npu_operation npuc_npu_slice(const npuc_npu_operation *operation, int64_t first, int64_t depth);

#endif
