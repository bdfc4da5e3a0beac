/* pipeline/job.h: one model with its settings, from the file to the rewritten graph. Used by one thread. */
#ifndef NPUC_PIPELINE_JOB_H
#define NPUC_PIPELINE_JOB_H

#include "cache/identity.h"
#include "partition/planned.h"
#include "pipeline/settings.h"

typedef struct npuc_timing {
    const char *name;
    double ms;
} npuc_timing;

typedef struct npuc_job {
    npuc_arena arena;
    const char *path;
    const npuc_options *options;
    npuc_settings settings;
    npuc_reader reader;
    npuc_remote remote;
    npuc_bound_inputs inputs;
    npuc_identity identity;         /* but for the CPU, which each build has its own of */
    npuc_graph *imported, *graph;   /* before and after the passes; NULL until prepared */
    npuc_planned planned;           /* for a planning target, once prepared */
    NPUC_LIST(npuc_timing) timings; /* one for each name, in the order of first use */
    double lap_start_ms;
} npuc_job;

/* Does all that a cache lookup needs, and no more. Borrows `path` and `options`.
 * Close the job whether or not this succeeds. */
NPUC_MUST_USE npuc_status npuc_job_open(const char *path, const npuc_options *options, npuc_job *out_job,
                                        npuc_error *err);

/* Opening in two steps, for a model that is compiled for several shapes. The job takes over `onnx`; close it
 * whether or not these succeed. Each binding starts afresh, and the options' own shapes play no part. */
NPUC_MUST_USE npuc_status npuc_job_adopt(const char *path, npuc_onnx *onnx, const npuc_options *options,
                                         npuc_job *out_job, npuc_error *err);
NPUC_MUST_USE npuc_status npuc_job_bind(npuc_job *job, const npuc_input_shape *shapes, size_t shape_count,
                                        npuc_error *err);

/* Frees the graphs, which are most of a job's memory. */
void npuc_job_drop_graphs(npuc_job *job);
void npuc_job_close(npuc_job *job);

/* Imports the model and runs the graph passes, unless that has been done. */
NPUC_MUST_USE npuc_status npuc_job_prepare(npuc_job *job, npuc_error *err);

/* Appends a graph's text form for reading, with its weights only summarised. */
void npuc_job_print_graph(const npuc_graph *graph, npuc_buffer *text);

/* Charges the time since the last lap to `name`, which must outlive the job. */
void npuc_job_lap(npuc_job *job, const char *name);

/* Sets the job's identity from its model and settings. */
NPUC_MUST_USE npuc_status npuc_job_identify(npuc_job *job, npuc_error *err);

#endif
