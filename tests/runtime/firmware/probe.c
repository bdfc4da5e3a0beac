/* A kernel that makes LLVM call every support routine and use tables, for the test of the linker.
 * Its operands are 64-bit integers a and b and doubles x. Each item gives one column of the results. */
#include <stddef.h>
#include <stdint.h>

enum {
    MEMORY_BYTES = 256
};

static const uint16_t primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

/* Its cases differ enough to make a table of jumps. */
__attribute__((noinline)) static int64_t choose(uint32_t choice, uint32_t value)
{
    switch (choice) {
    case 0:
        return value / 7;
    case 1:
        return value * 3;
    case 2:
        return value >> 5;
    case 3:
        return ~value;
    case 4:
        return value % 1000;
    case 5:
        return value + primes[value % 8];
    default:
        return -1;
    }
}

__attribute__((noinline)) static void fill_unless_empty(uint8_t *memory, size_t size)
{
    if (size > 0)
        __builtin_memset(memory, (int)size, size);
}

static void probe_memory(uint8_t *memory, size_t size)
{
    for (size_t i = 0; i < MEMORY_BYTES; i++)
        memory[i] = (uint8_t)i;
    __builtin_memcpy(memory + 151, memory + 2, size);
    __builtin_memmove(memory + 3, memory, size);
    __builtin_memmove(memory + 140, memory + 145, size);
    fill_unless_empty(memory + 60, size / 2);
    __builtin_memset(memory + 113, 0, size / 4);
}

void probe(void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    (void)scratch;
    for (size_t i = begin; i < end; i++) {
        int64_t a = ((int64_t *)args[0])[i], b = ((int64_t *)args[1])[i];
        double x = ((double *)args[2])[i];
        float f = (float)x;
        const int64_t integers[] = {a / b,
                                    a % b,
                                    (int64_t)((uint64_t)a / (uint64_t)b),
                                    (int64_t)((uint64_t)a % (uint64_t)b),
                                    (int64_t)x,
                                    (int64_t)f,
                                    (int64_t)(uint64_t)__builtin_fabs(x * 2),
                                    (int64_t)(uint64_t)__builtin_fabsf(f * 2),
                                    choose((uint32_t)i % 7, (uint32_t)a)};
        const double reals[] = {(double)a,
                                (double)(uint64_t)a,
                                (float)a,
                                (float)(uint64_t)a,
                                __builtin_roundeven(x),
                                __builtin_rint(x),
                                __builtin_nearbyint(x),
                                __builtin_floor(x),
                                __builtin_ceil(x),
                                __builtin_trunc(x),
                                __builtin_roundevenf(f),
                                __builtin_floorf(f),
                                __builtin_ceilf(f),
                                __builtin_truncf(f)};
        for (size_t row = 0; row < sizeof integers / sizeof *integers; row++)
            ((int64_t *)args[3])[row * end + i] = integers[row];
        for (size_t row = 0; row < sizeof reals / sizeof *reals; row++)
            ((double *)args[4])[row * end + i] = reals[row];
        probe_memory((uint8_t *)args[5] + i * MEMORY_BYTES, i % 100);
    }
}
