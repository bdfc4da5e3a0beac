#include "pipeline/dump.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "pipeline/sample_files.h"
#include "runtime/core/checksum.h"
#include "runtime/core/format.h"
#include "runtime/device.h"
#include "runtime/model.h"

enum {
    MAX_FILE_NAME_LENGTH = 120
};

/* The data is NULL if there is none. Loading has checked the table of sections, but not this entry. */
static npuc_bytes find_section(npuc_bytes file)
{
    const npuc_stored_header *header = (const void *)file.data;
    const npuc_stored_section *sections = (const void *)(header + 1);
    for (size_t i = 0; i < header->section_count; i++)
        if (sections[i].kind == NPUC_SECTION_DUMP && sections[i].offset % NPUC_ARTIFACT_ALIGNMENT == 0 &&
            npuc_range_fits(sections[i].offset, sections[i].size_bytes, file.size))
            return (npuc_bytes){file.data + sections[i].offset, (size_t)sections[i].size_bytes};
    return (npuc_bytes){0};
}

/* Whether the walk stays inside the result, and takes no more elements than the layer has. */
static bool is_in_bounds(const npuc_dump_layer *layer)
{
    const npuc_stored_dump *stored = layer->stored;
    int64_t channel_count = (int64_t)stored->channel_count;
    if (channel_count <= 0)
        return false;
    int64_t count = npuc_type_elements(&layer->type), last = 0, held = 0;
    for (size_t axis = 0; count > 0 && axis < stored->view_rank; axis++) {
        if (stored->shape[axis] < 1 || stored->shape[axis] > count || stored->strides[axis] < 0 ||
            stored->strides[axis] > count || last >= count)
            return false;
        last += (stored->shape[axis] - 1) * stored->strides[axis];
    }
    const int64_t *channels = (const void *)(stored + 1);
    for (size_t i = 0; i < stored->channel_count; i++)
        held += channels[i] == NPUC_CHANNEL_HELD;
    uint64_t taken = (uint64_t)(npuc_ceil_div(count, channel_count) * held);
    return count == 0 ||
           (last < count && taken * npuc_dtype_size(layer->type.dtype) <= layer->kept.info.size_bytes);
}

static bool read_layer(const npuc_artifact *artifact, npuc_bytes rest, npuc_dump_layer *layer)
{
    const npuc_stored_dump *stored = layer->stored = (const void *)rest.data;
    if (rest.size < sizeof *stored ||
        stored->channel_count > (rest.size - sizeof *stored) / sizeof(int64_t) ||
        stored->rank > NPUC_MAX_RANK || stored->view_rank > NPUC_MAX_RANK ||
        stored->layer >= artifact->tensors[NPUC_ROLE_LAYER].count ||
        stored->name[sizeof stored->name - 1] != '\0' || stored->node[sizeof stored->node - 1] != '\0' ||
        stored->op[sizeof stored->op - 1] != '\0')
        return false;
    layer->kept = npuc_artifact_tensor_at(artifact, NPUC_ROLE_LAYER, stored->layer);
    layer->type = (npuc_type){.dtype = (npuc_dtype)stored->dtype, .rank = (int)stored->rank};
    for (size_t axis = 0; axis < stored->rank; axis++)
        layer->type.dims[axis] = stored->dims[axis];
    return npuc_type_is_valid(&layer->type) && is_in_bounds(layer);
}

npuc_status npuc_dump_open(npuc_arena *arena, const npuc_model *model, npuc_dump *out_dump, npuc_error *err)
{
    const npuc_artifact *artifact = npuc_model_artifact(model);
    npuc_bytes rest = find_section(artifact->file);
    *out_dump = (npuc_dump){model};
    if (rest.size < sizeof(uint64_t)) {
        npuc_error_set(err, NPUC_BAD_ARGUMENT,
                       "--dump needs a source model, or a build that keeps its layers");
        return npuc_error_hint(err, "make one with `npuc compile MODEL --keep-layers -o FILE.npuc`");
    }
    out_dump->source_checksum = npuc_load_u64(rest.data);
    rest = (npuc_bytes){rest.data + sizeof(uint64_t), rest.size - sizeof(uint64_t)};
    for (size_t number = 0; rest.size > 0; number++) {
        npuc_dump_layer *layer = NPUC_PUSH(arena, &out_dump->layers);
        if (layer == NULL)
            return npuc_out_of_memory(err);
        if (!read_layer(artifact, rest, layer))
            return npuc_fail(err, NPUC_BAD_ARTIFACT, "damaged: the description of layer %zu is not valid",
                             number);
        /* A tensor's name is the model author's text, and must not become a path. */
        char plain[MAX_FILE_NAME_LENGTH + 1];
        npuc_copy_plain(plain, sizeof plain, layer->stored->name, "-.");
        layer->file_name = npuc_arena_printf(arena, "%04zu-%s.npy", number, plain);
        if (layer->file_name == NULL)
            return npuc_out_of_memory(err);
        size_t size = sizeof *layer->stored + (size_t)layer->stored->channel_count * sizeof(int64_t);
        rest = (npuc_bytes){rest.data + size, rest.size - size};
    }
    return NPUC_OK;
}

void *npuc_dump_restore(npuc_arena *arena, const npuc_dump_layer *layer, npuc_context *context)
{
    const npuc_stored_dump *stored = layer->stored;
    const int64_t *channels = (const void *)(stored + 1);
    /* One copy reads a device's uncached memory much faster than an element at a time. */
    const uint8_t *next =
        npuc_arena_copy(arena, npuc_context_arena(context) + layer->kept.offset, layer->kept.info.size_bytes);
    uint8_t *elements = next == NULL ? NULL : npuc_arena_alloc(arena, npuc_type_bytes(&layer->type), 1);
    size_t size = npuc_dtype_size(layer->type.dtype);
    int64_t position[NPUC_MAX_RANK] = {0}, place = 0;
    for (int64_t i = 0, count = npuc_type_elements(&layer->type); elements != NULL && i < count; i++) {
        int64_t channel = channels[(uint64_t)i % stored->channel_count];
        if (channel == NPUC_CHANNEL_HELD) {
            memcpy(elements + (size_t)place * size, next, size);
            next += size;
        } else if (channel != NPUC_CHANNEL_LOST) {
            npuc_element_set_integer(elements, layer->type.dtype, place, channel);
        }
        for (int axis = (int)stored->view_rank - 1; axis >= 0; axis--) {
            place += stored->strides[axis];
            if (++position[axis] < stored->shape[axis])
                break;
            place -= stored->strides[axis] * stored->shape[axis];
            position[axis] = 0;
        }
    }
    return elements;
}

npuc_dump_stamp npuc_dump_stamp_of(const npuc_dump *dump)
{
    char target[64];
    npuc_copy_plain(target, sizeof target, npuc_model_target(dump->model), "-.");
    npuc_dump_stamp stamp;
    snprintf(stamp.text, sizeof stamp.text,
             "model %016" PRIx64 ", target %s, %zu layers, NPU constants %016" PRIx64, dump->source_checksum,
             target, dump->layers.count, npuc_checksum(&npuc_model_artifact(dump->model)->npu_constants, 1));
    return stamp;
}

static npuc_status write_build(npuc_arena *scratch, const npuc_dump *dump, const npuc_context *context,
                               const char *folder, size_t sample_count, npuc_error *err)
{
    const char *cpu = npuc_model_cpu(dump->model), *device = npuc_context_device(context);
    if (device == NULL)
        device = npuc_context_is_simulated(context) ? "simulator" : "none";
    const char *path = npuc_arena_printf(scratch, "%s/build.txt", folder);
    const char *text =
        npuc_arena_printf(scratch, "%s\nCPU: %s\nNPU: %s" NPUC_DUMP_SAMPLES_LABEL "%zu\n",
                          npuc_dump_stamp_of(dump).text, cpu != NULL ? cpu : "none", device, sample_count);
    if (path == NULL || text == NULL)
        return npuc_out_of_memory(err);
    return npuc_file_write(path, (npuc_bytes){(const uint8_t *)text, strlen(text)}, err);
}

npuc_status npuc_dump_write(npuc_arena *scratch, const npuc_dump *dump, npuc_context *context,
                            const void *const *inputs, const char *folder, size_t sample, npuc_error *err)
{
    const char *own = npuc_arena_printf(scratch, "%s/%zu", folder, sample);
    NPUC_TRY(own == NULL ? npuc_out_of_memory(err) : npuc_folder_create(own, err));
    NPUC_TRY(write_build(scratch, dump, context, folder, sample + 1, err));
    for (size_t i = 0; i < npuc_model_input_count(dump->model); i++)
        NPUC_TRY(npuc_array_write(npuc_arena_printf(scratch, "%s/input-%zu.npy", own, i),
                                  &npuc_model_input(dump->model, i)->type, inputs[i], err));
    npuc_status status = NPUC_OK;
    for (size_t i = 0; status == NPUC_OK && i < dump->layers.count; i++) {
        const npuc_dump_layer *layer = &dump->layers.items[i];
        npuc_arena arena = {0};
        const void *elements = npuc_dump_restore(&arena, layer, context);
        status = elements == NULL
                     ? npuc_out_of_memory(err)
                     : npuc_array_write(npuc_arena_printf(&arena, "%s/%s", own, layer->file_name),
                                        &layer->type, elements, err);
        npuc_arena_release(&arena);
    }
    return status;
}
