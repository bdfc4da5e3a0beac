/* Each slot takes the lowest offset that is free throughout its life. No one order of placing is best for all
 * graphs, so the NPU's slots are tried largest first and earliest first, and the smaller plan is kept. */
#include "pipeline/memory_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

enum {
    NPU_ALIGNMENT = 16,
    CPU_ALIGNMENT = 64
};

typedef enum ordering {
    LARGEST_FIRST,
    EARLIEST_FIRST,
    ORDERING_COUNT
} ordering;

typedef struct request {
    npuc_slot *slot;
    uint64_t priority;
    size_t serial; /* breaks ties */
} request;

static int compare_requests(const void *left, const void *right)
{
    const request *a = left, *b = right;
    if ((a->slot->npu_order == 0) != (b->slot->npu_order == 0))
        return a->slot->npu_order == 0 ? 1 : -1;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return a->serial < b->serial ? -1 : a->serial > b->serial;
}

static bool live_together(const npuc_slot *a, const npuc_slot *b)
{
    return a->first_step <= b->last_step && b->first_step <= a->last_step;
}

/* `placed` is sorted by offset, and has room for one more. */
static void place(npuc_slot *slot, npuc_slot **placed, size_t placed_count)
{
    int64_t alignment = slot->npu_order != 0 ? NPU_ALIGNMENT : CPU_ALIGNMENT;
    uint64_t offset = 0;
    for (size_t i = 0; i < placed_count && placed[i]->offset < offset + slot->size_bytes; i++)
        if (live_together(slot, placed[i]) && placed[i]->offset + placed[i]->size_bytes > offset)
            offset = (uint64_t)npuc_round_up((int64_t)(placed[i]->offset + placed[i]->size_bytes), alignment);
    slot->offset = offset;

    size_t at = placed_count;
    while (at > 0 && placed[at - 1]->offset > offset)
        at--;
    memmove(&placed[at + 1], &placed[at], (placed_count - at) * sizeof *placed);
    placed[at] = slot;
}

typedef struct extent {
    uint64_t npu_bytes, all_bytes;
} extent;

/* Only the order of the NPU's slots varies, and they rank by their first use on the NPU, which no CPU level
 * changes. */
static extent place_all(request *requests, size_t count, ordering order, npuc_slot **placed)
{
    for (size_t i = 0; i < count; i++) {
        const npuc_slot *slot = requests[i].slot;
        requests[i].priority = order == EARLIEST_FIRST && slot->npu_order != 0 ? 0 : slot->size_bytes;
    }
    qsort(requests, count, sizeof *requests, compare_requests);
    extent used = {0};
    for (size_t i = 0; i < count; i++) {
        npuc_slot *slot = requests[i].slot;
        place(slot, placed, i);
        int64_t end = npuc_round_up((int64_t)(slot->offset + slot->size_bytes), NPU_ALIGNMENT);
        used.all_bytes = (uint64_t)npuc_max((int64_t)used.all_bytes, end);
        used.npu_bytes = slot->npu_order != 0 ? used.all_bytes : used.npu_bytes;
    }
    return used;
}

static uint64_t plan_memory(const npuc_slot_list *slots, npuc_memory memory, request *requests,
                            npuc_slot **placed)
{
    size_t count = 0;
    for (size_t i = 0; i < slots->count; i++) {
        npuc_slot *slot = slots->items[i];
        if (slot->memory == memory && slot->first_step <= slot->last_step)
            requests[count++] = (request){slot, .serial = slot->npu_order != 0 ? slot->npu_order : i};
    }
    ordering best = LARGEST_FIRST;
    uint64_t least_bytes = UINT64_MAX;
    for (int order = 0; order < ORDERING_COUNT; order++) {
        uint64_t npu_bytes = place_all(requests, count, (ordering)order, placed).npu_bytes;
        best = npu_bytes < least_bytes ? (ordering)order : best;
        least_bytes = npu_bytes < least_bytes ? npu_bytes : least_bytes;
    }
    return place_all(requests, count, best, placed).all_bytes;
}

npuc_status npuc_memory_plan(npuc_arena *arena, const npuc_slot_list *slots,
                             uint64_t out_bytes[NPUC_MEMORY_COUNT], npuc_error *err)
{
    request *requests = NPUC_NEW(arena, request, slots->count);
    npuc_slot **placed = NPUC_NEW(arena, npuc_slot *, slots->count);
    if (requests == NULL || placed == NULL)
        return npuc_out_of_memory(err);
    for (int memory = 0; memory < NPUC_MEMORY_COUNT; memory++)
        out_bytes[memory] = plan_memory(slots, (npuc_memory)memory, requests, placed);
    return NPUC_OK;
}
