/* run_guarded MODEL FOLDER TUNING CODE: runs a model's CPU kernels where a stray access cannot go unnoticed,
 * which no sanitizer does for generated code. Reads FOLDER/input_<i>.npy, writes FOLDER/output_<i>.npy, and
 * prints the name of each kernel that it calls.
 *
 * Tiles and packing are those of the level TUNING and instructions those of the level CODE, so that the
 * templates are tested in the form that they take on a CPU which is not at hand. */
#define _DEFAULT_SOURCE /* MAP_ANONYMOUS */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "backend-cpu/backend.h"
#include "backend-cpu/generate.h"
#include "base/checked.h"
#include "base/file.h"
#include "formats/npy.h"
#include "frontend/onnx.h"
#include "ir/passes/passes.h"
#include "runtime/code.h"
#include "runtime/core/execute.h"

enum {
    GUARD_BYTES = 1 << 16,
    SLACK_BYTES = 64, /* Kernels may read this far past a tensor. */
    GARBAGE = 0xA7
};

typedef struct session {
    npuc_arena arena;
    const char *folder;
    npuc_onnx *model;
    npuc_graph *graph;
    npuc_storage *storage;
    npuc_cpu_program program;
    npuc_cpu_image image;
    npuc_bytes code;
    uint8_t *constants;
} session;

/* Memory full of garbage, which ends where an inaccessible page begins. It lasts until the process ends. */
static uint8_t *map_guarded(size_t size)
{
    size_t usable = (size_t)npuc_round_up((int64_t)size, GUARD_BYTES);
    uint8_t *start =
        mmap(NULL, usable + 2 * (size_t)GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + GUARD_BYTES, usable, PROT_READ | PROT_WRITE) != 0)
        abort();
    memset(start + GUARD_BYTES, GARBAGE, usable);
    return start + GUARD_BYTES + usable - size;
}

/* Each slot has a mapping of its own, and its offset is the address. */
static uint8_t *slot_memory(const npuc_slot *slot)
{
    return (uint8_t *)(uintptr_t)slot->offset;
}

static npuc_status import(session *s, const char *path, npuc_error *err)
{
    npuc_bound_inputs inputs;
    NPUC_TRY(npuc_onnx_open(path, &s->model, err));
    NPUC_TRY(npuc_onnx_bind_inputs(s->model, NULL, 0, NULL, &inputs, err));
    NPUC_TRY(npuc_onnx_import(s->model, &inputs, NULL, &s->graph, err));
    for (const npuc_pass *const *pass = npuc_passes_standard(); *pass != NULL; pass++)
        if (!(*pass)->for_integer_npu)
            NPUC_TRY(npuc_pass_run(*pass, NULL, s->graph, NULL, err));
    return NPUC_OK;
}

static npuc_status lower(session *s, npuc_error *err)
{
    npuc_subgraph all = {.device = NPUC_DEVICE_CPU};
    all.nodes.items = NPUC_NEW(&s->arena, npuc_node *, s->graph->id_limit);
    s->storage = npuc_storage_create(&s->arena, s->graph, false);
    if (all.nodes.items == NULL || s->storage == NULL)
        return npuc_out_of_memory(err);
    NPUC_EACH_NODE (node, s->graph)
        if (npuc_node_is_work(node))
            all.nodes.items[all.nodes.count++] = node;
    npuc_storage_begin(s->storage, &all);
    NPUC_TRY(npuc_cpu_lower_subgraph(&s->program, &all, s->storage, err));
    npuc_storage_end(s->storage);

    npuc_slot_list slots = npuc_storage_finish(s->storage);
    for (size_t i = 0; i < slots.count; i++)
        slots.items[i]->offset = (uintptr_t)map_guarded(slots.items[i]->size_bytes + SLACK_BYTES);
    s->constants = map_guarded(s->program.constants.size + SLACK_BYTES);
    if (s->program.constants.size > 0)
        memcpy(s->constants, s->program.constants.data, s->program.constants.size);
    return NPUC_OK;
}

static npuc_status read_input(session *s, size_t index, npuc_error *err)
{
    const npuc_node *input = s->graph->inputs.items[index];
    npuc_file file;
    npuc_array array;
    NPUC_TRY(npuc_file_open(npuc_arena_printf(&s->arena, "%s/input_%zu.npy", s->folder, index), &file, err));
    npuc_status status = npuc_npy_parse(&s->arena, file.bytes, &array, err);
    if (status == NPUC_OK)
        memcpy(slot_memory(npuc_storage_of(s->storage, input)), array.data, npuc_type_bytes(&input->type));
    npuc_file_close(&file);
    return status;
}

static npuc_status write_output(session *s, size_t index, npuc_error *err)
{
    const npuc_node *output = s->graph->outputs.items[index];
    npuc_npy_header header = npuc_npy_make_header(&output->type);
    npuc_bytes parts[] = {{header.data, header.size},
                          {slot_memory(npuc_storage_of(s->storage, output)), npuc_type_bytes(&output->type)}};
    return npuc_file_write_parts(npuc_arena_printf(&s->arena, "%s/output_%zu.npy", s->folder, index), parts,
                                 NPUC_COUNT(parts), err);
}

static bool slack_is_untouched(const npuc_slot *slot)
{
    for (size_t i = 0; i < SLACK_BYTES; i++)
        if (slot_memory(slot)[slot->size_bytes + i] != GARBAGE)
            return false;
    return true;
}

/* The items are done last first, in pieces of one, two, three and so on, each with fresh garbage as its
 * scratch memory. So a piece that writes into the next one's result, or counts on an earlier one's scratch,
 * is seen. */
static npuc_status run_call(const session *s, const npuc_cpu_call *call, npuc_error *err)
{
    const npuc_kernel_spec *spec = &s->program.kernels.items[call->kernel];
    npuc_cpu_job job = {
        .kernel = (npuc_compiled_kernel *)((uintptr_t)s->code.data + s->image.entries[call->kernel])};
    for (size_t i = 0; i < call->arg_count; i++)
        job.args[i] = (call->args[i].slot != NULL ? slot_memory(call->args[i].slot) : s->constants) +
                      call->args[i].offset;

    puts(spec->name);
    fflush(stdout);
    size_t scratch_bytes = (size_t)npuc_round_up(spec->scratch_bytes, 64);
    uint8_t *scratch = map_guarded(scratch_bytes);
    for (uint32_t end = call->work_items, piece = 1; end > 0; piece++) {
        uint32_t begin = end > piece ? end - piece : 0;
        memset(scratch, GARBAGE, scratch_bytes);
        npuc_cpu_job_run(&job, scratch, begin, end);
        end = begin;
    }
    if (!slack_is_untouched(call->args[call->arg_count - 1].slot))
        return npuc_fail(err, NPUC_INTERNAL, "kernel '%s' wrote past its result", spec->name);
    return NPUC_OK;
}

static npuc_status run(session *s, char **arguments, npuc_error *err)
{
    npuc_cpu_level code_level;
    s->folder = arguments[1];
    NPUC_TRY(npuc_cpu_level_parse(arguments[2], &s->program.level, err));
    NPUC_TRY(npuc_cpu_level_parse(arguments[3], &code_level, err));
    NPUC_TRY(import(s, arguments[0], err));
    NPUC_TRY(lower(s, err));
    NPUC_TRY(npuc_cpu_generate(&s->arena, code_level, s->program.kernels.items, s->program.kernels.count,
                               &s->image, err));
    NPUC_TRY(npuc_code_map(s->image.code, &s->code, err));

    for (size_t i = 0; i < s->graph->inputs.count; i++)
        NPUC_TRY(read_input(s, i, err));
    for (size_t i = 0; i < s->program.calls.count; i++)
        NPUC_TRY(run_call(s, &s->program.calls.items[i], err));
    for (size_t i = 0; i < s->graph->outputs.count; i++)
        NPUC_TRY(write_output(s, i, err));
    return NPUC_OK;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    session s = {.program.arena = &s.arena};
    npuc_error err;
    npuc_status status = run(&s, argv + 1, &err);
    if (status != NPUC_OK)
        fprintf(stderr, "%s\n", err.message);
    npuc_cpu_program_release(&s.program);
    npuc_graph_destroy(s.graph);
    npuc_onnx_close(s.model);
    npuc_arena_release(&s.arena);
    return status != NPUC_OK;
}
