/* cache/vitis_files.h: the files that a compile under a Vitis AI config leaves in its entry, under the names
 * that AMD's tools give them. They describe the latest compile. Callers hold the folder's lock. */
#ifndef NPUC_CACHE_VITIS_FILES_H
#define NPUC_CACHE_VITIS_FILES_H

#include "base/arena.h"
#include "base/bytes.h"

#define NPUC_PRELIMINARY_SUMMARY_FILE "preliminary-vaiml-pass-summary.txt"
#define NPUC_EP_REPORT_FILE "vitisai_ep_report.json"
#define NPUC_GOPS_FILE "gops.csv"
#define NPUC_TRACE_FILE "graph_partition_trace.csv"
#define NPUC_UNSUPPORTED_FILE "vaiml_partition_fe.flexml/aie_unsupported_original_ops.json"
#define NPUC_REASONS_FILE "vaiml_partition_fe.flexml/aie_unsupported_original_ops_with_reasons.json"

/* After the name of each offloaded subgraph. */
#define NPUC_SUBGRAPH_FOLDER "/0"
#define NPUC_SUBGRAPH_FILE NPUC_SUBGRAPH_FOLDER "/subgraph.json"

typedef struct npuc_named_text {
    const char *name; /* a path inside the entry */
    npuc_bytes text;
} npuc_named_text;

typedef struct npuc_vitis_files {
    NPUC_LIST(npuc_named_text) texts;
    const char *ep_report_alias; /* a second name for the provider's report, or NULL */
} npuc_vitis_files;

/* Fails with NPUC_BAD_ARGUMENT unless this is a plain file name that the entry has no other use for. */
NPUC_MUST_USE npuc_status npuc_vitis_files_check_alias(const char *name, npuc_error *err);

/* Writes the files, and removes those of subgraphs that an earlier compile had. */
NPUC_MUST_USE npuc_status npuc_vitis_files_write(npuc_arena *arena, const char *folder,
                                                 const npuc_vitis_files *files, npuc_error *err);

/* Removes them all, with the final summary, if that shows that there was such a compile. Does what it can. */
void npuc_vitis_files_remove(npuc_arena *arena, const char *folder);

#endif
