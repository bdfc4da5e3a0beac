/* A tensor's type, quantization and elements. */
#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "frontend/tflite/model.h"

npuc_bytes npuc_tflite_buffer(const npuc_tflite *model, size_t index)
{
    npuc_flat_table buffer = npuc_flat_table_at(model->buffers, index);
    uint64_t offset = npuc_flat_get_scalar(buffer, TFLITE_BUFFER_OFFSET, 8, 0);
    uint64_t size = npuc_flat_get_scalar(buffer, TFLITE_BUFFER_SIZE, 8, 0);
    /* An offset of 1 is the converter's placeholder. */
    if (offset <= 1) {
        npuc_flat_vector data = npuc_flat_get_vector(buffer, TFLITE_BUFFER_DATA, 1);
        return (npuc_bytes){data.items, data.count};
    }
    if (npuc_range_fits(offset, size, model->file.bytes.size))
        return (npuc_bytes){model->file.bytes.data + offset, (size_t)size};
    buffer.reader->damaged = true;
    return (npuc_bytes){0};
}

static bool exists(const npuc_tflite *model, int32_t index)
{
    return index >= 0 && (size_t)index < model->tensors.count;
}

const char *npuc_tflite_tensor_name(npuc_tflite *model, int32_t index)
{
    const char *name = "";
    if (exists(model, index))
        name = npuc_flat_get_string(npuc_flat_table_at(model->tensors, (size_t)index), TFLITE_TENSOR_NAME);
    if (*name == '\0')
        name = npuc_arena_printf(&model->arena, "tensor_%" PRId32, index);
    return name != NULL ? name : "tensor";
}

static npuc_status read_type(npuc_flat_table table, npuc_type *out_type, npuc_error *err)
{
    unsigned code = (unsigned)npuc_flat_get_scalar(table, TFLITE_TENSOR_TYPE, 1, 0);
    npuc_dtype dtype = code == NPUC_TFLITE_INT4 ? NPUC_I4 : NPUC_U4;
    if (code != NPUC_TFLITE_INT4 && code != NPUC_TFLITE_UINT4 && !npuc_tflite_type_to_dtype(code, &dtype))
        return npuc_fail(err, NPUC_UNSUPPORTED, "element type %u (%s) is not supported", code,
                         npuc_tflite_foreign_type_name(code));
    npuc_flat_vector shape = npuc_flat_get_vector(table, TFLITE_TENSOR_SHAPE, 4);
    int64_t dims[NPUC_MAX_RANK] = {0};
    for (size_t axis = 0; axis < shape.count && axis < NPUC_MAX_RANK; axis++)
        dims[axis] = npuc_flat_int_at(shape, axis);
    return npuc_type_make(dtype, dims, shape.count, out_type, err);
}

static npuc_status read_fields(npuc_tflite *model, npuc_tflite_tensor *tensor, npuc_error *err)
{
    NPUC_TRY(read_type(tensor->table, &tensor->type, err));
    if (npuc_flat_get_table(tensor->table, TFLITE_TENSOR_SPARSITY).position != 0) {
        npuc_error_set(err, NPUC_UNSUPPORTED, "is stored sparsely, which is not supported");
        return npuc_error_hint(err, "convert the model without Optimize.EXPERIMENTAL_SPARSITY");
    }
    if (npuc_flat_get_scalar(tensor->table, TFLITE_TENSOR_EXTERNAL_BUFFER, 4, 0) != 0) {
        npuc_error_set(err, NPUC_UNSUPPORTED, "is stored in another file, which is not supported");
        return npuc_error_hint(err, "convert the model with its weights in the .tflite file");
    }
    size_t buffer = (size_t)npuc_flat_get_scalar(tensor->table, TFLITE_TENSOR_BUFFER, 4, 0);
    if (buffer != 0 && buffer >= model->buffers.count)
        return npuc_fail(err, NPUC_BAD_MODEL, "is in buffer %zu, but the model has %zu buffers", buffer,
                         model->buffers.count);
    if (buffer != 0)
        tensor->data = npuc_tflite_buffer(model, buffer);
    tensor->is_variable = npuc_flat_get_scalar(tensor->table, TFLITE_TENSOR_IS_VARIABLE, 1, 0) != 0;
    return NPUC_OK;
}

npuc_status npuc_tflite_tensor_read(npuc_tflite *model, int32_t index, npuc_tflite_tensor *out_tensor,
                                    npuc_error *err)
{
    if (!exists(model, index))
        return npuc_fail(err, NPUC_BAD_MODEL, "refers to tensor %" PRId32 ", but the model has %zu tensors",
                         index, model->tensors.count);
    *out_tensor = (npuc_tflite_tensor){.name = npuc_tflite_tensor_name(model, index),
                                       .table = npuc_flat_table_at(model->tensors, (size_t)index)};
    npuc_status status = read_fields(model, out_tensor, err);
    if (status != NPUC_OK)
        npuc_error_prefix(err, "tensor '%s'", out_tensor->name);
    return status;
}

static npuc_status read_grid(npuc_arena *arena, const npuc_tflite_tensor *tensor, const npuc_grid **out_grid,
                             npuc_error *err)
{
    npuc_flat_table table = npuc_flat_get_table(tensor->table, TFLITE_TENSOR_QUANTIZATION);
    npuc_flat_vector scales = npuc_flat_get_vector(table, TFLITE_QUANTIZATION_SCALE, 4);
    npuc_flat_vector zeros = npuc_flat_get_vector(table, TFLITE_QUANTIZATION_ZERO_POINT, 8);
    if (npuc_flat_get_scalar(table, TFLITE_QUANTIZATION_DETAILS_TYPE, 1, 0) != 0)
        return npuc_fail(
            err, NPUC_UNSUPPORTED,
            "has blockwise or custom quantization; only per-tensor and per-channel are supported");
    /* Some converters write a scale of 0 for plain integers. */
    if (scales.count == 0 || (scales.count == 1 && npuc_flat_int_at(scales, 0) == 0))
        return NPUC_OK;
    if (zeros.count > 1 && zeros.count != scales.count)
        return npuc_fail(err, NPUC_BAD_MODEL, "has %zu scales, but %zu zero points", scales.count,
                         zeros.count);
    const float *aligned = npuc_arena_copy(arena, scales.items, scales.count * sizeof *aligned);
    int32_t *zero_points = NPUC_NEW(arena, int32_t, scales.count);
    if (aligned == NULL || zero_points == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; zeros.count > 0 && i < scales.count; i++) {
        int64_t zero = npuc_element_integer(zeros.items, NPUC_I64, zeros.count == 1 ? 0 : (int64_t)i);
        zero_points[i] = (int32_t)npuc_clamp(zero, INT32_MIN, INT32_MAX);
    }
    /* Old converters gave a vector the axis of the weights that it belongs to. */
    int32_t axis = (int32_t)npuc_flat_get_scalar(table, TFLITE_QUANTIZATION_DIMENSION, 4, 0);
    *out_grid = npuc_grid_per_channel(arena, tensor->type.dtype, tensor->type.rank == 1 ? 0 : axis,
                                      (int64_t)scales.count, aligned, zero_points);
    return *out_grid == NULL ? npuc_out_of_memory(err) : npuc_grid_check(*out_grid, &tensor->type, err);
}

const npuc_grid *npuc_tflite_tensor_grid(npuc_builder *builder, const npuc_tflite_tensor *tensor)
{
    const npuc_grid *grid = NULL;
    if (builder->status != NPUC_OK || tensor->type.dtype < NPUC_I4 || tensor->type.dtype > NPUC_I32)
        return NULL;
    if (npuc_builder_check(builder, read_grid(&builder->graph->arena, tensor, &grid, builder->err)))
        return grid;
    npuc_error_prefix(builder->err, "tensor '%s'", tensor->name);
    return NULL;
}

/* The file holds two to a byte, the low half first; the IR one. */
static const void *unpack_nibbles(npuc_builder *builder, const npuc_tflite_tensor *tensor, size_t count)
{
    uint8_t *elements = npuc_builder_alloc(builder, count, 1);
    unsigned sign = tensor->type.dtype == NPUC_I4 ? 8 : 0;
    for (size_t i = 0; elements != NULL && i < count; i++)
        elements[i] = (uint8_t)(((tensor->data.data[i / 2] >> i % 2 * 4 & 15u) ^ sign) - sign);
    return elements;
}

npuc_node *npuc_tflite_tensor_constant(npuc_builder *builder, const npuc_tflite_tensor *tensor)
{
    size_t size = npuc_type_bytes(&tensor->type);
    bool is_packed = tensor->type.dtype == NPUC_I4 || tensor->type.dtype == NPUC_U4;
    size_t needed = is_packed ? (size + 1) / 2 : size;
    if (builder->status == NPUC_OK && tensor->data.size < needed)
        builder->status = npuc_fail(
            builder->err, NPUC_BAD_MODEL, "tensor '%s': is %s and needs %zu bytes, but its buffer has %zu",
            tensor->name, npuc_type_format(&tensor->type).text, needed, tensor->data.size);
    return npuc_build_constant(builder, &tensor->type,
                               is_packed ? unpack_nibbles(builder, tensor, size) : tensor->data.data);
}
