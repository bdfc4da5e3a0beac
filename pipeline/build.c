#include "pipeline/build.h"

#include "backend-cpu/generate.h"
#include "pipeline/artifact_writer.h"
#include "pipeline/dump_table.h"
#include "pipeline/report.h"
#include "runtime/model.h"

typedef NPUC_LIST(npuc_artifact_tensor) tensor_list;

typedef struct build {
    npuc_job *job;
    npuc_lowering lowering;
    npuc_npu_stream *streams;
    npuc_cpu_image image;
    tensor_list tensors[NPUC_ROLE_COUNT];
    NPUC_LIST(npuc_step) steps;
    npuc_buffer report;
} build;

static bool add_tensor(build *b, npuc_tensor_role role, const npuc_node *node, const npuc_grid *grid,
                       uint32_t tag)
{
    const npuc_slot *slot = npuc_storage_of(b->lowering.storage, node);
    npuc_artifact_tensor *tensor = slot == NULL ? NULL : NPUC_PUSH(&b->lowering.arena, &b->tensors[role]);
    if (tensor == NULL)
        return false;
    *tensor = (npuc_artifact_tensor){{node->name == NULL ? "" : node->name, node->type}, slot->offset, tag};
    if (grid != NULL && grid->count == 1) {
        tensor->info.scale = grid->scales[0];
        tensor->info.zero_point = grid->zero_points[0];
    }
    return true;
}

static bool list_tensors(build *b, bool keep_layers)
{
    const npuc_graph *graph = b->job->graph, *imported = b->job->imported;
    bool ok = true;
    for (size_t i = 0; ok && i < graph->inputs.count; i++)
        ok = add_tensor(b, NPUC_ROLE_INPUT, graph->inputs.items[i],
                        npuc_boundary_grid(imported->inputs.items[i]), 0);
    for (size_t i = 0; ok && i < npuc_graph_model_outputs(graph); i++)
        ok = add_tensor(b, NPUC_ROLE_OUTPUT, graph->outputs.items[i],
                        npuc_boundary_grid(imported->outputs.items[i]), 0);
    for (size_t i = 0; keep_layers && i < b->lowering.plan.subgraphs.count; i++) {
        const npuc_subgraph *subgraph = &b->lowering.plan.subgraphs.items[i];
        uint32_t device = subgraph->device == NPUC_DEVICE_NPU ? NPUC_LAYER_ON_NPU : 0;
        for (size_t j = 0; ok && j < subgraph->nodes.count; j++) {
            const npuc_node *node = subgraph->nodes.items[j];
            ok = add_tensor(b, NPUC_ROLE_LAYER, node, node->grid, node->id | device);
        }
    }
    return ok;
}

/* NULL when memory runs out. */
static const npuc_artifact_extent *list_extents(build *b)
{
    const npuc_graph *graph = b->job->graph;
    npuc_artifact_extent *extents = NPUC_NEW(&b->lowering.arena, npuc_artifact_extent, graph->extents.count);
    for (size_t i = 0; extents != NULL && i < graph->extents.count; i++) {
        const npuc_slot *slot =
            npuc_storage_of(b->lowering.storage, graph->outputs.items[npuc_graph_model_outputs(graph) + i]);
        if (slot == NULL)
            return NULL;
        npuc_extent extent = graph->extents.items[i];
        extents[i] = (npuc_artifact_extent){(uint32_t)extent.output, (uint32_t)extent.axis, slot->offset};
    }
    return extents;
}

static npuc_step cpu_step(const build *b, const npuc_cpu_call *call)
{
    npuc_step step = {
        .kind = NPUC_STEP_CPU,
        .name = b->lowering.cpu.kernels.items[call->kernel].name,
        .entry = b->image.entries[call->kernel],
        .work_items = call->work_items,
        .min_items_per_task = call->min_items_per_task,
        .arg_count = call->arg_count,
    };
    for (size_t i = 0; i < call->arg_count; i++) {
        const npuc_cpu_arg *arg = &call->args[i];
        step.args[i] = arg->slot == NULL ? (npuc_step_arg){NPUC_SPACE_CONSTANTS, arg->offset}
                                         : (npuc_step_arg){NPUC_SPACE_ARENA, arg->slot->offset + arg->offset};
    }
    return step;
}

static bool add_step(build *b, npuc_step step)
{
    npuc_step *place = NPUC_PUSH(&b->lowering.arena, &b->steps);
    if (place != NULL)
        *place = step;
    return place != NULL;
}

static bool list_steps(build *b)
{
    bool ok = true;
    for (size_t i = 0; ok && i < b->lowering.plan.subgraphs.count; i++) {
        const npuc_subgraph *subgraph = &b->lowering.plan.subgraphs.items[i];
        const npuc_lowered_subgraph *lowered = &b->lowering.subgraphs[i];
        if (subgraph->device == NPUC_DEVICE_NPU)
            ok = add_step(b, (npuc_step){NPUC_STEP_NPU, subgraph->name, b->streams[i].payload});
        for (size_t j = 0; ok && j < lowered->call_count; j++)
            ok = add_step(b, cpu_step(b, &b->lowering.cpu.calls.items[lowered->first_call + j]));
    }
    return ok;
}

static npuc_status assemble(build *b, bool keep_layers, npuc_model **out_model, npuc_error *err)
{
    const npuc_target *target = &b->job->settings.target;
    npuc_lowering *lowering = &b->lowering;
    npuc_artifact_description description = {
        .info = {.target = target->name,
                 .npu_config_word = target->npu == NULL ? 0 : target->npu->word,
                 .timing = target->timing,
                 .arena_in_sram = target->npu != NULL && target->arena_in_sram,
                 .cpu_level = lowering->cpu.level,
                 .arena_bytes = lowering->memory_bytes[NPUC_MEMORY_ARENA],
                 .fast_bytes = lowering->memory_bytes[NPUC_MEMORY_FAST],
                 .scratch_bytes = lowering->cpu.scratch_bytes},
        .extents = list_extents(b),
        .extent_count = b->job->graph->extents.count,
        .steps = b->steps.items,
        .step_count = b->steps.count,
        .npu_constants = npuc_buffer_bytes(&lowering->npu_constants),
        .cpu_constants = npuc_buffer_bytes(&lowering->cpu.constants),
        .code = b->image.code,
        .report = npuc_buffer_bytes(&b->report),
    };
    for (int role = 0; role < NPUC_ROLE_COUNT; role++) {
        description.tensors[role].items = b->tensors[role].items;
        description.tensors[role].count = b->tensors[role].count;
    }
    const tensor_list *layers = &b->tensors[NPUC_ROLE_LAYER];
    if (keep_layers)
        description.dump = npuc_dump_table_make(&lowering->arena, b->job, layers->items, layers->count);
    if (description.extents == NULL || (keep_layers && description.dump.data == NULL))
        return npuc_out_of_memory(err);
    npuc_artifact_parts parts;
    NPUC_TRY(npuc_artifact_write(&lowering->arena, &description, &parts, err));
    return npuc_model_open_parts(parts.items, parts.count, out_model, err);
}

static npuc_status finish(build *b, bool keep_layers, npuc_model **out_model, npuc_error *err)
{
    npuc_job *job = b->job;
    const npuc_cpu_program *cpu = &b->lowering.cpu;
    NPUC_TRY(npuc_streams_check(job, &b->lowering, &b->streams, err));
    npuc_job_lap(job, "npu-check");
    npuc_log_write(&job->options->log, NPUC_PROGRESS, "generating %zu CPU kernel(s) for %s",
                   cpu->kernels.count, npuc_cpu_level_name(cpu->level));
    NPUC_TRY(npuc_cpu_generate(&b->lowering.arena, cpu->level, cpu->kernels.items, cpu->kernels.count,
                               &b->image, err));
    npuc_job_lap(job, "cpu-codegen");

    npuc_report_write(job, &b->lowering, b->streams, b->image.code.size, &b->report);
    if (b->report.failed || !list_tensors(b, keep_layers) || !list_steps(b))
        return npuc_out_of_memory(err);
    NPUC_TRY(assemble(b, keep_layers, out_model, err));
    npuc_job_lap(job, "artifact");
    return NPUC_OK;
}

npuc_status npuc_build_model(npuc_job *job, npuc_cpu_level level, bool keep_layers, npuc_model **out_model,
                             npuc_error *err)
{
    NPUC_TRY(npuc_job_prepare(job, err));
    build b = {.job = job};
    npuc_status status = npuc_lower(job, level, keep_layers, &b.lowering, err);
    if (status == NPUC_OK && finish(&b, keep_layers, out_model, err) != NPUC_OK)
        status = npuc_error_prefix(err, "%s", job->path);
    npuc_buffer_release(&b.report);
    npuc_lowering_release(&b.lowering);
    return status;
}
