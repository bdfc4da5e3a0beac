/* crew.h: several contexts of one model that work at the same time, each on a thread of its own. */
#ifndef NPUC_CLI_CREW_H
#define NPUC_CLI_CREW_H

#include <npuc/runtime.h>
#include <stdatomic.h>

#include "cli.h"

typedef struct cli_member {
    size_t index; /* Only member 0 may write to the log. */
    npuc_context *context;
    npuc_error err;
    npuc_status status;
} cli_member;

/* A zeroed one may be released. */
typedef struct cli_crew {
    cli_member *members;
    size_t count;
    atomic_bool failed; /* A task that loops should stop once this is set. */
} cli_crew;

/* How many threads the user allows. */
unsigned cli_thread_count(const cli_arguments *arguments);

/* Shares those threads among `count` members; each has at least one. Notes that NPU steps are simulated, if
 * they are. Release the crew whether or not this succeeds. */
NPUC_MUST_USE npuc_status cli_crew_create(cli_arguments *arguments, const npuc_model *model, size_t count,
                                          cli_crew *out_crew, npuc_error *err);
void cli_crew_release(cli_crew *crew);

typedef npuc_status cli_task(void *user, const cli_member *member, npuc_error *err);

/* Calls `task` once for each member, and waits for all. Fails as the first member that failed did. */
NPUC_MUST_USE npuc_status cli_crew_run(cli_crew *crew, cli_task *task, void *user, npuc_error *err);

#endif
