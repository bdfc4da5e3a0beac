/* pipeline/layers.h: a build of a model in which every layer survives the run, for `verify`. */
#ifndef NPUC_PIPELINE_LAYERS_H
#define NPUC_PIPELINE_LAYERS_H

#include "pipeline/job.h"
#include "pipeline/sample_files.h"

/* A value of the imported graph, and where the compiled model keeps it. */
typedef struct npuc_layer {
    const npuc_node *node;     /* of the rewritten graph; NULL if the value was fused away */
    const npuc_origin *origin; /* how that node holds it */
    const uint8_t *data;
    bool on_npu;
    int64_t bound; /* the steps by which it may differ from the reference, if it is quantized */
} npuc_layer;

/* A zeroed one may be released. */
typedef struct npuc_layers {
    npuc_arena arena;
    const npuc_job *job;
    npuc_model *model;
    npuc_context *context;
    npuc_layer *by_imported_id;
} npuc_layers;

/* Borrows the job. Release the result whether or not this succeeds. */
NPUC_MUST_USE npuc_status npuc_layers_build(npuc_job *job, npuc_cpu_level level, unsigned thread_count,
                                            npuc_layers *out_layers, npuc_error *err);
void npuc_layers_release(npuc_layers *layers);

/* Afterwards each layer's `data` holds its value. */
NPUC_MUST_USE npuc_status npuc_layers_run(npuc_layers *layers, const void *const *inputs, npuc_error *err);

#endif
