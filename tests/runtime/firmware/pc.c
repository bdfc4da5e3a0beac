/* The runner's platform as the ROM of a PC in Bochs, which emulates AVX-512. The files lie in the ROM, each
 * after its size. Results leave through Bochs's debug port, in hexadecimal. */
#include "platform.h"

#define MODEL ((const uint8_t *)0xFFE00000)
#define INPUTS ((const uint8_t *)0xFFF00000)
#define RAM ((uint8_t *)0x200000)

enum {
    DEBUG_PORT = 0xE9,
    SHUTDOWN_PORT = 0x8900
};

static void send(uint16_t port, const char *text)
{
    for (; *text != '\0'; text++)
        __asm__ volatile("outb %0, %1" : : "a"(*text), "d"(port));
}

static void report(const char *name, npuc_bytes contents)
{
    static const char digits[] = "0123456789abcdef";
    send(DEBUG_PORT, name);
    send(DEBUG_PORT, "=");
    for (size_t i = 0; i < contents.size; i++)
        send(DEBUG_PORT, (char[]){digits[contents.data[i] >> 4], digits[contents.data[i] & 15], '\0'});
    send(DEBUG_PORT, "\n");
}

uint8_t *platform_memory(void)
{
    return RAM;
}

size_t platform_read(const char *path, uint8_t *data, size_t capacity)
{
    const uint8_t *file = path[0] == 'm' ? MODEL : INPUTS;
    size_t size = npuc_load_u64(file) < capacity ? npuc_load_u64(file) : capacity;
    __builtin_memcpy(data, file + sizeof(uint64_t), size);
    return size;
}

void platform_write(const char *path, npuc_bytes contents)
{
    report(path, contents);
}

const uint8_t *platform_code(npuc_bytes image)
{
    return image.data;
}

void finish(uint8_t status)
{
    report("status", (npuc_bytes){&status, 1});
    send(SHUTDOWN_PORT, "Shutdown");
}
