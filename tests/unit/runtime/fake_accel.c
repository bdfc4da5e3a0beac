/* The requests of mainline Linux's driver. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "fake_kernel.h"

static void *pointer_at(const uint32_t *words)
{
    return (void *)(uintptr_t)npuc_load_u64(words);
}

static fake_object *find_handle(fake_kernel *kernel, int fd, uint32_t handle, fake_type type)
{
    fake_object *object = fake_object_find(kernel, handle, type);
    return object != NULL && object->owner == fd ? object : NULL;
}

static int create_handle(fake_kernel *kernel, int fd, fake_type type, size_t size, uint32_t *out_handle)
{
    int handle = fake_object_create(kernel, type, size);
    if (handle < 0)
        return -ENOMEM;
    kernel->objects[handle].owner = fd;
    *out_handle = (uint32_t)handle;
    return 0;
}

static int create_stream(fake_kernel *kernel, int fd, uint32_t *words)
{
    uint32_t handle = 0;
    if (words[0] == 0 || words[1] != 0 || pointer_at(words + 2) == NULL || words[5] != 0)
        return -EINVAL;
    if (create_handle(kernel, fd, FAKE_STREAM, words[0], &handle) != 0)
        return -ENOMEM;
    fake_object *stream = &kernel->objects[handle];
    memcpy(stream->for_npu, pointer_at(words + 2), words[0]);
    stream->is_open = fake_accel_walk(kernel->kind, stream);
    words[4] = handle;
    return stream->is_open ? 0 : -EINVAL;
}

/* A job is a stream, a size of SRAM and a handle for each region. */
static int submit(fake_kernel *kernel, int fd, const uint32_t *job)
{
    const uint32_t *handles = job + 2;
    const fake_object *stream = find_handle(kernel, fd, job[0], FAKE_STREAM);
    if ((handles[2] != 0 && job[1] != 0) || job[1] > kernel->sram_bytes)
        return -EINVAL;
    if (stream == NULL)
        return -ENOENT;
    for (int i = 0; i < 8; i++) {
        if (handles[i] == 0 && (stream->reach[i] == 0 || i == 2)) {
            if (stream->reach[i] > job[1])
                return -EINVAL;
            continue;
        }
        const fake_object *buffer = find_handle(kernel, fd, handles[i], FAKE_BUFFER);
        if (stream->reach[i] == 0)
            return -EINVAL;
        if (buffer == NULL)
            return -ENOENT;
        if (stream->reach[i] > buffer->size)
            return -EOVERFLOW;
    }
    for (int i = 0; i < 8; i++) {
        if (handles[i] != 0 && stream->writes[i]) {
            memcpy(kernel->objects[handles[i]].request, job, 10 * sizeof *job);
            kernel->objects[handles[i]].is_pending = true;
        }
    }
    return 0;
}

/* A job that faults is reset, and its wait succeeds all the same. */
static int wait_for(fake_kernel *kernel, fake_object *buffer, uint64_t deadline_ns)
{
    if (!buffer->is_pending)
        return 0;
    if (kernel->hangs || (double)deadline_ns < npuc_clock_ms() * 1e6)
        return -ETIME;
    const uint32_t *job = buffer->request;
    const fake_object *stream = &kernel->objects[job[0]];
    fake_npu_run(kernel, (npuc_bytes){stream->for_npu, stream->size},
                 fake_object_find(kernel, job[2], FAKE_BUFFER), fake_object_find(kernel, job[3], FAKE_BUFFER),
                 job[1]);
    buffer->is_pending = false;
    return 0;
}

static int buffer_request(fake_kernel *kernel, int fd, uint32_t request, uint32_t *words)
{
    fake_object *buffer = find_handle(kernel, fd, words[0], FAKE_BUFFER);
    if (words[1] != 0 || buffer == NULL)
        return words[1] != 0 ? -EINVAL : -ENOENT;
    if (request == 0xC0106442)
        return wait_for(kernel, buffer, npuc_load_u64(words + 2));
    if (request == 0xC0106443)
        npuc_store_u64(words + 2, (uint64_t)words[0] << 32);
    else
        buffer->is_open = false;
    return 0;
}

int fake_accel_ioctl(fake_kernel *kernel, int fd, uint32_t request, uint32_t *words)
{
    bool is_foreign = kernel->objects[fd].type == FAKE_FOREIGN_DEVICE;
    if (request == 0xC0406400) {
        const char *name = is_foreign ? "intel_vpu" : "ethosu";
        memcpy(pointer_at(words + 6), name, strnlen(name, npuc_load_u64(words + 4)));
        return 0;
    }
    kernel->misuse_count += is_foreign;
    switch (is_foreign ? 0 : request) {
    case 0xC0106440:
        if (words[0] != 0 || words[1] < 12)
            return -EINVAL;
        /* Bit 27 says that the NPU has a custom DMA engine. */
        memcpy(pointer_at(words + 2),
               (uint32_t[]){0x10066001, kernel->config_word | 1u << 27, kernel->sram_bytes}, 12);
        return 0;
    case 0xC0106441:
        if (npuc_load_u64(words) == 0 || words[2] > 1)
            return -EINVAL;
        npuc_store_u64(words, (npuc_load_u64(words) + 4095) / 4096 * 4096);
        return create_handle(kernel, fd, FAKE_BUFFER, npuc_load_u64(words), &words[3]);
    case 0x40086409:
    case 0xC0106442:
    case 0xC0106443:
        return buffer_request(kernel, fd, request, words);
    case 0xC0186444:
        return create_stream(kernel, fd, words);
    case 0xC0106445:
        return words[2] == 1 ? submit(kernel, fd, pointer_at(words)) : -EINVAL;
    default:
        return -EINVAL;
    }
}
