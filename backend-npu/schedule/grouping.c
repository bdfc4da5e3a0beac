/* A shortest path over the cuts between layers, with groups as its edges. Two things carry over a cut: which
 * buffers lie in SRAM, and how many bytes of weights the DMA has had the time and the room to fetch ahead.
 * So a few of the best paths to each cut are kept, one for each set of buffers. */
#include "backend-npu/schedule/grouping.h"

#include <math.h>

#include "backend-npu/schedule/costs.h"
#include "base/checked.h"

enum {
    PATHS = 4 /* to each cut. The first holds nothing in fast memory, so some group can always follow it. */
};

typedef struct path {
    double cycles;
    double score; /* the cycles, and the stalls to come for want of weights; INFINITY if there is no path */
    double ahead_bytes;
    uint64_t lanes; /* of the buffers in fast memory */
    int64_t fast_bytes;
    npuc_npu_choice last;
    const struct path *before;
} path;

typedef struct cut {
    path paths[PATHS];
    double best_score;
    double wanted_bytes; /* With so many weights fetched ahead, no later layer would wait for its own. */
} cut;

typedef struct search {
    npuc_npu_network *network;
    int64_t sram_bytes;
    double bytes_per_cycle; /* of the memory that the weights lie in */
    cut *cuts;
} search;

/* What a group takes, as its layers are added up. */
typedef struct tally {
    int64_t room_bytes;     /* the SRAM that is left */
    int64_t turnover_bytes; /* of that room, what the transfers of single steps pass through */
    double cycles, external_cycles;
    double fetched_bytes, opening_bytes; /* all that it fetches, and the part that its start waits for */
} tally;

static bool is_slow(const search *s, const path *from, const npuc_npu_choice *choice,
                    const npuc_npu_buffer *buffer)
{
    if (buffer == NULL || buffer->is_constant || s->network->target->arena_in_sram ||
        npuc_npu_is_ring(choice->group, buffer))
        return false;
    return buffer->first >= choice->group->first ? choice->spills || buffer->lane == 0
                                                 : (from->lanes & buffer->lane) == 0;
}

static void consider_staging(const search *s, npuc_npu_choice *choice, int index, unsigned *slow, tally *sum)
{
    npuc_npu_layer *layer = &s->network->layers.items[index];
    int64_t rows = npuc_npu_stripe_rows(s->network, choice->group, index), height = layer->pieces->ofm.height;
    int64_t bytes = npuc_npu_staged_bytes(layer, rows), room = rows < height ? 2 * bytes : bytes;
    double all_bytes = (double)bytes * (double)height / (double)rows;
    if (room > sum->room_bytes)
        return;
    npuc_npu_cost direct = npuc_npu_layer_cost(s->network, layer, rows, *slow);
    npuc_npu_cost staged = npuc_npu_layer_cost(s->network, layer, rows, *slow & ~NPUC_NPU_SLOW_IFM);
    if (fmax(staged.cycles, staged.external_cycles + all_bytes / s->bytes_per_cycle) +
            (double)bytes / s->bytes_per_cycle >=
        direct.cycles)
        return;
    choice->stages_input |= 1u << (index - choice->group->first);
    *slow &= ~NPUC_NPU_SLOW_IFM;
    sum->room_bytes -= room;
    sum->fetched_bytes += all_bytes;
    sum->opening_bytes += (double)bytes;
}

/* Weights are best kept. Failing that each step fetches its own: beside the step before it if there is room
 * for two slices, and otherwise after it. Returns whether either beats reading them where they lie. */
static bool supply_weights(const search *s, npuc_npu_choice *choice, int index, unsigned slow, tally *sum)
{
    npuc_npu_layer *layer = &s->network->layers.items[index];
    const npuc_npu_slices *slices = &layer->slices;
    uint32_t bit = 1u << (index - choice->group->first);
    int64_t rows = npuc_npu_stripe_rows(s->network, choice->group, index);
    if (choice->group->paces != NULL && slices->total_bytes + sum->turnover_bytes <= sum->room_bytes) {
        choice->keeps_weights |= bit;
        sum->room_bytes -= slices->total_bytes;
        sum->fetched_bytes += (double)slices->total_bytes;
        sum->opening_bytes += (double)slices->total_bytes;
        return true;
    }
    if (slices->largest_bytes > sum->room_bytes)
        return false;
    double bytes = (double)(slices->total_bytes * npuc_ceil_div(layer->pieces->ofm.height, rows));
    if (choice->group->paces == NULL &&
        (slices->count == 1 || 2 * slices->largest_bytes <= sum->room_bytes)) {
        sum->fetched_bytes += bytes;
        sum->opening_bytes += (double)slices->items[0].all.size;
    } else {
        double waiting = bytes / s->bytes_per_cycle;
        if (npuc_npu_layer_cost(s->network, layer, rows, slow).cycles + waiting >=
            npuc_npu_layer_cost(s->network, layer, rows, slow | NPUC_NPU_SLOW_WEIGHTS).cycles)
            return false;
        sum->cycles += waiting;
        sum->external_cycles += waiting;
    }
    choice->fetches_weights |= bit;
    sum->turnover_bytes = npuc_max(sum->turnover_bytes, slices->largest_bytes);
    return true;
}

static void add_layer(const search *s, const path *from, npuc_npu_choice *choice, int index, tally *sum)
{
    npuc_npu_layer *layer = &s->network->layers.items[index];
    unsigned slow = 0;
    for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT; role++)
        slow |= (unsigned)is_slow(s, from, choice, layer->accesses[role].buffer) << role;
    if (layer->can_stage)
        consider_staging(s, choice, index, &slow, sum);
    if (layer->slices.count > 0 && !supply_weights(s, choice, index, slow, sum))
        slow |= NPUC_NPU_SLOW_WEIGHTS;
    int64_t rows = npuc_npu_stripe_rows(s->network, choice->group, index);
    npuc_npu_cost cost = npuc_npu_layer_cost(s->network, layer, rows, slow);
    sum->cycles += cost.cycles + npuc_npu_layer_price(s->network, layer, rows);
    sum->external_cycles += cost.external_cycles;
}

static int64_t feature_map_bytes(const search *s, const path *from, const npuc_npu_choice *choice)
{
    const npuc_npu_group *group = choice->group;
    if (s->network->target->arena_in_sram)
        return npuc_npu_group_bytes(s->network, group);
    int64_t bytes = from->fast_bytes + group->ring_bytes;
    if (choice->spills)
        return bytes;
    bool overlaps = group->overlap.input != NULL && !is_slow(s, from, choice, group->overlap.input);
    return bytes + group->born_bytes - (overlaps ? group->overlap.saved_bytes : 0);
}

/* Of the buffers in fast memory once the group has run. */
static int64_t fast_bytes_after(const search *s, const path *from, const npuc_npu_choice *choice)
{
    const npuc_npu_group *group = choice->group;
    int64_t bytes = from->fast_bytes;
    for (int index = group->first; index < group->end && !s->network->target->arena_in_sram; index++) {
        const npuc_npu_access *accesses = s->network->layers.items[index].accesses;
        for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT; role++) {
            const npuc_npu_buffer *buffer = accesses[role].buffer;
            bool is_repeat =
                (role > 0 && buffer == accesses[0].buffer) || (role > 1 && buffer == accesses[1].buffer);
            if (buffer != NULL && !is_repeat && !buffer->is_constant && !is_slow(s, from, choice, buffer))
                bytes += buffer->size_bytes * ((buffer->first == index) - (buffer->last == index));
        }
    }
    return bytes;
}

/* The DMA works whenever the layers leave its port alone, for as long as there is room for what it brings. */
static path follow(const search *s, const path *from, npuc_npu_choice choice, int64_t room_bytes)
{
    const npuc_npu_group *group = choice.group;
    tally sum = {room_bytes};
    bool is_pause = s->network->layers.items[group->first].piece_count == 0;
    for (int index = group->first; index < group->end && !is_pause; index++)
        add_layer(s, from, &choice, index, &sum);
    bool takes_turns = group->paces == NULL && s->network->layers.items[group->first].slices.count > 1 &&
                       2 * sum.turnover_bytes <= sum.room_bytes;
    choice.feature_map_bytes = s->sram_bytes - room_bytes;
    choice.spare_bytes = is_pause ? 0 : sum.room_bytes - (takes_turns ? 2 : 1) * sum.turnover_bytes;
    choice.transfer_bytes = is_pause ? 0 : room_bytes - choice.spare_bytes;
    double ahead = fmin(from->ahead_bytes, (double)room_bytes);
    double idle = fmax(0, sum.cycles - sum.external_cycles) * s->bytes_per_cycle;
    double late = fmax(0, fmax(sum.opening_bytes, sum.fetched_bytes - idle) - ahead);

    path to = {
        .cycles = from->cycles + sum.cycles + late / s->bytes_per_cycle, .last = choice, .before = from};
    if (!is_pause && !s->network->is_safe)
        to.ahead_bytes =
            fmin(ahead + idle + late - sum.fetched_bytes, (double)(sum.room_bytes - sum.turnover_bytes));
    to.score = to.cycles + fmax(0, s->cuts[group->end].wanted_bytes - to.ahead_bytes) / s->bytes_per_cycle;
    return to;
}

/* The path to a cut that one with these lanes has to beat. */
static path *rival_of(cut *at, uint64_t lanes)
{
    path *worst = &at->paths[1];
    for (path *known = at->paths; known < at->paths + PATHS; known++) {
        if (known->lanes == lanes)
            return known;
        worst = known > at->paths && known->score > worst->score ? known : worst;
    }
    return worst;
}

static void try_choice(const search *s, const path *from, npuc_npu_choice choice)
{
    const npuc_npu_group *group = choice.group;
    cut *to = &s->cuts[group->end];
    uint64_t lanes = (from->lanes & ~group->dead_lanes) | (choice.spills ? 0 : group->born_lanes);
    path *rival = rival_of(to, lanes);
    double to_beat = fmin(rival->score, to->paths[0].score);
    int64_t room_bytes = s->sram_bytes - feature_map_bytes(s, from, &choice);
    if (room_bytes < 0 || from->score + group->least_cycles >= to_beat)
        return;
    path found = follow(s, from, choice, room_bytes);
    if (found.score >= to_beat)
        return;
    found.lanes = lanes;
    found.fast_bytes = fast_bytes_after(s, from, &choice);
    *rival = found;
    to->best_score = fmin(to->best_score, found.score);
}

static void reach_cut(const search *s, int end)
{
    const npuc_npu_layer *last = &s->network->layers.items[end - 1];
    bool can_spill = !s->network->target->arena_in_sram;
    for (size_t i = 0; i < last->groups.count; i++) {
        const npuc_npu_group *group = last->groups.items[i];
        if (group->ring_bytes > s->sram_bytes ||
            s->cuts[group->first].best_score + group->least_cycles >= s->cuts[end].paths[0].score)
            continue;
        for (const path *from = s->cuts[group->first].paths; from < s->cuts[group->first].paths + PATHS;
             from++) {
            if (isinf(from->score))
                continue;
            if (can_spill)
                try_choice(s, from, (npuc_npu_choice){group, .spills = true});
            if (!can_spill || group->born_bytes > 0)
                try_choice(s, from, (npuc_npu_choice){group});
        }
    }
}

static void prepare_cuts(const search *s)
{
    for (size_t i = s->network->layers.count + 1; i-- > 0;) {
        for (int j = 0; j < PATHS; j++)
            s->cuts[i].paths[j].score = s->cuts[i].best_score = INFINITY;
        const npuc_npu_layer *layer = &s->network->layers.items[i];
        if (i == s->network->layers.count || layer->piece_count == 0)
            continue;
        double wanted = s->cuts[i + 1].wanted_bytes + (double)layer->slices.total_bytes -
                        layer->groups.items[0]->least_cycles * s->bytes_per_cycle;
        s->cuts[i].wanted_bytes =
            fmax(wanted, layer->slices.count > 0 ? (double)layer->slices.items[0].all.size : 0);
    }
    s->cuts[0].paths[0].score = s->cuts[0].best_score = 0;
}

npuc_status npuc_npu_choose_groups(npuc_arena *arena, npuc_npu_network *network, int64_t sram_bytes,
                                   npuc_npu_grouping *out_grouping, npuc_error *err)
{
    int count = (int)network->layers.count;
    search s = {network, sram_bytes, npuc_npu_external_bytes_per_cycle(network),
                NPUC_NEW(arena, cut, count + 1)};
    npuc_npu_choice *choices = NPUC_NEW(arena, npuc_npu_choice, count);
    if (s.cuts == NULL || choices == NULL)
        return npuc_out_of_memory(err);
    prepare_cuts(&s);
    for (int end = 1; end <= count; end++)
        reach_cut(&s, end);

    size_t taken = 0;
    for (const path *at = &s.cuts[count].paths[0]; at->before != NULL; at = at->before)
        choices[count - ++taken] = at->last;
    *out_grouping = (npuc_npu_grouping){choices + count - taken, taken, taken};
    return NPUC_OK;
}
