/* pipeline/compile.h: npuc_compile in pieces, for callers that need the job too, or the result of a missed
 * gate. */
#ifndef NPUC_PIPELINE_COMPILE_H
#define NPUC_PIPELINE_COMPILE_H

#include "cache/entry.h"
#include "pipeline/job.h"

struct npuc_compilation {
    npuc_stored stored; /* its report also says how this compile went */
    npuc_buffer report, summary;
    bool is_cached; /* whether the cache now holds it */
};

/* Finds or builds each variant that the options ask for, and gives the first. A cache that cannot be written
 * gets a warning. Destroy the result with npuc_compilation_destroy. */
NPUC_MUST_USE npuc_status npuc_job_compile(npuc_job *job, npuc_compilation **out_compilation,
                                           npuc_error *err);

/* Fails with NPUC_GATE_MISSED if less was offloaded than min-offload or the config requires. */
NPUC_MUST_USE npuc_status npuc_job_check_offload(const npuc_job *job, const npuc_compilation *compilation,
                                                 npuc_error *err);

/* The min-offload gate alone, for a compiled model that has no job. */
NPUC_MUST_USE npuc_status npuc_report_require_offload(const cJSON *report, double required_percent,
                                                      npuc_error *err);

#endif
