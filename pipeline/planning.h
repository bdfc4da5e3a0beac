/* pipeline/planning.h: what a compile does for a planning target (docs/vitis-ai.md).
 *
 * The model is partitioned once, as imported, and the imported graph is given the device's rounding, so the
 * reference evaluator has it too. From there on it is compiled like a model for the CPU alone. */
#ifndef NPUC_PIPELINE_PLANNING_H
#define NPUC_PIPELINE_PLANNING_H

#include "pipeline/job.h"

/* Sets the job's `planned` and rounds its imported graph. Does nothing for other targets. */
NPUC_MUST_USE npuc_status npuc_job_plan(npuc_job *job, npuc_error *err);

/* Adds "planning_only" to a report and, if that is true, "planning". */
void npuc_planning_report(const npuc_job *job, npuc_json_place report);

/* Fails with NPUC_UNSUPPORTED if the report is of a planning target, which has nothing to give a board. */
NPUC_MUST_USE npuc_status npuc_require_board_code(const cJSON *report, npuc_error *err);

#endif
