/* stopwatch.h: runs a model again and again, and times the runs. */
#ifndef NPUC_CLI_STOPWATCH_H
#define NPUC_CLI_STOPWATCH_H

#include "crew.h"

enum {
    CLI_MAX_RUNS = 4000000
};

typedef struct cli_trial {
    const npuc_model *model;
    const void *const *inputs;
    double seconds; /* It ends once both this time and this many runs are reached. */
    size_t runs;
    bool by_step;
} cli_trial;

typedef struct cli_times {
    const double *sorted_ms; /* of each run, with the copying of its inputs */
    size_t count;
    double wall_ms;
    const double *least_step_ms; /* for each step of the artifact, if asked for */
} cli_times;

/* Every member of the crew runs at once, after one run each to touch the memory. The times lie in `arena`. */
NPUC_MUST_USE npuc_status cli_time_runs(npuc_arena *arena, cli_crew *crew, const cli_trial *trial,
                                        cli_times *out_times, npuc_error *err);

#endif
