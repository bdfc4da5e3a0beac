/* ort.h: ONNX Runtime's C API, with its errors and lists in npuc's terms. */
#ifndef NPUC_EP_ORT_H
#define NPUC_EP_ORT_H

#include <onnxruntime_c_api.h>

#include "base/arena.h"
#include "base/file.h"
#include "ir/ops.h"

/* ONNX Runtime 1.24. It stays the same whichever headers the plugin is built with. */
#define EP_API_VERSION 24

#define EP_NAME "NpucExecutionProvider"
#define EP_VITIS_AI_NAME "VitisAIExecutionProvider"

/* Set when the plugin is registered, and the same for every session of the process. */
extern const OrtApi *ort;
extern const char *ort_version;

/* Takes over a status of ONNX Runtime's, which is NULL for success. */
NPUC_MUST_USE npuc_status ep_check(OrtStatus *status, npuc_error *err);
#define EP_TRY(call) NPUC_TRY(ep_check(call, err))

/* What a callback returns. The code is never ORT_EP_FAIL, after which Python runs again on the CPU. */
OrtStatus *ep_status(npuc_status status, const npuc_error *err);

typedef NPUC_LIST(const OrtNode *) ep_nodes;
typedef NPUC_LIST(const OrtValueInfo *) ep_values;

/* The lists live in `arena`, and their items for the callback that was given the graph. */
NPUC_MUST_USE npuc_status ep_graph_nodes(npuc_arena *arena, const OrtGraph *graph, ep_nodes *out_nodes,
                                         npuc_error *err);
NPUC_MUST_USE npuc_status ep_graph_ports(npuc_arena *arena, const OrtGraph *graph, ep_values *out_inputs,
                                         ep_values *out_outputs, npuc_error *err);
NPUC_MUST_USE npuc_status ep_graph_initializers(npuc_arena *arena, const OrtGraph *graph,
                                                ep_values *out_values, npuc_error *err);
NPUC_MUST_USE npuc_status ep_node_ports(npuc_arena *arena, const OrtNode *node, ep_values *out_inputs,
                                        ep_values *out_outputs, npuc_error *err);

/* A copy in `arena`. */
NPUC_MUST_USE npuc_status ep_value_name(npuc_arena *arena, const OrtValueInfo *value, const char **out_name,
                                        npuc_error *err);

/* Appends copies in `arena`. */
NPUC_MUST_USE npuc_status ep_value_names(npuc_arena *arena, const ep_values *values, npuc_names *names,
                                         npuc_error *err);

/* A tensor's elements and shape, borrowed from it. */
typedef struct ep_tensor {
    ONNXTensorElementDataType element_type;
    const int64_t *dims;
    size_t rank;
    const void *data;
    size_t size_bytes;
} ep_tensor;

NPUC_MUST_USE npuc_status ep_tensor_view(const OrtValue *value, ep_tensor *out_tensor, npuc_error *err);

/* UNDEFINED for the 4-bit types, which ONNX Runtime packs and npuc does not. */
ONNXTensorElementDataType ep_element_type(npuc_dtype dtype);

#endif
