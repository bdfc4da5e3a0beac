/* Each buffer in turn takes the lowest address that those before it allow. No one order is best for all
 * networks, so a few are tried; and while the result is too large, the buffer on top moves up the order. */
#include "backend-npu/schedule/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

enum {
    MAX_PROMOTIONS = 24,
};

typedef enum ordering {
    LARGEST_FIRST,
    OVERLAPS_FIRST, /* and of those the latest, since an output must go below the input that it overlaps */
    LATEST_FIRST,
    EARLIEST_FIRST,
    ORDERING_COUNT
} ordering;

typedef struct block {
    const npuc_npu_buffer *buffer; /* NULL for room that is kept free for transfers */
    int64_t size_bytes;
    int first, last;                 /* layers */
    const npuc_npu_overlap *overlap; /* that it is the output of */
    bool is_overlapped;
    NPUC_LIST(const struct block *) neighbours; /* whose lives overlap its own */
    int64_t priority, offset;                   /* The offset is -1 until it is placed. */
} block;

/* The addresses between the two, but neither of them. */
typedef struct barrier {
    int64_t low, high;
} barrier;

typedef struct packing {
    block **order, **best_order;
    size_t count;
    barrier *barriers;
    int64_t best_bytes;
} packing;

static int compare_priorities(const void *left, const void *right)
{
    const block *a = *(block *const *)left, *b = *(block *const *)right;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (a->size_bytes != b->size_bytes)
        return a->size_bytes > b->size_bytes ? -1 : 1;
    return (a > b) - (a < b);
}

/* Keeps the list sorted, and returns its new length. */
static size_t add_barrier(barrier *list, size_t count, barrier added)
{
    size_t at = count;
    for (; at > 0 && list[at - 1].low > added.low; at--)
        list[at] = list[at - 1];
    list[at] = added;
    return count + 1;
}

/* Adds where `mine` may not start, given where `other` does. */
static size_t add_barriers(barrier *list, size_t count, const block *mine, const block *other)
{
    barrier apart = {other->offset - mine->size_bytes, other->offset + other->size_bytes};
    const npuc_npu_overlap *overlap = NULL;
    if (mine->overlap != NULL && mine->overlap->input == other->buffer) {
        overlap = mine->overlap;
        apart = (barrier){other->offset - overlap->lead_bytes, other->offset + overlap->rise_bytes};
    } else if (other->overlap != NULL && other->overlap->input == mine->buffer) {
        overlap = other->overlap;
        apart = (barrier){other->offset - overlap->rise_bytes, other->offset + overlap->lead_bytes};
    }
    if (overlap != NULL && overlap->lead_bytes == 0) {
        count = add_barrier(list, count, (barrier){other->offset - mine->size_bytes, other->offset});
        apart = (barrier){other->offset, other->offset + other->size_bytes};
    }
    return add_barrier(list, count, apart);
}

static void place(block *mine, barrier *barriers)
{
    size_t count = 0;
    for (size_t i = 0; i < mine->neighbours.count; i++)
        if (mine->neighbours.items[i]->offset >= 0)
            count = add_barriers(barriers, count, mine, mine->neighbours.items[i]);
    int64_t alignment = mine->buffer != NULL ? mine->buffer->alignment : NPUC_NPU_ALIGNMENT;
    mine->offset = 0;
    for (const barrier *at = barriers; at < barriers + count && at->low < mine->offset; at++)
        if (at->high > mine->offset)
            mine->offset = (at->high + alignment - 1) & -alignment;
}

/* Returns the position in the order of the block that reaches highest. */
static size_t place_all(packing *p)
{
    for (size_t i = 0; i < p->count; i++)
        p->order[i]->offset = -1;
    size_t top = 0;
    int64_t bytes = 0;
    for (size_t i = 0; i < p->count; i++) {
        place(p->order[i], p->barriers);
        if (p->order[i]->offset + p->order[i]->size_bytes > bytes) {
            bytes = p->order[i]->offset + p->order[i]->size_bytes;
            top = i;
        }
    }
    if (bytes < p->best_bytes) {
        p->best_bytes = bytes;
        memcpy(p->best_order, p->order, p->count * sizeof *p->order);
    }
    return top;
}

static void sort_blocks(packing *p, ordering order)
{
    for (size_t i = 0; i < p->count; i++) {
        block *b = p->order[i];
        bool overlaps = b->overlap != NULL || b->is_overlapped;
        const int64_t priorities[ORDERING_COUNT] = {[OVERLAPS_FIRST] = overlaps ? b->last : -1,
                                                    [LATEST_FIRST] = b->last,
                                                    [EARLIEST_FIRST] = -b->first};
        b->priority = priorities[order];
    }
    qsort(p->order, p->count, sizeof *p->order, compare_priorities);
}

static bool link_neighbours(npuc_arena *arena, packing *p)
{
    sort_blocks(p, EARLIEST_FIRST);
    for (size_t i = 0; i < p->count; i++)
        p->order[i]->neighbours.count = 0;
    for (size_t i = 0; i < p->count; i++)
        for (size_t j = i + 1; j < p->count && p->order[j]->first <= p->order[i]->last; j++) {
            const block **mine = NPUC_PUSH(arena, &p->order[i]->neighbours);
            const block **theirs = NPUC_PUSH(arena, &p->order[j]->neighbours);
            if (mine == NULL || theirs == NULL)
                return false;
            *mine = p->order[j];
            *theirs = p->order[i];
        }
    return true;
}

static void pack(packing *p, int64_t goal_bytes)
{
    p->best_bytes = INT64_MAX;
    for (ordering order = 0; order < ORDERING_COUNT; order++) {
        sort_blocks(p, order);
        place_all(p);
    }
    memcpy(p->order, p->best_order, p->count * sizeof *p->order);
    size_t top = place_all(p);
    if (p->best_bytes <= goal_bytes)
        return;
    for (int i = 0; i < MAX_PROMOTIONS && p->best_bytes > goal_bytes; i++) {
        block *promoted = p->order[top];
        memmove(p->order + 1, p->order, top * sizeof *p->order);
        p->order[0] = promoted;
        top = place_all(p);
    }
    memcpy(p->order, p->best_order, p->count * sizeof *p->order);
    place_all(p);
}

/* A cascade's layers take turns, so most buffers live through all of any group that they live in at all. */
static void describe_group(const npuc_npu_schedule *schedule, const npuc_npu_choice *choice, block *blocks,
                           int *groups)
{
    const npuc_npu_group *group = choice->group;
    for (int index = group->first; index < group->end; index++) {
        groups[index] = (int)(choice - schedule->grouping.items);
        const npuc_npu_buffer *output = schedule->network->layers.items[index].accesses[NPUC_NPU_OFM].buffer;
        if (output != NULL && output->first == index && output->lane != 0 && !choice->spills)
            schedule->homes[output->index].region = NPUC_REGION_FAST;
    }
    for (const npuc_npu_ring *ring = group->rings; ring < group->rings + group->ring_count; ring++) {
        const npuc_npu_buffer *buffer = ring->buffer;
        schedule->homes[buffer->index] = (npuc_npu_home){npuc_npu_sram_region(schedule->network),
                                                         .ring_rows = ring->rows, .ring_phase = ring->phase};
        blocks[buffer->index] = (block){buffer, npuc_npu_home_bytes(buffer, &schedule->homes[buffer->index]),
                                        ring->carries_rows ? group->first : buffer->first,
                                        ring->carries_rows ? group->end - 1 : buffer->last};
    }
    if (group->overlap.output == NULL)
        return;
    blocks[group->overlap.output->index].overlap = &group->overlap;
    blocks[group->overlap.input->index].is_overlapped = true;
}

static void describe_blocks(const npuc_npu_schedule *schedule, block *blocks, int *groups)
{
    const npuc_npu_network *network = schedule->network;
    for (size_t i = 0; i < network->buffers.count; i++) {
        const npuc_npu_buffer *buffer = network->buffers.items[i];
        schedule->homes[i] = buffer->is_constant
                                 ? (npuc_npu_home){NPUC_REGION_CONSTANTS, buffer->constant_offset}
                                 : (npuc_npu_home){NPUC_REGION_ARENA};
    }
    for (size_t i = 0; i < schedule->grouping.count; i++)
        describe_group(schedule, &schedule->grouping.items[i], blocks, groups);
    for (size_t i = 0; i < network->buffers.count; i++) {
        const npuc_npu_buffer *buffer = network->buffers.items[i];
        if (blocks[i].buffer == NULL)
            blocks[i] = (block){buffer,
                                buffer->size_bytes,
                                schedule->grouping.items[groups[buffer->first]].group->first,
                                schedule->grouping.items[groups[buffer->last]].group->end - 1,
                                blocks[i].overlap,
                                blocks[i].is_overlapped};
    }
}

/* A group's first slice needs its room from the group before on, if that one can spare it. Returns the most
 * that any group wants. */
static int64_t add_reserves(const npuc_npu_schedule *schedule, packing *p, block *next)
{
    int64_t most_bytes = 0;
    for (size_t i = 1; i < schedule->grouping.count; i++) {
        const npuc_npu_choice *choice = &schedule->grouping.items[i];
        const npuc_npu_group *group = choice->group;
        int64_t early_bytes = npuc_min(choice->transfer_bytes,
                                       schedule->network->layers.items[group->first].slices.largest_bytes);
        early_bytes = early_bytes <= choice[-1].spare_bytes ? early_bytes : 0;
        const block reserves[] = {{NULL, early_bytes, choice[-1].group->end - 1, group->end - 1},
                                  {NULL, choice->transfer_bytes - early_bytes, group->first, group->end - 1}};
        for (size_t j = 0; j < NPUC_COUNT(reserves); j++)
            if (reserves[j].size_bytes > 0) {
                *next = reserves[j];
                p->order[p->count++] = next++;
            }
        most_bytes =
            npuc_max(most_bytes, early_bytes + npuc_max(choice->transfer_bytes, choice[-1].transfer_bytes));
    }
    return most_bytes;
}

static int64_t top_of_buffers(const packing *p)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < p->count; i++)
        if (p->order[i]->buffer != NULL)
            bytes = npuc_max(bytes, p->order[i]->offset + p->order[i]->size_bytes);
    return bytes;
}

static void keep_packing(npuc_npu_schedule *schedule, const packing *p, int region)
{
    for (size_t i = 0; i < p->count; i++)
        if (p->order[i]->buffer != NULL)
            schedule->homes[p->order[i]->buffer->index].offset = p->order[i]->offset;
    schedule->memory_bytes[npuc_npu_memory_of(region)] = (uint64_t)top_of_buffers(p);
}

/* Unless there is room for all transfers above the buffers, those are packed again around room for each. */
static npuc_status place_region(npuc_npu_schedule *schedule, block *blocks, int region, int64_t goal_bytes,
                                npuc_error *err)
{
    size_t count = schedule->network->buffers.count, most = count + 2 * schedule->grouping.count;
    packing p = {NPUC_NEW(schedule->arena, block *, most), NPUC_NEW(schedule->arena, block *, most),
                 .barriers = NPUC_NEW(schedule->arena, barrier, 2 * most)};
    if (p.order == NULL || p.best_order == NULL || p.barriers == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < count; i++)
        if (schedule->homes[i].region == region)
            p.order[p.count++] = &blocks[i];
    if (!link_neighbours(schedule->arena, &p))
        return npuc_out_of_memory(err);
    pack(&p, goal_bytes);
    keep_packing(schedule, &p, region);
    if (p.best_bytes > goal_bytes || add_reserves(schedule, &p, blocks + count) <= goal_bytes - p.best_bytes)
        return NPUC_OK;
    if (!link_neighbours(schedule->arena, &p))
        return npuc_out_of_memory(err);
    pack(&p, goal_bytes);
    if (top_of_buffers(&p) <= goal_bytes)
        keep_packing(schedule, &p, region);
    return NPUC_OK;
}

npuc_status npuc_npu_place_buffers(npuc_npu_schedule *schedule, int64_t sram_bytes, npuc_error *err)
{
    const npuc_npu_network *network = schedule->network;
    block *blocks = NPUC_NEW(schedule->arena, block, network->buffers.count + 2 * schedule->grouping.count);
    int *groups = NPUC_NEW(schedule->arena, int, network->layers.count);
    schedule->homes = NPUC_NEW(schedule->arena, npuc_npu_home, network->buffers.count);
    if (blocks == NULL || groups == NULL || schedule->homes == NULL)
        return npuc_out_of_memory(err);
    describe_blocks(schedule, blocks, groups);
    if (!network->target->arena_in_sram)
        NPUC_TRY(place_region(schedule, blocks, NPUC_REGION_ARENA, INT64_MAX, err));
    return place_region(schedule, blocks, npuc_npu_sram_region(network), sram_bytes, err);
}
