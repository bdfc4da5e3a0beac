/* Refuses what Arm's driver refuses, and what would fault the NPU. The job itself goes by semihosting to the
 * host's simulator, which sees only the sizes that the caller gave. */
#include "../platform.h"
#include "ethosu_driver.h"

enum {
    COP1 = 0x31504F43,
    RECORD_CONFIG = 1,
    RECORD_STREAM = 2,
    RECORD_PADDING = 5,
    ARCHITECTURE_1_0 = 0x100,
    CACHE_LINE_BYTES = 32,
    END_OF_TCM = 0x21000000, /* The NPU reaches nothing below. */
};

struct stand_in stand_in;

/* The real one would wait for ever for a driver that is never released. */
struct ethosu_driver *ethosu_reserve_driver(void)
{
    if (stand_in.config_word == 0 || stand_in.driver.reserved)
        return NULL;
    stand_in.driver.reserved = true;
    return &stand_in.driver;
}

/* Whoever has the NPU next may overwrite its fast memory. */
void ethosu_release_driver(struct ethosu_driver *driver)
{
    driver->reserved = false;
    for (size_t i = 0; i < driver->fast_memory_size; i++)
        ((volatile uint8_t *)(uintptr_t)driver->fast_memory)[i] = 0x5A;
}

static bool is_reachable(uint64_t address)
{
    return address % 16 == 0 && address >= END_OF_TCM && address <= UINT32_MAX;
}

static bool accepts_payload(const uint32_t *word, int size_bytes)
{
    const uint32_t *end = word + size_bytes / 4;
    if (size_bytes % 4 != 0 || *word++ != COP1)
        return false;
    int stream_count = 0;
    while (word < end) {
        uint32_t kind = *word & 0xFF;
        if (kind == RECORD_CONFIG && word[1] == stand_in.config_word && word[2] >> 20 == ARCHITECTURE_1_0) {
            word += 3;
        } else if (kind == RECORD_STREAM && is_reachable((uintptr_t)(word + 1))) {
            word += 1 + (*word >> 16) + ((*word >> 8 & 0xFF) << 16);
            stream_count++;
        } else if (kind == RECORD_PADDING) {
            word++;
        } else {
            return false;
        }
    }
    return word == end && stream_count == 1;
}

/* Older drivers write the third base even when they are given two. */
static bool accepts_regions(const struct ethosu_driver *driver, uint64_t *bases, const size_t *sizes,
                            int count)
{
    if (bases == NULL || sizes == NULL || count < 3 || count > 8)
        return false;
    if (driver->fast_memory != 0 && sizes[2] > driver->fast_memory_size)
        return false;
    if (driver->fast_memory != 0)
        bases[2] = driver->fast_memory;
    for (int i = 0; i < count; i++)
        if (!is_reachable(bases[i]))
            return false;
    return bases[1] % CACHE_LINE_BYTES == 0 && sizes[1] % CACHE_LINE_BYTES == 0;
}

int ethosu_invoke_v3(struct ethosu_driver *driver, const void *payload, int payload_bytes, uint64_t *bases,
                     const size_t *sizes, int region_count, void *user_arg)
{
    static const char *const names[] = {"weights.bin", "arena.bin", "fast.bin"};
    (void)user_arg;
    if (!driver->reserved || !accepts_regions(driver, bases, sizes, region_count) ||
        !accepts_payload(payload, payload_bytes))
        return -1;
    stand_in.job_count++;
    if (stand_in.miscomputes)
        return 0;
    platform_write("payload.bin", (npuc_bytes){payload, (size_t)payload_bytes});
    for (int i = 0; i < 3; i++)
        platform_write(names[i], (npuc_bytes){(const uint8_t *)(uintptr_t)bases[i], sizes[i]});
    if (platform_command("exec ./npu_job") != 0)
        return -1;
    return platform_read("result.bin", (uint8_t *)(uintptr_t)bases[1], sizes[1]) == sizes[1] ? 0 : -1;
}
