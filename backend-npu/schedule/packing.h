/* backend-npu/schedule/packing.h: gives low addresses to blocks of memory whose lives are known. Blocks that
 * live at the same time share no byte, unless an overlap allows it. The search is bounded by work. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_PACKING_H
#define NPUC_BACKEND_NPU_SCHEDULE_PACKING_H

#include "backend-npu/schedule/cascades.h"

typedef struct npuc_npu_block {
    const npuc_npu_buffer *buffer; /* NULL for room that is only kept free */
    int64_t size_bytes;
    int first, last;                 /* layers */
    const npuc_npu_overlap *overlap; /* that it is the output of, or NULL */
    bool is_overlapped;              /* It is the input of one. */
    int64_t offset;
} npuc_npu_block;

/* Sets the offsets. It tries harder while they reach above `goal_bytes`. */
NPUC_MUST_USE npuc_status npuc_npu_pack(npuc_npu_block *blocks, size_t count, int64_t goal_bytes,
                                        npuc_error *err);

#endif
