/* backend-npu/schedule.h: the operations in their final order, each with its blocks, weights and buffer.
 * All that is missing for a command stream is the offsets of the slots. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_H
#define NPUC_BACKEND_NPU_SCHEDULE_H

#include "backend-npu/backend.h"
#include "backend-npu/placement.h"
#include "backend-npu/weights.h"
#include "ethos-u/decode.h"

typedef struct npuc_npu_step {
    npuc_npu_operation operation;
    npuc_npu_blocking blocking;
    npuc_npu_weights weights;
    npuc_slot *buffer;    /* a copy of the weights in SRAM, or NULL if they are read where they lie */
    int64_t table_offset; /* in the constant region */

    /* The later step, or this one, whose buffer starts to fill just before this step starts; or NULL. */
    const struct npuc_npu_step *prefetch;
} npuc_npu_step;

struct npuc_npu_schedule {
    const npuc_ethos_config *config;
    const npuc_npu_place *places;
    NPUC_LIST(npuc_npu_step) steps;
};

/* A step in the hardware's terms, but for its table slot and its block dependency. */
npuc_ethos_kernel npuc_npu_step_kernel(const npuc_npu_schedule *schedule, const npuc_npu_step *step);

#endif
