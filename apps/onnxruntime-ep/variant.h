/* variant.h: a model for one set of input shapes, ready to run as a node of ONNX Runtime's graph.
 * It is made and bound by one thread. After that, any threads may run it at once. */
#ifndef NPUC_EP_VARIANT_H
#define NPUC_EP_VARIANT_H

#include <pthread.h>

#include "cache/entry.h"
#include "rest.h"

/* The names of a node's inputs and outputs, in its order. */
typedef struct ep_ports {
    npuc_names inputs, outputs;
} ep_ports;

bool ep_find_name(const npuc_names *names, const char *name, size_t *out_index);

/* Where a value is during a run. */
typedef struct ep_place {
    enum {
        EP_NOWHERE, /* an input that ONNX Runtime does not pass on, because nothing reads its elements */
        EP_NODE_INPUT,
        EP_MODEL_OUTPUT,
        EP_REST_OUTPUT,
    } kind;
    size_t index;
} ep_place;

typedef struct ep_variant {
    npuc_arena arena;
    const ep_settings *settings;
    npuc_stored stored; /* zeroed if the rest does everything */
    ep_rest rest;
    npuc_bound_inputs inputs;

    /* One for each of `inputs`, of the rest's inputs and of the node's outputs. */
    ep_place *input_places, *rest_input_places, *output_places;
    size_t output_count;

    pthread_mutex_t lock; /* guards the idle contexts */
    NPUC_LIST(npuc_context *) idle;
} ep_variant;

/* Takes over `*stored`, even if it fails, and logs where the model will run. `inputs` may be NULL for those
 * of the compiled model. `rest` is an ONNX file of `left_count` nodes, or empty. */
NPUC_MUST_USE npuc_status ep_variant_create(const ep_settings *settings, npuc_stored *stored,
                                            const npuc_bound_inputs *inputs, npuc_bytes rest,
                                            size_t left_count, ep_variant **out_variant, npuc_error *err);

/* Accepts NULL. */
void ep_variant_destroy(ep_variant *variant);

/* Matches the node's inputs and outputs by name. */
NPUC_MUST_USE npuc_status ep_variant_bind(ep_variant *variant, const ep_ports *node, npuc_error *err);

/* `*out_misfit` is the first input that has another type in this call, or NULL. */
NPUC_MUST_USE npuc_status ep_variant_compare(const ep_variant *variant, const OrtKernelContext *call,
                                             const npuc_bound_input **out_misfit, npuc_error *err);

/* The call's inputs must fit. */
NPUC_MUST_USE npuc_status ep_variant_run(ep_variant *variant, OrtKernelContext *call, npuc_error *err);

#endif
