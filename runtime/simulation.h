/* runtime/simulation.h: the NPU driver of a machine without an NPU. It runs an artifact's streams on the
 * simulator. Each stream is prepared when it is first run, and is shared from then on, so threads may share a
 * simulation. */
#ifndef NPUC_RUNTIME_SIMULATION_H
#define NPUC_RUNTIME_SIMULATION_H

#include "base/buffer.h"
#include "runtime/core/execute.h"

typedef struct npuc_simulation npuc_simulation;

/* Borrows the artifact. NULL when memory runs out. */
npuc_simulation *npuc_simulation_create(const npuc_artifact *artifact);
/* Accepts NULL. */
void npuc_simulation_destroy(npuc_simulation *simulation);

/* `scratch` is the calling thread's own, and grows as needed. */
NPUC_MUST_USE npuc_status npuc_simulation_run(npuc_simulation *simulation, const npuc_npu_job *job,
                                              npuc_buffer *scratch, npuc_error *err);

#endif
