/* Decodes MLW one slice at a time: first the indices and runs, then the weights that they stand for. */
#include <stdlib.h>
#include <string.h>

#include "ethos-u/weight_codec.h"
#include "ethos-u/weight_format.h"

enum {
    /* The longest slice, its leading run, and the padding quotients of its last round. */
    SEQUENCE_CAPACITY = MLW_MAX_SLICE + 2 + MLW_ROUND_STEPS,
    /* Keeps every value within 32 bits. */
    QUOTIENT_LIMIT = 1 << 26,
};

/* Reads zeros past the end, so that the end needs checking only once a round. */
typedef struct bit_reader {
    npuc_bytes bytes;
    size_t position_bits;
} bit_reader;

/* Golomb-Rice values under way: the first `finished` are whole, and the rest lack their remainders. */
typedef struct sequence {
    uint32_t *values;
    size_t quotients, finished;
    uint32_t open_quotient;
} sequence;

typedef struct decoder {
    bit_reader reader;
    mlw_palette palette;
    bool palette_is_set, palette_has_runs;
    int16_t *weights;
    size_t count, capacity;
    int16_t weight_of_index[MLW_CODES];
    unsigned index_limit;
    uint32_t indices[SEQUENCE_CAPACITY], runs[SEQUENCE_CAPACITY];
} decoder;

static uint64_t load_tail(npuc_bytes bytes, size_t at)
{
    uint64_t word = 0;
    if (at < bytes.size)
        memcpy(&word, bytes.data + at, bytes.size - at);
    return word;
}

static inline uint32_t read_bits(bit_reader *reader, unsigned count)
{
    size_t at = reader->position_bits / 8;
    uint64_t word =
        at + 8 <= reader->bytes.size ? npuc_load_u64(reader->bytes.data + at) : load_tail(reader->bytes, at);
    word >>= reader->position_bits % 8;
    reader->position_bits += count;
    return (uint32_t)word & ((1u << count) - 1);
}

static bool has_overrun(const bit_reader *reader)
{
    return reader->position_bits > reader->bytes.size * 8;
}

static void read_palette(decoder *d)
{
    mlw_palette *palette = &d->palette;
    palette->direct_offset = read_bits(&d->reader, 5);
    palette->size = read_bits(&d->reader, 5);
    palette->size += palette->size != 0;
    palette->entry_bits = read_bits(&d->reader, 3) + 2;
    for (unsigned i = 0; i < palette->size; i++)
        palette->codes[i] = (uint16_t)read_bits(&d->reader, palette->entry_bits);

    unsigned direct_end = MLW_CODES + palette->size - palette->direct_offset;
    d->index_limit = direct_end < MLW_CODES ? direct_end : MLW_CODES;
    for (unsigned i = 0; i < MLW_CODES; i++) {
        int code = (int)(i < palette->size ? palette->codes[i] : i - palette->size + palette->direct_offset);
        d->weight_of_index[i] = (int16_t)(code & 1 ? -(code >> 1) : code >> 1);
    }
}

static npuc_status read_header(decoder *d, unsigned run_divisor, mlw_slice *out_slice, npuc_error *err)
{
    mlw_slice slice = {.run_divisor = run_divisor};
    slice.count = read_bits(&d->reader, 15) + 1;
    slice.divisor = read_bits(&d->reader, 3);
    slice.truncated = read_bits(&d->reader, 1);
    slice.has_palette = read_bits(&d->reader, 1);

    bool has_runs = run_divisor != MLW_NO_RUNS;
    if (has_overrun(&d->reader))
        return npuc_fail(err, NPUC_BAD_STREAM, "the stream ends inside the header");
    if (has_runs && run_divisor >= MLW_RUN_DIVISORS)
        return npuc_fail(err, NPUC_BAD_STREAM, "run divisor %u is reserved", run_divisor);
    if (slice.divisor >= MLW_DIVISORS && slice.divisor != MLW_RAW)
        return npuc_fail(err, NPUC_BAD_STREAM, "weight divisor %u is reserved", slice.divisor);
    if (!slice.has_palette && !d->palette_is_set)
        return npuc_fail(err, NPUC_BAD_STREAM, "the first slice has no palette");
    if (!slice.has_palette && has_runs != d->palette_has_runs)
        return npuc_fail(err, NPUC_BAD_STREAM, "zero runs are turned on or off without a new palette");

    if (slice.has_palette)
        read_palette(d);
    d->palette_is_set = true;
    d->palette_has_runs = has_runs;
    *out_slice = slice;
    return NPUC_OK;
}

/* A set step bit adds 1, or 2 if its extra bit is set too; only a step of 2 leaves the quotient open.
 * The bits are close to random, so this loop and the next have no branches. */
static inline void read_index_quotients(bit_reader *reader, uint32_t steps, bool truncated, sequence *indices)
{
    uint32_t extras = read_bits(reader, (unsigned)__builtin_popcount(steps));
    uint32_t quotient = indices->open_quotient, may_continue = !truncated;
    size_t count = indices->quotients;
    for (unsigned i = 0; i < MLW_ROUND_STEPS; i++) {
        uint32_t one = steps >> i & 1, two = one & extras, continues = two & may_continue;
        extras >>= one;
        quotient += one + two;
        indices->values[count] = quotient;
        count += continues ^ 1;
        quotient &= -continues;
    }
    indices->quotients = count;
    indices->open_quotient = quotient;
}

static inline void read_run_quotients(bit_reader *reader, unsigned bit_count, sequence *runs)
{
    uint32_t bits = read_bits(reader, bit_count), quotient = runs->open_quotient;
    size_t count = runs->quotients;
    for (unsigned i = 0; i < bit_count; i++) {
        uint32_t continues = bits >> i & 1;
        runs->values[count] = quotient;
        count += continues ^ 1;
        quotient = (quotient + 1) & -continues;
    }
    runs->quotients = count;
    runs->open_quotient = quotient;
}

static inline void read_remainders(bit_reader *reader, unsigned bits, size_t end, sequence *values)
{
    for (size_t i = values->finished; i < end; i++)
        values->values[i] = values->values[i] << bits | read_bits(reader, bits);
    values->finished = end;
}

static npuc_status read_rounds(decoder *d, const mlw_slice *slice, npuc_error *err)
{
    bit_reader reader = d->reader;
    sequence indices = {.values = d->indices}, runs = {.values = d->runs};
    unsigned remainder_bits = mlw_remainder_bits(slice, &d->palette);
    size_t run_count = mlw_run_count(slice);
    bool is_raw = slice->divisor == MLW_RAW;
    if (is_raw)
        memset(d->indices, 0, slice->count * sizeof d->indices[0]);

    while (indices.finished < slice->count || runs.finished < run_count) {
        size_t indices_due = indices.quotients < slice->count ? indices.quotients : slice->count;
        size_t runs_due = runs.quotients < run_count ? runs.quotients : run_count;
        bool has_indices = mlw_round_has_indices(slice, indices.quotients, runs.quotients);
        bool has_runs = mlw_round_has_runs(slice, indices.quotients, runs.quotients);

        uint32_t steps = has_indices && !is_raw ? read_bits(&reader, MLW_ROUND_STEPS) : 0;
        if (has_runs)
            read_run_quotients(&reader, mlw_run_round(slice), &runs);
        if (has_indices && is_raw)
            indices.quotients += mlw_raw_round(remainder_bits);
        else if (has_indices)
            read_index_quotients(&reader, steps, slice->truncated, &indices);
        read_remainders(&reader, remainder_bits, indices_due, &indices);
        read_remainders(&reader, slice->run_divisor, runs_due, &runs);

        if (has_overrun(&reader))
            return npuc_fail(err, NPUC_BAD_STREAM, "the stream ends after %zu of the slice's %zu values",
                             indices_due, slice->count);
        if ((indices.open_quotient | runs.open_quotient) >= QUOTIENT_LIMIT)
            return npuc_fail(err, NPUC_BAD_STREAM, "a quotient does not end");
    }
    d->reader = reader;
    return NPUC_OK;
}

static npuc_status expand_slice(decoder *d, const mlw_slice *slice, npuc_error *err)
{
    size_t run_count = mlw_run_count(slice);
    uint64_t total = slice->count;
    uint32_t largest = 0;
    for (size_t i = 0; i < run_count; i++)
        total += d->runs[i];
    for (size_t i = 0; i < slice->count; i++)
        largest = d->indices[i] > largest ? d->indices[i] : largest;
    if (largest >= d->index_limit)
        return npuc_fail(err, NPUC_BAD_STREAM, "index %u names no weight; the last that does is %u", largest,
                         d->index_limit - 1);
    if (total > d->capacity - d->count)
        return npuc_fail(err, NPUC_BAD_STREAM, "holds more than the expected %zu weights", d->capacity);

    int16_t *next = d->weights + d->count;
    d->count += total;
    if (run_count == 0) {
        for (size_t i = 0; i < slice->count; i++)
            next[i] = d->weight_of_index[d->indices[i]];
        return NPUC_OK;
    }
    memset(next, 0, total * sizeof *next);
    const uint32_t *runs = d->runs;
    if (slice->has_palette)
        next += *runs++;
    for (size_t i = 0; i < slice->count; i++) {
        *next = d->weight_of_index[d->indices[i]];
        next += 1 + runs[i];
    }
    return NPUC_OK;
}

static npuc_status read_slice(decoder *d, npuc_error *err)
{
    unsigned run_divisor = read_bits(&d->reader, 3);
    if (run_divisor == MLW_END) {
        /* Another stream, or padding, may follow from the next byte. */
        d->reader.position_bits = (d->reader.position_bits + 7) / 8 * 8;
        d->palette_is_set = false;
        return NPUC_OK;
    }
    mlw_slice slice;
    NPUC_TRY(read_header(d, run_divisor, &slice, err));
    NPUC_TRY(read_rounds(d, &slice, err));
    return expand_slice(d, &slice, err);
}

static npuc_status read_stream(decoder *d, npuc_error *err)
{
    while (d->reader.position_bits < d->reader.bytes.size * 8) {
        size_t start_bits = d->reader.position_bits;
        if (read_slice(d, err) != NPUC_OK)
            return npuc_error_prefix(err, "weight stream, slice at bit %zu", start_bits);
    }
    if (d->palette_is_set)
        return npuc_fail(err, NPUC_BAD_STREAM, "weight stream: there is no end marker");
    return NPUC_OK;
}

npuc_status npuc_ethos_weights_decode(npuc_bytes stream, int16_t *out_weights, size_t capacity,
                                      size_t *out_count, npuc_error *err)
{
    /* Not calloc: a short stream touches only a little of the decoder's arrays. */
    decoder *d = malloc(sizeof *d);
    if (d == NULL)
        return npuc_out_of_memory(err);
    memset(d, 0, offsetof(decoder, indices));
    d->reader.bytes = stream;
    d->weights = out_weights;
    d->capacity = capacity;

    npuc_status status = read_stream(d, err);
    if (status == NPUC_OK)
        *out_count = d->count;
    free(d);
    return status;
}
