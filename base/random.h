/* base/random.h: repeatable pseudo-random numbers (SplitMix64), the same on every machine. Any state is a
 * seed. */
#ifndef NPUC_BASE_RANDOM_H
#define NPUC_BASE_RANDOM_H

#include <stdint.h>

static inline uint64_t npuc_random_bits(uint64_t *state)
{
    uint64_t bits = *state += 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return bits ^ bits >> 31;
}

/* From 0 up to, but not including, `count`. */
static inline int64_t npuc_random_below(uint64_t *state, int64_t count)
{
    return (int64_t)(npuc_random_bits(state) % (uint64_t)count);
}

/* From 0 up to, but not including, 1. */
static inline double npuc_random_unit(uint64_t *state)
{
    return (double)(npuc_random_bits(state) >> 11) * 0x1p-53;
}

#endif
