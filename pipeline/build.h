/* pipeline/build.h: from a job to an artifact for one CPU level. Equal identities give equal bytes. */
#ifndef NPUC_PIPELINE_BUILD_H
#define NPUC_PIPELINE_BUILD_H

#include "pipeline/dump.h"
#include "pipeline/lowering.h"

/* Prepares the job if need be. Every NPU stream has passed the static checker. The caller closes the model.
 */
NPUC_MUST_USE npuc_status npuc_build_model(npuc_job *job, npuc_cpu_level level, bool keep_layers,
                                           npuc_model **out_model, npuc_error *err);

#endif
