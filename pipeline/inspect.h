/* pipeline/inspect.h: what a .npuc file, or a .tflite from Vela, holds: its streams listed, checked and
 * estimated. */
#ifndef NPUC_PIPELINE_INSPECT_H
#define NPUC_PIPELINE_INSPECT_H

#include "formats/json.h"
#include "targets/target.h"

/* Gives the facts as JSON (docs/reports.md), which the caller deletes. With `listings`, each NPU step has its
 * listing too. `target` may be NULL; otherwise it gives the memory timings. A violation is a fact, not a
 * failure. */
NPUC_MUST_USE npuc_status npuc_inspect(const char *path, const npuc_target *target, bool listings,
                                       cJSON **out_facts, npuc_error *err);

#endif
