/* A small artifact with both kinds of step: the CPU computes y = x + k, and the NPU copies y, through fast
 * memory, to the first output and its own constants to the second. */
#ifndef NPUC_TESTS_SAMPLE_MODEL_H
#define NPUC_TESTS_SAMPLE_MODEL_H

#include "base/buffer.h"
#include "pipeline/artifact_writer.h"

enum {
    SAMPLE_ELEMENTS = 64,
    SAMPLE_BYTES = SAMPLE_ELEMENTS * sizeof(float),
    SAMPLE_TAG_BYTES = 16,
};

#define SAMPLE_TAG "from the NPU...."

/* k[i] is 1000 i. The description may be changed before it is written. It lives in `arena`. */
typedef struct sample_model {
    npuc_artifact_description description;
    npuc_artifact_tensor input, outputs[2], layer;
    npuc_step steps[2];
} sample_model;

sample_model *sample_model_create(npuc_arena *arena, npuc_cpu_level level);

/* The file, in writable and aligned memory of exactly its size, for the caller to free. */
npuc_bytes sample_model_write(const sample_model *sample);

/* Makes the header's checksum right again after a change. */
void sample_model_reseal(npuc_bytes file);

#endif
