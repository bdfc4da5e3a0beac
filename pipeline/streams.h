/* pipeline/streams.h: emits the NPU streams of a lowering, and has each one checked and estimated. */
#ifndef NPUC_PIPELINE_STREAMS_H
#define NPUC_PIPELINE_STREAMS_H

#include "pipeline/lowering.h"

/* Zeroed for a subgraph on the CPU. */
typedef struct npuc_stream {
    npuc_bytes payload;
    npuc_ethos_estimate estimate;
} npuc_stream;

/* One for each subgraph, in the lowering's arena. A stream that breaks a rule is an error, NPUC_INTERNAL. */
NPUC_MUST_USE npuc_status npuc_streams_emit(const npuc_job *job, npuc_lowering *lowering,
                                            npuc_stream **out_streams, npuc_error *err);

#endif
