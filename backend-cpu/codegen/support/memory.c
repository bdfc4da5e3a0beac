/* The memory routines that LLVM calls even from freestanding code. They are linked into an image that needs
 * them. */
#include <stddef.h>
#include <stdint.h>

/* One vector register, at any alignment. */
typedef uint8_t chunk __attribute__((vector_size(16), aligned(1), may_alias));

/* Forwards, so that it also serves a move to a lower address. */
void *memcpy(void *destination, const void *source, size_t size)
{
    uint8_t *to = destination;
    const uint8_t *from = source;
    if (size < sizeof(chunk)) {
#pragma clang loop vectorize(disable)
        for (size_t i = 0; i < size; i++)
            to[i] = from[i];
        return destination;
    }
    size_t last = size - sizeof(chunk);
    chunk tail = *(const chunk *)(from + last);
#pragma clang loop unroll_count(4)
    for (size_t i = 0; i < last; i += sizeof(chunk))
        *(chunk *)(to + i) = *(const chunk *)(from + i);
    *(chunk *)(to + last) = tail;
    return destination;
}

void *memmove(void *destination, const void *source, size_t size)
{
    if ((uintptr_t)destination - (uintptr_t)source >= size)
        return memcpy(destination, source, size);
    while (size-- > 0)
        ((uint8_t *)destination)[size] = ((const uint8_t *)source)[size];
    return destination;
}

void *memset(void *destination, int value, size_t size)
{
    uint8_t *to = destination;
    if (size < sizeof(chunk)) {
#pragma clang loop vectorize(disable)
        for (size_t i = 0; i < size; i++)
            to[i] = (uint8_t)value;
        return destination;
    }
    size_t last = size - sizeof(chunk);
    chunk fill = (chunk){0} + (uint8_t)value;
#pragma clang loop unroll_count(4)
    for (size_t i = 0; i < last; i += sizeof(chunk))
        *(chunk *)(to + i) = fill;
    *(chunk *)(to + last) = fill;
    return destination;
}
