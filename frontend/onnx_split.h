/* frontend/onnx_split.h: divides a model into the part that npuc can import, and the rest: each node that it
 * cannot, with all that depends on one. Data flows only from the first part to the rest. */
#ifndef NPUC_FRONTEND_ONNX_SPLIT_H
#define NPUC_FRONTEND_ONNX_SPLIT_H

#include "base/buffer.h"
#include "base/file.h"
#include "frontend/onnx.h"

/* A zeroed one may be released. */
typedef struct npuc_onnx_split {
    npuc_arena arena;
    npuc_names refusals;    /* "node 'n' (Loop): <why>"; if there is none, nothing was split */
    size_t rest_node_count; /* those refused, and those that depend on them */
    npuc_buffer rest;       /* a self-contained ONNX file, which reads model inputs and outputs of the part */
    bool has_part;          /* false if the rest computes every output by itself */

    npuc_onnx *narrowed;
    const void *whole;
} npuc_onnx_split;

/* If there is a part, `model` is that part until the split is released, and its structure bytes say so.
 * Release the split whether or not this succeeds, and before the model is closed. */
NPUC_MUST_USE npuc_status npuc_onnx_split_model(npuc_onnx *model, const npuc_bound_inputs *inputs,
                                                npuc_onnx_split *out_split, npuc_error *err);
void npuc_onnx_split_release(npuc_onnx_split *split);

#endif
