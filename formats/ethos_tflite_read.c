#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/file.h"
#include "base/half.h"
#include "formats/ethos_tflite.h"
#include "formats/flatbuffer.h"
#include "formats/tflite_schema.h"

enum {
    PLAN_HEADER_WORDS = 3,
    NAMED_KINDS = 8 /* of CPU operators, in one message */
};

typedef struct reader {
    npuc_arena *arena;
    npuc_flat_reader file;
    npuc_flat_vector codes, buffers, plan;
    /* Of the subgraph being read: */
    npuc_flat_table subgraph;
    npuc_flat_vector tensors;
    size_t first_plan_word;
    /* Tables can be shared, so a small file could otherwise describe billions of operators and operands. */
    size_t items_left;
    /* A lone operator's operands may be ordered differently from the model's inputs and outputs. */
    bool use_model_order;
} reader;

static bool spend(reader *r, size_t items)
{
    r->file.damaged |= items > r->items_left;
    r->items_left -= r->file.damaged ? 0 : items;
    return !r->file.damaged;
}

static npuc_bytes buffer_data(const reader *r, npuc_flat_table owner, size_t field)
{
    npuc_flat_table buffer = npuc_flat_table_at(r->buffers, npuc_flat_get_scalar(owner, field, 4, 0));
    npuc_flat_vector data = npuc_flat_get_vector(buffer, TFLITE_BUFFER_DATA, 1);
    return (npuc_bytes){data.items, data.count};
}

static void find_plan(reader *r, npuc_flat_table model)
{
    npuc_flat_vector entries = npuc_flat_get_vector(model, TFLITE_MODEL_METADATA, 4);
    for (size_t i = 0; i < entries.count; i++) {
        npuc_flat_table entry = npuc_flat_table_at(entries, i);
        if (strcmp(npuc_flat_get_string(entry, TFLITE_METADATA_NAME), NPUC_ETHOS_TFLITE_PLAN) == 0) {
            npuc_bytes data = buffer_data(r, entry, TFLITE_METADATA_BUFFER);
            r->plan = (npuc_flat_vector){&r->file, data.data, data.size / 4};
        }
    }
}

static npuc_status read_type(npuc_flat_table tensor, npuc_type *out_type, npuc_error *err)
{
    npuc_flat_vector shape = npuc_flat_get_vector(tensor, TFLITE_TENSOR_SHAPE, 4);
    unsigned type = (unsigned)npuc_flat_get_scalar(tensor, TFLITE_TENSOR_TYPE, 1, 0);
    if (!npuc_tflite_type_to_dtype(type, &out_type->dtype))
        return npuc_fail(err, NPUC_UNSUPPORTED, "element type %u is not supported", type);
    if (shape.count > NPUC_MAX_RANK)
        return npuc_fail(err, NPUC_UNSUPPORTED, "has %zu dimensions; at most %d are supported", shape.count,
                         NPUC_MAX_RANK);
    out_type->rank = (int32_t)shape.count;
    for (size_t i = 0; i < shape.count; i++)
        out_type->dims[i] = npuc_flat_int_at(shape, i);
    if (!npuc_type_is_valid(out_type))
        return npuc_fail(err, NPUC_BAD_MODEL, "has a negative dimension or too many elements");
    return NPUC_OK;
}

static void read_quantization(npuc_flat_table tensor, npuc_ethos_tflite_tensor *out)
{
    npuc_flat_table table = npuc_flat_get_table(tensor, TFLITE_TENSOR_QUANTIZATION);
    npuc_flat_vector scales = npuc_flat_get_vector(table, TFLITE_QUANTIZATION_SCALE, 4);
    npuc_flat_vector zero_points = npuc_flat_get_vector(table, TFLITE_QUANTIZATION_ZERO_POINT, 8);
    if (scales.count > 0)
        out->scale = npuc_float_from_bits(npuc_load_u32(scales.items));
    if (zero_points.count > 0)
        out->zero_point = (int32_t)npuc_load_u64(zero_points.items);
}

static npuc_status read_offset(const reader *r, size_t index, size_t arena_bytes,
                               npuc_ethos_tflite_tensor *tensor, npuc_error *err)
{
    size_t word = r->first_plan_word + index, size = npuc_type_bytes(&tensor->type);
    int32_t offset = word < r->plan.count ? npuc_flat_int_at(r->plan, word) : -1;
    if (offset < 0)
        return npuc_fail(err, NPUC_BAD_MODEL, "the " NPUC_ETHOS_TFLITE_PLAN " metadata gives it no offset");
    if (!npuc_range_fits((uint64_t)offset, size, arena_bytes))
        return npuc_fail(err, NPUC_BAD_MODEL, "needs %zu bytes at offset %d of the arena, which has %zu",
                         size, offset, arena_bytes);
    tensor->arena_offset = (size_t)offset;
    return NPUC_OK;
}

/* Reads the tensors that `indices` names, from item `first` on. */
static npuc_status read_tensors(reader *r, npuc_flat_vector indices, size_t first, size_t arena_bytes,
                                const npuc_ethos_tflite_tensor **out_tensors, size_t *out_count,
                                npuc_error *err)
{
    size_t count = spend(r, indices.count) ? indices.count - first : 0;
    npuc_ethos_tflite_tensor *tensors = NPUC_NEW(r->arena, npuc_ethos_tflite_tensor, count);
    if (tensors == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        size_t index = (uint32_t)npuc_flat_int_at(indices, first + i);
        npuc_flat_table table = npuc_flat_table_at(r->tensors, index);
        tensors[i].name = npuc_flat_get_string(table, TFLITE_TENSOR_NAME);
        read_quantization(table, &tensors[i]);
        if (read_type(table, &tensors[i].type, err) != NPUC_OK ||
            read_offset(r, index, arena_bytes, &tensors[i], err) != NPUC_OK)
            return npuc_error_prefix(err, "tensor '%s'", tensors[i].name);
    }
    *out_tensors = tensors;
    *out_count = count;
    return NPUC_OK;
}

static npuc_flat_table operand(const reader *r, npuc_flat_vector inputs, size_t which)
{
    return npuc_flat_table_at(r->tensors, (uint32_t)npuc_flat_int_at(inputs, which));
}

static npuc_status read_scratch_size(npuc_flat_table tensor, size_t *out_bytes, npuc_error *err)
{
    npuc_type type = {0};
    if (read_type(tensor, &type, err) != NPUC_OK)
        return npuc_error_prefix(err, "tensor '%s'", npuc_flat_get_string(tensor, TFLITE_TENSOR_NAME));
    *out_bytes = npuc_type_bytes(&type);
    return NPUC_OK;
}

static npuc_status read_npu_operator(reader *r, npuc_flat_table table, npuc_ethos_tflite *out,
                                     npuc_error *err)
{
    npuc_flat_vector inputs = npuc_flat_get_vector(table, TFLITE_OPERATOR_INPUTS, 4);
    npuc_flat_vector outputs = npuc_flat_get_vector(table, TFLITE_OPERATOR_OUTPUTS, 4);
    size_t first_input = NPUC_ETHOS_TFLITE_FIXED_INPUTS;
    if (inputs.count < first_input)
        return npuc_fail(err, NPUC_BAD_MODEL,
                         "an ethos-u operator has %zu inputs; it needs commands, constants and two scratch "
                         "tensors",
                         inputs.count);

    out->payload = buffer_data(r, operand(r, inputs, NPUC_ETHOS_TFLITE_PAYLOAD), TFLITE_TENSOR_BUFFER);
    out->constants = buffer_data(r, operand(r, inputs, NPUC_ETHOS_TFLITE_CONSTANTS), TFLITE_TENSOR_BUFFER);
    if (out->payload.size == 0)
        return npuc_fail(err, NPUC_BAD_MODEL, "an ethos-u operator has no command stream");
    NPUC_TRY(read_scratch_size(operand(r, inputs, NPUC_ETHOS_TFLITE_ARENA), &out->arena_bytes, err));
    if (npuc_flat_int_at(inputs, NPUC_ETHOS_TFLITE_FAST) != npuc_flat_int_at(inputs, NPUC_ETHOS_TFLITE_ARENA))
        NPUC_TRY(read_scratch_size(operand(r, inputs, NPUC_ETHOS_TFLITE_FAST), &out->fast_bytes, err));

    if (r->use_model_order) {
        inputs = npuc_flat_get_vector(r->subgraph, TFLITE_SUBGRAPH_INPUTS, 4);
        outputs = npuc_flat_get_vector(r->subgraph, TFLITE_SUBGRAPH_OUTPUTS, 4);
        first_input = 0;
    }
    NPUC_TRY(read_tensors(r, inputs, first_input, out->arena_bytes, &out->inputs, &out->input_count, err));
    return read_tensors(r, outputs, 0, out->arena_bytes, &out->outputs, &out->output_count, err);
}

static const char *operator_kind(const reader *r, npuc_flat_table table)
{
    npuc_flat_table code =
        npuc_flat_table_at(r->codes, npuc_flat_get_scalar(table, TFLITE_OPERATOR_CODE, 4, 0));
    int64_t builtin = npuc_max((int64_t)npuc_flat_get_scalar(code, TFLITE_CODE_OLD_BUILTIN, 1, 0),
                               (int64_t)npuc_flat_get_scalar(code, TFLITE_CODE_BUILTIN, 4, 0));
    if (builtin == NPUC_TFLITE_CUSTOM)
        return npuc_flat_get_string(code, TFLITE_CODE_CUSTOM);
    const char *name = npuc_tflite_builtin_name((uint32_t)builtin);
    return name != NULL ? name : "unknown builtin";
}

static npuc_status read_subgraph(reader *r, npuc_ethos_tflite_contents *contents, npuc_error *err)
{
    npuc_flat_vector operators = npuc_flat_get_vector(r->subgraph, TFLITE_SUBGRAPH_OPERATORS, 4);
    r->use_model_order &= operators.count == 1;
    for (size_t i = 0; i < operators.count && spend(r, 1); i++) {
        npuc_flat_table table = npuc_flat_table_at(operators, i);
        const char *kind = operator_kind(r, table);
        if (strcmp(kind, NPUC_ETHOS_TFLITE_OPERATOR) == 0) {
            npuc_ethos_tflite *npu = NPUC_PUSH(r->arena, &contents->npu_operators);
            NPUC_TRY(npu == NULL ? npuc_out_of_memory(err) : read_npu_operator(r, table, npu, err));
        } else {
            const char **cpu = NPUC_PUSH(r->arena, &contents->cpu_operators);
            if (cpu == NULL)
                return npuc_out_of_memory(err);
            *cpu = kind;
        }
    }
    return NPUC_OK;
}

static npuc_status read_model(reader *r, npuc_ethos_tflite_contents *contents, npuc_error *err)
{
    npuc_flat_table model = npuc_flat_root(&r->file);
    unsigned version = (unsigned)npuc_flat_get_scalar(model, TFLITE_MODEL_VERSION, 4, 0);
    if (version != NPUC_TFLITE_VERSION)
        return npuc_fail(err, NPUC_UNSUPPORTED, "the TFLite schema version is %u; only %d is supported",
                         version, NPUC_TFLITE_VERSION);
    r->codes = npuc_flat_get_vector(model, TFLITE_MODEL_CODES, 4);
    r->buffers = npuc_flat_get_vector(model, TFLITE_MODEL_BUFFERS, 4);
    find_plan(r, model);

    npuc_flat_vector subgraphs = npuc_flat_get_vector(model, TFLITE_MODEL_SUBGRAPHS, 4);
    r->first_plan_word = PLAN_HEADER_WORDS;
    for (size_t i = 0; i < subgraphs.count; i++) {
        r->subgraph = npuc_flat_table_at(subgraphs, i);
        r->tensors = npuc_flat_get_vector(r->subgraph, TFLITE_SUBGRAPH_TENSORS, 4);
        NPUC_TRY(read_subgraph(r, contents, err));
        r->first_plan_word += r->tensors.count;
    }
    return NPUC_OK;
}

typedef struct kinds_text {
    char text[512];
} kinds_text;

/* "CONV_2D, RESHAPE": the first few different kinds. */
static kinds_text name_cpu_operators(const npuc_ethos_tflite_contents *contents)
{
    kinds_text result = {""};
    const char *named[NAMED_KINDS];
    size_t named_count = 0, length = 0;
    for (size_t i = 0; i < contents->cpu_operators.count && named_count <= NAMED_KINDS; i++) {
        const char *kind = contents->cpu_operators.items[i];
        size_t known = 0;
        while (known < named_count && strncmp(named[known], kind, 48) != 0)
            known++;
        if (known < named_count)
            continue;
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%.48s",
                                   named_count > 0 ? ", " : "", named_count < NAMED_KINDS ? kind : "...");
        if (named_count < NAMED_KINDS)
            named[named_count] = kind;
        named_count++;
    }
    return result;
}

static npuc_status read_file(npuc_arena *arena, npuc_bytes file, bool use_model_order,
                             npuc_ethos_tflite_contents *out_contents, npuc_error *err)
{
    NPUC_TRY(npuc_file_refuse_pointer(file, NPUC_BAD_MODEL, err));
    if (!npuc_is_tflite(file))
        return npuc_fail(err, NPUC_BAD_MODEL,
                         "not a TFLite file: it lacks the identifier " NPUC_TFLITE_IDENTIFIER);
    reader r = {.arena = arena, .file = {file}, .items_left = file.size, .use_model_order = use_model_order};
    npuc_ethos_tflite_contents contents = {0};
    npuc_status status = read_model(&r, &contents, err);
    if (r.file.damaged) { /* Any other complaint is only a symptom. */
        npuc_error_set(err, NPUC_BAD_MODEL,
                       "damaged TFLite file: it refers to data that is not in its %zu bytes", file.size);
        npuc_error_hint(err, "the file may be truncated; copy or compile it again");
        return NPUC_BAD_MODEL;
    }
    NPUC_TRY(status);
    if (contents.npu_operators.count == 0) {
        npuc_error_set(err, NPUC_UNSUPPORTED, "has no ethos-u operator (it has: %s)",
                       contents.cpu_operators.count > 0 ? name_cpu_operators(&contents).text : "nothing");
        npuc_error_hint(err, "give a .tflite that Vela or 'npuc export' wrote, or an ONNX model");
        return NPUC_UNSUPPORTED;
    }
    *out_contents = contents;
    return NPUC_OK;
}

bool npuc_is_tflite(npuc_bytes file)
{
    return npuc_flat_has_identifier(file, NPUC_TFLITE_IDENTIFIER);
}

bool npuc_is_ethos_tflite(npuc_bytes file)
{
    npuc_flat_reader flat = {file};
    npuc_flat_vector codes = npuc_flat_get_vector(npuc_flat_root(&flat), TFLITE_MODEL_CODES, 4);
    for (size_t i = 0; npuc_is_tflite(file) && i < codes.count; i++)
        if (strcmp(npuc_flat_get_string(npuc_flat_table_at(codes, i), TFLITE_CODE_CUSTOM),
                   NPUC_ETHOS_TFLITE_OPERATOR) == 0)
            return true;
    return false;
}

npuc_status npuc_ethos_tflite_list(npuc_arena *arena, npuc_bytes file,
                                   npuc_ethos_tflite_contents *out_contents, npuc_error *err)
{
    return read_file(arena, file, false, out_contents, err);
}

npuc_status npuc_ethos_tflite_read(npuc_arena *arena, npuc_bytes file, npuc_ethos_tflite *out_model,
                                   npuc_error *err)
{
    npuc_ethos_tflite_contents contents;
    NPUC_TRY(read_file(arena, file, true, &contents, err));
    if (contents.cpu_operators.count == 0 && contents.npu_operators.count == 1) {
        *out_model = contents.npu_operators.items[0];
        return NPUC_OK;
    }
    if (contents.cpu_operators.count > 0)
        npuc_error_set(err, NPUC_UNSUPPORTED, "has operators that run on the CPU: %s",
                       name_cpu_operators(&contents).text);
    else
        npuc_error_set(err, NPUC_UNSUPPORTED, "has %zu ethos-u operators", contents.npu_operators.count);
    npuc_error_hint(err,
                    "only a file that is one ethos-u operator can be run; 'npuc inspect' can list this one");
    return NPUC_UNSUPPORTED;
}
