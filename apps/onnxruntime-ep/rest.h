/* rest.h: the nodes that npuc cannot run, in an inner session of ONNX Runtime's.
 *
 * Leaving them in the outer graph would mean matching tensors by name with a graph that ONNX Runtime has
 * rewritten, where a name can have come to mean another value. Threads may share a rest. */
#ifndef NPUC_EP_REST_H
#define NPUC_EP_REST_H

#include "settings.h"

/* A zeroed one is empty, and may be closed. */
typedef struct ep_rest {
    npuc_arena arena;
    OrtSession *session;
    OrtMemoryInfo *memory;
    npuc_names inputs, outputs;
} ep_rest;

/* `model` is an ONNX file. Close the rest whether or not this succeeds. */
NPUC_MUST_USE npuc_status ep_rest_open(const ep_settings *settings, npuc_bytes model, ep_rest *out_rest,
                                       npuc_error *err);
void ep_rest_close(ep_rest *rest);

/* A value that borrows `data`. The caller releases it. */
NPUC_MUST_USE npuc_status ep_rest_wrap(const ep_rest *rest, const npuc_tensor_info *tensor, const void *data,
                                       OrtValue **out_value, npuc_error *err);

/* The arrays are in the order of the names. `outputs` starts zeroed, and the caller releases its values. */
NPUC_MUST_USE npuc_status ep_rest_run(const ep_rest *rest, const OrtValue *const *inputs, OrtValue **outputs,
                                      npuc_error *err);

#endif
