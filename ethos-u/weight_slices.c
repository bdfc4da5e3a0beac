/* Cuts a section into slices. This is a shortest path: each chunk is coded in one of the available ways,
 * and changing the way costs a slice header. */
#include "base/checked.h"
#include "ethos-u/weight_plan.h"

enum {
    /* On average, half of a slice's last round is padding. */
    SLICE_BITS = MLW_SLICE_HEADER_BITS + MLW_ROUND_STEPS / 2,
    SLICE_WITH_RUNS_BITS = SLICE_BITS + MLW_ROUND_STEPS / 2,
    /* Past this, one run divisor is so much worse than the best that the exact amount does not matter. */
    RUN_EXCESS_LIMIT_BITS = 500,
};

static int16_t min16(int16_t a, int16_t b)
{
    return (int16_t)(a < b ? a : b);
}

void mlw_planner_start(mlw_planner *planner, mlw_trail *trail)
{
    planner->trail = trail;
    for (int index = 0; index < MLW_CODES; index++) {
        int16_t *bits = planner->cost_of_index[index].bits;
        for (int lane = 0; lane < MLW_CODINGS; lane++)
            bits[lane] = MLW_IMPOSSIBLE_BITS;
        for (int divisor = 0; divisor < MLW_DIVISORS; divisor++) {
            int quotient = index >> divisor;
            if (quotient <= MLW_MAX_QUOTIENT)
                bits[divisor] = (int16_t)(1 + quotient + divisor);
            if (quotient <= MLW_MAX_TRUNCATED_QUOTIENT)
                bits[MLW_FIRST_TRUNCATED_CODING + divisor] = (int16_t)(1 + (quotient > 0) + divisor);
        }
    }
}

mlw_costs mlw_chunk_costs(const mlw_planner *planner, const mlw_alphabet *alphabet, const uint16_t *indices,
                          size_t count)
{
    typedef int16_t lanes __attribute__((vector_size(sizeof(mlw_costs)), aligned(2), may_alias));
    lanes sum = {0};
    for (size_t i = 0; i < count; i++)
        sum += *(const lanes *)planner->cost_of_index[indices[i]].bits;
    if (alphabet->allows_raw)
        sum[MLW_RAW_CODING] = (int16_t)(count * mlw_raw_bits(&alphabet->palette));
    mlw_costs costs;
    *(lanes *)costs.bits = sum;
    return costs;
}

/* How many more bits each divisor needs for the runs than the best one does. */
static void run_excess(const uint32_t *runs, size_t count, int16_t out_bits[MLW_RUN_DIVISORS])
{
    int64_t bits[MLW_RUN_DIVISORS], least = INT64_MAX;
    for (unsigned divisor = 0; divisor < MLW_RUN_DIVISORS; divisor++) {
        uint32_t sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += (runs[i] >> divisor) + divisor;
        bits[divisor] = sum;
        least = npuc_min(least, sum);
    }
    for (unsigned divisor = 0; divisor < MLW_RUN_DIVISORS; divisor++)
        out_bits[divisor] = (int16_t)npuc_min(bits[divisor] - least, RUN_EXCESS_LIMIT_BITS);
}

/* `totals` has the cost of the best path that ends in each choice. Makes them relative to the least, so that
 * they stay small, and returns that choice. */
static uint8_t rebase(mlw_costs *totals, unsigned row_count)
{
    int16_t least = INT16_MAX, choice = INT16_MAX;
    for (unsigned row = 0; row < row_count; row++)
        for (int lane = 0; lane < MLW_CODINGS; lane++)
            least = min16(least, totals[row].bits[lane]);
    for (unsigned row = 0; row < row_count; row++) {
        /* Capping at 2^8 leaves room to carry the choice in the low bits, and no slice header is that long.
         */
        for (int lane = 0; lane < MLW_CODINGS; lane++) {
            int16_t excess = min16((int16_t)(totals[row].bits[lane] - least), 255);
            totals[row].bits[lane] = excess;
            choice = min16(choice, (int16_t)(excess << 6 | (int)row * MLW_CODINGS | lane));
        }
    }
    return (uint8_t)choice;
}

static void extend_row(mlw_costs *restrict totals, mlw_costs costs, int16_t run_bits, int16_t slice_bits,
                       uint8_t *restrict starts_slice)
{
    for (int lane = 0; lane < MLW_CODINGS; lane++) {
        starts_slice[lane] = totals->bits[lane] > slice_bits;
        totals->bits[lane] = (int16_t)(min16(totals->bits[lane], slice_bits) + costs.bits[lane] + run_bits);
    }
}

void mlw_plan_slices(mlw_planner *planner, const mlw_section *section)
{
    size_t chunk_count = (size_t)npuc_ceil_div((int64_t)section->count, MLW_CHUNK);
    unsigned row_count = section->runs != NULL ? MLW_RUN_DIVISORS : 1;
    int16_t slice_bits = section->runs != NULL ? SLICE_WITH_RUNS_BITS : SLICE_BITS;
    mlw_costs totals[MLW_RUN_DIVISORS] = {0};
    uint8_t best = 0;
    for (size_t chunk = 0; chunk < chunk_count; chunk++) {
        size_t first = chunk * MLW_CHUNK, count = (size_t)npuc_min(MLW_CHUNK, section->count - first);
        mlw_costs costs = mlw_chunk_costs(planner, section->alphabet, section->indices + first, count);
        int16_t run_bits[MLW_RUN_DIVISORS] = {0};
        if (section->runs != NULL) /* Each index owns the run after it, and the first also the one before. */
            run_excess(section->runs + first + (chunk > 0), count + (chunk == 0), run_bits);

        mlw_trail *trail = &planner->trail[chunk];
        trail->best_before = best;
        for (unsigned row = 0; row < row_count; row++)
            extend_row(&totals[row], costs, run_bits[row], slice_bits, trail->starts_slice[row]);
        best = rebase(totals, row_count);
    }
    for (size_t chunk = chunk_count; chunk-- > 0;) {
        mlw_trail *trail = &planner->trail[chunk];
        trail->choice = best;
        if (trail->starts_slice[best / MLW_CODINGS][best % MLW_CODINGS])
            best = trail->best_before;
    }
}
