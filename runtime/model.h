/* runtime/model.h: what the rest of npuc may know about a model and a context, beyond npuc/runtime.h. */
#ifndef NPUC_RUNTIME_MODEL_H
#define NPUC_RUNTIME_MODEL_H

#include "runtime/core/artifact.h"

/* Opens the file that the parts make when joined, such as the artifact writer's. They are copied. */
NPUC_MUST_USE npuc_status npuc_model_open_parts(const npuc_bytes *parts, size_t part_count,
                                                npuc_model **out_model, npuc_error *err);

/* Lives as long as the model. It is there for a model of any CPU. */
const npuc_artifact *npuc_model_artifact(const npuc_model *model);

/* Succeeds if this machine runs the model's code. Otherwise gives the error that creating a context would. */
NPUC_MUST_USE npuc_status npuc_model_check_host(const npuc_model *model, npuc_error *err);

/* The base of every tensor's offset. After a run, layers are read from here. */
uint8_t *npuc_context_arena(npuc_context *context);

/* From now on each run stores how long each step of the artifact took. */
void npuc_context_time_steps(npuc_context *context, double *step_ms);

#endif
