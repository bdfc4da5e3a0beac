/* runtime/model_state.h: the inside of a model, for the runtime's own files. */
#ifndef NPUC_RUNTIME_MODEL_STATE_H
#define NPUC_RUNTIME_MODEL_STATE_H

#include "base/file.h"
#include "runtime/model.h"
#include "runtime/simulation.h"

struct npuc_model {
    npuc_artifact artifact;
    const char *name; /* for messages: the path, if there is one */
    const npuc_artifact_tensor *inputs, *outputs;
    npuc_bytes code; /* executable; empty if it is for another CPU */
    npuc_simulation *simulation;

    npuc_arena arena;
    npuc_file file; /* The artifact lies here, or in the next, or in the caller's memory. */
    void *copy;
};

#endif
