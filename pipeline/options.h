/* pipeline/options.h: what a caller asked for. One table serves the C API, the flags and the config file. */
#ifndef NPUC_PIPELINE_OPTIONS_H
#define NPUC_PIPELINE_OPTIONS_H

#include <npuc/compiler.h>

#include "base/file.h"
#include "cache/remote.h"
#include "frontend/onnx.h"
#include "pipeline/boundary.h"
#include "runtime/cpu_level.h"

typedef enum npuc_option {
    NPUC_OPTION_TARGET,
    NPUC_OPTION_CONFIG,
    NPUC_OPTION_SHAPE,
    NPUC_OPTION_IO_LAYOUT,
    NPUC_OPTION_IO_TYPE,
    NPUC_OPTION_CPU,
    NPUC_OPTION_SRAM,
    NPUC_OPTION_OPTIMIZE,
    NPUC_OPTION_SAFE_SCHEDULE,
    NPUC_OPTION_ON_CPU,
    NPUC_OPTION_THRESHOLD,
    NPUC_OPTION_MAX_PARTITIONS,
    NPUC_OPTION_MIN_OFFLOAD,
    NPUC_OPTION_CACHE_DIR,
    NPUC_OPTION_CACHE_KEY,
    NPUC_OPTION_NO_CACHE,
    NPUC_OPTION_REQUIRE_CACHE_HIT,
    NPUC_OPTION_REMOTE_CACHE,
    NPUC_OPTION_REMOTE_READ_ONLY,
    NPUC_OPTION_REMOTE_CA_FILE,
    NPUC_OPTION_REMOTE_TIMEOUT,
    NPUC_OPTION_REMOTE_MAX_SIZE,
    NPUC_OPTION_DUMP_IR,
    NPUC_OPTION_COUNT
} npuc_option;

typedef struct npuc_option_info {
    const char *name;
    const char *value_name; /* for help; NULL for a switch */
    const char *help;
} npuc_option_info;

const npuc_option_info *npuc_option_describe(npuc_option option);

/* Zeroed options are the defaults. */
struct npuc_options {
    npuc_arena arena;
    npuc_log log;
    bool given[NPUC_OPTION_COUNT];

    const char *target, *config, *cache_dir, *cache_key, *dump_ir;
    NPUC_LIST(npuc_input_shape) shapes;
    npuc_boundary boundary;
    npuc_remote_options remote;
    NPUC_LIST(npuc_cpu_level) cpus;
    npuc_names on_cpu;
    uint64_t sram_bytes;
    double threshold_percent, min_offload_percent;
    int64_t max_partitions;
    bool optimize_size, safe_schedule, no_cache, require_cache_hit;

    /* Only the ONNX Runtime provider sets these. */
    bool recompile;            /* replaces what the cache holds */
    bool vitis_ai_by_default;  /* without a config, Vitis AI's standard one applies */
    const char *config_target; /* replaces the config's "target" */
};

/* The message names the value, but not the option, which the caller knows by its own spelling. */
NPUC_MUST_USE npuc_status npuc_options_assign(npuc_options *options, npuc_option option, const char *value,
                                              npuc_error *err);

#endif
