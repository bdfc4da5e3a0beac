#include "runtime/core/execute.h"

static npuc_fault check_area(const char *name, npuc_area area, uint64_t wanted_bytes)
{
    if (area.size_bytes < wanted_bytes)
        return (npuc_fault){NPUC_FAULT_TOO_SMALL, name, area.size_bytes, wanted_bytes};
    if ((uintptr_t)area.data % NPUC_ARTIFACT_ALIGNMENT != 0)
        return (npuc_fault){NPUC_FAULT_MISALIGNED, name, .wanted = NPUC_ARTIFACT_ALIGNMENT};
    return (npuc_fault){NPUC_FAULT_NONE};
}

static npuc_fault check_machine(const npuc_artifact *artifact, const npuc_machine *machine)
{
    const npuc_artifact_info *info = &artifact->info;
    if (artifact->code.size > 0 && !npuc_cpu_level_includes(machine->cpu_level, info->cpu_level))
        return (npuc_fault){NPUC_FAULT_WRONG_CPU, .found = machine->cpu_level, .wanted = info->cpu_level};
    size_t alignment = npuc_code_alignment(info->cpu_level);
    if (artifact->code.size > 0 && (uintptr_t)machine->code % alignment != 0)
        return (npuc_fault){NPUC_FAULT_MISALIGNED, "the code", .wanted = alignment};

    uint32_t npu = machine->run_npu != NULL ? machine->npu_config_word : 0;
    if (artifact->payloads.size > 0 && npu != info->npu_config_word)
        return (npuc_fault){NPUC_FAULT_WRONG_NPU, .found = npu, .wanted = info->npu_config_word};

    npuc_fault fault = check_area("the arena", machine->arena, info->arena_bytes + NPUC_ARTIFACT_SLACK_BYTES);
    if (fault.kind == NPUC_FAULT_NONE)
        fault = check_area("the fast memory", machine->fast, info->fast_bytes);
    if (fault.kind == NPUC_FAULT_NONE)
        fault = check_area("the scratch memory", machine->scratch, info->scratch_bytes);
    return fault;
}

static void run_cpu_step(const npuc_artifact *artifact, const npuc_machine *machine, const npuc_step *step,
                         size_t index)
{
    /* The entry of a Thumb function already has its lowest bit set. */
    npuc_cpu_job job = {.step = index,
                        .kernel = (npuc_compiled_kernel *)((uintptr_t)machine->code + step->entry),
                        .work_items = step->work_items,
                        .min_items_per_task = step->min_items_per_task};
    for (size_t i = 0; i < step->arg_count; i++) {
        bool in_arena = step->args[i].space == NPUC_SPACE_ARENA;
        job.args[i] =
            (in_arena ? machine->arena.data : (uint8_t *)artifact->cpu_constants.data) + step->args[i].offset;
    }
    if (machine->run_cpu != NULL)
        machine->run_cpu(machine->user, &job);
    else
        npuc_cpu_job_run(&job, machine->scratch.data, 0, job.work_items);
}

static bool run_npu_step(const npuc_artifact *artifact, const npuc_machine *machine, const npuc_step *step,
                         size_t index)
{
    npuc_npu_job job = {
        .step = index,
        .payload = step->payload,
        .regions = {(uint8_t *)artifact->npu_constants.data, machine->arena.data, machine->fast.data},
        .region_bytes = {artifact->npu_constants.size, (size_t)artifact->info.arena_bytes,
                         (size_t)artifact->info.fast_bytes},
    };
    return machine->run_npu != NULL && machine->run_npu(machine->user, &job);
}

npuc_fault npuc_execute(const npuc_artifact *artifact, const npuc_machine *machine)
{
    npuc_fault fault = check_machine(artifact, machine);
    for (size_t i = 0; fault.kind == NPUC_FAULT_NONE && i < artifact->steps.count; i++) {
        npuc_step step = npuc_artifact_step_at(artifact, i);
        if (step.kind == NPUC_STEP_NPU && !run_npu_step(artifact, machine, &step, i))
            fault = (npuc_fault){NPUC_FAULT_DEVICE, step.name, .found = i};
        else if (step.kind == NPUC_STEP_CPU && step.work_items > 0)
            run_cpu_step(artifact, machine, &step, i);
    }
    return fault;
}
