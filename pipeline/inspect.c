#include "pipeline/inspect.h"

#include <string.h>

#include "base/checked.h"
#include "base/file.h"
#include "base/text.h"
#include "ethos-u/check.h"
#include "ethos-u/listing.h"
#include "pipeline/estimate.h"
#include "pipeline/tflite.h"
#include "runtime/fault.h"

typedef struct inspection {
    npuc_arena arena;
    const npuc_target *target;
    bool listings;
    npuc_json_place root, steps, violations;
    const npuc_ethos_config *config;
    npuc_ethos_timing timing;
    uint64_t arena_bytes, fast_bytes, command_bytes, constant_bytes;
    npuc_estimate_sum estimate;
    npuc_error *err;
} inspection;

static npuc_status choose_timing(inspection *in, const npuc_ethos_config *config,
                                 const npuc_artifact_info *info)
{
    if (in->target != NULL && in->target->npu != config)
        return npuc_fail(in->err, NPUC_WRONG_DEVICE, "it is compiled for %s, but target %s has %s",
                         config->name, in->target->name,
                         in->target->npu == NULL ? "no NPU" : in->target->npu->name);
    in->config = config;
    in->timing = in->target != NULL ? in->target->timing
                 : info != NULL     ? info->timing
                                    : npuc_ethos_reference_timing(config);
    return NPUC_OK;
}

static npuc_status check_stream(inspection *in, const char *name, const npuc_ethos_stream *stream,
                                const npuc_ethos_memory *memory, bool *out_decodes)
{
    npuc_ethos_violations violations = {0};
    NPUC_TRY(npuc_ethos_check(&in->arena, stream, memory, &violations, in->err));
    *out_decodes = true;
    for (size_t i = 0; i < violations.count; i++) {
        const npuc_ethos_violation *violation = &violations.items[i];
        npuc_json_place object = npuc_json_add_object(in->violations, NULL);
        npuc_json_add_text(object, "stream", name);
        npuc_json_add_count(object, "word", violation->word);
        npuc_json_add_text(object, "rule", npuc_ethos_rule_name(violation->rule));
        npuc_json_add_text(object, "message", violation->message);
        *out_decodes &= violation->rule != NPUC_ETHOS_RULE_DECODE && violation->rule != NPUC_ETHOS_RULE_STOP;
    }
    return NPUC_OK;
}

static npuc_status estimate_stream(inspection *in, const npuc_ethos_stream *stream, npuc_json_place step)
{
    npuc_ethos_estimate estimate;
    NPUC_TRY(npuc_ethos_estimate_stream(stream, &in->timing, &estimate, in->err));
    npuc_json_add_count(step, "npu_cycles", (uint64_t)estimate.total.cycles);
    npuc_estimate_add(&in->estimate, &estimate);
    if (!in->listings)
        return NPUC_OK;
    npuc_buffer listing = {0};
    npuc_status status = npuc_ethos_listing_write(stream, &in->timing, &listing, in->err);
    npuc_json_add_text(step, "listing", npuc_buffer_text(&listing));
    npuc_buffer_release(&listing);
    return status;
}

static npuc_status add_stream(inspection *in, const char *name, npuc_bytes payload,
                              const npuc_ethos_memory *memory, const npuc_artifact_info *info)
{
    npuc_ethos_stream stream;
    NPUC_TRY(npuc_ethos_payload_parse(payload, &stream, in->err));
    NPUC_TRY(choose_timing(in, stream.config, info));
    npuc_json_place step = npuc_json_add_object(in->steps, NULL);
    npuc_json_add_text(step, "name", name);
    npuc_json_add_text(step, "device", "npu");
    npuc_json_add_count(step, "command_bytes", payload.size);
    in->command_bytes += payload.size;
    bool decodes;
    NPUC_TRY(check_stream(in, name, &stream, memory, &decodes));
    return decodes ? estimate_stream(in, &stream, step) : NPUC_OK;
}

static void add_cpu_step(inspection *in, const char *name)
{
    npuc_json_place step = npuc_json_add_object(in->steps, NULL);
    npuc_json_add_text(step, "name", name);
    npuc_json_add_text(step, "device", "cpu");
}

static void add_port(npuc_json_place list, const char *name, const npuc_type *type, float scale,
                     int32_t zero_point)
{
    npuc_json_place port = npuc_json_add_object(list, NULL);
    npuc_json_add_text(port, "name", name);
    npuc_json_add_text(port, "type", npuc_type_format(type).text);
    if (scale != 0) {
        npuc_json_add_number(port, "scale", scale);
        npuc_json_add_number(port, "zero_point", zero_point);
    }
}

static npuc_ethos_range arena_range(uint64_t offset, uint64_t size_bytes)
{
    return (npuc_ethos_range){NPUC_REGION_ARENA, (int64_t)offset, (int64_t)size_bytes};
}

static npuc_status inspect_artifact(inspection *in, const npuc_artifact *artifact)
{
    const npuc_artifact_info *info = &artifact->info;
    size_t input_count = artifact->tensors[NPUC_ROLE_INPUT].count;
    npuc_ethos_range *inputs = NPUC_NEW(&in->arena, npuc_ethos_range, input_count);
    if (inputs == NULL)
        return npuc_out_of_memory(in->err);
    npuc_json_add_text(in->root, "target", info->target);
    npuc_json_add_text(in->root, "cpu",
                       artifact->code.size == 0 ? NULL : npuc_cpu_level_name(info->cpu_level));
    for (int role = NPUC_ROLE_INPUT; role <= NPUC_ROLE_OUTPUT; role++) {
        npuc_json_place list = npuc_json_add_array(in->root, role == NPUC_ROLE_INPUT ? "inputs" : "outputs");
        for (size_t i = 0; i < artifact->tensors[role].count; i++) {
            npuc_artifact_tensor tensor = npuc_artifact_tensor_at(artifact, (npuc_tensor_role)role, i);
            add_port(list, tensor.info.name, &tensor.info.type, tensor.info.scale, tensor.info.zero_point);
            if (role == NPUC_ROLE_INPUT)
                inputs[i] = arena_range(tensor.offset, tensor.info.size_bytes);
        }
    }
    in->arena_bytes = info->arena_bytes + info->scratch_bytes;
    in->fast_bytes = info->fast_bytes;
    in->constant_bytes = artifact->npu_constants.size + artifact->cpu_constants.size;

    /* What earlier steps wrote is not recorded, so after the first step all of the arena counts as defined.
     */
    const npuc_ethos_range whole = arena_range(0, info->arena_bytes);
    for (size_t i = 0; i < artifact->steps.count; i++) {
        npuc_step step = npuc_artifact_step_at(artifact, i);
        const npuc_ethos_memory memory = {{artifact->npu_constants.size, info->arena_bytes, info->fast_bytes},
                                          i == 0 ? inputs : &whole,
                                          i == 0 ? input_count : 1};
        if (step.kind == NPUC_STEP_CPU)
            add_cpu_step(in, step.name);
        else
            NPUC_TRY(add_stream(in, step.name, step.payload, &memory, info));
    }
    return NPUC_OK;
}

static npuc_status inspect_operator(inspection *in, const npuc_ethos_tflite *model, size_t index)
{
    const char *name = npuc_arena_printf(&in->arena, NPUC_ETHOS_TFLITE_OPERATOR " %zu", index);
    if (name == NULL)
        return npuc_out_of_memory(in->err);
    in->arena_bytes = (uint64_t)npuc_max((int64_t)in->arena_bytes, (int64_t)model->arena_bytes);
    in->fast_bytes = (uint64_t)npuc_max((int64_t)in->fast_bytes, (int64_t)model->fast_bytes);
    /* Vela's operators share one tensor of constants. */
    in->constant_bytes = (uint64_t)npuc_max((int64_t)in->constant_bytes, (int64_t)model->constants.size);
    npuc_ethos_memory memory;
    NPUC_TRY(npuc_tflite_memory(&in->arena, model, &memory, in->err));
    return add_stream(in, name, model->payload, &memory, NULL);
}

static void add_ports(npuc_json_place list, const npuc_ethos_tflite_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_port(list, tensors[i].name, &tensors[i].type, tensors[i].scale, tensors[i].zero_point);
}

static npuc_status inspect_tflite(inspection *in, npuc_bytes file)
{
    npuc_ethos_tflite_contents contents;
    NPUC_TRY(npuc_ethos_tflite_list(&in->arena, file, &contents, in->err));
    for (size_t i = 0; i < contents.npu_operators.count; i++)
        NPUC_TRY(inspect_operator(in, &contents.npu_operators.items[i], i));
    for (size_t i = 0; i < contents.cpu_operators.count; i++)
        add_cpu_step(in, contents.cpu_operators.items[i]);
    npuc_json_add_text(in->root, "target", in->target != NULL ? in->target->name : in->config->name);
    if (contents.npu_operators.count == 1 && contents.cpu_operators.count == 0) {
        const npuc_ethos_tflite *model = &contents.npu_operators.items[0];
        add_ports(npuc_json_add_array(in->root, "inputs"), model->inputs, model->input_count);
        add_ports(npuc_json_add_array(in->root, "outputs"), model->outputs, model->output_count);
    }
    return NPUC_OK;
}

static void add_totals(const inspection *in, bool arena_in_sram)
{
    npuc_json_add_text(in->root, "npu", in->config == NULL ? NULL : in->config->name);
    npuc_json_place memory = npuc_json_add_object(in->root, "memory");
    npuc_json_add_count(memory, "sram_bytes", in->fast_bytes + (arena_in_sram ? in->arena_bytes : 0));
    npuc_json_add_count(memory, "dram_bytes", arena_in_sram ? 0 : in->arena_bytes);
    npuc_json_add_count(memory, "flash_bytes", in->command_bytes + in->constant_bytes);

    npuc_estimate_write(&in->estimate, in->timing.clock_hz, npuc_json_add_object(in->root, "estimate"));
    npuc_json_place check = {npuc_json_at(in->root.item, "check"), in->root.failed};
    npuc_json_add_count(check, "violations", (uint64_t)cJSON_GetArraySize(in->violations.item));
}

static npuc_status inspect_bytes(inspection *in, const char *path, npuc_bytes file)
{
    if (npuc_is_tflite(file) || npuc_ends_with_ignoring_case(path, ".tflite")) {
        NPUC_TRY(inspect_tflite(in, file));
        add_totals(in, in->timing.region_port[NPUC_REGION_ARENA] == NPUC_PORT_SRAM);
        return NPUC_OK;
    }
    npuc_artifact artifact;
    NPUC_TRY(npuc_file_refuse_pointer(file, NPUC_BAD_ARTIFACT, in->err));
    NPUC_TRY(npuc_fault_explain(npuc_artifact_load(file, &artifact), in->err));
    NPUC_TRY(inspect_artifact(in, &artifact));
    add_totals(in, artifact.info.arena_in_sram);
    return NPUC_OK;
}

npuc_status npuc_inspect(const char *path, const npuc_target *target, bool listings, cJSON **out_facts,
                         npuc_error *err)
{
    npuc_file file;
    NPUC_TRY(npuc_file_open(path, &file, err));
    bool failed = false;
    inspection in = {
        .target = target, .listings = listings, .root = {cJSON_CreateObject(), &failed}, .err = err};
    npuc_json_add_count(in.root, "format", 1);
    in.steps = npuc_json_add_array(in.root, "steps");
    in.violations = npuc_json_add_array(npuc_json_add_object(in.root, "check"), "details");
    npuc_status status = inspect_bytes(&in, path, file.bytes);
    if (status == NPUC_OK && failed)
        status = npuc_out_of_memory(err);
    npuc_arena_release(&in.arena);
    npuc_file_close(&file);
    if (status != NPUC_OK) {
        cJSON_Delete(in.root.item);
        return npuc_error_prefix(err, "%s", path);
    }
    *out_facts = in.root.item;
    return NPUC_OK;
}
