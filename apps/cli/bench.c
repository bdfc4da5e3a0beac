/* npuc bench */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "console.h"
#include "pipeline/layers.h"
#include "samples.h"
#include "subject.h"

enum {
    MIN_RUNS = 3,
    MAX_RUNS = 1000000
};

typedef NPUC_LIST(double) duration_list;

static int compare_durations(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A run includes copying the inputs in. One run goes first to touch the memory. */
static npuc_status measure(cli_arguments *arguments, const npuc_model *model, npuc_context *context,
                           double seconds, duration_list *durations_ms, npuc_error *err)
{
    npuc_arena *arena = &arguments->options.arena;
    cli_samples samples;
    const void *const *inputs;
    NPUC_TRY(cli_samples_find(arguments, model, 1, &samples, err));
    NPUC_TRY(cli_samples_load(arena, &samples, 0, &inputs, err));
    npuc_log_write(&arguments->options.log, NPUC_PROGRESS, "measuring for %g s", seconds);
    NPUC_TRY(npuc_context_feed(model, context, inputs, err));
    double end_ms = npuc_clock_ms() + seconds * 1e3;
    do {
        double *duration_ms = NPUC_PUSH(arena, durations_ms);
        if (duration_ms == NULL)
            return npuc_out_of_memory(err);
        double start_ms = npuc_clock_ms();
        NPUC_TRY(npuc_context_feed(model, context, inputs, err));
        *duration_ms = npuc_clock_ms() - start_ms;
    } while (durations_ms->count < MIN_RUNS || (durations_ms->count < MAX_RUNS && npuc_clock_ms() < end_ms));
    qsort(durations_ms->items, durations_ms->count, sizeof *durations_ms->items, compare_durations);
    return NPUC_OK;
}

static void describe(const cli_subject *subject, bool simulated, const duration_list *sorted_ms,
                     npuc_json_place result)
{
    double total_ms = 0;
    for (size_t i = 0; i < sorted_ms->count; i++)
        total_ms += sorted_ms->items[i];
    npuc_json_add_count(result, "format", 1);
    npuc_json_add_text(result, "target", npuc_model_target(subject->stored->model));
    npuc_json_add_text(result, "cpu", npuc_model_cpu(subject->stored->model));
    npuc_json_add_bool(result, "simulated", simulated);
    npuc_json_add_count(result, "runs", sorted_ms->count);
    npuc_json_place latency = npuc_json_add_object(result, "latency_ms");
    npuc_json_add_number(latency, "min", sorted_ms->items[0]);
    npuc_json_add_number(latency, "median", sorted_ms->items[sorted_ms->count / 2]);
    npuc_json_add_number(latency, "mean", total_ms / (double)sorted_ms->count);
    npuc_json_add_number(latency, "max", sorted_ms->items[sorted_ms->count - 1]);
    npuc_json_add_number(result, "throughput_fps", 1e3 * (double)sorted_ms->count / total_ms);
}

static void print_result(const cJSON *result)
{
    printf(
        "Runs: %.0f\nLatency: min %.3f ms, median %.3f ms, mean %.3f ms, max %.3f ms\nThroughput: %.2f FPS\n",
        npuc_json_number(result, "runs"), npuc_json_number(result, "latency_ms.min"),
        npuc_json_number(result, "latency_ms.median"), npuc_json_number(result, "latency_ms.mean"),
        npuc_json_number(result, "latency_ms.max"), npuc_json_number(result, "throughput_fps"));
    if (cJSON_IsTrue(npuc_json_at(result, "simulated")))
        printf("These are the simulator's times on this machine. 'npuc compile' prints an estimate for the "
               "board.\n");
}

static npuc_status report(const cli_arguments *arguments, const cli_subject *subject, bool simulated,
                          const duration_list *sorted_ms, npuc_error *err)
{
    bool failed = false;
    npuc_json_place result = {cJSON_CreateObject(), &failed};
    describe(subject, simulated, sorted_ms, result);
    cli_clear_progress(&arguments->options.log);
    npuc_status status = failed ? npuc_out_of_memory(err) : NPUC_OK;
    if (status == NPUC_OK && cli_value(arguments, FLAG_JSON) != NULL)
        status = cli_print_json(result.item, err);
    else if (status == NPUC_OK)
        print_result(result.item);
    cJSON_Delete(result.item);
    return status;
}

static npuc_status bench(cli_arguments *arguments, npuc_error *err)
{
    double seconds = 2;
    NPUC_TRY(cli_number(arguments, FLAG_TIME, 0, 86400, &seconds, err));
    cli_subject subject;
    npuc_context *context = NULL;
    duration_list durations_ms = {0};
    npuc_status status = cli_subject_open(arguments, true, &subject, err);
    if (status == NPUC_OK)
        status = cli_context_create(arguments, subject.stored->model, &context, err);
    if (status == NPUC_OK)
        status = measure(arguments, subject.stored->model, context, seconds, &durations_ms, err);
    if (status == NPUC_OK)
        status = report(arguments, &subject, npuc_context_is_simulated(context), &durations_ms, err);
    npuc_context_destroy(context);
    cli_subject_close(&subject);
    return status;
}

const cli_command cli_bench = {
    .name = "bench",
    .usage = "MODEL [compile options] [--input PATH...] [--threads N] [--time SECONDS] [--json]",
    .summary = "measure a model's latency on this machine",
    .details = "Runs the model repeatedly, one run at a time. For an NPU target this times the simulator, "
               "not the board.",
    .operand_name = "a model",
    .flags = CLI_BIT(FLAG_INPUT) | CLI_BIT(FLAG_THREADS) | CLI_BIT(FLAG_TIME) | CLI_BIT(FLAG_JSON),
    .options = CLI_COMPILE_OPTIONS,
    .run = bench,
};
