/* ethos-u/weight_plan.h: the stages of the MLW encoder, shared by its files only.
 *
 * A section is a stretch of weights with one palette, and with or without zero runs. It is written as one
 * or more slices, each with its own divisors. The stages choose only among the forms that Arm's encoder
 * also writes, since those are the ones known to work on the hardware. */
#ifndef NPUC_ETHOS_U_WEIGHT_PLAN_H
#define NPUC_ETHOS_U_WEIGHT_PLAN_H

#include "base/buffer.h"
#include "ethos-u/weight_format.h"

enum {
    /* Choices are made for a chunk of values at a time. */
    MLW_CHUNK = 16,
    /* Weights are encoded a window at a time, so that the working memory stays in the cache. */
    MLW_WINDOW = 1 << 17,
    MLW_WINDOW_CHUNKS = MLW_WINDOW / MLW_CHUNK,

    /* The ways to code an index: each divisor, each divisor with truncation, raw, and unused lanes. */
    MLW_FIRST_TRUNCATED_CODING = MLW_DIVISORS,
    MLW_RAW_CODING = 2 * MLW_DIVISORS,
    MLW_CODINGS = 16,
    /* The cost of a value that a coding cannot hold. A chunk of them still fits 16 bits, with room to add. */
    MLW_IMPOSSIBLE_BITS = 1000,
    /* Nearly all quotients are less than this, and are written two at a time. */
    MLW_SMALL_QUOTIENTS = 8,
};

/* A cost in bits for each coding. Loops over the lanes become vector instructions. */
typedef struct mlw_costs {
    int16_t bits[MLW_CODINGS];
} mlw_costs;

typedef struct mlw_histogram {
    uint32_t counts[MLW_CODES];
} mlw_histogram;

/* A palette with what follows from it. Entries for codes that the section lacks mean nothing. */
typedef struct mlw_alphabet {
    mlw_palette palette;
    bool allows_raw;
    uint16_t index_of_code[MLW_CODES];
} mlw_alphabet;

/* The best alphabet for the counted codes, of which there is at least one. */
void mlw_choose_alphabet(const mlw_histogram *histogram, mlw_alphabet *out_alphabet);

typedef struct mlw_section {
    const mlw_alphabet *alphabet;
    const uint16_t *indices; /* MLW_ROUND_STEPS more may be read, and are ignored */
    size_t count;
    const uint32_t *runs; /* the zeros before each index and after the last; NULL without zero runs */
} mlw_section;

/* For one chunk: which choices are best reached by starting a slice there, and the best choice before it.
 * A choice is a coding plus MLW_CODINGS times a run divisor. */
typedef struct mlw_trail {
    uint8_t starts_slice[MLW_RUN_DIVISORS][MLW_CODINGS];
    uint8_t best_before, choice;
} mlw_trail;

typedef struct mlw_planner {
    mlw_costs cost_of_index[MLW_CODES]; /* without the raw lane, which depends on the palette */
    mlw_trail *trail;                   /* one for each chunk of a section */
} mlw_planner;

void mlw_planner_start(mlw_planner *planner, mlw_trail *trail);

/* The bits that up to MLW_CHUNK indices take in each coding. */
mlw_costs mlw_chunk_costs(const mlw_planner *planner, const mlw_alphabet *alphabet, const uint16_t *indices,
                          size_t count);

/* Sets `choice` in the trail of each chunk, so that the section as a whole is shortest. */
void mlw_plan_slices(mlw_planner *planner, const mlw_section *section);

/* The bits of one quotient, or of two in a row. */
typedef struct mlw_spelling {
    uint16_t steps, extras;
    uint8_t step_count, extra_count;
} mlw_spelling;

typedef struct mlw_writer {
    npuc_buffer *out;
    uint64_t pending; /* fewer than 8 bits that are not in `out` yet */
    unsigned pending_bits;
    /* The quotients of the current slice, of up to 16 steps each. */
    uint8_t steps[2 * MLW_MAX_SLICE + 16], extras[2 * MLW_MAX_SLICE + 16];
    mlw_spelling pairs[2][MLW_SMALL_QUOTIENTS * MLW_SMALL_QUOTIENTS]; /* without and with truncation */
} mlw_writer;

void mlw_writer_start(mlw_writer *writer, npuc_buffer *out);

/* Writes `slice->count` indices of the section, from `first` on. */
void mlw_write_slice(mlw_writer *writer, const mlw_slice *slice, const mlw_section *section, size_t first);

/* Ends a stream that began at byte `start` of the buffer. */
void mlw_write_end(mlw_writer *writer, size_t start);

#endif
