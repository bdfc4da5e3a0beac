/* base/bytes.h: borrowed byte ranges, and little-endian access at any alignment. Freestanding. */
#ifndef NPUC_BASE_BYTES_H
#define NPUC_BASE_BYTES_H

#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "npuc reads little-endian files in place");

typedef struct npuc_bytes {
    const uint8_t *data;
    size_t size;
} npuc_bytes;

static inline uint16_t npuc_load_u16(const void *at)
{
    uint16_t value;
    __builtin_memcpy(&value, at, sizeof value);
    return value;
}

static inline uint32_t npuc_load_u32(const void *at)
{
    uint32_t value;
    __builtin_memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t npuc_load_u64(const void *at)
{
    uint64_t value;
    __builtin_memcpy(&value, at, sizeof value);
    return value;
}

static inline void npuc_store_u32(void *at, uint32_t value)
{
    __builtin_memcpy(at, &value, sizeof value);
}

static inline void npuc_store_u64(void *at, uint64_t value)
{
    __builtin_memcpy(at, &value, sizeof value);
}

#endif
