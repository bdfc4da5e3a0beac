/* frontend/onnx/order.h: finds an order in which a graph's nodes can run. ONNX requires the file to have one,
 * but quantizers append nodes at the end. A file that is in order keeps its order. */
#ifndef NPUC_FRONTEND_ONNX_ORDER_H
#define NPUC_FRONTEND_ONNX_ORDER_H

#include "frontend/onnx/model.h"

typedef NPUC_LIST(const Onnx__NodeProto *) npuc_onnx_nodes;

/* Fails on a cycle. Everything is allocated in `arena`. */
NPUC_MUST_USE npuc_status npuc_onnx_order_nodes(npuc_arena *arena, const Onnx__GraphProto *graph,
                                                npuc_onnx_nodes *out_nodes, npuc_error *err);

/* Adds the names that a node reads, those that its branches take from the enclosing graph included. False
 * when memory runs out. */
bool npuc_onnx_collect_reads(npuc_arena *arena, const Onnx__NodeProto *node, npuc_names *reads);

/* The node's name, or "=<op>-><first output>" if it has none. NULL when memory runs out. */
const char *npuc_onnx_node_name(npuc_arena *arena, const Onnx__NodeProto *node);

#endif
