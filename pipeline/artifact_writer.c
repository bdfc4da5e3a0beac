#include "pipeline/artifact_writer.h"

#include <assert.h>
#include <string.h>

#include "base/checked.h"
#include "base/type.h"
#include "pipeline/dump.h"
#include "runtime/core/checksum.h"
#include "runtime/core/format.h"

typedef struct file_head {
    npuc_stored_header header;
    npuc_stored_section sections[NPUC_SECTION_KIND_COUNT + 1]; /* The last is the dump's, if there is one. */
} file_head;

/* Running out of memory is remembered, and checked once at the end. */
typedef struct artifact_writer {
    npuc_arena *arena;
    file_head *head;
    NPUC_LIST(npuc_bytes) parts;
    NPUC_LIST(char) strings;
    uint64_t size_bytes;
    bool failed;
} artifact_writer;

static const uint8_t zeros[NPUC_ARTIFACT_ALIGNMENT];
_Static_assert(sizeof zeros >= NPUC_ARTIFACT_SLACK_BYTES, "the slack is one part");

static void append(artifact_writer *writer, const void *data, size_t size)
{
    if (size == 0)
        return;
    npuc_bytes *part = NPUC_PUSH(writer->arena, &writer->parts);
    writer->failed |= part == NULL;
    if (part != NULL)
        *part = (npuc_bytes){data, size};
    writer->size_bytes += size;
}

static void align(artifact_writer *writer, size_t alignment)
{
    append(writer, zeros, (size_t)(-writer->size_bytes % alignment));
}

static npuc_stored_section *add_section(artifact_writer *writer, npuc_section_kind kind, const void *records,
                                        size_t count, size_t record_bytes)
{
    align(writer, NPUC_ARTIFACT_ALIGNMENT);
    npuc_stored_section *section = &writer->head->sections[kind];
    *section = (npuc_stored_section){kind, (uint32_t)record_bytes, writer->size_bytes, count * record_bytes};
    append(writer, records, count * record_bytes);
    return section;
}

static void add_bytes(artifact_writer *writer, npuc_section_kind kind, npuc_bytes bytes)
{
    add_section(writer, kind, bytes.data, bytes.size, 1);
}

/* A new section of zeroed records, for the caller to fill; NULL when memory runs out. */
static void *add_records(artifact_writer *writer, npuc_section_kind kind, size_t count, size_t record_bytes)
{
    void *records = npuc_arena_alloc(writer->arena, count, record_bytes);
    writer->failed |= records == NULL;
    add_section(writer, kind, records, count, record_bytes);
    return records;
}

static uint32_t add_name(artifact_writer *writer, const char *name)
{
    uint32_t offset = (uint32_t)writer->strings.count;
    const char *next = name != NULL ? name : "";
    do {
        char *letter = NPUC_PUSH(writer->arena, &writer->strings);
        writer->failed |= letter == NULL;
        if (letter != NULL)
            *letter = *next;
    } while (*next++ != '\0');
    return offset;
}

static void store_timing(const npuc_ethos_timing *timing, npuc_stored_info *stored)
{
    stored->clock_hz = timing->clock_hz;
    for (size_t i = 0; i < NPUC_ETHOS_PORT_COUNT; i++) {
        const npuc_ethos_port *port = &timing->ports[i];
        stored->ports[i] =
            (npuc_stored_port){port->bytes_per_cycle, port->read_latency_cycles, port->write_latency_cycles,
                               port->burst_bytes,     port->max_reads,           port->max_writes};
    }
    for (size_t region = 0; region < NPUC_ETHOS_REGION_COUNT; region++)
        stored->region_ports |= (uint32_t)(timing->region_port[region] != 0) << region;
}

static void add_info(artifact_writer *writer, const npuc_artifact_info *info)
{
    npuc_stored_info *stored = add_records(writer, NPUC_SECTION_INFO, 1, sizeof *stored);
    if (stored == NULL)
        return;
    *stored = (npuc_stored_info){
        .target_name = add_name(writer, info->target),
        .cpu_level = info->cpu_level,
        .npu_config_word = info->npu_config_word,
        .arena_in_sram = info->arena_in_sram,
        .arena_bytes = info->arena_bytes,
        .fast_bytes = info->fast_bytes,
        .scratch_bytes = info->scratch_bytes,
    };
    store_timing(&info->timing, stored);
}

static void add_tensors(artifact_writer *writer, npuc_section_kind kind, const npuc_artifact_tensor *tensors,
                        size_t count)
{
    npuc_stored_tensor *stored = add_records(writer, kind, count, sizeof *stored);
    for (size_t i = 0; stored != NULL && i < count; i++) {
        const npuc_tensor_info *info = &tensors[i].info;
        assert(npuc_type_is_valid(&info->type));
        stored[i] = (npuc_stored_tensor){.name = add_name(writer, info->name),
                                         .tag = tensors[i].tag,
                                         .dtype = info->type.dtype,
                                         .rank = (uint32_t)info->type.rank,
                                         .offset = tensors[i].offset,
                                         .scale = info->scale,
                                         .zero_point = info->zero_point};
        for (int axis = 0; axis < info->type.rank; axis++)
            stored[i].dims[axis] = (uint32_t)info->type.dims[axis];
    }
}

static void add_extents(artifact_writer *writer, const npuc_artifact_extent *extents, size_t count)
{
    npuc_stored_extent *stored = add_records(writer, NPUC_SECTION_EXTENTS, count, sizeof *stored);
    for (size_t i = 0; stored != NULL && i < count; i++)
        stored[i] = (npuc_stored_extent){extents[i].output, extents[i].axis, extents[i].offset};
}

static void store_call(const npuc_step *step, npuc_stored_step *stored)
{
    assert(step->arg_count <= NPUC_STEP_MAX_ARGS);
    stored->offset = step->entry;
    stored->work_items = step->work_items;
    stored->min_items_per_task = step->min_items_per_task;
    stored->arg_count = (uint32_t)step->arg_count;
    for (size_t i = 0; i < step->arg_count; i++) {
        stored->arg_spaces[i] = (uint8_t)step->args[i].space;
        stored->arg_offsets[i] = step->args[i].offset;
    }
}

static void add_steps(artifact_writer *writer, const npuc_step *steps, size_t count)
{
    npuc_stored_step *stored = add_records(writer, NPUC_SECTION_STEPS, count, sizeof *stored);
    npuc_stored_section *payloads = add_section(writer, NPUC_SECTION_PAYLOADS, NULL, 0, 1);
    for (size_t i = 0; stored != NULL && i < count; i++) {
        stored[i] = (npuc_stored_step){.kind = steps[i].kind, .name = add_name(writer, steps[i].name)};
        if (steps[i].kind == NPUC_STEP_CPU) {
            store_call(&steps[i], &stored[i]);
            continue;
        }
        align(writer, NPUC_PAYLOAD_ALIGNMENT);
        stored[i].offset = writer->size_bytes - payloads->offset;
        stored[i].size_bytes = steps[i].payload.size;
        append(writer, steps[i].payload.data, steps[i].payload.size);
    }
    payloads->size_bytes = writer->size_bytes - payloads->offset;
}

static void seal(artifact_writer *writer, uint32_t section_count)
{
    npuc_stored_header *header = &writer->head->header;
    /* A reader that skipped the extents would take an output's spare capacity for results. */
    *header =
        (npuc_stored_header){.version = writer->head->sections[NPUC_SECTION_EXTENTS].size_bytes > 0 ? 2 : 1,
                             .section_count = section_count,
                             .file_bytes = writer->size_bytes};
    memcpy(header->magic, NPUC_ARTIFACT_MAGIC, sizeof header->magic);
    header->checksum = npuc_checksum(writer->parts.items + 1, writer->parts.count - 1);
}

npuc_status npuc_artifact_write(npuc_arena *arena, const npuc_artifact_description *description,
                                npuc_artifact_parts *out_parts, npuc_error *err)
{
    artifact_writer writer = {.arena = arena, .head = NPUC_NEW(arena, file_head, 1)};
    if (writer.head == NULL)
        return npuc_out_of_memory(err);
    uint32_t section_count = NPUC_SECTION_KIND_COUNT + (description->dump.data != NULL);
    /* The first part is what the checksum leaves out. */
    append(&writer, writer.head, NPUC_CHECKSUMMED_FROM);
    append(&writer, (uint8_t *)writer.head + NPUC_CHECKSUMMED_FROM,
           sizeof(npuc_stored_header) - NPUC_CHECKSUMMED_FROM + section_count * sizeof(npuc_stored_section));

    add_info(&writer, &description->info);
    for (int role = 0; role < NPUC_ROLE_COUNT; role++)
        add_tensors(&writer, NPUC_SECTION_INPUTS + role, description->tensors[role].items,
                    description->tensors[role].count);
    add_extents(&writer, description->extents, description->extent_count);
    add_steps(&writer, description->steps, description->step_count);
    add_section(&writer, NPUC_SECTION_STRINGS, writer.strings.items, writer.strings.count, 1);
    add_bytes(&writer, NPUC_SECTION_CODE, description->code);
    add_bytes(&writer, NPUC_SECTION_NPU_CONSTANTS, description->npu_constants);
    add_bytes(&writer, NPUC_SECTION_CPU_CONSTANTS, description->cpu_constants);
    append(&writer, zeros, NPUC_ARTIFACT_SLACK_BYTES);
    add_bytes(&writer, NPUC_SECTION_REPORT, description->report);
    if (description->dump.data != NULL)
        add_section(&writer, NPUC_SECTION_KIND_COUNT, description->dump.data, description->dump.size, 1)
            ->kind = NPUC_SECTION_DUMP;
    if (writer.failed)
        return npuc_out_of_memory(err);

    seal(&writer, section_count);
    *out_parts = (npuc_artifact_parts){writer.parts.items, writer.parts.count, writer.size_bytes};
    return NPUC_OK;
}
