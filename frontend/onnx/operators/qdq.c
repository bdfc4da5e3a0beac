/* The operators that only convert between real and quantized values. */
#include <inttypes.h>

#include "frontend/onnx/operators/quantization.h"

static npuc_quantization read_quantization(npuc_onnx_call *call)
{
    npuc_quantization how = {call->inputs[1], call->inputs[2]};
    how.axis = npuc_onnx_int(call, "axis", 1);
    how.block_size = npuc_onnx_int(call, "block_size", 0);
    if (how.block_size < 0)
        npuc_onnx_invalid(call, "attribute 'block_size' is %" PRId64 "; expected 0 or more", how.block_size);
    return how;
}

npuc_node *npuc_onnx_quantize_linear(npuc_onnx_call *call)
{
    npuc_quantization how = read_quantization(call);
    return npuc_onnx_quantize(call, call->inputs[0], how,
                              npuc_onnx_dtype_attribute(call, "output_dtype", NPUC_U8));
}

npuc_node *npuc_onnx_dequantize_linear(npuc_onnx_call *call)
{
    npuc_dtype dtype = npuc_onnx_dtype_attribute(call, "output_dtype", call->inputs[1]->type.dtype);
    return npuc_compose_cast(call->builder,
                             npuc_onnx_dequantize(call, call->inputs[0], read_quantization(call)), dtype);
}

npuc_node *npuc_onnx_dynamic_quantize_linear(npuc_onnx_call *call)
{
    npuc_quantization how = npuc_onnx_fit_quantization(call, call->inputs[0]);
    npuc_onnx_set_output(call, 1, how.scale);
    npuc_onnx_set_output(call, 2, how.zero_point);
    return npuc_onnx_quantize(call, call->inputs[0], how, NPUC_U8);
}
