#include "ort.h"

#include <stdio.h>

const OrtApi *ort;
const char *ort_version;

npuc_status ep_check(OrtStatus *status, npuc_error *err)
{
    if (status == NULL)
        return NPUC_OK;
    npuc_error_set(err, NPUC_UNSUPPORTED, "%s", ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return NPUC_UNSUPPORTED;
}

OrtStatus *ep_status(npuc_status status, const npuc_error *err)
{
    if (status == NPUC_OK)
        return NULL;
    char text[sizeof err->message + sizeof err->hint + 32];
    snprintf(text, sizeof text, "npuc: %s%s%s", err->message, err->hint[0] != '\0' ? "\n  hint: " : "",
             err->hint);
    return ort->CreateStatus(ORT_FAIL, text);
}

#define ALLOCATE(arena, list)                                                         \
    (((list)->items = npuc_arena_alloc(arena, (list)->count, sizeof(void *))) != NULL \
         ? NPUC_OK                                                                    \
         : npuc_out_of_memory(err))

npuc_status ep_graph_nodes(npuc_arena *arena, const OrtGraph *graph, ep_nodes *out_nodes, npuc_error *err)
{
    EP_TRY(ort->Graph_GetNumNodes(graph, &out_nodes->count));
    NPUC_TRY(ALLOCATE(arena, out_nodes));
    return ep_check(ort->Graph_GetNodes(graph, out_nodes->items, out_nodes->count), err);
}

npuc_status ep_graph_ports(npuc_arena *arena, const OrtGraph *graph, ep_values *out_inputs,
                           ep_values *out_outputs, npuc_error *err)
{
    EP_TRY(ort->Graph_GetNumInputs(graph, &out_inputs->count));
    EP_TRY(ort->Graph_GetNumOutputs(graph, &out_outputs->count));
    NPUC_TRY(ALLOCATE(arena, out_inputs));
    NPUC_TRY(ALLOCATE(arena, out_outputs));
    EP_TRY(ort->Graph_GetInputs(graph, out_inputs->items, out_inputs->count));
    return ep_check(ort->Graph_GetOutputs(graph, out_outputs->items, out_outputs->count), err);
}

npuc_status ep_graph_initializers(npuc_arena *arena, const OrtGraph *graph, ep_values *out_values,
                                  npuc_error *err)
{
    EP_TRY(ort->Graph_GetNumInitializers(graph, &out_values->count));
    NPUC_TRY(ALLOCATE(arena, out_values));
    return ep_check(ort->Graph_GetInitializers(graph, out_values->items, out_values->count), err);
}

npuc_status ep_node_ports(npuc_arena *arena, const OrtNode *node, ep_values *out_inputs,
                          ep_values *out_outputs, npuc_error *err)
{
    EP_TRY(ort->Node_GetNumInputs(node, &out_inputs->count));
    EP_TRY(ort->Node_GetNumOutputs(node, &out_outputs->count));
    NPUC_TRY(ALLOCATE(arena, out_inputs));
    NPUC_TRY(ALLOCATE(arena, out_outputs));
    EP_TRY(ort->Node_GetInputs(node, out_inputs->items, out_inputs->count));
    return ep_check(ort->Node_GetOutputs(node, out_outputs->items, out_outputs->count), err);
}

npuc_status ep_value_name(npuc_arena *arena, const OrtValueInfo *value, const char **out_name,
                          npuc_error *err)
{
    const char *name;
    EP_TRY(ort->GetValueInfoName(value, &name));
    *out_name = npuc_arena_strdup(arena, name);
    return *out_name != NULL ? NPUC_OK : npuc_out_of_memory(err);
}

npuc_status ep_value_names(npuc_arena *arena, const ep_values *values, npuc_names *names, npuc_error *err)
{
    for (size_t i = 0; i < values->count; i++) {
        const char **name = NPUC_PUSH(arena, names);
        if (name == NULL)
            return npuc_out_of_memory(err);
        NPUC_TRY(ep_value_name(arena, values->items[i], name, err));
    }
    return NPUC_OK;
}

npuc_status ep_tensor_view(const OrtValue *value, ep_tensor *out_tensor, npuc_error *err)
{
    EP_TRY(ort->GetTensorElementTypeAndShapeDataReference(value, &out_tensor->element_type, &out_tensor->dims,
                                                          &out_tensor->rank));
    EP_TRY(ort->GetTensorData(value, &out_tensor->data));
    return ep_check(ort->GetTensorSizeInBytes(value, &out_tensor->size_bytes), err);
}

ONNXTensorElementDataType ep_element_type(npuc_dtype dtype)
{
    static const ONNXTensorElementDataType types[NPUC_DTYPE_COUNT] = {
        [NPUC_F32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
        [NPUC_F64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,
        [NPUC_F16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
        [NPUC_BF16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16,
        [NPUC_I8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,
        [NPUC_U8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
        [NPUC_I16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16,
        [NPUC_U16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16,
        [NPUC_I32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
        [NPUC_U32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32,
        [NPUC_I64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
        [NPUC_U64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64,
        [NPUC_BOOL] = ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL,
    };
    return types[dtype];
}
