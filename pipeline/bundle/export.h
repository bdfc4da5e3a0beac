/* pipeline/bundle/export.h: a compiled model as files for a Cortex-M project (docs/bare-metal.md).
 * Equal requests give equal bytes. */
#ifndef NPUC_PIPELINE_BUNDLE_EXPORT_H
#define NPUC_PIPELINE_BUNDLE_EXPORT_H

#include "pipeline/compile.h"

typedef struct npuc_bundle_request {
    const char *model_path; /* for messages */
    const npuc_stored *stored;
    npuc_job *job;      /* that compiled it, or NULL */
    const char *prefix; /* one that passes the check below */
    npuc_names states;  /* each "OUTPUT=INPUT" */
    bool has_self_test;
    const void *const *test_inputs; /* the elements of each input, for the self-test */
} npuc_bundle_request;

typedef struct npuc_bundle_sizes {
    uint64_t read_only_bytes, arena_bytes, fast_bytes;
} npuc_bundle_sizes;

/* Fails with NPUC_BAD_ARGUMENT unless the prefix can name symbols, files and a CMake target. */
NPUC_MUST_USE npuc_status npuc_bundle_check_prefix(const char *prefix, npuc_error *err);

/* A prefix that passes the check, made from a file's name. NULL when memory runs out. */
const char *npuc_bundle_default_prefix(npuc_arena *arena, const char *path);

/* Writes all of the files or none, and replaces only files that an export wrote. */
NPUC_MUST_USE npuc_status npuc_bundle_export(const npuc_bundle_request *request, const char *folder,
                                             npuc_bundle_sizes *out_sizes, npuc_error *err);

#endif
