/* backend-cpu/wide/schedule.h: turns an expression into the loops, steps and arguments of a formula. Whether
 * that is possible does not depend on the CPU level, and nor does the order of any sum. */
#ifndef NPUC_BACKEND_CPU_WIDE_SCHEDULE_H
#define NPUC_BACKEND_CPU_WIDE_SCHEDULE_H

#include "backend-cpu/wide/expression.h"

typedef struct npuc_schedule {
    const npuc_expression *expression;
    npuc_formula_params params; /* A product takes only the formula. */
    int64_t lines;
    int32_t kept_bytes, constant_bytes;
    int32_t vector_cycles; /* a rough guess of what the steps cost for 16 elements */
} npuc_schedule;

/* A product's formula has the last axis as its columns, and leaves the product the first arguments.
 * Values that a later pass needs again are kept if that takes at most `max_kept_bytes` for each. */
bool npuc_schedule_make(const npuc_expression *expression, bool follows_product, int32_t max_kept_bytes,
                        npuc_schedule *out_schedule);

/* Adds the formula's arguments to a step, and emits it. */
NPUC_MUST_USE npuc_status npuc_schedule_emit(npuc_cpu_lowering *lowering, const npuc_schedule *schedule,
                                             npuc_cpu_step *step);

/* Emits a formula that follows no product. */
NPUC_MUST_USE npuc_status npuc_schedule_emit_alone(npuc_cpu_lowering *lowering,
                                                   const npuc_schedule *schedule);

#endif
