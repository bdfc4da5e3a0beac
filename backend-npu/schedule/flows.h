/* backend-npu/schedule/flows.h: how the rows of each buffer pass through a cascade, and the rings and
 * overlaps that this allows. Nothing here allocates or fails. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_FLOWS_H
#define NPUC_BACKEND_NPU_SCHEDULE_FLOWS_H

#include "backend-npu/schedule/cascades.h"

/* In round r the buffer's readers need the rows up to `rate * r + need`, its writers reach `rate * r + top`,
 * and no row before `rate * (r - 1) + tail` is touched. */
typedef struct npuc_npu_flow {
    const npuc_npu_buffer *buffer;
    int64_t rate, need, top, tail;
    bool is_written, is_upscaled;
    bool is_irregular; /* Some layer touches it otherwise than by rows, or at another rate. */
} npuc_npu_flow;

typedef struct npuc_npu_flows {
    npuc_npu_flow items[NPUC_NPU_ROLE_COUNT * NPUC_NPU_MAX_CASCADE];
    int count;
} npuc_npu_flows;

/* Layers must be added from the last to the first. */
void npuc_npu_flows_add(npuc_npu_flows *flows, const npuc_npu_layer *layer, npuc_npu_pace pace);

/* NULL if no layer so far touches the buffer. */
npuc_npu_flow *npuc_npu_flows_find(npuc_npu_flows *flows, const npuc_npu_buffer *buffer);

/* The rest take regular flows. A tight ring has no row to spare, so some stripes must be split where it
 * wraps. */
npuc_npu_ring npuc_npu_flow_ring(const npuc_npu_flow *flow, bool is_tight);

/* As in npuc_npu_overlap. */
int64_t npuc_npu_flow_lead(const npuc_npu_flow *input, const npuc_npu_flow *output);
int64_t npuc_npu_flow_rise(const npuc_npu_flow *input, const npuc_npu_flow *output);

#endif
