/* What the run-time ABI for 32-bit Arm has LLVM call: memory routines, and 64-bit division and conversion. */
#include <stddef.h>
#include <stdint.h>

#if defined(__arm__)
// NOLINTBEGIN(bugprone-reserved-identifier): the ABI chose the names.

/* These pass even floats and vectors in the core registers. */
#define ROUTINE __attribute__((pcs("aapcs")))

/* The variants that promise an alignment are the same routine. */
#define ALIGNED_VARIANTS(name) \
    extern __typeof__(name) name##4 __attribute__((alias(#name))), name##8 __attribute__((alias(#name)))

void *memcpy(void *destination, const void *source, size_t size);
void *memmove(void *destination, const void *source, size_t size);
void *memset(void *destination, int value, size_t size);

ROUTINE void __aeabi_memcpy(void *destination, const void *source, size_t size)
{
    memcpy(destination, source, size);
}

ROUTINE void __aeabi_memmove(void *destination, const void *source, size_t size)
{
    memmove(destination, source, size);
}

ROUTINE void __aeabi_memset(void *destination, size_t size, int value)
{
    memset(destination, value, size);
}

ROUTINE void __aeabi_memclr(void *destination, size_t size)
{
    memset(destination, 0, size);
}

ALIGNED_VARIANTS(__aeabi_memcpy);
ALIGNED_VARIANTS(__aeabi_memmove);
ALIGNED_VARIANTS(__aeabi_memset);
ALIGNED_VARIANTS(__aeabi_memclr);

/* The quotient and the remainder. As a vector they come back in r0 to r3; a struct would go through memory.
 */
typedef uint64_t division __attribute__((vector_size(16)));

ROUTINE division __aeabi_uldivmod(uint64_t dividend, uint64_t divisor)
{
    if (divisor == 0 || dividend < divisor)
        return (division){0, dividend};
    if (dividend <= UINT32_MAX)
        return (division){(uint32_t)dividend / (uint32_t)divisor, (uint32_t)dividend % (uint32_t)divisor};
    uint64_t quotient = 0;
    for (int shift = __builtin_clzll(divisor) - __builtin_clzll(dividend); shift >= 0; shift--) {
        quotient <<= 1;
        if (dividend >= divisor << shift) {
            dividend -= divisor << shift;
            quotient |= 1;
        }
    }
    return (division){quotient, dividend};
}

static uint64_t negated_if(int condition, uint64_t value)
{
    return condition ? 0 - value : value;
}

ROUTINE division __aeabi_ldivmod(int64_t dividend, int64_t divisor)
{
    division sizes = __aeabi_uldivmod(negated_if(dividend < 0, dividend), negated_if(divisor < 0, divisor));
    return (division){negated_if((dividend < 0) != (divisor < 0), sizes[0]),
                      negated_if(dividend < 0, sizes[1])};
}

/* Both terms are exact, so the sum rounds once. */
ROUTINE double __aeabi_ul2d(uint64_t value)
{
    return (uint32_t)(value >> 32) * 0x1p32 + (uint32_t)value;
}

ROUTINE double __aeabi_l2d(int64_t value)
{
    return (int32_t)(value >> 32) * 0x1p32 + (uint32_t)value;
}

/* Bits that a double would round away become one sticky bit, so that only the step to float rounds. */
ROUTINE float __aeabi_ul2f(uint64_t value)
{
    if (value >> 53 != 0 && (value & 0x7FF) != 0)
        value = (value & ~UINT64_C(0x7FF)) | 0x800;
    return (float)__aeabi_ul2d(value);
}

ROUTINE float __aeabi_l2f(int64_t value)
{
    float size = __aeabi_ul2f(negated_if(value < 0, value));
    return value < 0 ? -size : size;
}

ROUTINE uint64_t __aeabi_d2ulz(double value)
{
    uint32_t high = (uint32_t)(value * 0x1p-32);
    return (uint64_t)high << 32 | (uint32_t)(value - high * 0x1p32);
}

ROUTINE int64_t __aeabi_d2lz(double value)
{
    return (int64_t)negated_if(value < 0, __aeabi_d2ulz(__builtin_fabs(value)));
}

ROUTINE uint64_t __aeabi_f2ulz(float value)
{
    return __aeabi_d2ulz(value);
}

ROUTINE int64_t __aeabi_f2lz(float value)
{
    return __aeabi_d2lz(value);
}

// NOLINTEND(bugprone-reserved-identifier)
#endif
