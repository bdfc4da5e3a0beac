/* The top of the MLW encoder: decides where zero runs pay, which cuts each window into sections. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "ethos-u/weight_codec.h"
#include "ethos-u/weight_plan.h"

enum {
    /* Whether to use runs is judged on this many weights at a time. */
    STRETCH = 2 * MLW_CHUNK,
    WINDOW_STRETCHES = MLW_WINDOW / STRETCH,
    /* A new section's headers and padding, besides its palette entries. */
    SECTION_BITS = MLW_SLICE_HEADER_BITS + MLW_PALETTE_HEADER_BITS + MLW_ROUND_STEPS,
};

/* The two ways to write a section. Arrays of two are indexed by these. */
enum {
    PLAIN,
    WITH_RUNS
};

typedef struct encoder {
    mlw_writer writer;
    mlw_planner planner;
    uint16_t codes[MLW_WINDOW], indices[MLW_WINDOW + MLW_ROUND_STEPS];
    uint32_t runs[MLW_WINDOW + 1];
    bool follows_other_way[WINDOW_STRETCHES][2], uses_runs[WINDOW_STRETCHES];
    mlw_trail trail[MLW_WINDOW_CHUNKS];
} encoder;

/* Yields false if some weight is out of range. */
static bool make_codes(const int16_t *restrict weights, size_t count, uint16_t *restrict codes)
{
    uint16_t magnitudes = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t magnitude = (uint16_t)(weights[i] < 0 ? -weights[i] : weights[i]);
        magnitudes |= magnitude;
        codes[i] = (uint16_t)(2 * magnitude + (weights[i] < 0));
    }
    return magnitudes <= NPUC_ETHOS_MAX_WEIGHT;
}

static void count_codes(const uint16_t *codes, size_t count, mlw_histogram *out_histogram)
{
    /* Two tables, so that a run of equal codes does not wait on one counter. */
    mlw_histogram even = {0}, odd = {0};
    for (size_t i = 0; i + 1 < count; i += 2) {
        even.counts[codes[i]]++;
        odd.counts[codes[i + 1]]++;
    }
    even.counts[codes[count - 1]] += count % 2;
    for (size_t code = 0; code < MLW_CODES; code++)
        out_histogram->counts[code] = even.counts[code] + odd.counts[code];
}

/* Runs take the zeros out of the alphabet, except that a slice needs at least one index. */
static void choose_alphabet(mlw_histogram histogram, size_t count, bool uses_runs, mlw_alphabet *out_alphabet)
{
    if (uses_runs)
        histogram.counts[0] = histogram.counts[0] == count;
    mlw_choose_alphabet(&histogram, out_alphabet);
}

static mlw_section index_plainly(encoder *e, const mlw_alphabet *alphabet, const uint16_t *codes,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        e->indices[i] = alphabet->index_of_code[codes[i]];
    return (mlw_section){alphabet, e->indices, count, NULL};
}

static mlw_section index_with_runs(encoder *e, const mlw_alphabet *alphabet, const uint16_t *codes,
                                   size_t count)
{
    size_t kept = 0;
    uint32_t run = 0;
    for (size_t i = 0; i < count; i++) { /* without branches, since zeros fall at random */
        bool is_zero = codes[i] == 0;
        e->indices[kept] = alphabet->index_of_code[codes[i]];
        e->runs[kept] = run;
        kept += !is_zero;
        run = (run + 1) & -(uint32_t)is_zero;
    }
    if (kept == 0) { /* The first zero stands as the one index. */
        e->runs[kept++] = 0;
        run--;
    }
    e->runs[kept] = run;
    return (mlw_section){alphabet, e->indices, kept, e->runs};
}

static mlw_slice slice_for(const mlw_section *section, unsigned choice, size_t first, size_t end)
{
    unsigned coding = choice % MLW_CODINGS;
    return (mlw_slice){
        .run_divisor = section->runs != NULL ? choice / MLW_CODINGS : MLW_NO_RUNS,
        .divisor = coding == MLW_RAW_CODING ? MLW_RAW : coding % MLW_DIVISORS,
        .truncated = coding >= MLW_FIRST_TRUNCATED_CODING && coding < MLW_RAW_CODING,
        .has_palette = first == 0,
        .count = (size_t)npuc_min((int64_t)end, (int64_t)section->count) - first,
    };
}

static void write_section(encoder *e, const mlw_alphabet *alphabet, const uint16_t *codes, size_t count,
                          bool uses_runs)
{
    mlw_section section = (uses_runs ? index_with_runs : index_plainly)(e, alphabet, codes, count);
    mlw_plan_slices(&e->planner, &section);
    for (size_t first = 0, end; first < section.count; first = end) {
        uint8_t choice = e->trail[first / MLW_CHUNK].choice;
        end = first + MLW_CHUNK;
        while (end < section.count && end + MLW_CHUNK - first <= MLW_MAX_SLICE &&
               e->trail[end / MLW_CHUNK].choice == choice)
            end += MLW_CHUNK;
        mlw_slice slice = slice_for(&section, choice, first, end);
        mlw_write_slice(&e->writer, &slice, &section, first);
    }
}

static int64_t least_bits(const encoder *e, const mlw_section *section)
{
    mlw_costs costs = mlw_chunk_costs(&e->planner, section->alphabet, section->indices, section->count);
    int16_t least = INT16_MAX;
    for (int lane = 0; lane < MLW_CODINGS; lane++)
        least = (int16_t)(costs.bits[lane] < least ? costs.bits[lane] : least);
    return least;
}

/* How many more bits a stretch takes with runs than without, each at its best divisors. */
static int64_t extra_bits_with_runs(encoder *e, const mlw_alphabet alphabets[2], const uint16_t *codes,
                                    size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        e->indices[kept] = alphabets[WITH_RUNS].index_of_code[codes[i]];
        kept += codes[i] != 0;
    }
    int64_t index_bits = least_bits(e, &(mlw_section){&alphabets[WITH_RUNS], e->indices, kept});
    int64_t run_bits = INT64_MAX;
    for (size_t divisor = 0; divisor < MLW_RUN_DIVISORS; divisor++)
        run_bits = npuc_min(run_bits, (int64_t)(kept * (1 + divisor) + ((count - kept) >> divisor)));

    mlw_section plain = index_plainly(e, &alphabets[PLAIN], codes, count);
    return index_bits + run_bits - least_bits(e, &plain);
}

static bool has_few_zeros(const uint16_t *codes, size_t count)
{
    uint16_t zeros = 0;
    for (size_t i = 0; i < count; i++)
        zeros += codes[i] == 0;
    return zeros <= count / 16;
}

/* A shortest path through two states, which fills `uses_runs`. */
static void plan_sections(encoder *e, const mlw_alphabet alphabets[2], size_t count)
{
    size_t stretch_count = (size_t)npuc_ceil_div((int64_t)count, STRETCH);
    int64_t start_bits[2];
    for (int way = PLAIN; way <= WITH_RUNS; way++)
        start_bits[way] = SECTION_BITS + alphabets[way].palette.size * alphabets[way].palette.entry_bits;

    int64_t lead = start_bits[WITH_RUNS] - start_bits[PLAIN]; /* of the best plain path over the other */
    for (size_t stretch = 0; stretch < stretch_count; stretch++) {
        e->follows_other_way[stretch][PLAIN] = -lead > start_bits[PLAIN];
        e->follows_other_way[stretch][WITH_RUNS] = lead > start_bits[WITH_RUNS];
        lead = npuc_clamp(lead, -start_bits[PLAIN], start_bits[WITH_RUNS]);

        /* Most weights are dense, and then the answer is close to one bit for each. */
        const uint16_t *codes = e->codes + stretch * STRETCH;
        size_t size = (size_t)npuc_min(STRETCH, (int64_t)(count - stretch * STRETCH));
        lead += has_few_zeros(codes, size) ? (int64_t)size * 3 / 4
                                           : extra_bits_with_runs(e, alphabets, codes, size);
    }
    bool uses_runs = lead < 0;
    for (size_t stretch = stretch_count; stretch-- > 0;) {
        e->uses_runs[stretch] = uses_runs;
        uses_runs ^= e->follows_other_way[stretch][uses_runs];
    }
}

static void write_window(encoder *e, size_t count)
{
    mlw_histogram histogram;
    mlw_alphabet alphabets[2];
    count_codes(e->codes, count, &histogram);
    choose_alphabet(histogram, count, false, &alphabets[PLAIN]);
    choose_alphabet(histogram, count, true, &alphabets[WITH_RUNS]);
    plan_sections(e, alphabets, count);

    for (size_t first = 0, end; first < count; first = end) {
        bool uses_runs = e->uses_runs[first / STRETCH];
        end = first + STRETCH;
        while (end < count && e->uses_runs[end / STRETCH] == uses_runs)
            end += STRETCH;
        size_t size = (end < count ? end : count) - first;
        if (size < count) {
            count_codes(e->codes + first, size, &histogram);
            choose_alphabet(histogram, size, uses_runs, &alphabets[uses_runs]);
        }
        write_section(e, &alphabets[uses_runs], e->codes + first, size, uses_runs);
    }
}

static npuc_status write_stream(encoder *e, const int16_t *weights, size_t count, npuc_error *err)
{
    size_t start = e->writer.out->size;
    for (size_t first = 0; first < count; first += MLW_WINDOW) {
        size_t size = count - first < MLW_WINDOW ? count - first : MLW_WINDOW;
        if (!make_codes(weights + first, size, e->codes)) {
            while (abs(weights[first]) <= NPUC_ETHOS_MAX_WEIGHT)
                first++;
            e->writer.out->size = start;
            return npuc_fail(err, NPUC_BAD_ARGUMENT, "weight %zu is %d; the NPU takes -%d to %d", first,
                             weights[first], NPUC_ETHOS_MAX_WEIGHT, NPUC_ETHOS_MAX_WEIGHT);
        }
        write_window(e, size);
    }
    mlw_write_end(&e->writer, start);
    return npuc_buffer_status(e->writer.out, err);
}

npuc_status npuc_ethos_weights_encode(const int16_t *weights, size_t count, npuc_buffer *out, npuc_error *err)
{
    /* Not calloc: a short stream touches only a little of the encoder's arrays. */
    encoder *e = malloc(sizeof *e);
    if (e == NULL)
        return npuc_out_of_memory(err);
    mlw_writer_start(&e->writer, out);
    mlw_planner_start(&e->planner, e->trail);
    npuc_status status = write_stream(e, weights, count, err);
    free(e);
    return status;
}
