#include "runtime/core/artifact.h"

#include "base/checked.h"
#include "runtime/core/checksum.h"
#include "runtime/core/format.h"

/* Beyond the 40 bits that any Ethos-U addresses, and far enough below 2^64 that sums of sizes cannot wrap. */
#define MAX_MEMORY_BYTES (UINT64_C(1) << 40)

static const npuc_fault no_fault = {NPUC_FAULT_NONE};

/* base/type.c has these too, but it needs the C library. */
static const uint8_t element_bytes[] = {
    [NPUC_F32] = 4, [NPUC_F64] = 8, [NPUC_F16] = 2,  [NPUC_BF16] = 2, [NPUC_I4] = 1,  [NPUC_U4] = 1,
    [NPUC_I8] = 1,  [NPUC_U8] = 1,  [NPUC_I16] = 2,  [NPUC_U16] = 2,  [NPUC_I32] = 4, [NPUC_U32] = 4,
    [NPUC_I64] = 8, [NPUC_U64] = 8, [NPUC_BOOL] = 1, [NPUC_I2] = 1,   [NPUC_U2] = 1,
};

static npuc_fault invalid(const char *what, size_t record)
{
    return (npuc_fault){NPUC_FAULT_INVALID, what, .found = record};
}

static const void *record_at(const npuc_artifact_table *table, size_t index)
{
    return table->records + index * table->record_bytes;
}

static const char *name_at(const npuc_artifact *artifact, uint32_t name)
{
    return (const char *)artifact->strings.data + name;
}

static bool starts_like_an_artifact(npuc_bytes file)
{
    for (size_t i = 0; i < file.size && i < sizeof NPUC_ARTIFACT_MAGIC - 1; i++)
        if (file.data[i] != (uint8_t)NPUC_ARTIFACT_MAGIC[i])
            return false;
    return true;
}

static npuc_fault check_envelope(npuc_bytes file)
{
    if (!starts_like_an_artifact(file))
        return (npuc_fault){NPUC_FAULT_FOREIGN};
    if (file.size < sizeof(npuc_stored_header))
        return (npuc_fault){NPUC_FAULT_TRUNCATED, .found = file.size, .wanted = sizeof(npuc_stored_header)};
    if ((uintptr_t)file.data % NPUC_ARTIFACT_ALIGNMENT != 0)
        return (npuc_fault){NPUC_FAULT_MISALIGNED, "the artifact", .wanted = NPUC_ARTIFACT_ALIGNMENT};

    const npuc_stored_header *header = (const void *)file.data;
    if (header->version > NPUC_ARTIFACT_VERSION)
        return (npuc_fault){NPUC_FAULT_NEWER, .found = header->version, .wanted = NPUC_ARTIFACT_VERSION};
    if (header->file_bytes != file.size)
        return (npuc_fault){file.size < header->file_bytes ? NPUC_FAULT_TRUNCATED : NPUC_FAULT_OVERLONG,
                            .found = file.size, .wanted = header->file_bytes};
    npuc_bytes covered = {file.data + NPUC_CHECKSUMMED_FROM, file.size - NPUC_CHECKSUMMED_FROM};
    if (npuc_checksum(&covered, 1) != header->checksum)
        return (npuc_fault){NPUC_FAULT_CHECKSUM};
    return no_fault;
}

/* Returns the part of the entry that is wrong, or NULL. */
static const char *check_section(const npuc_stored_section *section, size_t file_bytes)
{
    static const uint8_t least_record_bytes[NPUC_SECTION_KIND_COUNT] = {
        [NPUC_SECTION_INFO] = sizeof(npuc_stored_info),
        [NPUC_SECTION_INPUTS] = sizeof(npuc_stored_tensor),
        [NPUC_SECTION_OUTPUTS] = sizeof(npuc_stored_tensor),
        [NPUC_SECTION_LAYERS] = sizeof(npuc_stored_tensor),
        [NPUC_SECTION_STEPS] = sizeof(npuc_stored_step),
        [NPUC_SECTION_EXTENTS] = sizeof(npuc_stored_extent),
    };
    if (section->offset % NPUC_ARTIFACT_ALIGNMENT != 0 ||
        !npuc_range_fits(section->offset, section->size_bytes, file_bytes))
        return "the place of a section";
    bool has_slack = file_bytes - section->offset - section->size_bytes >= NPUC_ARTIFACT_SLACK_BYTES;
    if (section->kind == NPUC_SECTION_CPU_CONSTANTS && !has_slack)
        return "the slack after a section";

    size_t least = least_record_bytes[section->kind], size = section->record_bytes;
    bool fits =
        least == 0 ? size == 1
                   : size >= least && size % sizeof(uint64_t) == 0 && (size_t)section->size_bytes % size == 0;
    return fits ? NULL : "the record size of a section";
}

static npuc_fault find_sections(npuc_bytes file, npuc_artifact_table sections[NPUC_SECTION_KIND_COUNT])
{
    const npuc_stored_header *header = (const void *)file.data;
    const npuc_stored_section *entries = (const void *)(header + 1);
    if (header->version == 0 || header->section_count > (file.size - sizeof *header) / sizeof *entries)
        return invalid("the header", 0);

    /* An absent section is empty, but a kernel may still read the slack at its address. */
    for (size_t kind = 0; kind < NPUC_SECTION_KIND_COUNT; kind++)
        sections[kind] = (npuc_artifact_table){.records = file.data};
    for (size_t i = 0; i < header->section_count; i++) {
        const npuc_stored_section *entry = &entries[i];
        if (entry->kind >= NPUC_SECTION_KIND_COUNT)
            continue;
        if (sections[entry->kind].record_bytes != 0)
            return invalid("the kind of a section", i);
        const char *wrong = check_section(entry, file.size);
        if (wrong != NULL)
            return invalid(wrong, i);
        sections[entry->kind] = (npuc_artifact_table){
            file.data + entry->offset, (size_t)entry->size_bytes / entry->record_bytes, entry->record_bytes};
    }
    return no_fault;
}

static npuc_ethos_timing read_timing(const npuc_stored_info *info)
{
    npuc_ethos_timing timing = {.clock_hz = info->clock_hz};
    for (size_t i = 0; i < NPUC_ETHOS_PORT_COUNT; i++) {
        const npuc_stored_port *port = &info->ports[i];
        timing.ports[i] =
            (npuc_ethos_port){port->bytes_per_cycle, port->read_latency_cycles, port->write_latency_cycles,
                              port->burst_bytes,     port->max_reads,           port->max_writes};
    }
    for (size_t region = 0; region < NPUC_ETHOS_REGION_COUNT; region++)
        timing.region_port[region] = (int)(info->region_ports >> region & 1);
    return timing;
}

/* The cycle model divides by these. */
static bool is_usable_timing(const npuc_ethos_timing *timing)
{
    for (size_t i = 0; i < NPUC_ETHOS_PORT_COUNT; i++) {
        const npuc_ethos_port *port = &timing->ports[i];
        if (!(port->bytes_per_cycle > 0) || port->burst_bytes <= 0 || port->read_latency_cycles < 0 ||
            port->write_latency_cycles < 0 || port->max_reads < 0 || port->max_writes < 0)
            return false;
    }
    return timing->clock_hz > 0;
}

static npuc_fault read_info(npuc_artifact *artifact, const npuc_artifact_table *section)
{
    /* With a zero at the end of the strings, any offset into them is a whole text. */
    if (artifact->strings.size == 0 || artifact->strings.data[artifact->strings.size - 1] != 0)
        return invalid("the end of the strings", 0);
    if (section->count != 1)
        return invalid("the number of model records", 0);
    const npuc_stored_info *info = record_at(section, 0);
    if (info->target_name >= artifact->strings.size)
        return invalid("the name of the target", 0);
    if (info->cpu_level >= NPUC_CPU_LEVEL_COUNT)
        return invalid("the CPU level", 0);
    if (info->arena_bytes > MAX_MEMORY_BYTES || info->fast_bytes > MAX_MEMORY_BYTES)
        return invalid("the size of a memory", 0);
    artifact->info = (npuc_artifact_info){
        .target = name_at(artifact, info->target_name),
        .npu_config_word = info->npu_config_word,
        .timing = read_timing(info),
        .arena_in_sram = info->arena_in_sram != 0,
        .cpu_level = (npuc_cpu_level)info->cpu_level,
        .arena_bytes = info->arena_bytes,
        .fast_bytes = info->fast_bytes,
        .scratch_bytes = info->scratch_bytes,
    };
    return no_fault;
}

/* False if the type is not one that npuc makes. Empty dimensions do not excuse the size of the others. */
static bool measure_tensor(const npuc_stored_tensor *tensor, size_t *out_bytes)
{
    if (tensor->dtype >= sizeof element_bytes || tensor->rank > NPUC_MAX_RANK)
        return false;
    int32_t elements = 1;
    bool is_empty = false;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] == 0)
            is_empty = true;
        else if (!npuc_checked_mul(elements, tensor->dims[axis], &elements))
            return false;
    }
    return npuc_checked_mul(is_empty ? 0 : (size_t)elements, (size_t)element_bytes[tensor->dtype], out_bytes);
}

static const char *check_tensor(const npuc_artifact *artifact, const npuc_stored_tensor *tensor)
{
    size_t size_bytes;
    if (tensor->name >= artifact->strings.size)
        return "the name of a tensor";
    if (!measure_tensor(tensor, &size_bytes))
        return "the type of a tensor";
    if (!npuc_range_fits(tensor->offset, size_bytes, artifact->info.arena_bytes) ||
        (size_t)tensor->offset % element_bytes[tensor->dtype] != 0)
        return "the place of a tensor";
    return NULL;
}

static const char *check_npu_step(const npuc_artifact *artifact, const npuc_stored_step *step)
{
    if (step->offset % NPUC_PAYLOAD_ALIGNMENT != 0 ||
        !npuc_range_fits(step->offset, step->size_bytes, artifact->payloads.size))
        return "the payload of a step";
    return is_usable_timing(&artifact->info.timing) ? NULL : "the NPU timing for a step";
}

static const char *check_cpu_step(const npuc_artifact *artifact, const npuc_stored_step *step)
{
    if (step->offset >= artifact->code.size || step->offset > UINT32_MAX)
        return "the entry point of a step";
    if (step->arg_count > NPUC_STEP_MAX_ARGS)
        return "the argument count of a step";
    const uint64_t space_bytes[] = {[NPUC_SPACE_ARENA] = artifact->info.arena_bytes,
                                    [NPUC_SPACE_CONSTANTS] = artifact->cpu_constants.size};
    for (size_t i = 0; i < step->arg_count; i++)
        if (step->arg_spaces[i] > NPUC_SPACE_CONSTANTS ||
            step->arg_offsets[i] > space_bytes[step->arg_spaces[i]])
            return "an argument of a step";
    return NULL;
}

static const char *check_step(const npuc_artifact *artifact, const npuc_stored_step *step)
{
    if (step->name >= artifact->strings.size)
        return "the name of a step";
    if (step->kind == NPUC_STEP_NPU)
        return check_npu_step(artifact, step);
    return step->kind == NPUC_STEP_CPU ? check_cpu_step(artifact, step) : "the kind of a step";
}

static bool is_valid_extent(const npuc_artifact *artifact, const npuc_stored_extent *extent)
{
    const npuc_artifact_table *outputs = &artifact->tensors[NPUC_ROLE_OUTPUT];
    return extent->output < outputs->count &&
           extent->axis < ((const npuc_stored_tensor *)record_at(outputs, extent->output))->rank &&
           npuc_range_fits(extent->offset, sizeof(int64_t), artifact->info.arena_bytes);
}

static npuc_fault check_records(const npuc_artifact *artifact)
{
    for (size_t role = 0; role < NPUC_ROLE_COUNT; role++) {
        for (size_t i = 0; i < artifact->tensors[role].count; i++) {
            const char *wrong = check_tensor(artifact, record_at(&artifact->tensors[role], i));
            if (wrong != NULL)
                return invalid(wrong, i);
        }
    }
    for (size_t i = 0; i < artifact->steps.count; i++) {
        const char *wrong = check_step(artifact, record_at(&artifact->steps, i));
        if (wrong != NULL)
            return invalid(wrong, i);
    }
    for (size_t i = 0; i < artifact->extents.count; i++)
        if (!is_valid_extent(artifact, record_at(&artifact->extents, i)))
            return invalid("the extent of an output", i);
    return no_fault;
}

static npuc_bytes bytes_of(npuc_artifact_table section)
{
    return (npuc_bytes){section.records, section.count};
}

npuc_fault npuc_artifact_load(npuc_bytes file, npuc_artifact *out_artifact)
{
    npuc_artifact_table sections[NPUC_SECTION_KIND_COUNT];
    npuc_fault fault = check_envelope(file);
    if (fault.kind == NPUC_FAULT_NONE)
        fault = find_sections(file, sections);
    if (fault.kind != NPUC_FAULT_NONE)
        return fault;

    npuc_artifact artifact = {
        .file = file,
        .tensors = {sections[NPUC_SECTION_INPUTS], sections[NPUC_SECTION_OUTPUTS],
                    sections[NPUC_SECTION_LAYERS]},
        .steps = sections[NPUC_SECTION_STEPS],
        .extents = sections[NPUC_SECTION_EXTENTS],
        .npu_constants = bytes_of(sections[NPUC_SECTION_NPU_CONSTANTS]),
        .cpu_constants = bytes_of(sections[NPUC_SECTION_CPU_CONSTANTS]),
        .code = bytes_of(sections[NPUC_SECTION_CODE]),
        .report = bytes_of(sections[NPUC_SECTION_REPORT]),
        .strings = bytes_of(sections[NPUC_SECTION_STRINGS]),
        .payloads = bytes_of(sections[NPUC_SECTION_PAYLOADS]),
    };
    fault = read_info(&artifact, &sections[NPUC_SECTION_INFO]);
    if (fault.kind == NPUC_FAULT_NONE)
        fault = check_records(&artifact);
    if (fault.kind == NPUC_FAULT_NONE)
        *out_artifact = artifact;
    return fault;
}

npuc_artifact_tensor npuc_artifact_tensor_at(const npuc_artifact *artifact, npuc_tensor_role role,
                                             size_t index)
{
    const npuc_stored_tensor *stored = record_at(&artifact->tensors[role], index);
    npuc_artifact_tensor tensor = {
        .info = {.name = name_at(artifact, stored->name),
                 .type = {.dtype = (npuc_dtype)stored->dtype, .rank = (int32_t)stored->rank},
                 .scale = stored->scale,
                 .zero_point = stored->zero_point},
        .offset = stored->offset,
        .tag = stored->tag,
    };
    for (uint32_t axis = 0; axis < stored->rank; axis++)
        tensor.info.type.dims[axis] = stored->dims[axis];
    measure_tensor(stored, &tensor.info.size_bytes);
    return tensor;
}

npuc_step npuc_artifact_step_at(const npuc_artifact *artifact, size_t index)
{
    const npuc_stored_step *stored = record_at(&artifact->steps, index);
    npuc_step step = {.kind = (npuc_step_kind)stored->kind, .name = name_at(artifact, stored->name)};
    if (step.kind == NPUC_STEP_NPU) {
        step.payload = (npuc_bytes){artifact->payloads.data + stored->offset, (size_t)stored->size_bytes};
        return step;
    }
    step.entry = (uint32_t)stored->offset;
    step.work_items = stored->work_items;
    step.min_items_per_task = stored->min_items_per_task;
    step.arg_count = stored->arg_count;
    for (size_t i = 0; i < step.arg_count; i++)
        step.args[i] = (npuc_step_arg){(npuc_step_space)stored->arg_spaces[i], stored->arg_offsets[i]};
    return step;
}

npuc_artifact_extent npuc_artifact_extent_at(const npuc_artifact *artifact, size_t index)
{
    const npuc_stored_extent *stored = record_at(&artifact->extents, index);
    return (npuc_artifact_extent){stored->output, stored->axis, stored->offset};
}

npuc_tensor_info npuc_artifact_output_after_run(const npuc_artifact *artifact, size_t index,
                                                const uint8_t *arena)
{
    npuc_artifact_extent extent = npuc_artifact_extent_at(artifact, index);
    npuc_tensor_info info = npuc_artifact_tensor_at(artifact, NPUC_ROLE_OUTPUT, extent.output).info;
    int64_t capacity = info.type.dims[extent.axis];
    int64_t size = npuc_clamp((int64_t)npuc_load_u64(arena + extent.offset), 0, capacity);
    info.type.dims[extent.axis] = size;
    info.size_bytes = size == 0 ? 0 : info.size_bytes / (size_t)capacity * (size_t)size;
    return info;
}
