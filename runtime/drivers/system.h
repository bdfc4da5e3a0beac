/* runtime/drivers/system.h: the system calls that the NPU drivers make, so that a stand-in for the kernel can
 * take them instead. Each gives the negated errno when it fails, and none retries. */
#ifndef NPUC_RUNTIME_DRIVERS_SYSTEM_H
#define NPUC_RUNTIME_DRIVERS_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct npuc_system npuc_system;
struct npuc_system {
    bool (*exists)(const npuc_system *system, const char *path);
    int (*read_link)(const npuc_system *system, const char *path, char *out,
                     size_t size); /* gives a length */
    int (*open)(const npuc_system *system, const char *path);
    void (*close)(const npuc_system *system, int fd);
    int (*ioctl)(const npuc_system *system, int fd, uint32_t request, void *argument);
    int (*map)(const npuc_system *system, int fd, uint64_t offset, size_t size, uint8_t **out_data);
    void (*unmap)(const npuc_system *system, uint8_t *data, size_t size);
    int (*poll)(const npuc_system *system, int fd, int timeout_ms); /* 1 if readable, 0 after the timeout */
};

extern const npuc_system npuc_linux_system;

/* A request's number, as Linux forms it on Arm and x86. */
#define NPUC_IOCTL(direction, group, number, type) \
    ((uint32_t)(direction) << 30 | (uint32_t)sizeof(type) << 16 | (group) << 8 | (number))
enum {
    NPUC_IOCTL_WRITE = 1,
    NPUC_IOCTL_READ = 2,
    NPUC_IOCTL_BOTH = 3,
};

#endif
