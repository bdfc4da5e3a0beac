/* runtime/drivers/driver.h: an Ethos-U behind one of the Linux drivers.
 *
 * A device holds one artifact's streams and constants. It does not change once it is open, so threads may
 * share it. A session adds an arena, in memory that the NPU and the CPU both reach, and serves one run at a
 * time. Messages start with the device's path. */
#ifndef NPUC_RUNTIME_DRIVERS_DRIVER_H
#define NPUC_RUNTIME_DRIVERS_DRIVER_H

#include "base/arena.h"
#include "runtime/core/execute.h"
#include "runtime/device.h"

typedef struct npuc_driver npuc_driver;

typedef struct npuc_device {
    const npuc_driver *driver;
    const npuc_system *system;
    const npuc_artifact *artifact;
    const char *path, *description;
    int fd;
    uint32_t config_word, sram_bytes;
    void *state; /* the driver's, in `arena` */
    npuc_arena arena;
} npuc_device;

/* A zeroed one may be ended. */
typedef struct npuc_session {
    const npuc_device *device;
    npuc_area arena;
    int timeout_ms;
    bool is_lost; /* A job was started and not seen to end, so the NPU may still write to the arena. */
    void *state;  /* the driver's, on the heap */
} npuc_session;

/* `unload` and `end` also follow a `load` or `begin` that failed half way. */
struct npuc_driver {
    /* Fills in the configuration and the SRAM. Leaves the configuration 0 if the node is not this driver's.
     */
    npuc_status (*identify)(npuc_device *device, npuc_error *err);
    npuc_status (*load)(npuc_device *device, npuc_error *err);
    void (*unload)(npuc_device *device);
    npuc_status (*begin)(npuc_session *session, npuc_error *err);
    void (*end)(npuc_session *session);
    npuc_status (*run)(npuc_session *session, size_t step, npuc_error *err);
};

extern const npuc_driver npuc_nxp_driver, npuc_accel_driver;

/* Borrows the artifact. Gives NULL if the choice is "auto" and the machine has no Ethos-U. */
NPUC_MUST_USE npuc_status npuc_device_open(const npuc_device_choice *choice, const npuc_artifact *artifact,
                                           npuc_device **out_device, npuc_error *err);
/* Accepts NULL. End its sessions first. */
void npuc_device_close(npuc_device *device);

/* End the session whether or not this succeeds. */
NPUC_MUST_USE npuc_status npuc_session_begin(const npuc_device *device, int timeout_ms,
                                             npuc_session *out_session, npuc_error *err);
void npuc_session_end(npuc_session *session);

/* Returns when the step's results are visible in the arena. */
NPUC_MUST_USE npuc_status npuc_session_run(npuc_session *session, size_t step, npuc_error *err);

/* The rest is for the drivers. `code` is a negated errno. */

/* Makes the request again whenever a signal interrupts it. */
int npuc_device_ioctl(const npuc_device *device, int fd, uint32_t request, void *argument);
npuc_status npuc_device_fail(const npuc_device *device, const char *action, int code, npuc_error *err);
npuc_status npuc_device_fail_to_allocate(const npuc_device *device, uint64_t size_bytes, int code,
                                         npuc_error *err);
npuc_status npuc_session_fail_to_finish(const npuc_session *session, npuc_error *err);

#define NPUC_HINT_NPU_FAULT "see dmesg, and try a build with --safe-schedule"

#endif
