#include "prebuild_job.h"

#include <math.h>

#include "base/number.h"
#include "pipeline/compile.h"
#include "pipeline/report.h"

typedef struct attempt {
    const cli_job *job;
    npuc_options options;
    npuc_job compile;
    npuc_compilation *compilation;
    npuc_json_place problems, warnings;
    bool has_failed, has_missed;
} attempt;

/* Notes are left out: they would bury the table, and the entry's summary has them. */
static void keep_warning(void *user, npuc_severity severity, const char *text)
{
    const attempt *a = user;
    if (severity == NPUC_WARNING)
        npuc_json_add_text(a->warnings, NULL, text);
}

static void write_problem(npuc_json_place problems, const char *gate, const npuc_error *err)
{
    npuc_json_place problem = npuc_json_add_object(problems, NULL);
    npuc_json_add_text(problem, "gate", gate);
    npuc_json_add_text(problem, "message", err->message);
    npuc_json_add_text(problem, "hint", err->hint[0] != '\0' ? err->hint : NULL);
}

static void add_problem(attempt *a, const char *gate, const npuc_error *err)
{
    bool is_gate = err->status == NPUC_GATE_MISSED;
    write_problem(a->problems, is_gate ? gate : NULL, err);
    a->has_missed |= is_gate;
    a->has_failed |= !is_gate;
}

static npuc_status check_bytes(const cJSON *report, cli_budget budget, double limit, npuc_error *err)
{
    bool is_sram = budget == BUDGET_SRAM;
    uint64_t bytes = npuc_json_count(report, is_sram ? "memory.sram_bytes" : "memory.flash_bytes");
    if ((double)bytes <= limit)
        return NPUC_OK;
    npuc_error_set(err, NPUC_GATE_MISSED, "uses %s bytes of %s, but %s is %s", npuc_format_count(bytes).text,
                   is_sram ? "SRAM" : "flash", cli_budget_keys[budget],
                   npuc_format_count((uint64_t)limit).text);
    if (is_sram)
        npuc_error_hint(err, "max_sram only judges; \"sram\" makes the compiler keep within a size");
    return NPUC_GATE_MISSED;
}

static npuc_status check_latency(const attempt *a, const cJSON *report, double limit_ms, npuc_error *err)
{
    double latency_ms = npuc_json_number(report, "estimate.latency_ms");
    if (npuc_json_count(report, "estimate.npu_cycles") == 0)
        return npuc_fail(err, NPUC_GATE_MISSED,
                         "nothing runs on the NPU, so there is no estimate to meet max_latency_ms");
    size_t on_cpu = 0;
    NPUC_EACH_JSON (node, npuc_json_at(report, "nodes"))
        on_cpu += npuc_report_node_falls_back(node);
    if (on_cpu > 0)
        npuc_log_write(&a->options.log, NPUC_WARNING,
                       "max_latency_ms judges the NPU's time alone, but %zu node(s) run on the CPU", on_cpu);
    if (latency_ms <= limit_ms)
        return NPUC_OK;
    return npuc_fail(err, NPUC_GATE_MISSED, "the NPU takes an estimated %.9g ms, but max_latency_ms is %.9g",
                     latency_ms, limit_ms);
}

static void judge(attempt *a)
{
    const cJSON *report = a->compilation->stored.report;
    const npuc_target *target = &a->compile.settings.target;
    npuc_error err;
    if (npuc_job_check_offload(&a->compile, a->compilation, &err) != NPUC_OK)
        add_problem(a, "min_offload", &err);
    for (cli_budget budget = 0; budget < BUDGET_COUNT; budget++) {
        double limit = a->job->model->limits[budget];
        if (isinf(limit))
            continue;
        if (npuc_target_only_plans(target) || (target->npu == NULL && budget != BUDGET_FLASH))
            npuc_log_write(&a->options.log, NPUC_WARNING,
                           "%s is not judged, because target %s has no such figure", cli_budget_keys[budget],
                           target->name);
        else if ((budget == BUDGET_LATENCY ? check_latency(a, report, limit, &err)
                                           : check_bytes(report, budget, limit, &err)) != NPUC_OK)
            add_problem(a, cli_budget_keys[budget], &err);
    }
}

static npuc_status compile(attempt *a, npuc_error *err)
{
    NPUC_TRY(npuc_job_open(a->job->model->path, &a->options, &a->compile, err));
    NPUC_TRY(npuc_job_compile(&a->compile, &a->compilation, err));
    if (a->compilation->is_cached)
        return NPUC_OK;
    npuc_error_set(err, NPUC_IO_ERROR, "the result is stored nowhere, because the cache cannot be written");
    return npuc_error_hint(err, "give another --cache-dir");
}

static void write_names(const cli_job *job, const char *target, npuc_json_place result)
{
    npuc_json_add_text(result, "name", job->model->name);
    npuc_json_add_text(result, "model", job->model->path);
    npuc_json_add_text(result, "target", job->target != NULL ? job->written_target : target);
}

static void write_figures(cJSON *report, npuc_json_place result)
{
    npuc_json_add_number(result, "offloaded_percent", npuc_report_percent(report, "ops", "offloaded"));
    static const char *const keys[] = {"cache", "memory", "estimate"};
    for (size_t i = 0; i < NPUC_COUNT(keys); i++)
        *result.failed |=
            !cJSON_AddItemToObjectCS(result.item, keys[i], cJSON_DetachItemFromObject(report, keys[i]));
}

void cli_job_run(const cli_job *job, const npuc_options *common, npuc_json_place result)
{
    attempt a = {job, job->model->options, .problems = npuc_json_add_array(result, "problems"),
                 .warnings = npuc_json_add_array(result, "warnings")};
    a.options.log = (npuc_log){keep_warning, &a};
    a.options.target = job->target;
    a.options.cache_dir = common->cache_dir;
    a.options.require_cache_hit = common->require_cache_hit;
    a.options.remote = common->remote;

    npuc_error err;
    if (compile(&a, &err) != NPUC_OK)
        add_problem(&a, common->require_cache_hit ? "require_cache_hit" : "sram", &err);
    if (a.compilation != NULL)
        judge(&a);
    const char *target = a.compile.settings.target.name;
    write_names(job, target != NULL ? target : "default", result);
    npuc_json_add_text(result, "status",
                       a.has_failed   ? CLI_FAILED
                       : a.has_missed ? CLI_GATE_MISSED
                                      : CLI_PASSED);
    if (a.compilation != NULL)
        write_figures(a.compilation->stored.report, result);
    else
        npuc_remote_report(&common->remote, &a.compile.remote.counts, npuc_json_add_object(result, "cache"));
    npuc_compilation_destroy(a.compilation);
    npuc_job_close(&a.compile);
}

void cli_job_write_fault(const cli_job *job, const char *fault, npuc_json_place result)
{
    npuc_error err;
    npuc_error_set(&err, NPUC_INTERNAL, "%s: %s", job->model->path, fault);
    write_problem(npuc_json_add_array(result, "problems"), NULL, &err);
    npuc_json_add_array(result, "warnings");
    write_names(job, "default", result);
    npuc_json_add_text(result, "status", CLI_FAILED);
    npuc_json_add_object(result, "cache");
}
