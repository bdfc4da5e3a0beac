/* A stand-in for a Linux kernel with an Ethos-U driver. It refuses what the real one, or NXP's firmware,
 * refuses, and runs the rest on the simulator. It shares no structure or request number with the runtime's
 * drivers.
 *
 * A job runs only when it is waited for, and SRAM holds rubbish before each. Threads may share a kernel. */
#ifndef NPUC_TESTS_FAKE_KERNEL_H
#define NPUC_TESTS_FAKE_KERNEL_H

#include <pthread.h>

#include "ethos-u/payload.h"
#include "runtime/drivers/system.h"

typedef enum fake_kind {
    FAKE_NXP_FIRST,   /* uncached buffers, and an inference starts when it is created */
    FAKE_NXP_SECOND,  /* cached buffers: the CPU and the NPU see separate copies, until the kernel syncs them
                       */
    FAKE_ACCEL_FIRST, /* takes a scalar operand for a tensor, and a rounding mode for a way of tiling */
    FAKE_ACCEL_LATER, /* does only the latter */
    FAKE_ACCEL_FIXED, /* does neither */
    FAKE_KIND_COUNT
} fake_kind;

typedef enum fake_type {
    FAKE_DEVICE = 1,
    FAKE_FOREIGN_DEVICE,
    FAKE_BUFFER,
    FAKE_STREAM,
    FAKE_NETWORK,
    FAKE_INFERENCE,
} fake_type;

/* Descriptors and handles are both indices of these. */
typedef struct fake_object {
    fake_type type;
    bool is_open, is_pending;
    int owner,
        map_count; /* A handle's owner is a descriptor; a network's or an inference's is its payload. */
    size_t size, window_size;
    uint8_t *for_cpu, *for_npu;
    uint64_t reach[8];
    bool writes[8];
    uint32_t request[108], status; /* the job that it is, or that will write it */
} fake_object;

enum {
    FAKE_MAX_OBJECTS = 256
};

typedef struct fake_kernel {
    npuc_system system;
    fake_kind kind;
    uint32_t config_word, sram_bytes;

    bool has_no_npu, hangs, faults;
    bool has_foreign_node; /* another maker's, as accel0 */
    bool has_no_sysfs;
    bool interrupts;       /* Every other call that a signal can interrupt is interrupted. */
    int open_error;        /* for every node */
    int calls_until_error; /* counts down; the call that makes it 0 runs out of memory */

    int job_count, misuse_count, call_count;
    npuc_error last_fault;
    pthread_mutex_t lock;
    fake_object objects[FAKE_MAX_OBJECTS];
} fake_kernel;

extern const char *const fake_kind_names[FAKE_KIND_COUNT];

/* With the i.MX 93's NPU and NXP's 384 KiB of SRAM. */
fake_kernel *fake_kernel_create(fake_kind kind);
/* Returns the number of descriptors, handles and mappings that were left, plus calls that no program should
 * make. */
int fake_kernel_destroy(fake_kernel *kernel);

/* The rest is for the two drivers. */
int fake_object_create(fake_kernel *kernel, fake_type type, size_t size);
fake_object *fake_object_find(fake_kernel *kernel, uint64_t index,
                              fake_type type); /* NULL unless it is open */
/* The buffers may be NULL. */
bool fake_npu_run(fake_kernel *kernel, npuc_bytes commands, const fake_object *constants,
                  const fake_object *arena, size_t sram_bytes);
int fake_nxp_ioctl(fake_kernel *kernel, int fd, uint32_t request, uint32_t *words);
int fake_nxp_poll(fake_kernel *kernel, fake_object *inference);
int fake_accel_ioctl(fake_kernel *kernel, int fd, uint32_t request, uint32_t *words);
bool fake_accel_walk(fake_kind kind, fake_object *stream);

#endif
