/* Turns the chosen groups into the memory, size and life of each buffer, and has those packed. */
#include "backend-npu/schedule/packing.h"
#include "backend-npu/schedule/schedule.h"
#include "base/checked.h"

/* A cascade's layers take turns, so a buffer lives through all of any group that it lives in at all. */
static void describe_buffers(const npuc_npu_schedule *schedule, npuc_npu_block *blocks)
{
    for (size_t i = 0; i < schedule->network->buffers.count; i++) {
        const npuc_npu_buffer *buffer = schedule->network->buffers.items[i];
        const npuc_npu_choice *birth = schedule->layer_choices[buffer->first];
        blocks[i] = (npuc_npu_block){buffer, buffer->size_bytes, birth->group->first,
                                     schedule->layer_choices[buffer->last]->group->end - 1};
        if (buffer->is_constant)
            schedule->homes[i] = (npuc_npu_home){NPUC_REGION_CONSTANTS, buffer->constant_offset};
        else
            schedule->homes[i] =
                (npuc_npu_home){buffer->lane != 0 && !birth->spills ? NPUC_REGION_FAST : NPUC_REGION_ARENA};
    }
}

/* The exception is a ring that is empty between rounds. */
static void describe_group(const npuc_npu_schedule *schedule, const npuc_npu_group *group,
                           npuc_npu_block *blocks)
{
    for (size_t i = 0; i < group->ring_count; i++) {
        const npuc_npu_ring *ring = &group->rings[i];
        const npuc_npu_buffer *buffer = ring->buffer;
        npuc_npu_home *home = &schedule->homes[buffer->index];
        *home = (npuc_npu_home){npuc_npu_sram_region(schedule->network), .ring_rows = ring->rows,
                                .ring_phase = ring->phase};
        blocks[buffer->index].size_bytes = npuc_npu_home_bytes(buffer, home);
        if (!ring->carries_rows) {
            blocks[buffer->index].first = buffer->first;
            blocks[buffer->index].last = buffer->last;
        }
    }
    if (group->overlap.output != NULL) {
        blocks[group->overlap.output->index].overlap = &group->overlap;
        blocks[group->overlap.input->index].is_overlapped = true;
    }
}

/* Appends blocks for the transfers of each group. Its first slice needs its room from the group before on, if
 * that one can spare it. Returns the most that they take together. */
static int64_t add_reserves(const npuc_npu_schedule *schedule, npuc_npu_block *blocks, size_t *count)
{
    int64_t most_bytes = 0;
    for (size_t i = 1; i < schedule->grouping.count; i++) {
        const npuc_npu_choice *choice = &schedule->grouping.items[i], *before = choice - 1;
        const npuc_npu_group *group = choice->group;
        int64_t early_bytes = npuc_min(choice->transfer_bytes,
                                       schedule->network->layers.items[group->first].slices.largest_bytes);
        early_bytes = early_bytes <= before->spare_bytes ? early_bytes : 0;
        if (early_bytes > 0)
            blocks[(*count)++] = (npuc_npu_block){NULL, early_bytes, group->first - 1, group->end - 1};
        if (early_bytes < choice->transfer_bytes)
            blocks[(*count)++] =
                (npuc_npu_block){NULL, choice->transfer_bytes - early_bytes, group->first, group->end - 1};
        most_bytes =
            npuc_max(most_bytes, early_bytes + npuc_max(choice->transfer_bytes, before->transfer_bytes));
    }
    return most_bytes;
}

static int64_t top_of(const npuc_npu_block *blocks, size_t count)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes = npuc_max(bytes, blocks[i].offset + blocks[i].size_bytes);
    return bytes;
}

static void adopt_offsets(npuc_npu_schedule *schedule, int region, const npuc_npu_block *blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        schedule->homes[blocks[i].buffer->index].offset = blocks[i].offset;
    schedule->memory_bytes[npuc_npu_memory_of(region)] = (uint64_t)top_of(blocks, count);
}

/* Unless there is room for all transfers above the buffers, those are packed again around room for each. */
static npuc_status place_region(npuc_npu_schedule *schedule, const npuc_npu_block *all, int region,
                                int64_t goal_bytes, npuc_error *err)
{
    size_t all_count = schedule->network->buffers.count, count = 0;
    npuc_npu_block *blocks =
        NPUC_NEW(schedule->arena, npuc_npu_block, all_count + 2 * schedule->grouping.count);
    if (blocks == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < all_count; i++)
        if (schedule->homes[i].region == region)
            blocks[count++] = all[i];
    NPUC_TRY(npuc_npu_pack(blocks, count, goal_bytes, err));
    adopt_offsets(schedule, region, blocks, count);

    int64_t room_bytes = goal_bytes - top_of(blocks, count);
    size_t with_reserves = count;
    if (room_bytes < 0 || add_reserves(schedule, blocks, &with_reserves) <= room_bytes)
        return NPUC_OK;
    NPUC_TRY(npuc_npu_pack(blocks, with_reserves, goal_bytes, err));
    if (top_of(blocks, count) <= goal_bytes)
        adopt_offsets(schedule, region, blocks, count);
    return NPUC_OK;
}

npuc_status npuc_npu_place_buffers(npuc_npu_schedule *schedule, int64_t sram_bytes, npuc_error *err)
{
    const npuc_npu_network *network = schedule->network;
    npuc_npu_block *blocks = NPUC_NEW(schedule->arena, npuc_npu_block, network->buffers.count);
    schedule->homes = NPUC_NEW(schedule->arena, npuc_npu_home, network->buffers.count);
    schedule->layer_choices = NPUC_NEW(schedule->arena, const npuc_npu_choice *, network->layers.count);
    if (blocks == NULL || schedule->homes == NULL || schedule->layer_choices == NULL)
        return npuc_out_of_memory(err);
    const npuc_npu_choice *choices = schedule->grouping.items;
    for (size_t i = 0; i < schedule->grouping.count; i++)
        for (int layer = choices[i].group->first; layer < choices[i].group->end; layer++)
            schedule->layer_choices[layer] = &choices[i];
    describe_buffers(schedule, blocks);
    for (size_t i = 0; i < schedule->grouping.count; i++)
        describe_group(schedule, choices[i].group, blocks);
    if (!network->target->arena_in_sram)
        NPUC_TRY(place_region(schedule, blocks, NPUC_REGION_ARENA, INT64_MAX, err));
    return place_region(schedule, blocks, npuc_npu_sram_region(network), sram_bytes, err);
}
