/* frontend/onnx/functions.h: the functions that a model defines. A call is replaced by the function's body,
 * whose nodes are counted and reported as "<call>/<node>". Failures go to the builder. */
#ifndef NPUC_FRONTEND_ONNX_FUNCTIONS_H
#define NPUC_FRONTEND_ONNX_FUNCTIONS_H

#include "frontend/onnx/scope.h"

/* Whether the node is of an operator that npuc knows, or of one of the model's functions. */
bool npuc_onnx_is_known(const npuc_onnx *model, const Onnx__NodeProto *node);

/* In a function's body, a copy of the node as this call means it: with the caller's attributes in place of
 * references, and without the inputs that the caller left out. Elsewhere, the node itself. */
const Onnx__NodeProto *npuc_onnx_resolve_node(npuc_onnx_scope *scope, const Onnx__NodeProto *node);

/* Imports the body of the function that a resolved node names, and defines the node's outputs. */
void npuc_onnx_call_function(npuc_onnx_scope *scope, const Onnx__NodeProto *node);

#endif
