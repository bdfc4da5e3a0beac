/* frontend/onnx/operators/window.h: sliding windows, for the operators that are spelt out from their taps. */
#ifndef NPUC_FRONTEND_ONNX_OPERATORS_WINDOW_H
#define NPUC_FRONTEND_ONNX_OPERATORS_WINDOW_H

#include "frontend/onnx/operators/families.h"

/* The window that the attributes describe over the call's first input. `size` is NULL if only they give it.
 */
npuc_window npuc_onnx_sliding_window(npuc_onnx_call *call, const npuc_ints *size);

/* The axes of x after the batch and the channels. */
npuc_ints npuc_onnx_spatial_shape(const npuc_node *x);

/* int64[taps, positions]: where each tap of the window lies along spatial axis i, at each of the positions of
 * the spatial shape `out`. */
npuc_node *npuc_onnx_tap_coordinates(npuc_builder *b, const npuc_window *window, npuc_ints out, int i);

/* MaxPool's second output, from its operand and its first. */
npuc_node *npuc_onnx_max_pool_indices(npuc_onnx_call *call, const npuc_window *window, npuc_node *pooled);

#endif
