/* pipeline/memory_plan.h: gives every slot of both devices an offset.
 * Where the NPU's slots lie does not depend on the CPU's, so that every CPU level has the same NPU streams.
 */
#ifndef NPUC_PIPELINE_MEMORY_PLAN_H
#define NPUC_PIPELINE_MEMORY_PLAN_H

#include "partition/storage.h"

/* Sets each slot's offset, and gives the size of each memory. */
NPUC_MUST_USE npuc_status npuc_memory_plan(npuc_arena *arena, const npuc_slot_list *slots,
                                           uint64_t out_bytes[NPUC_MEMORY_COUNT], npuc_error *err);

#endif
