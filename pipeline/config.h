/* pipeline/config.h: the JSON pass pipeline, in native or Vitis AI grammar (docs/config.md). */
#ifndef NPUC_PIPELINE_CONFIG_H
#define NPUC_PIPELINE_CONFIG_H

#include "ir/passes/passes.h"
#include "partition/plan.h"
#include "pipeline/options.h"

typedef struct npuc_pass_step {
    const npuc_pass *pass;
    int64_t options[NPUC_MAX_PASS_OPTIONS];
} npuc_pass_step;

typedef NPUC_LIST(npuc_pass_step) npuc_pass_steps;

typedef enum npuc_vitis_logging {
    NPUC_VITIS_LOG_ERROR,
    NPUC_VITIS_LOG_WARNING,
    NPUC_VITIS_LOG_INFO
} npuc_vitis_logging;

/* The partition pass's keys that come from Vitis AI (docs/vitis-ai.md). */
typedef struct npuc_vitis_options {
    int64_t optimize_level; /* 0 if it is not given; it acts through the option `optimize` */
    npuc_vitis_logging logging;
    bool keep_outputs, full_offloading_required;
    bool mentions_bf16, wants_bf16; /* the target decides, so these only get a note if it differs */
    npuc_names blocklist;
    npuc_subgraph_filter filter;
} npuc_vitis_options;

typedef struct npuc_config {
    bool is_vitis_ai;
    bool partition_disabled;
    npuc_pass_steps steps; /* the graph passes in order, with `init` spelt out */
    npuc_options options;  /* what the partition pass was given; its arena holds the whole config */
    npuc_vitis_options vitis;
    const char *device_place; /* "<path>:<line>", if it names a device */
} npuc_config;

/* If the options name no file, gives the standard pipeline. A key that means nothing gets a warning with the
 * nearest that does; a value that means nothing is an error. Release the config whether or not this succeeds.
 */
NPUC_MUST_USE npuc_status npuc_config_load(const npuc_options *options, npuc_config *out_config,
                                           npuc_error *err);
void npuc_config_release(npuc_config *config);

#endif
