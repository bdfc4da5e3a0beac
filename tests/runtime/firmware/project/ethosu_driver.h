/* A stand-in for Arm's Ethos-U core driver: the calls that a bundle makes, as that driver declares them. */
#ifndef NPUC_TESTS_ETHOSU_DRIVER_H
#define NPUC_TESTS_ETHOSU_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ethosu_driver {
    uint64_t fast_memory;
    size_t fast_memory_size;
    bool reserved;
};

struct ethosu_driver *ethosu_reserve_driver(void);
void ethosu_release_driver(struct ethosu_driver *driver);
int ethosu_invoke_v3(struct ethosu_driver *driver, const void *payload, int payload_bytes, uint64_t *bases,
                     const size_t *sizes, int region_count, void *user_arg);

/* The rest is the stand-in's own, for the application to set. */
struct stand_in {
    struct ethosu_driver driver;
    uint32_t config_word; /* of the NPU, or 0 if there is none */
    bool miscomputes;     /* Every job succeeds and writes nothing. */
    unsigned job_count;
};

extern struct stand_in stand_in;

#endif
