#include "pipeline/epcontext.h"

#include <string.h>

#include "frontend/onnx_context.h"
#include "pipeline/variants.h"
#include "runtime/model.h"

#define MAGIC "NPUCCTX1"
enum {
    MAGIC_BYTES = sizeof MAGIC - 1
};

static void put_section(npuc_buffer *out, npuc_bytes contents)
{
    uint64_t size = contents.size;
    npuc_buffer_append(out, &size, sizeof size);
    npuc_buffer_append(out, contents.data, contents.size);
}

static bool take_section(npuc_bytes *rest, npuc_bytes *out_contents)
{
    if (rest->size < sizeof(uint64_t) || npuc_load_u64(rest->data) > rest->size - sizeof(uint64_t))
        return false;
    *out_contents = (npuc_bytes){rest->data + sizeof(uint64_t), (size_t)npuc_load_u64(rest->data)};
    *rest = (npuc_bytes){out_contents->data + out_contents->size,
                         rest->size - sizeof(uint64_t) - out_contents->size};
    return true;
}

npuc_status npuc_epcontext_pack(npuc_job *job, const npuc_model *model, npuc_bytes rest, npuc_buffer *out,
                                npuc_error *err)
{
    npuc_buffer_append(out, MAGIC, MAGIC_BYTES);
    put_section(out, rest);
    put_section(out, npuc_model_artifact(model)->file);

    npuc_cpu_level levels[NPUC_CPU_LEVEL_COUNT];
    size_t count = job != NULL && npuc_model_cpu(model) != NULL ? npuc_job_travel_levels(job, levels) : 0;
    for (size_t i = 0; i < count; i++) {
        if (levels[i] == npuc_model_artifact(model)->info.cpu_level)
            continue;
        npuc_compilation *other;
        NPUC_TRY(npuc_job_compile_again(job, levels[i], &other, err));
        put_section(out, npuc_model_artifact(other->stored.model)->file);
        npuc_compilation_destroy(other);
    }
    return npuc_buffer_status(out, err);
}

static npuc_status fail_damaged(npuc_error *err)
{
    npuc_error_set(err, NPUC_BAD_ARTIFACT, "the compiled model is damaged, or from another version of npuc");
    return npuc_error_hint(err, "export it again");
}

/* How well a model suits this machine: more is better, and 0 does not run. */
static int fitness(const npuc_model *model)
{
    npuc_error ignored;
    if (model == NULL)
        return -1;
    return npuc_model_check_host(model, &ignored) == NPUC_OK
               ? 1 + (int)npuc_model_artifact(model)->info.cpu_level
               : 0;
}

static npuc_status open_best(npuc_bytes sections, npuc_stored *stored, npuc_error *err)
{
    for (npuc_bytes artifact; take_section(&sections, &artifact);) {
        npuc_model *model;
        NPUC_TRY(npuc_model_open_parts(&artifact, 1, &model, err));
        bool is_better = fitness(model) > fitness(stored->model);
        npuc_model_close(is_better ? stored->model : model);
        stored->model = is_better ? model : stored->model;
    }
    if (sections.size > 0 || stored->model == NULL)
        return fail_damaged(err);
    NPUC_TRY(npuc_model_check_host(stored->model, err));
    return npuc_json_parse("its report", npuc_model_artifact(stored->model)->report, &stored->report, err);
}

npuc_status npuc_epcontext_unpack(npuc_bytes bundle, npuc_stored *out_stored, npuc_bytes *out_rest,
                                  npuc_error *err)
{
    if (bundle.size < MAGIC_BYTES || memcmp(bundle.data, MAGIC, MAGIC_BYTES) != 0)
        return fail_damaged(err);
    npuc_bytes sections = {bundle.data + MAGIC_BYTES, bundle.size - MAGIC_BYTES};
    if (!take_section(&sections, out_rest))
        return fail_damaged(err);
    npuc_stored stored = {0};
    npuc_status status = open_best(sections, &stored, err);
    if (status == NPUC_OK)
        *out_stored = stored;
    else
        npuc_stored_close(&stored);
    return status;
}

static bool list_tensors(npuc_arena *arena, const npuc_model *model,
                         const npuc_tensor_info *(*tensor_at)(const npuc_model *, size_t),
                         npuc_bound_inputs *list)
{
    for (const npuc_tensor_info *tensor; (tensor = tensor_at(model, list->count)) != NULL;) {
        npuc_bound_input *place = NPUC_PUSH(arena, list);
        if (place == NULL)
            return false;
        *place = (npuc_bound_input){tensor->name, tensor->type};
    }
    return true;
}

npuc_status npuc_epcontext_export(npuc_job *job, const npuc_model *model, npuc_buffer *out, npuc_error *err)
{
    npuc_arena arena = {0};
    npuc_buffer bundle = {0};
    npuc_bound_inputs inputs = {0}, outputs = {0};
    npuc_status status = list_tensors(&arena, model, npuc_model_input, &inputs) &&
                                 list_tensors(&arena, model, npuc_model_output, &outputs)
                             ? npuc_epcontext_pack(job, model, (npuc_bytes){0}, &bundle, err)
                             : npuc_out_of_memory(err);
    for (size_t i = 0; status == NPUC_OK && i < outputs.count; i++)
        if (npuc_model_output_varying_axis(model, i) >= 0)
            outputs.items[i].type.dims[npuc_model_output_varying_axis(model, i)] = -1;
    if (status == NPUC_OK)
        status = npuc_onnx_write_context(NPUC_EPCONTEXT_SOURCE, npuc_buffer_bytes(&bundle), &inputs, &outputs,
                                         out, err);
    npuc_buffer_release(&bundle);
    npuc_arena_release(&arena);
    return status;
}
