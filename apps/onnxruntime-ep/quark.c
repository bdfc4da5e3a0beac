#include "quark.h"

enum {
    VALUE,
    SCALE,
    ZERO_POINT,
    INPUT_COUNT
};

typedef struct declaration {
    OrtCustomOp callbacks;
    const char *name;
    bool quantizes;
} declaration;

static const char *get_name(const OrtCustomOp *op)
{
    return ((const declaration *)op)->name;
}

static const char *get_provider(const OrtCustomOp *op)
{
    (void)op;
    return NULL;
}

static size_t count_inputs(const OrtCustomOp *op)
{
    (void)op;
    return INPUT_COUNT;
}

static size_t count_outputs(const OrtCustomOp *op)
{
    (void)op;
    return 1;
}

/* UNDEFINED admits any type. ONNX Runtime gives such an output the type of such an input. */
static ONNXTensorElementDataType get_input_type(const OrtCustomOp *op, size_t index)
{
    bool is_float = index == SCALE || (index == VALUE && ((const declaration *)op)->quantizes);
    return is_float ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

static ONNXTensorElementDataType get_output_type(const OrtCustomOp *op, size_t index)
{
    (void)index;
    return ((const declaration *)op)->quantizes ? ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED
                                                : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}

static OrtCustomOpInputOutputCharacteristic get_presence(const OrtCustomOp *op, size_t index)
{
    (void)op;
    return index == ZERO_POINT ? INPUT_OUTPUT_OPTIONAL : INPUT_OUTPUT_REQUIRED;
}

static OrtMemType get_memory(const OrtCustomOp *op, size_t index)
{
    (void)op, (void)index;
    return OrtMemTypeDefault;
}

static OrtStatus *refuse_kernel(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info,
                                void **out_kernel)
{
    (void)api, (void)info, (void)out_kernel;
    npuc_error err;
    npuc_error_set(&err, NPUC_UNSUPPORTED,
                   "a node of type %s is left to ONNX Runtime, which has no kernel for it", get_name(op));
    return ep_status(
        npuc_error_hint(&err, "register Quark's library of custom operators with the session options"), &err);
}

static OrtStatus *compute_nothing(void *kernel, OrtKernelContext *call)
{
    (void)kernel, (void)call;
    return NULL;
}

/* The first version in which making a kernel can fail. */
#define CUSTOM_OP_VERSION 16
#define DECLARE(name, quantizes)                \
    {{.version = CUSTOM_OP_VERSION,             \
      .GetName = get_name,                      \
      .GetExecutionProviderType = get_provider, \
      .GetInputTypeCount = count_inputs,        \
      .GetInputType = get_input_type,           \
      .GetOutputTypeCount = count_outputs,      \
      .GetOutputType = get_output_type,         \
      .GetInputCharacteristic = get_presence,   \
      .GetOutputCharacteristic = get_presence,  \
      .GetInputMemoryType = get_memory,         \
      .CreateKernelV2 = refuse_kernel,          \
      .KernelComputeV2 = compute_nothing},      \
     name,                                      \
     quantizes}

static const struct {
    const char *name;
    declaration operators[2];
} domains[EP_QUARK_DOMAIN_COUNT] = {
    {"com.amd.quark", {DECLARE("ExtendedQuantizeLinear", true), DECLARE("ExtendedDequantizeLinear", false)}},
    {"com.vai.quantize", {DECLARE("VitisQuantizeLinear", true), DECLARE("VitisDequantizeLinear", false)}},
};

npuc_status ep_quark_create_domains(OrtCustomOpDomain *out_domains[EP_QUARK_DOMAIN_COUNT], npuc_error *err)
{
    for (size_t i = 0; i < EP_QUARK_DOMAIN_COUNT; i++) {
        EP_TRY(ort->CreateCustomOpDomain(domains[i].name, &out_domains[i]));
        for (size_t j = 0; j < NPUC_COUNT(domains[i].operators); j++)
            EP_TRY(ort->CustomOpDomain_Add(out_domains[i], &domains[i].operators[j].callbacks));
    }
    return NPUC_OK;
}
