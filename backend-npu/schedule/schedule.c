#include "backend-npu/schedule/schedule.h"

#include "base/checked.h"

enum {
    MAX_REGROUPINGS = 2
};

static int64_t sram_used(const npuc_npu_schedule *schedule)
{
    return (int64_t)schedule->memory_bytes[npuc_npu_memory_of(npuc_npu_sram_region(schedule->network))];
}

/* Groups are chosen as if buffers left no gaps. If gaps make them overflow, they are chosen for less SRAM. */
static npuc_status group_and_place(npuc_npu_schedule *schedule, int64_t sram_bytes, npuc_error *err)
{
    int64_t least_bytes = (int64_t)schedule->network->needs.least_bytes, aim_bytes = sram_bytes;
    for (int attempt = 0;; attempt++) {
        NPUC_TRY(
            npuc_npu_choose_groups(schedule->arena, schedule->network, aim_bytes, &schedule->grouping, err));
        NPUC_TRY(npuc_npu_place_buffers(schedule, sram_bytes, err));
        int64_t excess_bytes = sram_used(schedule) - sram_bytes;
        if (excess_bytes <= 0 || aim_bytes == least_bytes || attempt == MAX_REGROUPINGS)
            return NPUC_OK;
        aim_bytes = npuc_max(least_bytes, aim_bytes - npuc_max(excess_bytes, aim_bytes / 16));
    }
}

npuc_status npuc_npu_schedule_within(npuc_arena *arena, npuc_npu_network *network, uint64_t sram_bytes,
                                     npuc_npu_candidate *out_candidate, npuc_error *err)
{
    npuc_npu_schedule *schedule = NPUC_NEW(arena, npuc_npu_schedule, 1);
    npuc_npu_stream *streams = NPUC_NEW(arena, npuc_npu_stream, network->streams.count);
    if (schedule == NULL || streams == NULL)
        return npuc_out_of_memory(err);
    *schedule = (npuc_npu_schedule){arena, network};
    NPUC_TRY(group_and_place(schedule, (int64_t)sram_bytes, err));
    NPUC_TRY(npuc_npu_list_steps(schedule, err));
    NPUC_TRY(npuc_npu_link_repeats(schedule, err));
    NPUC_TRY(npuc_npu_issue_transfers(schedule, npuc_max((int64_t)sram_bytes, sram_used(schedule)), err));
    NPUC_TRY(npuc_npu_emit(schedule, streams, err));

    *out_candidate = (npuc_npu_candidate){schedule, streams, .is_ample = !schedule->lacked_room};
    for (int memory = 0; memory < NPUC_MEMORY_COUNT; memory++)
        out_candidate->memory_bytes[memory] = schedule->memory_bytes[memory];
    out_candidate->flash_bytes = (int64_t)network->constants.region->size;
    for (size_t i = 0; i < network->streams.count; i++) {
        out_candidate->cycles += streams[i].estimate.total.cycles;
        out_candidate->flash_bytes += (int64_t)streams[i].payload.size;
    }
    return NPUC_OK;
}

void npuc_npu_place_slots(const npuc_npu_schedule *schedule)
{
    for (size_t i = 0; i < schedule->network->slot_buffers.count; i++) {
        const npuc_npu_buffer *buffer = schedule->network->slot_buffers.items[i];
        buffer->slot->offset = (uint64_t)schedule->homes[buffer->index].offset;
    }
}
