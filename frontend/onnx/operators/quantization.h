/* frontend/onnx/operators/quantization.h: converting between real and quantized values, for every dialect.
 *
 * Constant, positive scales for a tensor or one axis become a grid. Any other kind is spelt out in
 * elementwise operators with the same float32 arithmetic. Failures go to the call; x may be NULL after one.
 */
#ifndef NPUC_FRONTEND_ONNX_OPERATORS_QUANTIZATION_H
#define NPUC_FRONTEND_ONNX_OPERATORS_QUANTIZATION_H

#include "frontend/onnx/operators/families.h"

/* A scale or zero point is one element, or a list along `axis`, or one element for each block along `axis`,
 * or else broadcasts as numpy does. */
typedef struct npuc_quantization {
    npuc_node *scale;
    npuc_node *zero_point; /* NULL for 0 */
    int64_t axis;          /* may be negative */
    int64_t block_size;    /* 0 if there are no blocks */
} npuc_quantization;

/* Whether the scale is a float, and the zero point of `dtype`, the type of the quantized values. */
bool npuc_onnx_check_parameters(npuc_onnx_call *call, const npuc_quantization *how, npuc_dtype dtype);

/* Combines x with a scale or zero point, if there is one, in the element type of x. */
npuc_node *npuc_onnx_apply_parameter(npuc_onnx_call *call, npuc_binary function, npuc_node *x,
                                     npuc_node *parameter, const npuc_quantization *how);

/* `dtype` is the result's if there is no zero point. */
npuc_node *npuc_onnx_quantize(npuc_onnx_call *call, npuc_node *x, npuc_quantization how, npuc_dtype dtype);

/* The result is float32. */
npuc_node *npuc_onnx_dequantize(npuc_onnx_call *call, npuc_node *x, npuc_quantization how);

/* x minus its zero point, as int32; the scale is not used. */
npuc_node *npuc_onnx_centre(npuc_onnx_call *call, npuc_node *x, npuc_quantization how);

/* The uint8 quantization that covers the values of x and 0, computed when the model runs. */
npuc_quantization npuc_onnx_fit_quantization(npuc_onnx_call *call, npuc_node *x);

/* integer.c: the real matrix product of two quantized tensors, summed in int32. The bias may be NULL. */
npuc_node *npuc_onnx_integer_product(npuc_onnx_call *call, npuc_node *a, npuc_quantization a_how,
                                     npuc_node *b, npuc_quantization b_how, npuc_node *bias);

#endif
