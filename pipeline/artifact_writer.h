/* pipeline/artifact_writer.h: lays out a .npuc file. Equal descriptions give equal bytes. */
#ifndef NPUC_PIPELINE_ARTIFACT_WRITER_H
#define NPUC_PIPELINE_ARTIFACT_WRITER_H

#include "base/arena.h"
#include "runtime/core/artifact.h"

/* Any list or byte range may be empty. */
typedef struct npuc_artifact_description {
    npuc_artifact_info info;
    struct {
        const npuc_artifact_tensor *items;
        size_t count;
    } tensors[NPUC_ROLE_COUNT];
    const npuc_artifact_extent *extents;
    size_t extent_count;
    const npuc_step *steps; /* in the order in which they run */
    size_t step_count;
    npuc_bytes npu_constants, cpu_constants, code, report;
    npuc_bytes dump; /* see pipeline/dump.h; there is such a section unless its data is NULL */
} npuc_artifact_description;

/* The file is these, one after another: see npuc_file_write_parts and npuc_model_open_parts. */
typedef struct npuc_artifact_parts {
    const npuc_bytes *items;
    size_t count;
    uint64_t size_bytes; /* of them all */
} npuc_artifact_parts;

/* The parts live in `arena`, and borrow the description's constants, payloads, code and report. */
NPUC_MUST_USE npuc_status npuc_artifact_write(npuc_arena *arena, const npuc_artifact_description *description,
                                              npuc_artifact_parts *out_parts, npuc_error *err);

#endif
