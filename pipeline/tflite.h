/* pipeline/tflite.h: a compiled model to and from the .tflite file that is one "ethos-u" operator. */
#ifndef NPUC_PIPELINE_TFLITE_H
#define NPUC_PIPELINE_TFLITE_H

#include "cache/entry.h"
#include "ethos-u/check.h"
#include "formats/ethos_tflite.h"

/* Appends the file to the empty `out`. If any node runs on the CPU, fails with NPUC_UNSUPPORTED and names
 * them. */
NPUC_MUST_USE npuc_status npuc_tflite_export(const npuc_stored *stored, npuc_buffer *out, npuc_error *err);

/* Opens such a file, ours or Vela's, as a model to run. */
NPUC_MUST_USE npuc_status npuc_tflite_open(const char *path, npuc_model **out_model, npuc_error *err);

/* The memory that an operator's stream is given, for the static checker. It lives in `arena`. */
NPUC_MUST_USE npuc_status npuc_tflite_memory(npuc_arena *arena, const npuc_ethos_tflite *model,
                                             npuc_ethos_memory *out_memory, npuc_error *err);

#endif
