/* partition/planned.h: the partition of a model for a planning target, which has no back end to ask.
 *
 * The target's table judges the operators of the source model, counted as the Vitis AI execution provider
 * counts them, and the ordinary partitioner does the rest. The plan decides what is reported and what is
 * rounded to bfloat16, but not how the model is compiled: all of it becomes CPU kernels. */
#ifndef NPUC_PARTITION_PLANNED_H
#define NPUC_PARTITION_PLANNED_H

#include "partition/plan.h"
#include "targets/target.h"

/* A zeroed one may be released. */
typedef struct npuc_planned {
    /* The graph that was partitioned. Its source nodes are the counted operators, with AMD's OPs, and its
     * arena holds everything below. */
    npuc_graph *outline;
    const uint32_t *operator_of; /* by source node of the model; NPUC_NO_SOURCE if it is not counted */
    NPUC_LIST(uint32_t) output_operators; /* those that compute the model's outputs */
    const npuc_dtype *types; /* by operator: what it computes in, with NPUC_I8 and NPUC_I16 for any sign */
    npuc_plan plan;
} npuc_planned;

/* `imported` is the graph before any pass, and is borrowed. The table takes the place of `options.support`,
 * unless there is a `no_support_reason`. Release the
 * result whether or not this succeeds. */
NPUC_MUST_USE npuc_status npuc_planned_build(const npuc_graph *imported, const npuc_target *target,
                                             npuc_plan_options options, npuc_planned *out_planned,
                                             npuc_error *err);
void npuc_planned_release(npuc_planned *planned);

/* Whether a source node of the model is planned for the NPU. */
bool npuc_planned_offloads(const npuc_planned *planned, uint32_t source);

/* Rounds to bfloat16 the operands and results of each float32 source node that is planned for the NPU. */
NPUC_MUST_USE npuc_status npuc_planned_round(const npuc_planned *planned, npuc_graph *imported,
                                             npuc_error *err);

/* The first two stages of npuc_planned_build. One lists the operators, each after those that it
 * reads, and the other sets `types`. False when memory runs out. */
bool npuc_planned_count(const npuc_graph *imported, npuc_planned *planned);
bool npuc_planned_find_types(npuc_planned *planned);

#endif
