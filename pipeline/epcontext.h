/* pipeline/epcontext.h: the bundle that an EPContext node of ONNX Runtime's holds (docs/onnxruntime.md).
 *
 *     bundle  = "NPUCCTX1" section(rest) section(artifact)*
 *     section = size:u64 bytes
 *
 * The artifacts are one model for several CPUs. The rest is an ONNX file of what npuc cannot run, or empty.
 */
#ifndef NPUC_PIPELINE_EPCONTEXT_H
#define NPUC_PIPELINE_EPCONTEXT_H

#include "pipeline/compile.h"

/* The node's `source` attribute. */
#define NPUC_EPCONTEXT_SOURCE "NpucExecutionProvider"

/* Appends a bundle of `model`. If that came from a job and has code, the job's variants for the board and for
 * this machine are added; otherwise `job` may be NULL. */
NPUC_MUST_USE npuc_status npuc_epcontext_pack(npuc_job *job, const npuc_model *model, npuc_bytes rest,
                                              npuc_buffer *out, npuc_error *err);

/* Opens the fastest artifact that runs here; the caller closes it. `*out_rest` borrows from the bundle. */
NPUC_MUST_USE npuc_status npuc_epcontext_unpack(npuc_bytes bundle, npuc_stored *out_stored,
                                                npuc_bytes *out_rest, npuc_error *err);

/* Appends an ONNX file that is one EPContext node with such a bundle. */
NPUC_MUST_USE npuc_status npuc_epcontext_export(npuc_job *job, const npuc_model *model, npuc_buffer *out,
                                                npuc_error *err);

#endif
