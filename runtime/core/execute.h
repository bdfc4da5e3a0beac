/* runtime/core/execute.h: runs an artifact's steps in order, in the caller's memory and on the caller's
 * devices. Freestanding. Threads may share an artifact, but not a machine. */
#ifndef NPUC_RUNTIME_CORE_EXECUTE_H
#define NPUC_RUNTIME_CORE_EXECUTE_H

#include "runtime/core/artifact.h"

/* A function of the code image. It does the work items from `begin` up to but not including `end`. */
typedef void npuc_compiled_kernel(void *const *args, void *scratch, uint32_t begin, uint32_t end);

typedef struct npuc_cpu_job {
    size_t step;
    npuc_compiled_kernel *kernel;
    void *args[NPUC_STEP_MAX_ARGS];
    uint32_t work_items, min_items_per_task;
} npuc_cpu_job;

/* Clang's sanitizer would look for a signature before the function, which may be before the image. */
#if defined(__clang__)
__attribute__((no_sanitize("function")))
#endif
static inline void
npuc_cpu_job_run(const npuc_cpu_job *job, void *scratch, uint32_t begin, uint32_t end)
{
    job->kernel(job->args, scratch, begin, end);
}

enum {
    NPUC_JOB_REGION_COUNT = 3 /* constants, arena, fast memory */
};

/* What Arm's driver takes. */
typedef struct npuc_npu_job {
    size_t step;
    npuc_bytes payload;
    uint8_t *regions[NPUC_JOB_REGION_COUNT]; /* The first is read-only. */
    size_t region_bytes[NPUC_JOB_REGION_COUNT];
} npuc_npu_job;

typedef struct npuc_area {
    uint8_t *data; /* aligned to NPUC_ARTIFACT_ALIGNMENT */
    size_t size_bytes;
} npuc_area;

typedef struct npuc_machine {
    npuc_area arena; /* with room for NPUC_ARTIFACT_SLACK_BYTES more than the artifact asks for */
    npuc_area fast;
    npuc_area scratch; /* the calling thread's */

    npuc_cpu_level cpu_level;
    const uint8_t *code; /* The artifact's code, or a copy, in executable memory. See npuc_code_alignment. */
    void (*run_cpu)(void *user, const npuc_cpu_job *job); /* NULL does all the work on the calling thread. */

    uint32_t npu_config_word;
    bool (*run_npu)(void *user, const npuc_npu_job *job); /* NULL if there is no NPU */
    void *user;
} npuc_machine;

/* AArch64 code finds its tables by page. */
static inline size_t npuc_code_alignment(npuc_cpu_level level)
{
    return level == NPUC_CPU_AARCH64 || level == NPUC_CPU_AARCH64_DOTPROD ? 4096 : NPUC_ARTIFACT_ALIGNMENT;
}

/* Checks that the machine suits the artifact, then runs every step. The inputs must be in the arena. */
NPUC_MUST_USE npuc_fault npuc_execute(const npuc_artifact *artifact, const npuc_machine *machine);

#endif
