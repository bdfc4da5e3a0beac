/* The runner's platform on x86-64 and AArch64 Linux, by bare system calls. */
#include "platform.h"

#if defined(__x86_64__)
enum {
    READ = 0,
    WRITE = 1,
    MPROTECT = 10,
    EXIT = 60,
    OPENAT = 257
};

static long call(long number, long a, long b, long c, long d)
{
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
    return number;
}
#define ENTRY __attribute__((force_align_arg_pointer))
#else
enum {
    READ = 63,
    WRITE = 64,
    MPROTECT = 226,
    EXIT = 93,
    OPENAT = 56
};

static long call(long number, long a, long b, long c, long d)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}
#define ENTRY
#endif

enum {
    CURRENT_FOLDER = -100,
    CREATE_FOR_WRITING = 01101,
    READ_AND_EXECUTE = 5
};

uint8_t *platform_memory(void)
{
    static _Alignas(4096) uint8_t memory[256 << 20];
    return memory;
}

size_t platform_read(const char *path, uint8_t *data, size_t capacity)
{
    return (size_t)call(READ, call(OPENAT, CURRENT_FOLDER, (long)path, 0, 0), (long)data, (long)capacity, 0);
}

void platform_write(const char *path, npuc_bytes contents)
{
    long file = call(OPENAT, CURRENT_FOLDER, (long)path, CREATE_FOR_WRITING, 0644);
    call(WRITE, file, (long)contents.data, (long)contents.size, 0);
}

const uint8_t *platform_code(npuc_bytes image)
{
    static _Alignas(4096) uint8_t pages[4 << 20];
    __builtin_memcpy(pages, image.data, image.size);
    call(MPROTECT, (long)pages, sizeof pages, READ_AND_EXECUTE, 0);
    return pages;
}

#if defined(EMULATES_VNNI)
__attribute__((naked)) static void return_from_signal(void)
{
    __asm__("mov $15, %eax; syscall");
}

static void catch_illegal_instructions(void)
{
    enum {
        SIGACTION = 13,
        ILLEGAL_INSTRUCTION = 4,
        WITH_CONTEXT_AND_RESTORER = 0x04000004
    };
    long action[] = {(long)emulate_vnni, WITH_CONTEXT_AND_RESTORER, (long)return_from_signal, 0};
    call(SIGACTION, ILLEGAL_INSTRUCTION, (long)action, 0, sizeof *action);
}
#endif

ENTRY void start(void)
{
#if defined(EMULATES_VNNI)
    catch_illegal_instructions();
#endif
    call(EXIT, run(), 0, 0, 0);
}
