/* runtime/core/artifact.h: a checked view of a .npuc file in memory. docs/runtime.md describes the format.
 *
 * Freestanding: no heap, files, threads or formatting. The view borrows the file and never changes, so
 * threads may share it. Loading checks every offset, so nothing read through the view lies outside the file
 * or the arena. It does not look inside NPU payloads or machine code. */
#ifndef NPUC_RUNTIME_CORE_ARTIFACT_H
#define NPUC_RUNTIME_CORE_ARTIFACT_H

#include <npuc/runtime.h>

#include "base/bytes.h"
#include "ethos-u/cycles.h"
#include "runtime/cpu_level.h"

enum {
    NPUC_ARTIFACT_VERSION = 2, /* the newest; a file has the oldest that can say what it holds */
    NPUC_ARTIFACT_ALIGNMENT =
        64, /* of the file in memory, of each section, of the arena and of scratch memory */
    NPUC_ARTIFACT_SLACK_BYTES =
        64, /* Kernels may read, and ignore, this much past the arena or the constants. */
    NPUC_STEP_MAX_ARGS = 8,
};

typedef struct npuc_artifact_info {
    const char *target;
    uint32_t npu_config_word; /* 0 if the target has no Ethos-U */
    npuc_ethos_timing timing; /* Only estimates use it. Checked only if there is an NPU step. */
    bool arena_in_sram;
    npuc_cpu_level cpu_level; /* binding only if there is code */
    uint64_t arena_bytes;     /* NPU region 1; without the slack */
    uint64_t fast_bytes;      /* NPU region 2 */
    uint32_t scratch_bytes;   /* for each thread */
} npuc_artifact_info;

typedef struct npuc_artifact_tensor {
    npuc_tensor_info info; /* `size_bytes` follows from the type, and the writer ignores it */
    uint64_t offset;       /* in the arena */
    uint32_t tag;          /* the compiler's own; the runtime gives it no meaning */
} npuc_artifact_tensor;

/* An output whose size along an axis is known only after a run. Its type has the capacity there. */
typedef struct npuc_artifact_extent {
    uint32_t output, axis;
    uint64_t offset; /* in the arena, of the int64 that a run leaves the size in */
} npuc_artifact_extent;

typedef enum npuc_tensor_role {
    NPUC_ROLE_INPUT,
    NPUC_ROLE_OUTPUT,
    NPUC_ROLE_LAYER, /* an inner value that survives the run, in a build that keeps them */
    NPUC_ROLE_COUNT
} npuc_tensor_role;

/* Artifacts store the numbers of the next two enums, so they never change. */
typedef enum npuc_step_kind {
    NPUC_STEP_NPU = 0,
    NPUC_STEP_CPU = 1,
} npuc_step_kind;

typedef enum npuc_step_space {
    NPUC_SPACE_ARENA = 0,
    NPUC_SPACE_CONSTANTS = 1, /* the CPU's */
} npuc_step_space;

typedef struct npuc_step_arg {
    npuc_step_space space;
    uint64_t offset;
} npuc_step_arg;

typedef struct npuc_step {
    npuc_step_kind kind;
    const char *name; /* an NPU step's subgraph, or a CPU step's kernel; the writer takes NULL for "" */

    npuc_bytes payload; /* NPU: as Arm's driver takes it; 16-byte aligned in a loaded artifact */

    uint32_t entry; /* CPU: the kernel's offset in the code, as the code generator gave it */
    uint32_t work_items;
    uint32_t min_items_per_task; /* fewer are not worth handing to another thread */
    size_t arg_count;
    npuc_step_arg args[NPUC_STEP_MAX_ARGS];
} npuc_step;

/* Stored records. Read them with the functions below. */
typedef struct npuc_artifact_table {
    const uint8_t *records;
    size_t count, record_bytes;
} npuc_artifact_table;

typedef struct npuc_artifact {
    npuc_bytes file;
    npuc_artifact_info info;
    npuc_artifact_table tensors[NPUC_ROLE_COUNT];
    npuc_artifact_table steps, extents;
    npuc_bytes npu_constants; /* region 0 */
    npuc_bytes cpu_constants;
    npuc_bytes code;
    npuc_bytes report; /* opaque, and not followed by a zero byte */
    npuc_bytes strings, payloads;
} npuc_artifact;

typedef enum npuc_fault_kind {
    NPUC_FAULT_NONE,
    NPUC_FAULT_FOREIGN,    /* not a .npuc file */
    NPUC_FAULT_TRUNCATED,  /* `found` bytes are there, and `wanted` should be */
    NPUC_FAULT_OVERLONG,   /* likewise */
    NPUC_FAULT_NEWER,      /* the file needs a reader of version `found`, and this is `wanted` */
    NPUC_FAULT_CHECKSUM,   /* the contents changed after they were written */
    NPUC_FAULT_INVALID,    /* `what`, in record `found` of its table, breaks a rule of the format */
    NPUC_FAULT_MISALIGNED, /* the address of `what` is no multiple of `wanted` */
    NPUC_FAULT_TOO_SMALL,  /* `what` has `found` bytes, and needs `wanted` */
    NPUC_FAULT_WRONG_CPU,  /* the device has level `found`, and the code needs `wanted` */
    NPUC_FAULT_WRONG_NPU,  /* the device has the configuration word `found`, and the streams need `wanted` */
    NPUC_FAULT_DEVICE,     /* the device failed to run step `found`, named `what` */
} npuc_fault_kind;

/* Why the core refused. runtime/fault.h turns it into a message. */
typedef struct npuc_fault {
    npuc_fault_kind kind;
    const char *what;
    uint64_t found, wanted;
} npuc_fault;

/* `file` must be aligned to NPUC_ARTIFACT_ALIGNMENT. Reads all of it, for the checksum. */
NPUC_MUST_USE npuc_fault npuc_artifact_load(npuc_bytes file, npuc_artifact *out_artifact);

/* `index` must be below the table's count. Names and payloads point into the file. */
npuc_artifact_tensor npuc_artifact_tensor_at(const npuc_artifact *artifact, npuc_tensor_role role,
                                             size_t index);
npuc_step npuc_artifact_step_at(const npuc_artifact *artifact, size_t index);
npuc_artifact_extent npuc_artifact_extent_at(const npuc_artifact *artifact, size_t index);

/* The output that extent `index` belongs to, as a run has left it in `arena`. It never exceeds the capacity.
 */
npuc_tensor_info npuc_artifact_output_after_run(const npuc_artifact *artifact, size_t index,
                                                const uint8_t *arena);

#endif
