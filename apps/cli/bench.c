/* npuc bench */
#include <stdio.h>

#include "base/text.h"
#include "console.h"
#include "runtime/model.h"
#include "samples.h"
#include "stopwatch.h"
#include "subject.h"

enum {
    MIN_RUNS = 3,
    DEFAULT_SECONDS = 2
};

/* benchmark_app names a kind of device. All but its CPU mean the NPU, with fallback. */
static npuc_status choose_device(cli_arguments *arguments, npuc_error *err)
{
    const char *device = cli_value(arguments, FLAG_DEVICE);
    if (device == NULL || npuc_equal_ignoring_case(device, "NPU") ||
        npuc_equal_ignoring_case(device, "AUTO") || npuc_starts_with(device, "AUTO:") ||
        npuc_starts_with(device, "HETERO:"))
        return NPUC_OK;
    if (arguments->options.given[NPUC_OPTION_TARGET])
        return cli_usage_error(arguments, err, "-d %s and --target both name the target; give one", device);
    return npuc_options_assign(&arguments->options, NPUC_OPTION_TARGET,
                               npuc_equal_ignoring_case(device, "CPU") ? "cpu" : device, err);
}

static npuc_status choose_requests(cli_arguments *arguments, size_t *out_count, npuc_error *err)
{
    enum {
        SYNC,
        ASYNC
    };
    enum {
        LATENCY,
        NO_HINT,
        THROUGHPUT
    };
    static const char *const apis[] = {"sync", "async", NULL};
    static const char *const hints[] = {"latency", "none", "throughput", "cumulative_throughput", NULL};
    bool implied = cli_value(arguments, FLAG_HINT) != NULL || cli_value(arguments, FLAG_REQUESTS) != NULL;
    size_t api = implied ? ASYNC : SYNC, hint = THROUGHPUT;
    NPUC_TRY(cli_choice(arguments, FLAG_API, apis, &api, err));
    NPUC_TRY(cli_choice(arguments, FLAG_HINT, hints, &hint, err));
    *out_count = api == ASYNC && hint >= THROUGHPUT ? cli_thread_count(arguments) : 1;
    NPUC_TRY(cli_count(arguments, FLAG_REQUESTS, 1, NPUC_MAX_THREADS, out_count, err));
    if (api == SYNC && *out_count > 1)
        return cli_usage_error(arguments, err,
                               "--api sync makes one request at a time; leave out --requests");
    return NPUC_OK;
}

static npuc_status plan_trial(cli_arguments *arguments, cli_trial *trial, npuc_error *err)
{
    *trial = (cli_trial){.seconds = cli_value(arguments, FLAG_RUNS) == NULL ? DEFAULT_SECONDS : 0,
                         .runs = MIN_RUNS,
                         .by_step = cli_value(arguments, FLAG_BY_LAYER) != NULL};
    NPUC_TRY(cli_count(arguments, FLAG_RUNS, 1, CLI_MAX_RUNS, &trial->runs, err));
    return cli_number(arguments, FLAG_TIME, 0, 86400, &trial->seconds, err);
}

/* The report names the node of each CPU step. One stored by an earlier release does not. */
static void describe_layers(const npuc_stored *stored, const double *step_ms, npuc_json_place list)
{
    const npuc_artifact *artifact = npuc_model_artifact(stored->model);
    const cJSON *calls = npuc_json_at(stored->report, "cpu_calls"),
                *call = calls == NULL ? NULL : calls->child;
    for (size_t i = 0; i < artifact->steps.count; i++) {
        npuc_step step = npuc_artifact_step_at(artifact, i);
        bool on_cpu = step.kind == NPUC_STEP_CPU;
        npuc_json_place layer = npuc_json_add_object(list, NULL);
        npuc_json_add_text(layer, "name", on_cpu ? npuc_json_text(call, "node") : step.name);
        npuc_json_add_text(layer, "op", on_cpu ? npuc_json_text(call, "op") : "");
        npuc_json_add_text(layer, "result", on_cpu ? npuc_json_text(call, "result") : "");
        npuc_json_add_text(layer, "kernel", on_cpu ? step.name : "npu");
        npuc_json_add_number(layer, "least_ms", step_ms[i]);
        if (on_cpu && call != NULL)
            call = call->next;
    }
}

static void describe(const npuc_stored *stored, const cli_crew *crew, const cli_times *times,
                     npuc_json_place result)
{
    double total_ms = 0;
    for (size_t i = 0; i < times->count; i++)
        total_ms += times->sorted_ms[i];
    npuc_json_add_count(result, "format", 1);
    npuc_json_add_text(result, "target", npuc_model_target(stored->model));
    npuc_json_add_text(result, "cpu", npuc_model_cpu(stored->model));
    npuc_json_add_bool(result, "simulated", npuc_context_is_simulated(crew->members[0].context));
    npuc_json_add_count(result, "requests", crew->count);
    npuc_json_add_count(result, "runs", times->count);
    npuc_json_add_number(result, "duration_ms", times->wall_ms);
    npuc_json_place latency = npuc_json_add_object(result, "latency_ms");
    npuc_json_add_number(latency, "min", times->sorted_ms[0]);
    npuc_json_add_number(latency, "median", times->sorted_ms[times->count / 2]);
    npuc_json_add_number(latency, "mean", total_ms / (double)times->count);
    npuc_json_add_number(latency, "max", times->sorted_ms[times->count - 1]);
    npuc_json_add_number(result, "throughput_fps",
                         1e3 * (double)times->count / (crew->count == 1 ? total_ms : times->wall_ms));
    if (times->least_step_ms != NULL)
        describe_layers(stored, times->least_step_ms, npuc_json_add_array(result, "layers"));
}

static void print_layers(const cJSON *layers)
{
    double total_ms = 0;
    NPUC_EACH_JSON (layer, layers)
        total_ms += npuc_json_number(layer, "least_ms");
    printf("%10s %6s  %-18s %-22s %-24s %s\n", "least ms", "share", "kernel", "operator", "result", "name");
    NPUC_EACH_JSON (layer, layers) {
        double ms = npuc_json_number(layer, "least_ms");
        printf("%10.4f %5.1f%%  ", ms, total_ms > 0 ? 100 * ms / total_ms : 0);
        static const struct {
            const char *key;
            int width;
        } columns[] = {{"kernel", 18}, {"op", 22}, {"result", 24}, {"name", 0}};
        for (size_t i = 0; i < NPUC_COUNT(columns); i++) {
            cli_print_text(npuc_json_text(layer, columns[i].key), columns[i].width);
            putchar(columns[i].width > 0 ? ' ' : '\n');
        }
    }
    putchar('\n');
}

static void print_result(const cJSON *result)
{
    if (npuc_json_at(result, "layers") != NULL)
        print_layers(npuc_json_at(result, "layers"));
    printf("Runs: %.0f", npuc_json_number(result, "runs"));
    if (npuc_json_number(result, "requests") > 1)
        printf(", %.0f at a time", npuc_json_number(result, "requests"));
    printf("\nLatency: min %.3f ms, median %.3f ms, mean %.3f ms, max %.3f ms\nThroughput: %.2f FPS\n",
           npuc_json_number(result, "latency_ms.min"), npuc_json_number(result, "latency_ms.median"),
           npuc_json_number(result, "latency_ms.mean"), npuc_json_number(result, "latency_ms.max"),
           npuc_json_number(result, "throughput_fps"));
    if (cJSON_IsTrue(npuc_json_at(result, "simulated")))
        printf("These are the simulator's times on this machine. 'npuc compile' prints an estimate for the "
               "board.\n");
}

static npuc_status report(const cli_arguments *arguments, const npuc_stored *stored, const cli_crew *crew,
                          const cli_times *times, npuc_error *err)
{
    bool failed = false;
    npuc_json_place result = {cJSON_CreateObject(), &failed};
    describe(stored, crew, times, result);
    cli_clear_progress(&arguments->options.log);
    npuc_status status = failed ? npuc_out_of_memory(err) : NPUC_OK;
    if (status == NPUC_OK && cli_value(arguments, FLAG_JSON) != NULL)
        status = cli_print_json(result.item, err);
    else if (status == NPUC_OK)
        print_result(result.item);
    cJSON_Delete(result.item);
    return status;
}

static npuc_status measure(cli_arguments *arguments, const npuc_stored *stored, cli_crew *crew,
                           cli_trial trial, npuc_error *err)
{
    npuc_arena *arena = &arguments->options.arena;
    cli_samples samples;
    cli_times times;
    trial.model = stored->model;
    NPUC_TRY(cli_samples_find(arguments, trial.model, 1, &samples, err));
    NPUC_TRY(cli_samples_load(arena, &samples, 0, &trial.inputs, err));
    npuc_log_write(&arguments->options.log, NPUC_PROGRESS, "measuring");
    NPUC_TRY(cli_time_runs(arena, crew, &trial, &times, err));
    return report(arguments, stored, crew, &times, err);
}

static npuc_status bench(cli_arguments *arguments, npuc_error *err)
{
    cli_trial trial;
    size_t request_count;
    NPUC_TRY(plan_trial(arguments, &trial, err));
    NPUC_TRY(choose_requests(arguments, &request_count, err));
    NPUC_TRY(choose_device(arguments, err));
    cli_subject subject;
    cli_crew crew = {0};
    npuc_status status = cli_subject_open(arguments, true, &subject, err);
    if (status == NPUC_OK)
        status = cli_crew_create(arguments, subject.stored->model, request_count, &crew, err);
    if (status == NPUC_OK)
        status = measure(arguments, subject.stored, &crew, trial, err);
    cli_crew_release(&crew);
    cli_subject_close(&subject);
    return status;
}

static const cli_alias benchmark_app_flags[] = {
    {"-m", "model"},          {"-d", "device"},       {"-t", "time"},
    {"-i", "input"},          {"-shape", "shape"},    {"-data_shape", "shape"},
    {"-api", "api"},          {"-hint", "hint"},      {"-niter", "runs"},
    {"-nthreads", "threads"}, {"-nireq", "requests"}, {"-nstreams", "requests"},
    {"-cdir", "cache-dir"},   {"-pc", "by-layer"},    {NULL},
};

const cli_command cli_bench = {
    .name = "bench",
    .usage = "MODEL [compile options] [--input PATH...] [--threads N] [--time SECONDS] [--by-layer] [--json]",
    .summary = "measure a model's latency and throughput on this machine",
    .details =
        "Runs the model repeatedly. For an NPU target this times the simulator, not the board.\n"
        "The flags of OpenVINO's benchmark_app work too: npuc bench -m model.onnx -d CPU -api async -t 5",
    .operand_name = "a model",
    .flags = CLI_BIT(FLAG_INPUT) | CLI_BIT(FLAG_THREADS) | CLI_BIT(FLAG_TIME) | CLI_BIT(FLAG_JSON) |
             CLI_BIT(FLAG_MODEL) | CLI_BIT(FLAG_DEVICE) | CLI_BIT(FLAG_API) | CLI_BIT(FLAG_HINT) |
             CLI_BIT(FLAG_RUNS) | CLI_BIT(FLAG_REQUESTS) | CLI_BIT(FLAG_BY_LAYER),
    .options = CLI_COMPILE_OPTIONS,
    .aliases = benchmark_app_flags,
    .run = bench,
};
