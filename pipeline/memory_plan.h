/* pipeline/memory_plan.h: fits the slots that only the CPU needs around those that the NPU's scheduler has
 * placed. Those do not move, so every CPU level has the same NPU streams. */
#ifndef NPUC_PIPELINE_MEMORY_PLAN_H
#define NPUC_PIPELINE_MEMORY_PLAN_H

#include "partition/storage.h"

/* Sets the offset of each slot without an npu_order, and gives the size of the arena that holds all slots. */
NPUC_MUST_USE npuc_status npuc_memory_plan(npuc_arena *arena, const npuc_slot_list *slots,
                                           uint64_t *out_bytes, npuc_error *err);

#endif
