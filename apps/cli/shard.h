/* shard.h: shares a manifest's jobs among runners that cannot talk to each other.
 *
 * Every job is in one shard, and the shards' sizes differ by at most one. Only what the manifest says counts:
 * not its order, its place or its files. Adding a job moves few others, so a runner's own cache stays useful.
 */
#ifndef NPUC_CLI_SHARD_H
#define NPUC_CLI_SHARD_H

#include "manifest.h"

enum {
    CLI_MAX_SHARDS = 10000
};

typedef struct cli_shard {
    size_t number, count; /* The first is number 1. */
} cli_shard;

/* Takes "I/N". */
bool cli_shard_parse(const char *text, cli_shard *out_shard);

/* Leaves only this shard's jobs, in their order. */
NPUC_MUST_USE npuc_status cli_shard_select(npuc_arena *arena, cli_shard shard, cli_jobs *jobs,
                                           npuc_error *err);

#endif
