/* backend-npu/backend.h: turns a subgraph into an Ethos-U command stream: lower, schedule, encode, emit.
 * Equal inputs give equal bytes. Threads may share a graph and a target, but nothing else. */
#ifndef NPUC_BACKEND_NPU_BACKEND_H
#define NPUC_BACKEND_NPU_BACKEND_H

#include "base/buffer.h"
#include "partition/storage.h"
#include "partition/verdict.h"
#include "targets/target.h"

/* Supported means that it lowers: this is the lowering, with its result thrown away. */
npuc_verdict npuc_npu_check(const npuc_target *target, const npuc_node *node);

/* By how many steps of its result's grid a supported node may differ from the reference. */
int64_t npuc_npu_error_bound(const npuc_target *target, const npuc_node *node);

typedef struct npuc_npu_options {
    /* The most SRAM that weight buffers may take at any one time. With 0, weights are read where they lie. */
    uint64_t weight_buffer_bytes;
} npuc_npu_options;

typedef struct npuc_npu_schedule npuc_npu_schedule;

/* Lowers and schedules a subgraph, asks `storage` for its memory, and appends its encoded weights, scales and
 * tables to `constants`, which all streams of a model share as region 0. The schedule lives in `arena`. If
 * one node is to blame for a failure, `*out_failed` names it, so that it alone can be evicted. */
NPUC_MUST_USE npuc_status npuc_npu_schedule_subgraph(npuc_arena *arena, const npuc_target *target,
                                                     const npuc_npu_options *options,
                                                     const npuc_subgraph *subgraph, npuc_storage *storage,
                                                     npuc_buffer *constants, npuc_npu_schedule **out_schedule,
                                                     const npuc_node **out_failed, npuc_error *err);

/* Once every slot has its offset: appends the driver payload, header and commands, to the empty `payload`. */
NPUC_MUST_USE npuc_status npuc_npu_emit(const npuc_npu_schedule *schedule, npuc_buffer *payload,
                                        npuc_error *err);

#endif
