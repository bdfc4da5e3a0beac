/* backend-npu/schedule/gaps.h: finds SRAM that no buffer and no earlier transfer uses over some steps. It
 * looks only at what is in use from the present to the furthest step that it has been asked about. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_GAPS_H
#define NPUC_BACKEND_NPU_SCHEDULE_GAPS_H

#include "backend-npu/schedule/schedule.h"

/* Bytes of SRAM, and the steps that use them. */
typedef struct npuc_npu_tenant {
    int64_t begin, end;
    npuc_npu_step_range steps;
} npuc_npu_tenant;

typedef struct npuc_npu_gaps {
    int64_t sram_bytes;
    npuc_npu_tenant *tenants; /* by address */
    size_t tenant_count;
    const npuc_npu_tenant *coming, *coming_end; /* the buffers of later steps, by their first */
} npuc_npu_gaps;

/* For a schedule that has its addresses and steps, in its arena. There is room to take each wanted transfer.
 */
NPUC_MUST_USE npuc_status npuc_npu_gaps_start(const npuc_npu_schedule *schedule, int64_t sram_bytes,
                                              npuc_npu_gaps *out_gaps, npuc_error *err);

/* The lowest address at which a transfer's bytes are free from `first_step` to its last; -1 if there is none.
 */
int64_t npuc_npu_gaps_find(npuc_npu_gaps *gaps, const npuc_npu_transfer *transfer, size_t first_step);

/* Reserves the transfer's destination up to its last step. */
void npuc_npu_gaps_take(npuc_npu_gaps *gaps, const npuc_npu_transfer *transfer);

/* No later question may start before `step`. */
void npuc_npu_gaps_advance(npuc_npu_gaps *gaps, size_t step);

#endif
