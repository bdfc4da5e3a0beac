/* Each slot takes the lowest offset that is free throughout its life, the largest first. */
#include "pipeline/memory_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

enum {
    ARENA_ALIGNMENT = 16,
    CPU_ALIGNMENT = 64
};

typedef struct request {
    npuc_slot *slot;
    size_t serial; /* breaks ties */
} request;

static int compare_requests(const void *left, const void *right)
{
    const request *a = left, *b = right;
    if ((a->slot->npu_order == 0) != (b->slot->npu_order == 0))
        return a->slot->npu_order == 0 ? 1 : -1;
    if (a->slot->size_bytes != b->slot->size_bytes)
        return a->slot->size_bytes > b->slot->size_bytes ? -1 : 1;
    return a->serial < b->serial ? -1 : a->serial > b->serial;
}

static bool live_together(const npuc_slot *a, const npuc_slot *b)
{
    return a->first_step <= b->last_step && b->first_step <= a->last_step;
}

/* `placed` is sorted by offset. */
static uint64_t lowest_offset(const npuc_slot *slot, npuc_slot *const *placed, size_t placed_count)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < placed_count && placed[i]->offset < offset + slot->size_bytes; i++)
        if (live_together(slot, placed[i]) && placed[i]->offset + placed[i]->size_bytes > offset)
            offset =
                (uint64_t)npuc_round_up((int64_t)(placed[i]->offset + placed[i]->size_bytes), CPU_ALIGNMENT);
    return offset;
}

static void insert(npuc_slot *slot, npuc_slot **placed, size_t placed_count)
{
    size_t at = placed_count;
    while (at > 0 && placed[at - 1]->offset > slot->offset)
        at--;
    memmove(&placed[at + 1], &placed[at], (placed_count - at) * sizeof *placed);
    placed[at] = slot;
}

npuc_status npuc_memory_plan(npuc_arena *arena, const npuc_slot_list *slots, uint64_t *out_bytes,
                             npuc_error *err)
{
    request *requests = NPUC_NEW(arena, request, slots->count);
    npuc_slot **placed = NPUC_NEW(arena, npuc_slot *, slots->count);
    if (requests == NULL || placed == NULL)
        return npuc_out_of_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i]->first_step <= slots->items[i]->last_step)
            requests[count++] = (request){slots->items[i], i};
    qsort(requests, count, sizeof *requests, compare_requests);

    int64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        npuc_slot *slot = requests[i].slot;
        if (slot->npu_order == 0)
            slot->offset = lowest_offset(slot, placed, i);
        insert(slot, placed, i);
        end = npuc_max(end, (int64_t)(slot->offset + slot->size_bytes));
    }
    *out_bytes = (uint64_t)npuc_round_up(end, ARENA_ALIGNMENT);
    return NPUC_OK;
}
