/* pipeline/streams.h: has the static checker pass each NPU stream of a lowering. */
#ifndef NPUC_PIPELINE_STREAMS_H
#define NPUC_PIPELINE_STREAMS_H

#include "pipeline/lowering.h"

/* One for each subgraph, in the lowering's arena; zeroed for those on the CPU. A stream that breaks a rule is
 * an error, NPUC_INTERNAL. */
NPUC_MUST_USE npuc_status npuc_streams_check(const npuc_job *job, npuc_lowering *lowering,
                                             npuc_npu_stream **out_streams, npuc_error *err);

#endif
