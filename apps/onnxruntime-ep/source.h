/* source.h: the user's own model file, from which variants are compiled. ONNX Runtime's graph is not used,
 * because it has been rewritten and so could never match a cache that the command line built. One thread at a
 * time. */
#ifndef NPUC_EP_SOURCE_H
#define NPUC_EP_SOURCE_H

#include "pipeline/job.h"
#include "variant.h"

typedef NPUC_LIST(npuc_input_shape) ep_shapes;

/* A zeroed one may be closed. */
typedef struct ep_source {
    npuc_arena arena;
    const ep_settings *settings;
    npuc_job job;
    ep_shapes declared; /* the inputs that must be fed; an unknown size is 1 here */
    bool is_static, has_symbolic_batch_only;
} ep_source;

/* Says that the sessions which this thread creates are of these bytes, until it is called with NULL.
 * ONNX Runtime does not show a provider the bytes that it was given. */
NPUC_API void npuc_provider_lend_model(const void *data, size_t size_bytes);

/* Fails with NPUC_UNSUPPORTED if the provider cannot take the model at all. Borrows the settings.
 * Close the source whether or not this succeeds. */
NPUC_MUST_USE npuc_status ep_source_open(const ep_settings *settings, const OrtGraph *graph,
                                         ep_source *out_source, npuc_error *err);
void ep_source_close(ep_source *source);

/* Compiles through the cache. Unless `out_bundle` is NULL, also appends what an EPContext node holds. */
NPUC_MUST_USE npuc_status ep_source_compile(ep_source *source, const npuc_input_shape *shapes,
                                            size_t shape_count, ep_variant **out_variant,
                                            npuc_buffer *out_bundle, npuc_error *err);

#endif
