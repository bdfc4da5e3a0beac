/* Writes MLW slices whose parameters have been chosen. */
#include "base/checked.h"
#include "ethos-u/weight_plan.h"

enum {
    MAX_ADDED_BITS = 56 /* between flushes of a bit_writer */
};

/* Stores eight bytes at a time and keeps the whole ones, so it needs that much room past its last bit. */
typedef struct bit_writer {
    uint8_t *next;
    uint64_t pending;
    unsigned pending_bits;
} bit_writer;

/* Where the next round starts in the slice's spelt quotients. */
typedef struct index_queue {
    size_t step_bit, extra_bit;
    size_t complete; /* quotients; past the last, padding counts too */
} index_queue;

typedef struct run_queue {
    uint32_t ones_written; /* of the run at `complete` */
    size_t complete;
} run_queue;

/* `value` has at most `count` bits. */
static inline void add_bits(bit_writer *bits, uint64_t value, unsigned count)
{
    bits->pending |= value << bits->pending_bits;
    bits->pending_bits += count;
}

static inline void flush_bits(bit_writer *bits)
{
    npuc_store_u64(bits->next, bits->pending);
    bits->next += bits->pending_bits / 8;
    bits->pending >>= bits->pending_bits & ~7u;
    bits->pending_bits %= 8;
}

static inline void write_bits(bit_writer *bits, uint64_t value, unsigned count)
{
    add_bits(bits, value, count);
    flush_bits(bits);
}

static inline uint64_t low_bits(uint64_t value, unsigned count)
{
    return value & (((uint64_t)1 << count) - 1);
}

static void write_header(bit_writer *bits, const mlw_slice *slice, const mlw_palette *palette)
{
    write_bits(bits, slice->run_divisor, 3);
    write_bits(bits, slice->count - 1, 15);
    write_bits(bits, slice->divisor, 3);
    write_bits(bits, slice->truncated, 1);
    write_bits(bits, slice->has_palette, 1);
    if (!slice->has_palette)
        return;
    write_bits(bits, palette->direct_offset, 5);
    write_bits(bits, palette->size - (palette->size != 0), 5);
    write_bits(bits, palette->entry_bits - 2, 3);
    for (unsigned i = 0; i < palette->size; i++)
        write_bits(bits, palette->codes[i], palette->entry_bits);
}

/* A quotient is steps of 2 and then a step of 0 or 1; with truncation, a step of 2 is the last. A step is a
 * bit that says whether it is 0 and, if not, an extra bit. */
static inline mlw_spelling spell(unsigned quotient, bool truncated)
{
    unsigned nonzero = (quotient + 1) / 2;
    return (mlw_spelling){(uint16_t)((1u << nonzero) - 1), (uint16_t)((1u << quotient / 2) - 1),
                          (uint8_t)(truncated ? 1 : quotient / 2 + 1), (uint8_t)nonzero};
}

void mlw_writer_start(mlw_writer *writer, npuc_buffer *out)
{
    writer->out = out;
    writer->pending = writer->pending_bits = 0;
    for (int truncated = 0; truncated < 2; truncated++) {
        for (unsigned pair = 0; pair < NPUC_COUNT(writer->pairs[0]); pair++) {
            mlw_spelling a = spell(pair % MLW_SMALL_QUOTIENTS, truncated);
            mlw_spelling b = spell(pair / MLW_SMALL_QUOTIENTS, truncated);
            writer->pairs[truncated][pair] = (mlw_spelling){(uint16_t)(a.steps | b.steps << a.step_count),
                                                            (uint16_t)(a.extras | b.extras << a.extra_count),
                                                            (uint8_t)(a.step_count + b.step_count),
                                                            (uint8_t)(a.extra_count + b.extra_count)};
        }
    }
}

/* Adds four small quotients, one in each 16 bits of `lanes`. */
static inline void spell_four(bit_writer *steps, bit_writer *extras, const mlw_spelling *pairs,
                              uint64_t lanes)
{
    uint64_t joined = lanes | lanes >> 16 << 3;
    for (int half = 0; half < 2; half++) {
        const mlw_spelling *pair = &pairs[(uint8_t)(joined >> 32 * half)];
        add_bits(steps, pair->steps, pair->step_count);
        add_bits(extras, pair->extras, pair->extra_count);
    }
}

/* Spells a whole slice ahead, as two strings of bits that end in zeros, which are the padding. Cutting them
 * into rounds afterwards needs no branch that depends on the weights. */
static void spell_quotients(mlw_writer *writer, const mlw_slice *slice, const uint16_t *indices)
{
    const uint64_t each_lane = 0x0001000100010001;
    unsigned divisor = slice->divisor;
    uint64_t small = (MLW_SMALL_QUOTIENTS - 1) * each_lane;
    uint64_t large = ~(((MLW_SMALL_QUOTIENTS << divisor) - 1) * each_lane);
    const mlw_spelling *pairs = writer->pairs[slice->truncated];
    bit_writer steps = {writer->steps}, extras = {writer->extras};
    for (const uint16_t *end = indices + slice->count; indices < end;) {
        uint64_t low = npuc_load_u64(indices), high = npuc_load_u64(indices + 4);
        if (end - indices >= 8 && ((low | high) & large) == 0) {
            spell_four(&steps, &extras, pairs, low >> divisor & small);
            spell_four(&steps, &extras, pairs, high >> divisor & small);
            flush_bits(&steps);
            flush_bits(&extras);
            indices += 8;
            continue;
        }
        for (int i = 0; i < 8 && indices < end; i++) {
            mlw_spelling one = spell(*indices++ >> divisor, slice->truncated);
            write_bits(&steps, one.steps, one.step_count);
            write_bits(&extras, one.extras, one.extra_count);
        }
    }
    flush_bits(&steps);
    flush_bits(&extras);
}

static inline uint64_t read_bits(const uint8_t *string, size_t at, unsigned count)
{
    return low_bits(npuc_load_u32(string + at / 8) >> at % 8, count);
}

/* Of a value of up to 12 bits. Not every CPU has an instruction for it. */
static inline unsigned count_ones(uint64_t value)
{
#define ONES4(n) (n), (n) + 1, (n) + 1, (n) + 2
#define ONES16(n) ONES4(n), ONES4((n) + 1), ONES4((n) + 1), ONES4((n) + 2)
    static const uint8_t ones[64] = {ONES16(0), ONES16(1), ONES16(1), ONES16(2)};
    return ones[value % 64] + ones[value / 64];
}

/* Writes the extra bit of each step that is not 0, and moves on to the next round. Without truncation, a step
 * whose extra bit is set leaves its quotient unfinished. */
static inline void write_extras(bit_writer *bits, index_queue *queue, const mlw_writer *writer,
                                uint64_t steps, bool truncated)
{
    unsigned count = count_ones(steps);
    uint64_t extras = read_bits(writer->extras, queue->extra_bit, count);
    write_bits(bits, extras, count);
    queue->step_bit += MLW_ROUND_STEPS;
    queue->extra_bit += count;
    queue->complete += MLW_ROUND_STEPS - (truncated ? 0 : count_ones(extras));
}

/* Run quotients are plain unary, and can span many rounds. */
static inline void write_run_quotients(bit_writer *bits, run_queue *queue, const mlw_slice *slice,
                                       const uint32_t *runs)
{
    unsigned round = mlw_run_round(slice), used = 0;
    uint64_t word = low_bits(~0ull, round);
    while (queue->complete < mlw_run_count(slice)) {
        uint32_t ones = (runs[queue->complete] >> slice->run_divisor) - queue->ones_written;
        if (ones >= round - used) {
            queue->ones_written += round - used;
            used = round;
            break;
        }
        word ^= (uint64_t)1 << (used + ones);
        used += ones + 1;
        queue->ones_written = 0;
        queue->complete++;
    }
    write_bits(bits, low_bits(word, used), round);
}

/* The low `width` bits of four indices, side by side. */
static inline uint64_t four_remainders(const uint16_t *indices, unsigned width)
{
    uint64_t lanes = npuc_load_u64(indices), mask = low_bits(~0ull, width) * 0x100000001;
    uint64_t pairs = (lanes & mask) | (lanes >> 16 & mask) << width;
    return (uint32_t)pairs | pairs >> 32 << 2 * width;
}

/* A round has up to 12 remainders of up to 5 bits, or 8 of up to 9. All are packed and the excess is dropped,
 * which is quicker than a loop of unforeseeable length. */
static inline void write_index_remainders(bit_writer *bits, const uint16_t *indices, size_t count,
                                          unsigned width)
{
    uint64_t first = four_remainders(indices, width);
    uint64_t rest = four_remainders(indices + 4, width) | four_remainders(indices + 8, width) << 4 * width;
    unsigned total = (unsigned)count * width;
    if (total <= MAX_ADDED_BITS) {
        write_bits(bits, low_bits(first | rest << 4 * width, total), total);
    } else {
        write_bits(bits, first, 4 * width);
        write_bits(bits, low_bits(rest, total - 4 * width), total - 4 * width);
    }
}

static inline void write_run_remainders(bit_writer *bits, const uint32_t *runs, size_t first, size_t end,
                                        unsigned width)
{
    uint64_t word = 0;
    for (size_t i = end; i-- > first;)
        word = word << width | low_bits(runs[i], width);
    write_bits(bits, word, (unsigned)(end - first) * width);
}

/* Inlined twice, so that slices without runs, which hold most weights, lose the code for them. */
__attribute__((always_inline)) static inline bit_writer write_rounds(const mlw_writer *writer,
                                                                     bit_writer bits, mlw_slice slice,
                                                                     unsigned width, const uint16_t *indices,
                                                                     const uint32_t *runs)
{
    index_queue queue = {0};
    run_queue run_state = {0};
    size_t indices_finished = 0, runs_finished = 0;
    while (indices_finished < slice.count || runs_finished < mlw_run_count(&slice)) {
        size_t indices_due = queue.complete < slice.count ? queue.complete : slice.count;
        size_t runs_due = run_state.complete;
        bool has_indices = mlw_round_has_indices(&slice, indices_due, runs_due);
        bool has_steps = has_indices && slice.divisor != MLW_RAW;
        uint64_t steps = 0;
        if (has_steps) {
            steps = read_bits(writer->steps, queue.step_bit, MLW_ROUND_STEPS);
            add_bits(&bits, steps, MLW_ROUND_STEPS);
        } else if (has_indices) {
            queue.complete += mlw_raw_round(width);
        }
        if (mlw_round_has_runs(&slice, indices_due, runs_due))
            write_run_quotients(&bits, &run_state, &slice, runs);
        if (has_steps)
            write_extras(&bits, &queue, writer, steps, slice.truncated);
        write_index_remainders(&bits, indices + indices_finished, indices_due - indices_finished, width);
        if (runs_due > runs_finished && slice.run_divisor > 0)
            write_run_remainders(&bits, runs, runs_finished, runs_due, slice.run_divisor);
        indices_finished = indices_due;
        runs_finished = runs_due;
    }
    return bits;
}

/* Makes room for at least `bit_count` bits; `next` is NULL if memory ran out. */
static bit_writer open_bits(const mlw_writer *writer, size_t bit_count)
{
    uint8_t *room = npuc_buffer_extend(writer->out, bit_count / 8 + 2 * sizeof(uint64_t));
    return (bit_writer){room, writer->pending, writer->pending_bits};
}

static void close_bits(mlw_writer *writer, bit_writer bits)
{
    writer->out->size = (size_t)(bits.next - writer->out->data);
    writer->pending = bits.pending;
    writer->pending_bits = bits.pending_bits;
}

void mlw_write_slice(mlw_writer *writer, const mlw_slice *slice, const mlw_section *section, size_t first)
{
    enum {
        MAX_HEADER_AND_PADDING_BITS = 512,
        MAX_INDEX_AND_RUN_BITS = 48 /* without the run's quotient */
    };
    const mlw_palette *palette = &section->alphabet->palette;
    const uint32_t *runs = section->runs == NULL ? NULL : section->runs + first + !slice->has_palette;
    size_t bound_bits = MAX_HEADER_AND_PADDING_BITS + slice->count * MAX_INDEX_AND_RUN_BITS;
    for (size_t i = 0; runs != NULL && i < mlw_run_count(slice); i++)
        bound_bits += runs[i] >> slice->run_divisor;

    bit_writer bits = open_bits(writer, bound_bits);
    if (bits.next == NULL)
        return;
    write_header(&bits, slice, palette);
    const uint16_t *indices = section->indices + first;
    unsigned width = mlw_remainder_bits(slice, palette);
    if (slice->divisor != MLW_RAW)
        spell_quotients(writer, slice, indices);
    if (runs != NULL) {
        close_bits(writer, write_rounds(writer, bits, *slice, width, indices, runs));
    } else {
        mlw_slice plain = *slice;
        plain.run_divisor = MLW_NO_RUNS;
        close_bits(writer, write_rounds(writer, bits, plain, width, indices, NULL));
    }
}

void mlw_write_end(mlw_writer *writer, size_t start)
{
    bit_writer bits = open_bits(writer, 8 * (MLW_STREAM_ALIGNMENT + 2));
    if (bits.next == NULL)
        return;
    write_bits(&bits, MLW_END, 3);
    while (bits.pending_bits != 0)
        write_bits(&bits, 1, 1);
    while ((size_t)(bits.next - writer->out->data - start) % MLW_STREAM_ALIGNMENT != 0)
        write_bits(&bits, 0xFF, 8);
    close_bits(writer, bits);
}
