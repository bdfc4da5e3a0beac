/* workers.h: runs tasks side by side, each in a process of its own, so that one that crashes or is killed for
 * its memory takes no other with it. The caller must have no other threads. */
#ifndef NPUC_CLI_WORKERS_H
#define NPUC_CLI_WORKERS_H

#include "base/buffer.h"

typedef struct cli_finished {
    size_t task;
    npuc_bytes answer;
    const char *fault; /* why there is no answer, or NULL */
    double seconds;
} cli_finished;

typedef struct cli_work {
    size_t task_count; /* They start in order. */
    size_t width;      /* how many run at a time */
    void *user;
    /* In the task's process, which ends without cleaning up. */
    void (*run)(void *user, size_t task, npuc_buffer *answer);
    /* In the caller's process, once for each task. */
    void (*collect)(void *user, const cli_finished *finished);
} cli_work;

NPUC_MUST_USE npuc_status cli_work_run(const cli_work *work, npuc_error *err);

#endif
