/* SHRAM holds a few tables at a time. Its slots are taken in turn, so that a table replaces the one that was
 * loaded longest ago, and can itself be loaded long before it is needed. */
#include "backend-npu/schedule/schedule.h"
#include "base/checked.h"

enum {
    SLOT_BYTES = NPUC_ETHOS_TABLE_SLOT_BYTES,
    SLOTS = NPUC_ETHOS_TABLE_BYTES / SLOT_BYTES,
};

typedef struct shram {
    npuc_npu_transfer *owners[SLOTS]; /* the newest load that wrote each slot */
    int next_slot;
    size_t earliest_step;
} shram;

static npuc_npu_transfer *find_table(const shram *tables, npuc_ethos_range source)
{
    int count = (int)(source.size / SLOT_BYTES);
    for (int first = 0; first < SLOTS; first += count) {
        npuc_npu_transfer *load = tables->owners[first];
        bool is_whole =
            load != NULL && load->dma.source.offset == source.offset && load->dma.source.size == source.size;
        for (int slot = first; is_whole && slot < first + count; slot++)
            is_whole = tables->owners[slot] == load;
        if (is_whole)
            return load;
    }
    return NULL;
}

static void take_slots(shram *tables, const npuc_ethos_config *config, npuc_npu_transfer *load)
{
    int64_t bytes = load->dma.source.size;
    int count = (int)(bytes / SLOT_BYTES), first = (int)npuc_round_up(tables->next_slot, count) % SLOTS;
    load->dma.destination =
        (npuc_ethos_range){0, npuc_ethos_table_address(config) + first * SLOT_BYTES, bytes};
    for (int slot = first; slot < first + count; slot++) {
        if (tables->owners[slot] != NULL && tables->owners[slot]->last_step >= tables->earliest_step)
            tables->earliest_step = tables->owners[slot]->last_step + 1;
        tables->owners[slot] = load;
    }
    load->earliest_step = tables->earliest_step;
    tables->next_slot = first + count;
}

npuc_status npuc_npu_list_table_loads(npuc_npu_schedule *schedule, npuc_npu_step_range steps,
                                      npuc_npu_transfer_list *loads, npuc_error *err)
{
    const npuc_ethos_config *config = schedule->network->target->npu;
    shram tables = {0};
    for (size_t i = steps.first; i < steps.end; i++) {
        npuc_npu_step *step = &schedule->steps.items[i];
        if (step->piece->table.data == NULL) {
            if (npuc_ethos_shares_table_banks(config))
                tables = (shram){.earliest_step = i + 1};
            continue;
        }
        npuc_ethos_range source = {NPUC_REGION_CONSTANTS, step->layer->table_offset,
                                   step->piece->table.size_bytes};
        step->table = find_table(&tables, source);
        if (step->table == NULL) {
            step->table = NPUC_NEW(schedule->arena, npuc_npu_transfer, 1);
            npuc_npu_transfer **entry = step->table == NULL ? NULL : NPUC_PUSH(schedule->arena, loads);
            if (entry == NULL)
                return npuc_out_of_memory(err);
            *step->table = (npuc_npu_transfer){.dma = {source, .to_shram = true}, .first_step = i};
            take_slots(&tables, config, step->table);
            *entry = step->table;
        }
        step->table->last_step = i;
    }
    return NPUC_OK;
}
