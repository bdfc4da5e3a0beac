/* pipeline/dump_table.h: the artifact's section that says how its kept layers map to the source's tensors. */
#ifndef NPUC_PIPELINE_DUMP_TABLE_H
#define NPUC_PIPELINE_DUMP_TABLE_H

#include "pipeline/dump.h"
#include "pipeline/job.h"

/* The section lives in `arena`. Its data is NULL only when memory runs out. */
npuc_bytes npuc_dump_table_make(npuc_arena *arena, const npuc_job *job, const npuc_artifact_tensor *layers,
                                size_t layer_count);

#endif
