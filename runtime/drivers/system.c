#include "runtime/drivers/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

static int or_errno(long result)
{
    return result < 0 ? -errno : (int)result;
}

static bool path_exists(const npuc_system *system, const char *path)
{
    (void)system;
    return access(path, F_OK) == 0;
}

static int read_link(const npuc_system *system, const char *path, char *out, size_t size)
{
    (void)system;
    return or_errno(readlink(path, out, size));
}

static int open_node(const npuc_system *system, const char *path)
{
    (void)system;
    return or_errno(open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
}

static void close_node(const npuc_system *system, int fd)
{
    (void)system;
    close(fd);
}

static int control(const npuc_system *system, int fd, uint32_t request, void *argument)
{
    (void)system;
    return or_errno(ioctl(fd, request, argument));
}

static int map(const npuc_system *system, int fd, uint64_t offset, size_t size, uint8_t **out_data)
{
    (void)system;
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (data == MAP_FAILED)
        return -errno;
    *out_data = data;
    return 0;
}

static void unmap(const npuc_system *system, uint8_t *data, size_t size)
{
    (void)system;
    munmap(data, size);
}

static int wait_readable(const npuc_system *system, int fd, int timeout_ms)
{
    (void)system;
    return or_errno(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms));
}

const npuc_system npuc_linux_system = {path_exists, read_link, open_node, close_node,
                                       control,     map,       unmap,     wait_readable};
