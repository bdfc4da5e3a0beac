/* pipeline/config.h: the JSON pass pipeline, in native or Vitis AI grammar (docs/config.md). */
#ifndef NPUC_PIPELINE_CONFIG_H
#define NPUC_PIPELINE_CONFIG_H

#include "ir/passes/passes.h"
#include "pipeline/options.h"

typedef struct npuc_pass_step {
    const npuc_pass *pass;
    int64_t options[NPUC_MAX_PASS_OPTIONS];
} npuc_pass_step;

typedef NPUC_LIST(npuc_pass_step) npuc_pass_steps;

typedef struct npuc_config {
    bool is_vitis_ai;
    bool partition_disabled;
    npuc_pass_steps steps;    /* the graph passes in order, with `init` spelt out */
    npuc_options options;     /* what the partition pass was given; its arena holds the whole config */
    const char *device_place; /* "<path>:<line>", if it names a device */
} npuc_config;

/* If the options name no file, gives the standard pipeline. A key that means nothing gets a warning with the
 * nearest that does; a value that means nothing is an error. Release the config whether or not this succeeds.
 */
NPUC_MUST_USE npuc_status npuc_config_load(const npuc_options *options, npuc_config *out_config,
                                           npuc_error *err);
void npuc_config_release(npuc_config *config);

#endif
