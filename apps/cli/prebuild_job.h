/* prebuild_job.h: one job of a prebuild, from its compile to its object in the report (docs/ci.md). */
#ifndef NPUC_CLI_PREBUILD_JOB_H
#define NPUC_CLI_PREBUILD_JOB_H

#include "manifest.h"

#define CLI_PASSED "passed"
#define CLI_GATE_MISSED "gate-missed"
#define CLI_FAILED "failed"

/* Compiles the job and judges it. `common` gives the cache options, and the rest are the model's. */
void cli_job_run(const cli_job *job, const npuc_options *common, npuc_json_place result);

/* The result of a job that gave none itself. */
void cli_job_write_fault(const cli_job *job, const char *fault, npuc_json_place result);

#endif
