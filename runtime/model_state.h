/* runtime/model_state.h: the inside of a model, for the runtime's own files. */
#ifndef NPUC_RUNTIME_MODEL_STATE_H
#define NPUC_RUNTIME_MODEL_STATE_H

#include <pthread.h>

#include "base/file.h"
#include "runtime/drivers/driver.h"
#include "runtime/model.h"
#include "runtime/simulation.h"

/* The first context that wants hardware opens it, and the others share it. */
typedef struct npuc_shared_device {
    pthread_mutex_t lock;
    npuc_device *device;
} npuc_shared_device;

struct npuc_model {
    npuc_artifact artifact;
    const char *name; /* for messages: the path, if there is one */
    const npuc_artifact_tensor *inputs, *outputs;
    npuc_bytes code; /* executable; empty if it is for another CPU */
    npuc_simulation *simulation;
    npuc_shared_device *hardware;

    npuc_arena arena;
    npuc_file file; /* The artifact lies here, or in the next, or in the caller's memory. */
    void *copy;
};

#endif
