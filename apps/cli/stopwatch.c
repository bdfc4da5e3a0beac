#include "stopwatch.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "pipeline/layers.h"
#include "runtime/model.h"

typedef struct timing {
    const cli_trial *trial;
    cli_crew *crew;
    double end_ms;
    atomic_size_t started;
    double *durations_ms; /* by the order in which runs start; pages that stay unused cost nothing */
    size_t step_count;
    double *step_ms, *least_step_ms; /* member 0's */
} timing;

static npuc_status warm_up(void *user, const cli_member *member, npuc_error *err)
{
    const timing *t = user;
    return npuc_context_feed(t->trial->model, member->context, t->trial->inputs, err);
}

static bool claim_run(timing *t, size_t *out_run)
{
    size_t run = atomic_load(&t->started);
    do {
        if (run == CLI_MAX_RUNS || atomic_load(&t->crew->failed) ||
            (run >= t->trial->runs && npuc_clock_ms() >= t->end_ms))
            return false;
    } while (!atomic_compare_exchange_weak(&t->started, &run, run + 1));
    *out_run = run;
    return true;
}

static npuc_status time_runs(void *user, const cli_member *member, npuc_error *err)
{
    timing *t = user;
    for (size_t run; claim_run(t, &run);) {
        double start_ms = npuc_clock_ms();
        NPUC_TRY(npuc_context_feed(t->trial->model, member->context, t->trial->inputs, err));
        t->durations_ms[run] = npuc_clock_ms() - start_ms;
        for (size_t i = 0; member->index == 0 && i < t->step_count; i++)
            t->least_step_ms[i] = fmin(t->least_step_ms[i], t->step_ms[i]);
    }
    return NPUC_OK;
}

static int compare_durations(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static npuc_status measure(npuc_arena *arena, timing *t, cli_times *times, npuc_error *err)
{
    if (t->trial->by_step)
        npuc_context_time_steps(t->crew->members[0].context, t->step_ms);
    NPUC_TRY(cli_crew_run(t->crew, warm_up, t, err));
    for (size_t i = 0; i < t->step_count; i++)
        t->least_step_ms[i] = t->step_ms[i];

    double start_ms = npuc_clock_ms();
    t->end_ms = start_ms + t->trial->seconds * 1e3;
    NPUC_TRY(cli_crew_run(t->crew, time_runs, t, err));
    double wall_ms = npuc_clock_ms() - start_ms;

    size_t count = atomic_load(&t->started);
    qsort(t->durations_ms, count, sizeof *t->durations_ms, compare_durations);
    *times = (cli_times){npuc_arena_copy(arena, t->durations_ms, count * sizeof *t->durations_ms), count,
                         wall_ms, t->trial->by_step ? t->least_step_ms : NULL};
    return times->sorted_ms == NULL ? npuc_out_of_memory(err) : NPUC_OK;
}

npuc_status cli_time_runs(npuc_arena *arena, cli_crew *crew, const cli_trial *trial, cli_times *out_times,
                          npuc_error *err)
{
    size_t step_count = trial->by_step ? npuc_model_artifact(trial->model)->steps.count : 0;
    timing t = {.trial = trial,
                .crew = crew,
                .durations_ms = malloc(CLI_MAX_RUNS * sizeof(double)),
                .step_count = step_count,
                .step_ms = NPUC_NEW(arena, double, step_count),
                .least_step_ms = NPUC_NEW(arena, double, step_count)};
    npuc_status status = t.durations_ms == NULL || t.step_ms == NULL || t.least_step_ms == NULL
                             ? npuc_out_of_memory(err)
                             : measure(arena, &t, out_times, err);
    free(t.durations_ms);
    return status;
}
