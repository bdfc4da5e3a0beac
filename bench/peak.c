/* Prints, as JSON, how many billion multiply-adds one x86-64 core does in a second when it does nothing else.
 * Build it with -O2 -march=native. Without VNNI, the figure for int8 is that of the saturating sequence that
 * the peers use. */
#include <immintrin.h>
#include <stdio.h>

#include "base/clock.h"

enum {
    CHAINS = 12, /* enough independent sums to hide each instruction's latency */
    STEPS = 100000,
    TRIALS = 200
};

#if defined(__AVX512VNNI__)
#define VECTOR_BYTES 64
#define INSTRUCTION(name) _mm512_##name
#else
#define VECTOR_BYTES 32
#define INSTRUCTION(name) _mm256_##name
#endif

typedef long long integers __attribute__((vector_size(VECTOR_BYTES)));
typedef float reals __attribute__((vector_size(VECTOR_BYTES)));

#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)

static integers add_fp32(integers sum, integers a, integers b)
{
    return (integers)INSTRUCTION(fmadd_ps)((reals)a, (reals)b, (reals)sum);
}

static integers add_int16(integers sum, integers a, integers b)
{
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
    return INSTRUCTION(dpwssd_epi32)(sum, a, b);
#else
    return _mm256_add_epi32(sum, _mm256_madd_epi16(a, b));
#endif
}

static integers add_int8(integers sum, integers a, integers b)
{
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
    return INSTRUCTION(dpbusd_epi32)(sum, a, b);
#else
    return add_int16(sum, _mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1));
#endif
}

/* The empty statements hide the values from the optimiser, which would otherwise multiply only once. */
__attribute__((always_inline)) static inline double measure(integers (*add)(integers, integers, integers),
                                                            int operand_bytes)
{
    double least_ms = 1e9;
    for (int trial = 0; trial < TRIALS; trial++) {
        integers sums[CHAINS] = {{0}}, a = {0}, b = {0};
        double start_ms = npuc_clock_ms();
        for (int step = 0; step < STEPS; step++) {
#pragma unroll
            for (int i = 0; i < CHAINS; i++) {
                __asm__ volatile("" : "+x"(a), "+x"(b), "+x"(sums[i]));
                sums[i] = add(sums[i], a, b);
            }
        }
        double elapsed_ms = npuc_clock_ms() - start_ms;
        least_ms = elapsed_ms < least_ms ? elapsed_ms : least_ms;
    }
    return (double)STEPS * CHAINS * VECTOR_BYTES / operand_bytes / least_ms / 1e6;
}

int main(void)
{
    printf("{\"int8\": %.1f, \"int16\": %.1f, \"fp32\": %.1f}\n", measure(add_int8, 1), measure(add_int16, 2),
           measure(add_fp32, 4));
    return 0;
}

#pragma clang attribute pop
