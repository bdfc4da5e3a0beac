#include "backend-npu/schedule/gaps.h"

#include <stdlib.h>

#include "base/checked.h"

static int compare_first_steps(const void *left, const void *right)
{
    const npuc_npu_tenant *a = left, *b = right;
    return (a->steps.first > b->steps.first) - (a->steps.first < b->steps.first);
}

npuc_status npuc_npu_gaps_start(const npuc_npu_schedule *schedule, int64_t sram_bytes,
                                npuc_npu_gaps *out_gaps, npuc_error *err)
{
    const npuc_npu_network *network = schedule->network;
    npuc_npu_tenant *buffers = NPUC_NEW(schedule->arena, npuc_npu_tenant, network->buffers.count);
    npuc_npu_tenant *tenants =
        NPUC_NEW(schedule->arena, npuc_npu_tenant, network->buffers.count + schedule->wanted.count);
    if (buffers == NULL || tenants == NULL)
        return npuc_out_of_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < network->buffers.count; i++) {
        const npuc_npu_buffer *buffer = network->buffers.items[i];
        const npuc_npu_home *home = &schedule->homes[i];
        npuc_npu_step_range steps = {schedule->layer_steps[buffer->first].first,
                                     schedule->layer_steps[buffer->last].end};
        if (home->region == npuc_npu_sram_region(network))
            buffers[count++] =
                (npuc_npu_tenant){home->offset, home->offset + npuc_npu_home_bytes(buffer, home), steps};
    }
    qsort(buffers, count, sizeof *buffers, compare_first_steps);
    *out_gaps = (npuc_npu_gaps){sram_bytes, tenants, .coming = buffers, buffers + count};
    return NPUC_OK;
}

static void add_tenant(npuc_npu_gaps *gaps, npuc_npu_tenant added)
{
    size_t at = gaps->tenant_count++;
    for (; at > 0 && gaps->tenants[at - 1].begin > added.begin; at--)
        gaps->tenants[at] = gaps->tenants[at - 1];
    gaps->tenants[at] = added;
}

int64_t npuc_npu_gaps_find(npuc_npu_gaps *gaps, const npuc_npu_transfer *transfer, size_t first_step)
{
    for (; gaps->coming < gaps->coming_end && gaps->coming->steps.first <= transfer->last_step;
         gaps->coming++)
        if (gaps->coming->steps.end >= first_step)
            add_tenant(gaps, *gaps->coming);
    int64_t offset = 0, size = transfer->dma.source.size;
    const npuc_npu_tenant *end = gaps->tenants + gaps->tenant_count;
    for (const npuc_npu_tenant *at = gaps->tenants; at < end && at->begin < offset + size; at++)
        if (at->steps.first <= transfer->last_step && at->steps.end > first_step)
            offset = npuc_max(offset, at->end);
    return offset + size <= gaps->sram_bytes ? offset : -1;
}

void npuc_npu_gaps_take(npuc_npu_gaps *gaps, const npuc_npu_transfer *transfer)
{
    const npuc_ethos_range *to = &transfer->dma.destination;
    add_tenant(gaps, (npuc_npu_tenant){to->offset, to->offset + to->size, {0, transfer->last_step + 1}});
}

void npuc_npu_gaps_advance(npuc_npu_gaps *gaps, size_t step)
{
    size_t kept = 0;
    for (size_t i = 0; i < gaps->tenant_count; i++)
        if (gaps->tenants[i].steps.end > step)
            gaps->tenants[kept++] = gaps->tenants[i];
    gaps->tenant_count = kept;
}
