/* ethos_signatures FILE...: prints a line for each kernel operation in .npuc files and Vela's .tflite files.
 * The line is its signature: the register values that select how it computes, without sizes, addresses,
 * zero points or the values of scales. For example:
 *
 *     ELEMENTWISE ADD int8 int8 -> int8 double scale-b global-scale table scalar
 */
#include <stdio.h>

#include "base/file.h"
#include "ethos-u/footprint.h"
#include "formats/ethos_tflite.h"
#include "runtime/model.h"

static void print_type(const npuc_ethos_feature_map *map)
{
    printf(" %sint%d", map->is_signed ? "" : "u", 8 * map->element_bytes);
}

static void print_if(bool holds, const char *word)
{
    if (holds)
        printf(" %s", word);
}

/* The stride of an axis of one element is never applied. */
static bool runs_backwards(const npuc_ethos_feature_map *map)
{
    return (map->height > 1 && map->stride_y < 0) || (map->width > 1 && map->stride_x < 0);
}

/* Vela works in place only where each result replaces the one element that it is made from. */
static bool overwrites_other_inputs(const npuc_ethos_kernel *kernel)
{
    npuc_ethos_footprint input, output;
    npuc_ethos_footprint_of_map(&kernel->ifm, &input);
    npuc_ethos_footprint_of_map(&kernel->ofm, &output);
    bool reads_others =
        npuc_ethos_mixes_channels(kernel) ||
        kernel->window.height * kernel->window.width * kernel->window.stride_y * kernel->window.stride_x >
            1 ||
        kernel->window.upscale != NPUC_ETHOS_UPSCALE_NONE;
    return reads_others && npuc_ethos_footprints_overlap(&input, &output);
}

static void print_signature(const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_operands *operands = &kernel->operands;
    const char *mode = npuc_ethos_mode_name(kernel->code, (uint32_t)kernel->mode);
    printf("%s", npuc_ethos_code_name(kernel->code));
    print_if(mode != NULL, mode);
    print_type(&kernel->ifm);
    if (operands->is_binary)
        print_type(&kernel->ifm2);
    printf(" ->");
    print_type(&kernel->ofm);
    print_if(kernel->rounding == NPUC_ETHOS_ROUND_DOUBLE, "double");
    print_if(kernel->rounding == NPUC_ETHOS_ROUND_TRUNCATE, "truncate");
    print_if(kernel->rounding == NPUC_ETHOS_ROUND_NATURAL, "natural");
    print_if(operands->scaling == NPUC_ETHOS_SCALE_A, "scale-a");
    print_if(operands->scaling == NPUC_ETHOS_SCALE_B, "scale-b");
    print_if(kernel->has_global_scale, "global-scale");
    print_if(kernel->activation.function == NPUC_ETHOS_FUNCTION_TANH, "tanh");
    print_if(kernel->activation.function == NPUC_ETHOS_FUNCTION_SIGMOID, "sigmoid");
    print_if(kernel->activation.function == NPUC_ETHOS_FUNCTION_TABLE, "table");
    print_if(kernel->window.upscale == NPUC_ETHOS_UPSCALE_NEAREST, "upscale-nearest");
    print_if(kernel->window.upscale == NPUC_ETHOS_UPSCALE_ZEROS, "upscale-zeros");
    print_if(npuc_ethos_is_padded(&kernel->window), "padded");
    print_if(operands->is_scalar, "scalar");
    print_if(operands->swapped, "swapped");
    print_if(runs_backwards(&kernel->ifm) || runs_backwards(&kernel->ifm2), "reads-backwards");
    print_if(runs_backwards(&kernel->ofm), "writes-backwards");
    print_if(overwrites_other_inputs(kernel), "overwrites-input");
    printf("\n");
}

static npuc_status print_stream(npuc_bytes payload, npuc_error *err)
{
    npuc_ethos_stream stream;
    NPUC_TRY(npuc_ethos_payload_parse(payload, &stream, err));
    npuc_ethos_decoder decoder;
    npuc_ethos_command command;
    npuc_ethos_decoder_start(&decoder, &stream);
    do {
        NPUC_TRY(npuc_ethos_decode_next(&decoder, &command, err));
        if (npuc_ethos_is_kernel(command.code))
            print_signature(&command.kernel);
    } while (command.code != NPUC_ETHOS_OP_STOP);
    return NPUC_OK;
}

static npuc_status print_tflite(npuc_bytes file, npuc_error *err)
{
    npuc_arena arena = {0};
    npuc_ethos_tflite_contents contents;
    npuc_status status = npuc_ethos_tflite_list(&arena, file, &contents, err);
    for (size_t i = 0; status == NPUC_OK && i < contents.npu_operators.count; i++)
        status = print_stream(contents.npu_operators.items[i].payload, err);
    npuc_arena_release(&arena);
    return status;
}

static npuc_status print_artifact(npuc_bytes file, npuc_error *err)
{
    npuc_model *model;
    NPUC_TRY(npuc_model_open_memory(file.data, file.size, &model, err));
    const npuc_artifact *artifact = npuc_model_artifact(model);
    npuc_status status = NPUC_OK;
    for (size_t i = 0; status == NPUC_OK && i < artifact->steps.count; i++) {
        npuc_step step = npuc_artifact_step_at(artifact, i);
        if (step.kind != NPUC_STEP_CPU)
            status = print_stream(step.payload, err);
    }
    npuc_model_close(model);
    return status;
}

static npuc_status print_file(const char *path, npuc_error *err)
{
    npuc_file file;
    NPUC_TRY(npuc_file_open(path, &file, err));
    npuc_status status =
        npuc_is_tflite(file.bytes) ? print_tflite(file.bytes, err) : print_artifact(file.bytes, err);
    npuc_file_close(&file);
    return status;
}

int main(int argc, char **argv)
{
    npuc_error err;
    for (int i = 1; i < argc; i++)
        if (print_file(argv[i], &err) != NPUC_OK) {
            fprintf(stderr, "%s: %s\n", argv[i], err.message);
            return 1;
        }
    return 0;
}
