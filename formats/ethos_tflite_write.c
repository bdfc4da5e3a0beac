/* The file's tensors are the operator's inputs followed by its outputs, so a tensor's number is its place. */
#include "base/checked.h"
#include "formats/ethos_tflite.h"
#include "formats/flatbuffer.h"
#include "formats/tflite_schema.h"

enum {
    /* The driver refuses commands and regions that are less aligned. */
    DATA_ALIGNMENT = 16,
    NOT_IN_ARENA = -1,
};

/* By TFLite's convention the first buffer is empty, and tensors without data name it. */
enum {
    NO_DATA,
    PAYLOAD_BUFFER,
    CONSTANTS_BUFFER,
    PLAN_BUFFER,
    BUFFER_COUNT
};

/* The integer 1 as a FlexBuffer. TFLite Micro refuses any other options. */
static const uint8_t operator_options[] = {1, 4, 1};

static size_t io_count(const npuc_ethos_tflite *model)
{
    return model->input_count + model->output_count;
}

static const npuc_ethos_tflite_tensor *io_tensor(const npuc_ethos_tflite *model, size_t index)
{
    return index < model->input_count ? &model->inputs[index] : &model->outputs[index - model->input_count];
}

static npuc_status check_tensor(const npuc_ethos_tflite_tensor *tensor, size_t arena_bytes, npuc_error *err)
{
    unsigned type;
    if (!npuc_type_is_valid(&tensor->type))
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "the type is not valid");
    if (!npuc_tflite_type_from_dtype(tensor->type.dtype, &type))
        return npuc_fail(err, NPUC_UNSUPPORTED, "a .tflite cannot hold %s",
                         npuc_dtype_name(tensor->type.dtype));
    if (!npuc_range_fits(tensor->arena_offset, npuc_type_bytes(&tensor->type), arena_bytes))
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "needs %zu bytes at offset %zu of the arena, which has %zu",
                         npuc_type_bytes(&tensor->type), tensor->arena_offset, arena_bytes);
    return NPUC_OK;
}

static void append_int(npuc_buffer *out, int32_t value)
{
    npuc_buffer_append(out, &value, sizeof value);
}

/* A vector of `count` consecutive tensor numbers. */
static void write_numbers(npuc_buffer *out, npuc_flat_link link, size_t first, size_t count)
{
    npuc_flat_link items = npuc_flat_write_links(out, link, count);
    for (size_t i = 0; i < count && !out->failed; i++)
        npuc_store_u32(out->data + npuc_flat_link_at(items, i).position, (uint32_t)(first + i));
}

static void write_quantization(npuc_buffer *out, npuc_flat_link link, const npuc_ethos_tflite_tensor *tensor)
{
    npuc_flat_link scale, zero_point;
    npuc_flat_field fields[] = {{TFLITE_QUANTIZATION_SCALE, .out_link = &scale},
                                {TFLITE_QUANTIZATION_ZERO_POINT, .out_link = &zero_point}};
    npuc_flat_write_table(out, link, fields, NPUC_COUNT(fields));
    npuc_flat_write_vector(out, scale, &tensor->scale, 1, 4, 4);
    npuc_flat_write_vector(out, zero_point, &(int64_t){tensor->zero_point}, 1, 8, 8);
}

static void write_tensor(npuc_buffer *out, npuc_flat_link link, const npuc_ethos_tflite_tensor *tensor,
                         uint32_t buffer)
{
    unsigned type = 0;
    npuc_tflite_type_from_dtype(tensor->type.dtype, &type);
    int32_t dims[NPUC_MAX_RANK];
    for (int i = 0; i < tensor->type.rank; i++)
        dims[i] = (int32_t)tensor->type.dims[i];

    bool is_quantized = tensor->scale != 0;
    npuc_flat_link shape, name, quantization = {0};
    npuc_flat_field fields[] = {{TFLITE_TENSOR_SHAPE, .out_link = &shape},
                                {TFLITE_TENSOR_TYPE, type},
                                {TFLITE_TENSOR_BUFFER, buffer},
                                {TFLITE_TENSOR_NAME, .out_link = &name},
                                {TFLITE_TENSOR_QUANTIZATION, .out_link = &quantization}};
    npuc_flat_write_table(out, link, fields, NPUC_COUNT(fields) - !is_quantized);
    npuc_flat_write_vector(out, shape, dims, (size_t)tensor->type.rank, 4, 4);
    npuc_flat_write_string(out, name, tensor->name);
    if (is_quantized)
        write_quantization(out, quantization, tensor);
}

static void write_tensors(npuc_buffer *out, npuc_flat_link link, const npuc_ethos_tflite *model)
{
    const struct {
        const char *name;
        size_t bytes;
        uint32_t buffer;
    } fixed[NPUC_ETHOS_TFLITE_FIXED_INPUTS] = {
        [NPUC_ETHOS_TFLITE_PAYLOAD] = {"ethos_u_command_stream", model->payload.size, PAYLOAD_BUFFER},
        [NPUC_ETHOS_TFLITE_CONSTANTS] = {"read_only", model->constants.size, CONSTANTS_BUFFER},
        [NPUC_ETHOS_TFLITE_ARENA] = {"scratch", model->arena_bytes, NO_DATA},
        [NPUC_ETHOS_TFLITE_FAST] = {"scratch_fast", model->fast_bytes, NO_DATA},
    };
    npuc_flat_link first = npuc_flat_write_links(out, link, NPUC_COUNT(fixed) + io_count(model));
    for (size_t i = 0; i < NPUC_COUNT(fixed); i++) {
        npuc_ethos_tflite_tensor tensor = {fixed[i].name, {NPUC_U8, 1, {(int64_t)fixed[i].bytes}}};
        write_tensor(out, npuc_flat_link_at(first, i), &tensor,
                     fixed[i].bytes > 0 ? fixed[i].buffer : NO_DATA);
    }
    for (size_t i = 0; i < io_count(model); i++)
        write_tensor(out, npuc_flat_link_at(first, NPUC_COUNT(fixed) + i), io_tensor(model, i), NO_DATA);
}

static void write_operator(npuc_buffer *out, npuc_flat_link link, const npuc_ethos_tflite *model)
{
    npuc_flat_link inputs, outputs, options;
    npuc_flat_field fields[] = {{TFLITE_OPERATOR_INPUTS, .out_link = &inputs},
                                {TFLITE_OPERATOR_OUTPUTS, .out_link = &outputs},
                                {TFLITE_OPERATOR_CUSTOM_OPTIONS, .out_link = &options}};
    size_t first_output = NPUC_ETHOS_TFLITE_FIXED_INPUTS + model->input_count;
    npuc_flat_write_table(out, link, fields, NPUC_COUNT(fields));
    write_numbers(out, inputs, 0, first_output);
    write_numbers(out, outputs, first_output, model->output_count);
    npuc_flat_write_vector(out, options, operator_options, sizeof operator_options, 1, 1);
}

static void write_subgraph(npuc_buffer *out, npuc_flat_link link, const npuc_ethos_tflite *model)
{
    npuc_flat_link tensors, inputs, outputs, operators, name;
    npuc_flat_field fields[] = {{TFLITE_SUBGRAPH_TENSORS, .out_link = &tensors},
                                {TFLITE_SUBGRAPH_INPUTS, .out_link = &inputs},
                                {TFLITE_SUBGRAPH_OUTPUTS, .out_link = &outputs},
                                {TFLITE_SUBGRAPH_OPERATORS, .out_link = &operators},
                                {TFLITE_SUBGRAPH_NAME, .out_link = &name}};
    npuc_flat_write_table(out, link, fields, NPUC_COUNT(fields));
    write_tensors(out, tensors, model);
    write_numbers(out, inputs, NPUC_ETHOS_TFLITE_FIXED_INPUTS, model->input_count);
    write_numbers(out, outputs, NPUC_ETHOS_TFLITE_FIXED_INPUTS + model->input_count, model->output_count);
    write_operator(out, npuc_flat_write_links(out, operators, 1), model);
    npuc_flat_write_string(out, name, "main");
}

static void write_code(npuc_buffer *out, npuc_flat_link link)
{
    npuc_flat_link name;
    npuc_flat_field fields[] = {{TFLITE_CODE_OLD_BUILTIN, NPUC_TFLITE_CUSTOM},
                                {TFLITE_CODE_CUSTOM, .out_link = &name},
                                {TFLITE_CODE_BUILTIN, NPUC_TFLITE_CUSTOM}};
    npuc_flat_write_table(out, link, fields, NPUC_COUNT(fields));
    npuc_flat_write_string(out, name, NPUC_ETHOS_TFLITE_OPERATOR);
}

static void write_plan_entry(npuc_buffer *out, npuc_flat_link link)
{
    npuc_flat_link name;
    npuc_flat_field fields[] = {{TFLITE_METADATA_NAME, .out_link = &name},
                                {TFLITE_METADATA_BUFFER, PLAN_BUFFER}};
    npuc_flat_write_table(out, link, fields, NPUC_COUNT(fields));
    npuc_flat_write_string(out, name, NPUC_ETHOS_TFLITE_PLAN);
}

/* The commands reach inputs and outputs as offsets into the arena, so the runtime must not move them. */
static void make_plan(const npuc_ethos_tflite *model, npuc_buffer *plan)
{
    int32_t version = 0, subgraphs = 1, tensors = (int32_t)(NPUC_ETHOS_TFLITE_FIXED_INPUTS + io_count(model));
    const int32_t words[] = {version, subgraphs, tensors, NOT_IN_ARENA, NOT_IN_ARENA, 0, 0};
    npuc_buffer_append(plan, words, sizeof words);
    for (size_t i = 0; i < io_count(model); i++)
        append_int(plan, (int32_t)io_tensor(model, i)->arena_offset);
}

static void write_buffers(npuc_buffer *out, npuc_flat_link link, const npuc_ethos_tflite *model)
{
    npuc_buffer plan = {0};
    make_plan(model, &plan);
    out->failed |= plan.failed;
    const npuc_bytes contents[BUFFER_COUNT] = {[PAYLOAD_BUFFER] = model->payload,
                                               [CONSTANTS_BUFFER] = model->constants,
                                               [PLAN_BUFFER] = npuc_buffer_bytes(&plan)};
    npuc_flat_link first = npuc_flat_write_links(out, link, BUFFER_COUNT);
    npuc_flat_write_table(out, first, NULL, 0);
    for (size_t i = PAYLOAD_BUFFER; i < BUFFER_COUNT; i++) {
        npuc_flat_link data;
        npuc_flat_field field = {TFLITE_BUFFER_DATA, .out_link = &data};
        npuc_flat_write_table(out, npuc_flat_link_at(first, i), &field, 1);
        npuc_flat_write_vector(out, data, contents[i].data, contents[i].size, 1, DATA_ALIGNMENT);
    }
    npuc_buffer_release(&plan);
}

npuc_status npuc_ethos_tflite_write(const npuc_ethos_tflite *model, npuc_buffer *out, npuc_error *err)
{
    for (size_t i = 0; i < io_count(model); i++) {
        if (check_tensor(io_tensor(model, i), model->arena_bytes, err) != NPUC_OK)
            return npuc_error_prefix(err, "tensor '%s'", io_tensor(model, i)->name);
    }

    npuc_flat_link codes, subgraphs, description, buffers, metadata;
    npuc_flat_field fields[] = {{TFLITE_MODEL_VERSION, NPUC_TFLITE_VERSION},
                                {TFLITE_MODEL_CODES, .out_link = &codes},
                                {TFLITE_MODEL_SUBGRAPHS, .out_link = &subgraphs},
                                {TFLITE_MODEL_DESCRIPTION, .out_link = &description},
                                {TFLITE_MODEL_BUFFERS, .out_link = &buffers},
                                {TFLITE_MODEL_METADATA, .out_link = &metadata}};
    npuc_flat_write_table(out, npuc_flat_write_header(out, NPUC_TFLITE_IDENTIFIER), fields,
                          NPUC_COUNT(fields));
    write_code(out, npuc_flat_write_links(out, codes, 1));
    write_subgraph(out, npuc_flat_write_links(out, subgraphs, 1), model);
    npuc_flat_write_string(out, description, "Compiled by npuc");
    write_plan_entry(out, npuc_flat_write_links(out, metadata, 1));
    write_buffers(out, buffers, model);

    if (out->size > INT32_MAX || model->arena_bytes > INT32_MAX || model->fast_bytes > INT32_MAX)
        return npuc_fail(err, NPUC_UNSUPPORTED, "a .tflite and its arena must each be smaller than 2 GiB");
    return npuc_buffer_status(out, err);
}
