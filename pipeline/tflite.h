/* pipeline/tflite.h: a compiled model to and from the .tflite file that is one "ethos-u" operator. */
#ifndef NPUC_PIPELINE_TFLITE_H
#define NPUC_PIPELINE_TFLITE_H

#include "cache/entry.h"

/* Appends the file to the empty `out`. If any node runs on the CPU, fails with NPUC_UNSUPPORTED and names
 * them. */
NPUC_MUST_USE npuc_status npuc_tflite_export(const npuc_stored *stored, npuc_buffer *out, npuc_error *err);

/* Opens such a file, ours or Vela's, as a model to run. */
NPUC_MUST_USE npuc_status npuc_tflite_open(const char *path, npuc_model **out_model, npuc_error *err);

#endif
