/* frontend/onnx/write.h: makes ONNX messages and serializes them. Private to the ONNX front end. */
#ifndef NPUC_FRONTEND_ONNX_WRITE_H
#define NPUC_FRONTEND_ONNX_WRITE_H

#include "frontend/onnx/model.h"

typedef NPUC_LIST(Onnx__ValueInfoProto *) npuc_onnx_ports;

/* Adds a graph input or output, which borrows `name`. False when memory runs out. */
bool npuc_onnx_add_port(npuc_arena *arena, npuc_onnx_ports *ports, const char *name, const npuc_type *type);

/* Appends a file. The tensors of `proto` are those of `owner`'s outline, and get their elements back,
 * external ones too; without tensors, `owner` may be NULL. */
NPUC_MUST_USE npuc_status npuc_onnx_serialize(const Onnx__ModelProto *proto, const npuc_onnx *owner,
                                              npuc_buffer *out, npuc_error *err);

#endif
