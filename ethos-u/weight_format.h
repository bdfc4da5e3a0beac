/* ethos-u/weight_format.h: the MLW bit format, shared by the encoder's and the decoder's files only.
 *
 * Bits fill each byte from its low end. A stream is a run of slices, an end marker, and ones up to 16 bytes.
 *
 *   slice    run_divisor:3  count-1:15  divisor:3  truncated:1  has_palette:1  [palette]  round...
 *   palette  direct_offset:5  size-1:5 (0 for none)  entry_bits-2:3  entry...
 *   round    [12 step bits]  [run quotient bits]  [one more bit for each step bit set]
 *            remainders of the previous round's indices, then of its runs
 *
 * A weight's code is 2 * magnitude + sign. An index names a palette entry or, past the palette, a code
 * directly. Indices and runs of zeros are Golomb-Rice coded; each index is followed by one run, and a slice
 * with a palette also starts with one. */
#ifndef NPUC_ETHOS_U_WEIGHT_FORMAT_H
#define NPUC_ETHOS_U_WEIGHT_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MLW_CODES = 512, /* also the number of indices that the hardware can tell apart */
    MLW_PALETTE_ENTRIES = 32,
    MLW_MAX_DIRECT_OFFSET = 31,
    MLW_MAX_QUOTIENT = 31,
    MLW_MAX_TRUNCATED_QUOTIENT = 2,
    MLW_MAX_SLICE = 32767, /* the field could say one more, but Arm's encoder never does */
    MLW_SLICE_HEADER_BITS = 23,
    MLW_PALETTE_HEADER_BITS = 13,
    MLW_ROUND_STEPS = 12,
    MLW_STREAM_ALIGNMENT = 16,

    /* A divisor is given as a number of remainder bits; the top values of each field mean other things. */
    MLW_DIVISORS = 6,
    MLW_RAW = 7,
    MLW_RUN_DIVISORS = 4,
    MLW_NO_RUNS = 6,
    MLW_END = 7,
};

typedef struct mlw_palette {
    unsigned direct_offset, size, entry_bits;
    uint16_t codes[MLW_PALETTE_ENTRIES];
} mlw_palette;

typedef struct mlw_slice {
    unsigned run_divisor, divisor;
    bool truncated, has_palette;
    size_t count; /* of indices */
} mlw_slice;

static inline size_t mlw_run_count(const mlw_slice *slice)
{
    return slice->run_divisor == MLW_NO_RUNS ? 0 : slice->count + slice->has_palette;
}

/* The width of an index in a raw slice. */
static inline unsigned mlw_raw_bits(const mlw_palette *palette)
{
    return palette->size == 0 ? palette->entry_bits : 32 - (unsigned)__builtin_clz(palette->size - 1);
}

static inline unsigned mlw_remainder_bits(const mlw_slice *slice, const mlw_palette *palette)
{
    return slice->divisor == MLW_RAW ? mlw_raw_bits(palette) : slice->divisor;
}

/* Wide remainders come in shorter rounds. */
static inline unsigned mlw_raw_round(unsigned remainder_bits)
{
    return remainder_bits > 5 ? 8 : MLW_ROUND_STEPS;
}

static inline unsigned mlw_run_round(const mlw_slice *slice)
{
    return slice->run_divisor == 3 ? 8 : MLW_ROUND_STEPS;
}

/* Which of the two sequences a round continues, given how many quotients of each are complete.
 * The rule keeps them close enough for the hardware's short queues. */
static inline bool mlw_round_has_indices(const mlw_slice *slice, size_t indices, size_t runs)
{
    return indices < slice->count && (slice->run_divisor == MLW_NO_RUNS || indices < runs + 8);
}

static inline bool mlw_round_has_runs(const mlw_slice *slice, size_t indices, size_t runs)
{
    return runs < mlw_run_count(slice) && indices >= runs;
}

#endif
