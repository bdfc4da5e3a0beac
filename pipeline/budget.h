/* pipeline/budget.h: finds the fastest NPU schedule that keeps within the SRAM, and plans the memory for it.
 *
 * Schedules are made for a ladder of SRAM sizes that depends on the model but not on the limit. Each is
 * emitted and scored as it would run, and the fastest that fits wins. A higher limit only adds candidates, so
 * it never gives a slower estimate. */
#ifndef NPUC_PIPELINE_BUDGET_H
#define NPUC_PIPELINE_BUDGET_H

#include "pipeline/lowering.h"

/* For a lowering whose subgraphs are all lowered. A limit of 0 asks for the least SRAM. If nothing fits, the
 * lowering gets the schedule that takes least, and with just that as the limit a search ends at the same
 * rung. */
NPUC_MUST_USE npuc_status npuc_budget_search(npuc_lowering *lowering, const npuc_target *target,
                                             uint64_t limit_bytes, npuc_error *err);

/* Makes just the schedule of one rung: the `rung_bytes` of an earlier search, or 0 for the lowest. */
NPUC_MUST_USE npuc_status npuc_budget_repeat(npuc_lowering *lowering, uint64_t rung_bytes, npuc_error *err);

#endif
