/* pipeline/settings.h: what a compile will do. An option beats the config, which beats the target's default.
 */
#ifndef NPUC_PIPELINE_SETTINGS_H
#define NPUC_PIPELINE_SETTINGS_H

#include "pipeline/config.h"
#include "targets/target.h"

typedef struct npuc_settings {
    npuc_config config; /* its arena holds the rest too */
    npuc_target target; /* with the SRAM size that was asked for */
    bool target_is_default;
    double threshold_percent, min_offload_percent;
    int64_t max_partitions; /* 0 for no cap */
    npuc_names on_cpu;      /* sorted, without repeats */
    bool optimize_size, safe_schedule;
    const char *ep_report_alias; /* from the environment, under a Vitis AI config; or NULL */
} npuc_settings;

/* Borrows from `options`. Release the settings whether or not this succeeds. */
NPUC_MUST_USE npuc_status npuc_settings_resolve(const npuc_options *options, npuc_settings *out_settings,
                                                npuc_error *err);
void npuc_settings_release(npuc_settings *settings);

/* All that the partitioner is told, but for the back end's support and its evictions. */
npuc_plan_options npuc_settings_plan_options(const npuc_settings *settings);

/* The CPU of the target's board. */
npuc_cpu_level npuc_settings_board_cpu(const npuc_settings *settings);

#endif
