/* pipeline/build.h: from a job to an artifact for one CPU level. Equal identities give equal bytes. */
#ifndef NPUC_PIPELINE_BUILD_H
#define NPUC_PIPELINE_BUILD_H

#include "pipeline/lowering.h"

/* In a build that keeps layers, a layer's tag is its node's id, plus this if it runs on the NPU. */
#define NPUC_LAYER_ON_NPU 0x80000000u

/* Prepares the job if need be. Every NPU stream has passed the static checker. The caller closes the model.
 */
NPUC_MUST_USE npuc_status npuc_build_model(npuc_job *job, npuc_cpu_level level, bool keep_layers,
                                           npuc_model **out_model, npuc_error *err);

#endif
