#include "pipeline/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/number.h"
#include "cache/vitis_files.h"

static npuc_status load_target(const npuc_options *options, npuc_settings *settings, npuc_error *err)
{
    npuc_config *config = &settings->config;
    const char *name = options->target != NULL ? options->target : config->options.target;
    settings->target_is_default = name == NULL;
    if (name == NULL)
        name = config->is_vitis_ai ? "stx" : "ethos-u65-256";
    if (npuc_target_load(&config->options.arena, name, &settings->target, err) == NPUC_OK) {
        if (settings->target_is_default)
            npuc_log_write(&options->log, NPUC_NOTE, "no target was given, so the default, %s, is used",
                           name);
        return NPUC_OK;
    }
    if (options->target != NULL)
        return err->status;
    return config->device_place == NULL ? err->status
                                        : npuc_error_prefix(err, "%s: device", config->device_place);
}

/* Kept sorted, so that the order of the flags does not change the cache's identity. */
static bool insert_names(npuc_arena *arena, npuc_names *sorted, const npuc_names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        size_t at = 0;
        while (at < sorted->count && strcmp(sorted->items[at], names->items[i]) < 0)
            at++;
        if (at < sorted->count && strcmp(sorted->items[at], names->items[i]) == 0)
            continue;
        const char **room = NPUC_PUSH(arena, sorted);
        if (room == NULL)
            return false;
        memmove(&sorted->items[at + 1], &sorted->items[at], (sorted->count - 1 - at) * sizeof *sorted->items);
        sorted->items[at] = names->items[i];
    }
    return true;
}

static const npuc_options *winner(const npuc_options *options, const npuc_settings *settings,
                                  npuc_option option)
{
    return options->given[option] ? options : &settings->config.options;
}

static void resolve_sram(const npuc_options *options, npuc_settings *settings)
{
    npuc_target *target = &settings->target;
    const npuc_options *chosen = winner(options, settings, NPUC_OPTION_SRAM);
    if (!chosen->given[NPUC_OPTION_SRAM])
        return;
    if (target->npu == NULL) {
        npuc_log_write(&options->log, NPUC_WARNING, "sram is ignored, because target %s %s", target->name,
                       npuc_target_only_plans(target) ? "only plans" : "has no NPU");
        return;
    }
    if (chosen->sram_bytes > target->sram_bytes)
        npuc_log_write(&options->log, NPUC_WARNING, "sram is %s, but target %s has only %s",
                       npuc_format_size(chosen->sram_bytes).text, target->name,
                       npuc_format_size(target->sram_bytes).text);
    target->sram_bytes = chosen->sram_bytes;
}

static void note_bf16_conversion(const npuc_options *options, const npuc_settings *settings)
{
    const npuc_vitis_options *vitis = &settings->config.vitis;
    if (vitis->mentions_bf16 && vitis->wants_bf16 != npuc_target_only_plans(&settings->target))
        npuc_log_write(&options->log, NPUC_NOTE,
                       "%s: enable_f32_to_bf16_conversion is ignored, because %s %s", options->config,
                       settings->target.name,
                       vitis->wants_bf16 ? "has no bfloat16" : "always runs float32 as bfloat16");
}

static npuc_status resolve_ep_report(npuc_settings *settings, npuc_error *err)
{
    static const char variable[] = "XLNX_ONNX_EP_REPORT_FILE";
    const char *name = settings->config.is_vitis_ai ? getenv(variable) : NULL;
    if (name == NULL || name[0] == '\0')
        return NPUC_OK;
    if (npuc_vitis_files_check_alias(name, err) != NPUC_OK)
        return npuc_error_prefix(err, "%s", variable);
    settings->ep_report_alias = npuc_arena_strdup(&settings->config.options.arena, name);
    return settings->ep_report_alias == NULL ? npuc_out_of_memory(err) : NPUC_OK;
}

npuc_status npuc_settings_resolve(const npuc_options *options, npuc_settings *out_settings, npuc_error *err)
{
    npuc_settings *settings = out_settings;
    *settings = (npuc_settings){0};
    NPUC_TRY(npuc_config_load(options, &settings->config, err));
    NPUC_TRY(load_target(options, settings, err));
    NPUC_TRY(resolve_ep_report(settings, err));
    note_bf16_conversion(options, settings);
    resolve_sram(options, settings);
    settings->threshold_percent = winner(options, settings, NPUC_OPTION_THRESHOLD)->threshold_percent;
    settings->min_offload_percent = winner(options, settings, NPUC_OPTION_MIN_OFFLOAD)->min_offload_percent;
    settings->max_partitions =
        npuc_max(winner(options, settings, NPUC_OPTION_MAX_PARTITIONS)->max_partitions, 0);
    settings->optimize_size = winner(options, settings, NPUC_OPTION_OPTIMIZE)->optimize_size;
    settings->safe_schedule = winner(options, settings, NPUC_OPTION_SAFE_SCHEDULE)->safe_schedule;
    const npuc_names *on_cpu = &winner(options, settings, NPUC_OPTION_ON_CPU)->on_cpu;
    return insert_names(&settings->config.options.arena, &settings->on_cpu, on_cpu) ? NPUC_OK
                                                                                    : npuc_out_of_memory(err);
}

void npuc_settings_release(npuc_settings *settings)
{
    npuc_config_release(&settings->config);
}

npuc_plan_options npuc_settings_plan_options(const npuc_settings *settings)
{
    const npuc_config *config = &settings->config;
    return (npuc_plan_options){
        .device_name = settings->target.name,
        .no_support_reason = config->partition_disabled ? "the config disables the partition pass" : NULL,
        .subgraph_prefix = config->is_vitis_ai ? "vaiml_par_" : "npu_par_",
        .threshold_percent = settings->threshold_percent,
        .max_partitions = settings->max_partitions,
        .cap_by_operators = config->is_vitis_ai,
        .on_cpu = settings->on_cpu.items,
        .on_cpu_count = settings->on_cpu.count,
        .blocklist = config->vitis.blocklist,
        .filter = config->vitis.filter,
    };
}

npuc_cpu_level npuc_settings_board_cpu(const npuc_settings *settings)
{
    return settings->target.cpu_is_host ? npuc_cpu_level_host() : settings->target.cpu;
}
