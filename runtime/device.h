/* runtime/device.h: where a context's NPU steps run: on an Ethos-U behind a Linux driver, or on the
 * simulator. docs/linux.md describes the choice. An NPU that is present but cannot run the model is an error,
 * and never a reason to simulate. */
#ifndef NPUC_RUNTIME_DEVICE_H
#define NPUC_RUNTIME_DEVICE_H

#include <npuc/runtime.h>

#include "runtime/drivers/system.h"

typedef struct npuc_device_choice {
    const char
        *name; /* as NPUC_NPU gives it: "auto", "simulator", "hardware" or a path; NULL or "" is "auto" */
    const npuc_system *system; /* NULL for Linux itself; otherwise it must outlive the model */
    int timeout_ms;            /* for one NPU step; 0 for the default */
} npuc_device_choice;

/* npuc_context_create, with this choice in place of the environment's. All of a model's contexts on hardware
 * share the device that the first of them found. */
NPUC_MUST_USE npuc_status npuc_context_create_on(const npuc_model *model, unsigned thread_count,
                                                 const npuc_device_choice *choice, npuc_context **out_context,
                                                 npuc_error *err);

/* Such as "ethos-u65-256 at /dev/ethosu0"; NULL if the context runs nothing on hardware. */
const char *npuc_context_device(const npuc_context *context);

/* Notes where the NPU steps run, if there are any. */
void npuc_context_announce(const npuc_context *context, const npuc_log *log);

#endif
