/* Turns a schedule into commands. Kernel operations and DMAs are two queues that run side by side, each in
 * order; a wait is written only where one needs the result or the memory of the other. */
#include "backend-npu/commands.h"
#include "backend-npu/hazards.h"
#include "backend-npu/schedule.h"
#include "base/checked.h"

enum {
    IN_FLIGHT = 2, /* Neither queue holds more: starting another operation waits for the oldest. */
    TABLE_SLOTS = NPUC_ETHOS_TABLE_BYTES / NPUC_ETHOS_TABLE_SLOT_BYTES,
};

typedef struct resident_table {
    int64_t offset; /* in the constant region */
    int size_bytes; /* 0 if no table starts in this slot */
} resident_table;

typedef struct emitter {
    const npuc_npu_schedule *schedule;
    npuc_npu_writer writer;
    /* The newest first. Those within the counts may still be running. */
    npuc_ethos_kernel kernels[IN_FLIGHT];
    npuc_ethos_dma dmas[IN_FLIGHT];
    int kernels_in_flight, dmas_in_flight;
    resident_table tables[TABLE_SLOTS];
    int next_table_slot;
} emitter;

static void start_dma(emitter *e, const npuc_ethos_dma *dma)
{
    npuc_npu_prepare_dma(&e->writer, dma);
    for (int age = 0; age < e->kernels_in_flight; age++)
        if (npuc_npu_conflicts(e->schedule->config, &e->kernels[age], dma)) {
            npuc_npu_write_command(&e->writer, NPUC_ETHOS_OP_KERNEL_WAIT, age);
            e->kernels_in_flight = age;
        }
    npuc_npu_write_command(&e->writer, NPUC_ETHOS_OP_DMA_START, 0);
    e->dmas[1] = e->dmas[0];
    e->dmas[0] = *dma;
    e->dmas_in_flight = (int)npuc_min(e->dmas_in_flight + 1, e->schedule->config->dmas_in_flight);
}

static void start_kernel(emitter *e, npuc_ethos_kernel *kernel, size_t index)
{
    const npuc_ethos_config *config = e->schedule->config;
    kernel->block_dependency = npuc_npu_block_dependency(config, kernel, index > 0 ? &e->kernels[0] : NULL,
                                                         index > 1 ? &e->kernels[1] : NULL);
    npuc_npu_prepare_kernel(&e->writer, kernel);
    for (int age = 0; age < e->dmas_in_flight; age++)
        if (npuc_npu_conflicts(config, kernel, &e->dmas[age])) {
            npuc_npu_write_command(&e->writer, NPUC_ETHOS_OP_DMA_WAIT, age);
            e->dmas_in_flight = age;
        }
    npuc_npu_write_command(&e->writer, kernel->code, kernel->mode);
    e->kernels[1] = e->kernels[0];
    e->kernels[0] = *kernel;
    e->kernels_in_flight = (int)npuc_min(e->kernels_in_flight + 1, IN_FLIGHT);
}

static int table_address(const emitter *e, int slot)
{
    return npuc_ethos_table_address(e->schedule->config) + slot * NPUC_ETHOS_TABLE_SLOT_BYTES;
}

/* Forgets the tables that have a byte in these slots. */
static void evict_tables(emitter *e, int first, int count)
{
    for (int slot = 0; slot < first + count; slot++)
        if (slot + e->tables[slot].size_bytes / NPUC_ETHOS_TABLE_SLOT_BYTES > first)
            e->tables[slot].size_bytes = 0;
}

/* Slots are taken in turn, so that a table seldom replaces one that a running operation reads. */
static int load_table(emitter *e, resident_table table)
{
    for (int slot = 0; slot < TABLE_SLOTS; slot++)
        if (e->tables[slot].offset == table.offset && e->tables[slot].size_bytes == table.size_bytes)
            return slot;

    int count = table.size_bytes / NPUC_ETHOS_TABLE_SLOT_BYTES;
    int slot = (int)npuc_round_up(e->next_table_slot, count) % TABLE_SLOTS;
    evict_tables(e, slot, count);
    e->tables[slot] = table;
    e->next_table_slot = slot + count;
    start_dma(e, &(npuc_ethos_dma){.source = {NPUC_NPU_CONSTANT_REGION, table.offset, table.size_bytes},
                                   .destination = {0, table_address(e, slot), table.size_bytes},
                                   .to_shram = true});
    return slot;
}

static void fetch_weights(emitter *e, const npuc_npu_step *step)
{
    npuc_npu_span weights = step->weights.all;
    start_dma(
        e, &(npuc_ethos_dma){
               .source = {NPUC_NPU_CONSTANT_REGION, weights.offset, weights.size},
               .destination = {npuc_npu_region_of(step->buffer), (int64_t)step->buffer->offset, weights.size},
           });
}

static void emit_step(emitter *e, size_t index)
{
    const npuc_npu_step *step = &e->schedule->steps.items[index];
    npuc_ethos_kernel kernel = npuc_npu_step_kernel(e->schedule, step);
    npuc_ethos_activation *activation = &kernel.activation;
    if (activation->function == NPUC_ETHOS_FUNCTION_TABLE) {
        activation->table_slot = load_table(e, (resident_table){step->table_offset, activation->table_bytes});
        activation->table_address = table_address(e, activation->table_slot);
    } else if (npuc_ethos_shares_table_banks(e->schedule->config)) {
        evict_tables(e, 0, TABLE_SLOTS);
    }
    if (step->prefetch != NULL)
        fetch_weights(e, step->prefetch);
    start_kernel(e, &kernel, index);
}

npuc_status npuc_npu_emit(const npuc_npu_schedule *schedule, npuc_buffer *payload, npuc_error *err)
{
    const npuc_ethos_config *config = schedule->config;
    emitter e = {.schedule = schedule, .writer = {.config = config}};
    if (config->product == NPUC_ETHOS_U65)
        npuc_npu_write_command(&e.writer, NPUC_ETHOS_PARALLEL_MODE, config->cores - 1);
    for (size_t i = 0; i < schedule->steps.count; i++)
        emit_step(&e, i);
    npuc_npu_write_command(&e.writer, NPUC_ETHOS_OP_STOP, NPUC_ETHOS_STOP_MASK);

    npuc_status status = npuc_buffer_status(&e.writer.words, err);
    if (status == NPUC_OK)
        status = npuc_ethos_payload_write(&(npuc_ethos_stream){config, npuc_buffer_bytes(&e.writer.words)},
                                          payload, err);
    npuc_buffer_release(&e.writer.words);
    return status;
}
