/* The runner's platform on QEMU's mps3-an547, a Cortex-M55 board, with files by semihosting. */
#include "platform.h"

enum {
    OPEN = 0x01,
    WRITE = 0x05,
    READ = 0x06,
    SYSTEM = 0x12,
    EXIT = 0x20
};
enum {
    MODE_READ = 1,
    MODE_WRITE = 5,
    APPLICATION_EXIT = 0x20026,
    STATUS_CRASHED = 100
};

#define STACK_TOP 0x20080000 /* the end of the data TCM */
#define DDR ((uint8_t *)0x60000000)
#define CPACR (*(volatile uint32_t *)0xE000ED88)

static uintptr_t call(uintptr_t number, uintptr_t a, uintptr_t b, uintptr_t c)
{
    uintptr_t block[] = {a, b, c};
    register uintptr_t r0 __asm__("r0") = number, r1 __asm__("r1") = (uintptr_t)block;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static size_t length_of(const char *text)
{
    size_t length = 0;
    while (text[length] != '\0')
        length++;
    return length;
}

static uintptr_t open_file(const char *path, uintptr_t mode)
{
    return call(OPEN, (uintptr_t)path, mode, length_of(path));
}

int platform_command(const char *command)
{
    return (int)call(SYSTEM, (uintptr_t)command, length_of(command), 0);
}

uint8_t *platform_memory(void)
{
    return DDR;
}

size_t platform_read(const char *path, uint8_t *data, size_t capacity)
{
    return capacity - call(READ, open_file(path, MODE_READ), (uintptr_t)data, capacity);
}

void platform_write(const char *path, npuc_bytes contents)
{
    call(WRITE, open_file(path, MODE_WRITE), (uintptr_t)contents.data, contents.size);
}

/* In place, as it would be from flash. */
const uint8_t *platform_code(npuc_bytes image)
{
    return image.data;
}

static void crash(void)
{
    call(EXIT, APPLICATION_EXIT, STATUS_CRASHED, 0);
}

void start(void)
{
    CPACR |= 0xF << 20; /* Coprocessors 10 and 11 are the float and vector units. */
    __asm__ volatile("dsb\n isb" ::: "memory");
    call(EXIT, APPLICATION_EXIT, (uintptr_t)run(), 0);
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))STACK_TOP,
                                                                                   start, crash, crash};
