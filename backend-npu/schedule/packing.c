/* Each block in turn takes the lowest address that those before it allow. No one order is best for all
 * networks, so a few are tried; and while the result is too large, the block on top moves to the front. */
#include "backend-npu/schedule/packing.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

enum {
    MAX_PROMOTIONS = 24,
    MAX_WORK = 200000, /* pairs of blocks compared, after which no further order is tried */
    SHORT_LIST = 24,
};

typedef enum ordering {
    LARGEST_FIRST,
    OVERLAPS_FIRST, /* and of those the latest, since an output mostly goes below the input that it overlaps
                     */
    LATEST_FIRST,
    EARLIEST_FIRST,
    ORDERING_COUNT
} ordering;

typedef struct entry {
    npuc_npu_block *block;
    const struct entry *outliver; /* the nearest entry before this one whose block ends later, or NULL */
    int64_t offset;               /* in the order in hand; -1 until it is placed */
    int64_t priority;
} entry;

/* The addresses between the two, but neither of them. */
typedef struct barrier {
    int64_t low, high;
} barrier;

typedef struct packing {
    entry *entries; /* by the layers in which their blocks start */
    entry **order, **best_order;
    size_t count;
    barrier *barriers;
    size_t barrier_count;
    int64_t best_bytes, work;
} packing;

static int compare_starts(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->block->first != b->block->first)
        return a->block->first < b->block->first ? -1 : 1;
    return (a->block > b->block) - (a->block < b->block);
}

static int compare_priorities(const void *left, const void *right)
{
    const entry *a = *(entry *const *)left, *b = *(entry *const *)right;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (a->block->size_bytes != b->block->size_bytes)
        return a->block->size_bytes > b->block->size_bytes ? -1 : 1;
    return (a > b) - (a < b);
}

static int compare_barriers(const void *left, const void *right)
{
    const barrier *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

/* Most lists have a handful of barriers, and for those a call of qsort would be most of all the time. */
static void sort_barriers(barrier *list, size_t count)
{
    if (count > SHORT_LIST) {
        qsort(list, count, sizeof *list, compare_barriers);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        barrier moved = list[i];
        size_t at = i;
        for (; at > 0 && list[at - 1].low > moved.low; at--)
            list[at] = list[at - 1];
        list[at] = moved;
    }
}

/* Adds where a block may not start, given where one that lives beside it does. */
static void add_barriers(packing *p, const npuc_npu_block *mine, const entry *neighbour)
{
    const npuc_npu_block *other = neighbour->block;
    int64_t at = neighbour->offset;
    if (at < 0)
        return;
    bool is_output = mine->overlap != NULL && mine->overlap->input == other->buffer;
    bool is_input = other->overlap != NULL && other->overlap->input == mine->buffer;
    const npuc_npu_overlap *overlap = is_output ? mine->overlap : other->overlap;
    barrier *added = &p->barriers[p->barrier_count++];
    if (!is_output && !is_input) {
        *added = (barrier){at - mine->size_bytes, at + other->size_bytes};
    } else if (overlap->lead_bytes == 0) {
        *added = (barrier){at - mine->size_bytes, at};
        p->barriers[p->barrier_count++] = (barrier){at, at + other->size_bytes};
    } else {
        *added = is_output ? (barrier){at - overlap->lead_bytes, at + overlap->rise_bytes}
                           : (barrier){at - overlap->rise_bytes, at + overlap->lead_bytes};
    }
}

static void place(packing *p, entry *placed)
{
    const npuc_npu_block *mine = placed->block;
    p->barrier_count = 0;
    for (const entry *later = placed + 1; later < p->entries + p->count && later->block->first <= mine->last;
         later++)
        add_barriers(p, mine, later);
    for (const entry *earlier = placed > p->entries ? placed - 1 : NULL; earlier != NULL;) {
        if (earlier->block->last < mine->first) {
            earlier = earlier->outliver;
            continue;
        }
        add_barriers(p, mine, earlier);
        earlier = earlier > p->entries ? earlier - 1 : NULL;
    }
    p->work += (int64_t)p->barrier_count;
    sort_barriers(p->barriers, p->barrier_count);

    int64_t offset = 0, alignment = mine->buffer != NULL ? mine->buffer->alignment : NPUC_NPU_ALIGNMENT;
    for (const barrier *at = p->barriers; at < p->barriers + p->barrier_count && at->low < offset; at++)
        offset = npuc_max(offset, (at->high + alignment - 1) & -alignment);
    placed->offset = offset;
}

static size_t find_top(const packing *p, int64_t *out_bytes)
{
    size_t top = 0;
    *out_bytes = 0;
    for (size_t i = 0; i < p->count; i++)
        if (p->order[i]->offset + p->order[i]->block->size_bytes > *out_bytes) {
            *out_bytes = p->order[i]->offset + p->order[i]->block->size_bytes;
            top = i;
        }
    return top;
}

/* The best order so far is kept, with that of its blocks which reaches highest moved to the front. */
static void try_order(packing *p)
{
    for (size_t i = 0; i < p->count; i++)
        p->entries[i].offset = -1;
    for (size_t i = 0; i < p->count; i++)
        place(p, p->order[i]);
    int64_t bytes;
    size_t top = find_top(p, &bytes);
    entry *promoted = p->order[top];
    memmove(p->order + 1, p->order, top * sizeof *p->order);
    p->order[0] = promoted;
    if (bytes >= p->best_bytes)
        return;
    p->best_bytes = bytes;
    memcpy(p->best_order, p->order, p->count * sizeof *p->order);
    for (size_t i = 0; i < p->count; i++)
        p->entries[i].block->offset = p->entries[i].offset;
}

static void sort_entries(packing *p, ordering order)
{
    for (size_t i = 0; i < p->count; i++) {
        const npuc_npu_block *block = p->entries[i].block;
        bool overlaps = block->overlap != NULL || block->is_overlapped;
        const int64_t priorities[ORDERING_COUNT] = {[OVERLAPS_FIRST] = overlaps ? block->last : -1,
                                                    [LATEST_FIRST] = block->last,
                                                    [EARLIEST_FIRST] = -block->first};
        p->entries[i].priority = priorities[order];
        p->order[i] = &p->entries[i];
    }
    qsort(p->order, p->count, sizeof *p->order, compare_priorities);
}

static void search(packing *p, npuc_npu_block *blocks, int64_t goal_bytes)
{
    for (size_t i = 0; i < p->count; i++)
        p->entries[i].block = &blocks[i];
    qsort(p->entries, p->count, sizeof *p->entries, compare_starts);
    for (size_t i = 1; i < p->count; i++) {
        const entry *outliver = &p->entries[i - 1];
        while (outliver != NULL && outliver->block->last <= p->entries[i].block->last)
            outliver = outliver->outliver;
        p->entries[i].outliver = outliver;
    }
    for (ordering order = 0; order < ORDERING_COUNT && p->work < MAX_WORK; order++) {
        sort_entries(p, order);
        try_order(p);
    }
    memcpy(p->order, p->best_order, p->count * sizeof *p->order);
    for (int i = 0; i < MAX_PROMOTIONS && p->best_bytes > goal_bytes && p->work < MAX_WORK; i++)
        try_order(p);
}

npuc_status npuc_npu_pack(npuc_npu_block *blocks, size_t count, int64_t goal_bytes, npuc_error *err)
{
    npuc_arena scratch = {0};
    packing p = {NPUC_NEW(&scratch, entry, count),       NPUC_NEW(&scratch, entry *, count),
                 NPUC_NEW(&scratch, entry *, count),     count,
                 NPUC_NEW(&scratch, barrier, 2 * count), .best_bytes = INT64_MAX};
    bool has_memory = p.entries != NULL && p.order != NULL && p.best_order != NULL && p.barriers != NULL;
    if (has_memory && count > 0)
        search(&p, blocks, goal_bytes);
    npuc_arena_release(&scratch);
    return has_memory ? NPUC_OK : npuc_out_of_memory(err);
}
