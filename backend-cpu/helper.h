/* backend-cpu/helper.h: finds and runs the code generator's program. It leaves the process's signals and
 * descriptors as they were, and works whatever the host application does with SIGCHLD. Safe to call from any
 * thread. */
#ifndef NPUC_BACKEND_CPU_HELPER_H
#define NPUC_BACKEND_CPU_HELPER_H

#include "base/arena.h"
#include "base/bytes.h"

/* NPUC_CODEGEN if that is set. Otherwise libexec/npuc/npuc-codegen of the install that holds this code, be it
 * a program or a shared library. The path lives in `arena`. */
NPUC_MUST_USE npuc_status npuc_helper_find(npuc_arena *arena, const char **out_path, npuc_error *err);

typedef struct npuc_helper_result {
    npuc_bytes output, messages; /* standard output and error, each followed by a zero byte */
    int signal; /* that killed it; 0 if none did, or if the application collected the status */
} npuc_helper_result;

/* Runs the program to its end with `input` as standard input. The result lives in `arena`. */
NPUC_MUST_USE npuc_status npuc_helper_run(npuc_arena *arena, const char *path, npuc_bytes input,
                                          npuc_helper_result *out_result, npuc_error *err);

#endif
