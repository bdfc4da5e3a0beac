/* Finds the weights that several layers of a stream fetch, as the time steps of a recurrent cell do. */
#include <stdlib.h>

#include "backend-npu/schedule/schedule.h"

static int compare_sources(const void *left, const void *right)
{
    const npuc_npu_transfer *a = *(npuc_npu_transfer *const *)left, *b = *(npuc_npu_transfer *const *)right;
    if (a->dma.source.offset != b->dma.source.offset)
        return a->dma.source.offset < b->dma.source.offset ? -1 : 1;
    return (a->first_step > b->first_step) - (a->first_step < b->first_step);
}

/* Sorts the fetches. The stripes of one layer are left alone: its group has judged whether to keep them. */
static bool link_fetches(const npuc_npu_schedule *schedule, npuc_npu_transfer **fetches, size_t count)
{
    qsort(fetches, count, sizeof *fetches, compare_sources);
    for (size_t first = 0, end = 0; first < count; first = end) {
        npuc_npu_transfer all = *fetches[first];
        for (; end < count && fetches[end]->dma.source.offset == all.dma.source.offset; end++)
            all.last_step = fetches[end]->last_step > all.last_step ? fetches[end]->last_step : all.last_step;
        if (schedule->steps.items[all.first_step].layer == schedule->steps.items[all.last_step].layer)
            continue;
        npuc_npu_transfer *lasting = npuc_arena_copy(schedule->arena, &all, sizeof all);
        if (lasting == NULL)
            return false;
        for (size_t i = first; i < end; i++)
            fetches[i]->lasting = lasting;
    }
    return true;
}

npuc_status npuc_npu_link_repeats(npuc_npu_schedule *schedule, npuc_error *err)
{
    const npuc_npu_transfer_list *wanted = &schedule->wanted;
    npuc_npu_transfer **fetches = NPUC_NEW(schedule->arena, npuc_npu_transfer *, wanted->count);
    bool ok = fetches != NULL;
    for (size_t stream = 0, next = 0; ok && stream < schedule->network->streams.count; stream++) {
        size_t count = 0, end_step = npuc_npu_stream_steps(schedule, stream).end;
        for (; next < wanted->count && wanted->items[next]->first_step < end_step; next++)
            if (wanted->items[next]->dma.source.region == NPUC_REGION_CONSTANTS)
                fetches[count++] = wanted->items[next];
        ok = link_fetches(schedule, fetches, count);
    }
    return ok ? NPUC_OK : npuc_out_of_memory(err);
}
