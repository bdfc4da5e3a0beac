#define _DEFAULT_SOURCE /* madvise */
#include "runtime/model_state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/checked.h"
#include "runtime/code.h"
#include "runtime/fault.h"

static const npuc_artifact_tensor *read_tensors(npuc_model *model, npuc_tensor_role role)
{
    size_t count = model->artifact.tensors[role].count;
    npuc_artifact_tensor *tensors = NPUC_NEW(&model->arena, npuc_artifact_tensor, count);
    for (size_t i = 0; tensors != NULL && i < count; i++)
        tensors[i] = npuc_artifact_tensor_at(&model->artifact, role, i);
    return tensors;
}

static npuc_status load(npuc_model *model, npuc_bytes bytes, npuc_error *err)
{
    NPUC_TRY(npuc_file_refuse_pointer(bytes, NPUC_BAD_ARTIFACT, err));
    NPUC_TRY(npuc_fault_explain(npuc_artifact_load(bytes, &model->artifact), err));
    model->inputs = read_tensors(model, NPUC_ROLE_INPUT);
    model->outputs = read_tensors(model, NPUC_ROLE_OUTPUT);
    model->simulation = npuc_simulation_create(&model->artifact);
    model->hardware = NPUC_NEW(&model->arena, npuc_shared_device, 1);
    if (model->hardware != NULL)
        pthread_mutex_init(&model->hardware->lock, NULL);
    if (model->inputs == NULL || model->outputs == NULL || model->simulation == NULL ||
        model->hardware == NULL)
        return npuc_out_of_memory(err);
    if (!npuc_cpu_level_runs_on_host(model->artifact.info.cpu_level))
        return NPUC_OK;
    return npuc_code_map(model->artifact.code, &model->code, err);
}

/* Takes over what `owner` holds, whether or not it succeeds. */
static npuc_status open_bytes(npuc_model owner, npuc_bytes bytes, const char *name, npuc_model **out_model,
                              npuc_error *err)
{
    npuc_model *model = malloc(sizeof *model);
    if (model == NULL) {
        npuc_file_close(&owner.file);
        free(owner.copy);
        return npuc_out_of_memory(err);
    }
    *model = owner;
    model->name = npuc_arena_strdup(&model->arena, name);
    if ((model->name != NULL ? load(model, bytes, err) : npuc_out_of_memory(err)) != NPUC_OK) {
        npuc_model_close(model);
        return npuc_error_prefix(err, "%s", name);
    }
    *out_model = model;
    return NPUC_OK;
}

npuc_status npuc_model_open_file(const char *path, npuc_model **out_model, npuc_error *err)
{
    npuc_file file;
    NPUC_TRY(npuc_file_open(path, &file, err));
    return open_bytes((npuc_model){.file = file}, file.bytes, path, out_model, err);
}

#define NAME_IN_MEMORY "compiled model"

/* Filling small pages would take twice as long as the copying. */
static void *allocate_copy(size_t size)
{
    const size_t huge_page_bytes = 2 << 20;
    bool is_large = size >= 4 * huge_page_bytes;
    void *copy;
    if (posix_memalign(&copy, is_large ? huge_page_bytes : NPUC_ARTIFACT_ALIGNMENT, size > 0 ? size : 1) != 0)
        return NULL;
    if (is_large)
        madvise(copy, size - size % huge_page_bytes, MADV_HUGEPAGE); /* only advice, so it may fail */
    return copy;
}

npuc_status npuc_model_open_parts(const npuc_bytes *parts, size_t part_count, npuc_model **out_model,
                                  npuc_error *err)
{
    size_t size = 0;
    for (size_t i = 0; i < part_count; i++)
        if (!npuc_checked_add(size, parts[i].size, &size))
            return npuc_out_of_memory(err);
    void *copy = allocate_copy(size);
    if (copy == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0, offset = 0; i < part_count; offset += parts[i++].size)
        if (parts[i].size > 0)
            memcpy((uint8_t *)copy + offset, parts[i].data, parts[i].size);
    return open_bytes((npuc_model){.copy = copy}, (npuc_bytes){copy, size}, NAME_IN_MEMORY, out_model, err);
}

npuc_status npuc_model_open_memory(const void *data, size_t size_bytes, npuc_model **out_model,
                                   npuc_error *err)
{
    npuc_bytes bytes = {data, size_bytes};
    if (data == NULL && size_bytes > 0)
        return npuc_fail(err, NPUC_BAD_ARGUMENT, NAME_IN_MEMORY ": the data is NULL");
    if ((uintptr_t)data % NPUC_ARTIFACT_ALIGNMENT != 0)
        return npuc_model_open_parts(&bytes, 1, out_model, err);
    return open_bytes((npuc_model){0}, bytes, NAME_IN_MEMORY, out_model, err);
}

void npuc_model_close(npuc_model *model)
{
    if (model == NULL)
        return;
    if (model->hardware != NULL) {
        npuc_device_close(model->hardware->device);
        pthread_mutex_destroy(&model->hardware->lock);
    }
    npuc_simulation_destroy(model->simulation);
    npuc_code_unmap(model->code);
    npuc_arena_release(&model->arena);
    npuc_file_close(&model->file);
    free(model->copy);
    free(model);
}

size_t npuc_model_input_count(const npuc_model *model)
{
    return model->artifact.tensors[NPUC_ROLE_INPUT].count;
}

size_t npuc_model_output_count(const npuc_model *model)
{
    return model->artifact.tensors[NPUC_ROLE_OUTPUT].count;
}

const npuc_tensor_info *npuc_model_input(const npuc_model *model, size_t index)
{
    return index < npuc_model_input_count(model) ? &model->inputs[index].info : NULL;
}

const npuc_tensor_info *npuc_model_output(const npuc_model *model, size_t index)
{
    return index < npuc_model_output_count(model) ? &model->outputs[index].info : NULL;
}

int npuc_model_output_varying_axis(const npuc_model *model, size_t index)
{
    for (size_t i = 0; i < model->artifact.extents.count; i++) {
        npuc_artifact_extent extent = npuc_artifact_extent_at(&model->artifact, i);
        if (extent.output == index)
            return (int)extent.axis;
    }
    return -1;
}

const char *npuc_model_target(const npuc_model *model)
{
    return model->artifact.info.target;
}

const char *npuc_model_cpu(const npuc_model *model)
{
    return model->artifact.code.size > 0 ? npuc_cpu_level_name(model->artifact.info.cpu_level) : NULL;
}

const npuc_artifact *npuc_model_artifact(const npuc_model *model)
{
    return &model->artifact;
}

npuc_status npuc_model_check_host(const npuc_model *model, npuc_error *err)
{
    npuc_cpu_level level = model->artifact.info.cpu_level;
    if (model->artifact.code.size == 0 || npuc_cpu_level_runs_on_host(level))
        return NPUC_OK;
    npuc_fault fault = {NPUC_FAULT_WRONG_CPU, .found = npuc_cpu_level_host(), .wanted = level};
    return npuc_fault_explain(fault, err) == NPUC_OK ? NPUC_OK : npuc_error_prefix(err, "%s", model->name);
}
