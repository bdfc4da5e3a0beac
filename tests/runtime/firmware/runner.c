/* Runs model.npuc on the freestanding core alone. inputs.bin and outputs.bin hold the tensors one after
 * another. The exit status is the kind of any fault. */
#include "platform.h"
#include "runtime/core/execute.h"

enum {
    MAX_FILE_BYTES = 32 << 20
};

/* Memory starts dirty, as it may in firmware. */
static npuc_area take(uint8_t **next, size_t size_bytes)
{
    npuc_area area = {__builtin_memset(*next, 0xA5, size_bytes), size_bytes};
    *next += size_bytes + -size_bytes % NPUC_ARTIFACT_ALIGNMENT;
    return area;
}

static npuc_bytes take_file(uint8_t **next, const char *path)
{
    npuc_bytes file = {*next, platform_read(path, *next, MAX_FILE_BYTES)};
    *next += file.size + -file.size % NPUC_ARTIFACT_ALIGNMENT;
    return file;
}

int run(void)
{
    uint8_t *next = platform_memory();
    npuc_artifact artifact;
    npuc_fault fault = npuc_artifact_load(take_file(&next, "model.npuc"), &artifact);
    if (fault.kind != NPUC_FAULT_NONE)
        return fault.kind;
    npuc_machine machine = {.cpu_level = RUNNER_LEVEL, .code = platform_code(artifact.code)};
    machine.arena = take(&next, artifact.info.arena_bytes + NPUC_ARTIFACT_SLACK_BYTES);
    machine.scratch = take(&next, artifact.info.scratch_bytes);

    const uint8_t *input = take_file(&next, "inputs.bin").data;
    for (size_t i = 0; i < artifact.tensors[NPUC_ROLE_INPUT].count; i++) {
        npuc_artifact_tensor tensor = npuc_artifact_tensor_at(&artifact, NPUC_ROLE_INPUT, i);
        __builtin_memcpy(machine.arena.data + tensor.offset, input, tensor.info.size_bytes);
        input += tensor.info.size_bytes;
    }
    fault = npuc_execute(&artifact, &machine);

    npuc_bytes outputs = {next, 0};
    for (size_t i = 0; i < artifact.tensors[NPUC_ROLE_OUTPUT].count; i++) {
        npuc_artifact_tensor tensor = npuc_artifact_tensor_at(&artifact, NPUC_ROLE_OUTPUT, i);
        __builtin_memcpy(next + outputs.size, machine.arena.data + tensor.offset, tensor.info.size_bytes);
        outputs.size += tensor.info.size_bytes;
    }
    platform_write("outputs.bin", outputs);
    return fault.kind;
}
