#include "pipeline/budget.h"

#include "base/checked.h"
#include "pipeline/memory_plan.h"

enum {
    LOWEST_RUNG_BYTES = 1024,
    RUNGS_IN_OCTAVE = 4,
    FINE_FAST_BYTES = 256 * 1024,
    /* Beyond what feature maps need, more SRAM only lets weights be fetched earlier. */
    MOST_SPARE_BYTES = 256 * 1024,
};

/* The share of the cycles, or of the flash, that more SRAM must save. */
static const double least_gain = 0.005;

typedef struct rung {
    npuc_arena arena;
    npuc_npu_candidate candidate;
    uint64_t bytes, used_bytes; /* of SRAM that it is made for, and that it takes with the CPU's share */
} rung;

/* The rungs are round sizes, as limits tend to be, and those at which layers can run whole. */
static uint64_t next_rung(const npuc_npu_needs *needs, uint64_t bytes)
{
    uint64_t octave = LOWEST_RUNG_BYTES;
    while (octave * 2 <= bytes)
        octave *= 2;
    uint64_t step = octave / RUNGS_IN_OCTAVE;
    /* Where the arena is in DRAM the ladder starts at 0, far below any likely limit, and climbs faster. */
    if (needs->least_bytes == 0 && bytes < needs->whole_bytes && bytes < FINE_FAST_BYTES)
        step = bytes < needs->whole_bytes / 4 && bytes < FINE_FAST_BYTES / 4 ? 4 * octave : octave / 2;
    uint64_t next = (bytes / step + 1) * step;
    uint64_t landmark = bytes < needs->whole_bytes ? needs->whole_bytes : needs->fluent_bytes;
    return bytes < landmark && landmark < next ? landmark : next;
}

static bool is_top(const npuc_npu_needs *needs, const rung *tried)
{
    return tried->bytes >= needs->whole_bytes + (tried->candidate.is_ample ? 0 : MOST_SPARE_BYTES);
}

static npuc_status plan_memory(npuc_lowering *lowering, npuc_arena *scratch,
                               const npuc_npu_candidate *candidate, npuc_error *err)
{
    uint64_t slot_bytes = 0, npu_bytes = candidate->memory_bytes[NPUC_MEMORY_ARENA];
    npuc_npu_place_slots(candidate->schedule);
    NPUC_TRY(npuc_memory_plan(scratch, &lowering->slots, &slot_bytes, err));
    lowering->memory_bytes[NPUC_MEMORY_ARENA] = slot_bytes > npu_bytes ? slot_bytes : npu_bytes;
    lowering->memory_bytes[NPUC_MEMORY_FAST] = candidate->memory_bytes[NPUC_MEMORY_FAST];
    return NPUC_OK;
}

static npuc_status try_rung(npuc_lowering *lowering, const npuc_target *target, rung *tried, npuc_error *err)
{
    NPUC_TRY(
        npuc_npu_schedule_within(&tried->arena, lowering->network, tried->bytes, &tried->candidate, err));
    NPUC_TRY(plan_memory(lowering, &tried->arena, &tried->candidate, err));
    tried->used_bytes = npuc_lowering_sram_bytes(lowering, target);
    return NPUC_OK;
}

/* This must not look at the limit, or a higher one could lose a candidate. */
static bool is_worthwhile(const rung *tried, const rung *previous)
{
    const npuc_npu_candidate *now = &tried->candidate, *before = &previous->candidate;
    if (tried->used_bytes < previous->used_bytes)
        return true;
    double gain = tried->used_bytes > previous->used_bytes ? least_gain : 0;
    return now->cycles <= before->cycles &&
           ((double)now->cycles < (1 - gain) * (double)before->cycles ||
            (double)now->flash_bytes < (1 - gain) * (double)before->flash_bytes);
}

/* One that fits beats one that does not; of two that fit the faster wins, and of two that do not the smaller.
 */
static bool beats(const rung *a, const rung *b, uint64_t limit_bytes)
{
    uint64_t a_bytes = a->used_bytes > limit_bytes ? a->used_bytes : limit_bytes;
    uint64_t b_bytes = b->used_bytes > limit_bytes ? b->used_bytes : limit_bytes;
    if (a_bytes != b_bytes)
        return a_bytes < b_bytes;
    if (a->candidate.cycles != b->candidate.cycles)
        return a->candidate.cycles < b->candidate.cycles;
    return a->candidate.flash_bytes < b->candidate.flash_bytes;
}

static npuc_status adopt_candidate(npuc_lowering *lowering, npuc_error *err)
{
    NPUC_TRY(plan_memory(lowering, &lowering->arena, &lowering->npu, err));
    return npuc_npu_explain(&lowering->arena, &lowering->npu, &lowering->explanation, err);
}

npuc_status npuc_budget_search(npuc_lowering *lowering, const npuc_target *target, uint64_t limit_bytes,
                               npuc_error *err)
{
    rung best = {.used_bytes = UINT64_MAX, .candidate.cycles = INT64_MAX};
    rung previous = best; /* the last worthwhile one; only its figures last */
    npuc_status status = NPUC_OK;
    bool is_done = false;
    for (uint64_t bytes = lowering->needs.least_bytes;
         !is_done && (bytes <= limit_bytes || bytes <= best.used_bytes);
         bytes = next_rung(&lowering->needs, bytes)) {
        rung tried = {.bytes = bytes};
        status = try_rung(lowering, target, &tried, err);
        is_done = status != NPUC_OK || is_top(&lowering->needs, &tried);
        bool counts = status == NPUC_OK && is_worthwhile(&tried, &previous);
        previous = counts ? tried : previous;
        if (counts && beats(&tried, &best, limit_bytes)) {
            npuc_arena_release(&best.arena);
            best = tried;
        } else {
            npuc_arena_release(&tried.arena);
        }
    }
    lowering->schedule_arena = best.arena;
    lowering->npu = best.candidate;
    lowering->rung_bytes = best.bytes;

    NPUC_TRY(status);
    return adopt_candidate(lowering, err);
}

npuc_status npuc_budget_repeat(npuc_lowering *lowering, uint64_t rung_bytes, npuc_error *err)
{
    lowering->rung_bytes =
        rung_bytes > lowering->needs.least_bytes ? rung_bytes : lowering->needs.least_bytes;
    NPUC_TRY(npuc_npu_schedule_within(&lowering->schedule_arena, lowering->network, lowering->rung_bytes,
                                      &lowering->npu, err));
    return adopt_candidate(lowering, err);
}
