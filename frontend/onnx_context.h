/* frontend/onnx_context.h: writes ONNX Runtime's EPContext model: one node that holds a provider's own bytes.
 */
#ifndef NPUC_FRONTEND_ONNX_CONTEXT_H
#define NPUC_FRONTEND_ONNX_CONTEXT_H

#include "base/buffer.h"
#include "frontend/onnx.h"

/* Appends the file to `out`. `source` tells providers whose node it is. Fails if it would pass 2 GiB. */
NPUC_MUST_USE npuc_status npuc_onnx_write_context(const char *source, npuc_bytes contents,
                                                  const npuc_bound_inputs *inputs,
                                                  const npuc_bound_inputs *outputs, npuc_buffer *out,
                                                  npuc_error *err);

#endif
