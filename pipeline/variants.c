#include "pipeline/variants.h"

static size_t add_level(npuc_cpu_level *levels, size_t count, npuc_cpu_level level)
{
    for (size_t i = 0; i < count; i++)
        if (levels[i] == level)
            return count;
    levels[count] = level;
    return count + 1;
}

static size_t add_board_levels(const npuc_job *job, npuc_cpu_level *levels, size_t count)
{
    const npuc_options *options = job->options;
    for (size_t i = 0; i < options->cpus.count; i++)
        count = add_level(levels, count, options->cpus.items[i]);
    return options->cpus.count > 0 ? count
                                   : add_level(levels, count, npuc_settings_board_cpu(&job->settings));
}

size_t npuc_job_travel_levels(const npuc_job *job, npuc_cpu_level out_levels[NPUC_CPU_LEVEL_COUNT])
{
    return add_level(out_levels, add_board_levels(job, out_levels, 0), npuc_cpu_level_host());
}

static npuc_status compile_levels(npuc_job *job, npuc_cpu_level *levels, size_t count, npuc_log log,
                                  npuc_compilation **out_compilation, npuc_error *err)
{
    const npuc_options *given = job->options;
    npuc_options chosen = *given;
    chosen.cpus.items = levels;
    chosen.cpus.count = count;
    chosen.log = log;
    job->options = &chosen;
    npuc_status status = npuc_job_compile(job, out_compilation, err);
    job->options = given;
    return status;
}

npuc_status npuc_job_compile_again(npuc_job *job, npuc_cpu_level level, npuc_compilation **out_compilation,
                                   npuc_error *err)
{
    return compile_levels(job, &level, 1, (npuc_log){0}, out_compilation, err);
}

typedef enum presence {
    ABSENT,
    FOR_ANOTHER_CPU,
    RUNS_HERE,
} presence;

/* Goes by the variant's report. The lookup that follows checks the artifact itself. */
static presence find_variant(npuc_arena *arena, const npuc_job *job, npuc_cpu_level level)
{
    npuc_identity wanted = job->identity;
    wanted.facts[NPUC_FACT_CPU] = npuc_cpu_level_name(level);
    npuc_error ignored;
    const char *folder;
    npuc_cache_entry entry;
    if (npuc_cache_folder(arena, job->options->cache_dir, &folder, &ignored) != NPUC_OK ||
        npuc_cache_locate(arena, folder, job->options->cache_key, &wanted, &entry, &ignored) != NPUC_OK ||
        !npuc_path_exists(entry.artifact_path))
        return ABSENT;
    const char *path = npuc_arena_printf(arena, "%s" NPUC_REPORT_EXTENSION, entry.variant);
    cJSON *report = path != NULL ? npuc_cache_read_report(path) : NULL;
    npuc_identity found = npuc_identity_read(report);
    bool is_current = report == NULL || npuc_identity_compare(&found, &wanted, NULL) == 0;
    bool runs_here = npuc_cpu_level_runs_on_host(level) ||
                     (report != NULL && npuc_json_count(report, "memory.cpu_code_bytes") == 0);
    cJSON_Delete(report);
    if (!is_current)
        return ABSENT;
    return runs_here ? RUNS_HERE : FOR_ANOTHER_CPU;
}

/* Downwards from this machine's level, which is the fastest, and then round to those of other machines. */
static npuc_cpu_level level_by_preference(int rank)
{
    return (npuc_cpu_level)(((int)npuc_cpu_level_host() - rank + NPUC_CPU_LEVEL_COUNT) %
                            NPUC_CPU_LEVEL_COUNT);
}

static bool find_remote_level(npuc_job *job, npuc_cpu_level *out_level)
{
    if (job->options->no_cache || job->options->recompile)
        return false;
    npuc_identity wanted = job->identity;
    for (int i = 0; i < NPUC_CPU_LEVEL_COUNT; i++) {
        *out_level = level_by_preference(i);
        wanted.facts[NPUC_FACT_CPU] = npuc_cpu_level_name(*out_level);
        if (npuc_cpu_level_runs_on_host(*out_level) && npuc_remote_has(&job->remote, &wanted))
            return true;
    }
    return false;
}

static bool find_cached_level(const npuc_job *job, presence wanted, npuc_cpu_level *out_level)
{
    if (job->options->no_cache || job->options->recompile)
        return false;
    npuc_arena arena = {0};
    bool found = false;
    for (int i = 0; i < NPUC_CPU_LEVEL_COUNT && !found; i++) {
        *out_level = level_by_preference(i);
        found = find_variant(&arena, job, *out_level) == wanted;
    }
    npuc_arena_release(&arena);
    return found;
}

/* Someone who has filled the cache with `npuc compile` does not expect a miss, or to need the code generator.
 */
static void hint_at_host_variant(const npuc_job *job, npuc_error *err)
{
    npuc_cpu_level cached;
    if (!find_cached_level(job, FOR_ANOTHER_CPU, &cached))
        return;
    const npuc_error cause = *err;
    bool has_other_cure = cause.status == NPUC_IO_ERROR && cause.hint[0] != '\0';
    npuc_error_hint(
        err,
        "the cache has this model only with code for %s, which this machine cannot run; run the same "
        "'npuc compile' again with --cpu %s%s%s",
        npuc_cpu_level_name(cached), npuc_cpu_level_name(npuc_cpu_level_host()),
        has_other_cure ? ", or " : "", has_other_cure ? cause.hint : "");
}

npuc_status npuc_job_compile_to_run(npuc_job *job, npuc_compilation **out_compilation, npuc_error *err)
{
    npuc_cpu_level levels[NPUC_CPU_LEVEL_COUNT];
    size_t count = 1;
    if (!find_cached_level(job, RUNS_HERE, &levels[0]) && !find_remote_level(job, &levels[0])) {
        levels[0] = npuc_cpu_level_host();
        if (!job->options->require_cache_hit)
            count = add_board_levels(job, levels, count);
    }
    npuc_status status = compile_levels(job, levels, count, job->options->log, out_compilation, err);
    if (status == NPUC_IO_ERROR || (status == NPUC_GATE_MISSED && job->options->require_cache_hit))
        hint_at_host_variant(job, err);
    return status;
}
