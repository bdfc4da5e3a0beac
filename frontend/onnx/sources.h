/* frontend/onnx/sources.h: keeps the graph's list of source nodes, by the rules of ir/source.h. Failures go
 * to the builder. */
#ifndef NPUC_FRONTEND_ONNX_SOURCES_H
#define NPUC_FRONTEND_ONNX_SOURCES_H

#include "frontend/onnx/scope.h"

/* Lists a node, and makes it the source of what is built from now on. Returns its index, or NPUC_NO_SOURCE
 * for a Constant. `form` is the plain operator that it stands for. */
uint32_t npuc_onnx_source_begin(npuc_builder *builder, const Onnx__NodeProto *node, const char *form);

/* Records that a node, whose source is `reader`, has `value` as its input `index`. */
void npuc_onnx_source_read(npuc_builder *builder, uint32_t reader, size_t index, npuc_onnx_value *value);

/* Completes the entry of a node that has been imported and whose outputs are defined. The call now holds
 * the operands of its form. */
void npuc_onnx_source_end(npuc_onnx_call *call, uint32_t source);

/* Sets `ops` and `amd_ops` from the entry's form and the call's operands. */
void npuc_onnx_count_ops(npuc_onnx_call *call, npuc_source_node *source);

#endif
