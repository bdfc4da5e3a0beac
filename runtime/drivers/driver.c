/* What the drivers share: sessions, requests and messages. */
#include "runtime/drivers/driver.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/file.h"

enum {
    DEFAULT_TIMEOUT_MS = 60000 /* It includes the wait behind other programs' jobs. */
};

npuc_status npuc_session_begin(const npuc_device *device, int timeout_ms, npuc_session *out_session,
                               npuc_error *err)
{
    *out_session = (npuc_session){device, .timeout_ms = timeout_ms > 0 ? timeout_ms : DEFAULT_TIMEOUT_MS};
    return device->driver->begin(out_session, err);
}

void npuc_session_end(npuc_session *session)
{
    if (session->arena.data != NULL)
        session->device->system->unmap(session->device->system, session->arena.data,
                                       session->arena.size_bytes);
    if (session->state != NULL)
        session->device->driver->end(session);
    free(session->state);
    *session = (npuc_session){0};
}

npuc_status npuc_session_run(npuc_session *session, size_t step, npuc_error *err)
{
    if (session->is_lost) {
        npuc_error_set(err, NPUC_IO_ERROR,
                       "%s: an earlier job never ended, and may still write to this context",
                       session->device->path);
        return npuc_error_hint(err, "destroy the context and create another");
    }
    /* The arena is uncached, or else the driver cleans and invalidates it, so only the order is ours to keep.
     */
    atomic_thread_fence(memory_order_seq_cst);
    npuc_status status = session->device->driver->run(session, step, err);
    atomic_thread_fence(memory_order_seq_cst);
    return status;
}

int npuc_device_ioctl(const npuc_device *device, int fd, uint32_t request, void *argument)
{
    int result;
    do
        result = device->system->ioctl(device->system, fd, request, argument);
    while (result == -EINTR || result == -EAGAIN);
    return result;
}

npuc_status npuc_device_fail(const npuc_device *device, const char *action, int code, npuc_error *err)
{
    errno = -code;
    npuc_fail_errno(err, device->path, action);
    return npuc_error_hint(err, "dmesg may have the driver's reason");
}

npuc_status npuc_device_fail_to_allocate(const npuc_device *device, uint64_t size_bytes, int code,
                                         npuc_error *err)
{
    if (code != -ENOMEM)
        return npuc_device_fail(device, "make a buffer", code, err);
    npuc_error_set(err, NPUC_NO_MEMORY,
                   "%s: out of memory that the NPU can reach: a buffer needs %" PRIu64 " bytes", device->path,
                   size_bytes);
    return npuc_error_hint(err, "run fewer models or contexts at once, or give the NPU more: its reserved "
                                "memory in the device tree, or cma= on the kernel's command line");
}

npuc_status npuc_session_fail_to_finish(const npuc_session *session, npuc_error *err)
{
    npuc_error_set(err, NPUC_IO_ERROR, "%s: the NPU did not finish within %d ms", session->device->path,
                   session->timeout_ms);
    return npuc_error_hint(err, NPUC_HINT_NPU_FAULT);
}
