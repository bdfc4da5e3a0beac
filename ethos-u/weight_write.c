/* Writes MLW slices whose parameters have been chosen. */
#include "base/checked.h"
#include "ethos-u/weight_plan.h"

/* Stores eight bytes at a time and keeps the whole ones, so it needs that much room past its last bit. */
typedef struct bit_writer {
    uint8_t *next;
    uint64_t pending;
    unsigned pending_bits;
} bit_writer;

/* Quotient bits that have been made but not written, because a round takes a fixed number of steps. */
typedef struct index_queue {
    uint64_t steps, extras;
    unsigned step_count, extra_count;
    size_t taken; /* indices, of which the last may be only partly written */
} index_queue;

typedef struct run_queue {
    uint32_t ones_written; /* of the run at `complete` */
    size_t complete;
} run_queue;

/* `value` has at most `count` bits, and `count` is at most 56. */
static inline void write_bits(bit_writer *bits, uint64_t value, unsigned count)
{
    bits->pending |= value << bits->pending_bits;
    bits->pending_bits += count;
    npuc_store_u64(bits->next, bits->pending);
    bits->next += bits->pending_bits / 8;
    bits->pending >>= bits->pending_bits & ~7u;
    bits->pending_bits %= 8;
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

/* A quotient is steps of 2 and then a step of 0 or 1; with truncation, a step of 2 can be the last. */
typedef struct quotient_bits {
    uint16_t steps, extras;
    uint8_t step_count, extra_count;
} quotient_bits;

#define SPELL(q) {(1 << ((q) + 1) / 2) - 1, (1 << (q) / 2) - 1, (q) / 2 + 1, ((q) + 1) / 2}
#define SPELL4(q) SPELL(q), SPELL((q) + 1), SPELL((q) + 2), SPELL((q) + 3)
static const quotient_bits plain_quotients[MLW_MAX_QUOTIENT + 1] = {
    SPELL4(0), SPELL4(4), SPELL4(8), SPELL4(12), SPELL4(16), SPELL4(20), SPELL4(24), SPELL4(28)};
static const quotient_bits truncated_quotients[MLW_MAX_TRUNCATED_QUOTIENT + 1] = {
    SPELL(0), SPELL(1), {1, 1, 1, 1}};

/* Fills the queue for one round. Past the last index it holds zeros, which are the padding. */
static inline void queue_indices(index_queue *queue, const mlw_slice *slice, const uint16_t *indices)
{
    const quotient_bits *spelling = slice->truncated ? truncated_quotients : plain_quotients;
    while (queue->step_count < MLW_ROUND_STEPS && queue->taken < slice->count) {
        const quotient_bits *quotient = &spelling[indices[queue->taken++] >> slice->divisor];
        queue->steps |= (uint64_t)quotient->steps << queue->step_count;
        queue->extras |= (uint64_t)quotient->extras << queue->extra_count;
        queue->step_count += quotient->step_count;
        queue->extra_count += quotient->extra_count;
    }
}

/* Writes the extra bits of the round's steps, and drops both from the queue. */
static inline void write_extras(bit_writer *bits, index_queue *queue)
{
    unsigned count = (unsigned)__builtin_popcountll(low_bits(queue->steps, MLW_ROUND_STEPS));
    write_bits(bits, low_bits(queue->extras, count), count);
    queue->extras >>= count;
    queue->extra_count -= count;
    queue->steps >>= MLW_ROUND_STEPS;
    queue->step_count -= (unsigned)npuc_min(queue->step_count, MLW_ROUND_STEPS);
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

/* A round has 12 remainders of up to 5 bits or 8 of up to 9, so they need at most two writes. */
static inline void write_index_remainders(bit_writer *bits, const uint16_t *indices, size_t first, size_t end,
                                          unsigned width)
{
    size_t batch = width > 5 ? 6 : 11;
    while (first < end) {
        uint64_t word = 0;
        size_t count = end - first < batch ? end - first : batch;
        for (size_t i = count; i-- > 0;)
            word = word << width | low_bits(indices[first + i], width);
        write_bits(bits, word, (unsigned)count * width);
        first += count;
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

static bit_writer write_rounds(bit_writer bits, mlw_slice slice, unsigned width, const uint16_t *indices,
                               const uint32_t *runs)
{
    index_queue queue = {0};
    run_queue run_state = {0};
    size_t indices_finished = 0, runs_finished = 0;
    while (indices_finished < slice.count || runs_finished < mlw_run_count(&slice)) {
        size_t indices_due = queue.taken - (queue.step_count > 0), runs_due = run_state.complete;
        bool has_indices = mlw_round_has_indices(&slice, indices_due, runs_due);
        bool has_steps = has_indices && slice.divisor != MLW_RAW;
        if (has_steps) {
            queue_indices(&queue, &slice, indices);
            write_bits(&bits, low_bits(queue.steps, MLW_ROUND_STEPS), MLW_ROUND_STEPS);
        } else if (has_indices) {
            queue.taken =
                (size_t)npuc_min((int64_t)(queue.taken + mlw_raw_round(width)), (int64_t)slice.count);
        }
        if (mlw_round_has_runs(&slice, indices_due, runs_due))
            write_run_quotients(&bits, &run_state, &slice, runs);
        if (has_steps)
            write_extras(&bits, &queue);
        write_index_remainders(&bits, indices, indices_finished, indices_due, width);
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
    close_bits(writer, write_rounds(bits, *slice, mlw_remainder_bits(slice, palette),
                                    section->indices + first, runs));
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
