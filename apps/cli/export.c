/* npuc export */
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "console.h"
#include "pipeline/tflite.h"
#include "subject.h"

static npuc_status write_tflite(const cli_arguments *arguments, const npuc_stored *stored, const char *path,
                                npuc_error *err)
{
    npuc_buffer file = {0};
    npuc_status status = npuc_tflite_export(stored, &file, err);
    status = status == NPUC_OK ? npuc_file_write(path, npuc_buffer_bytes(&file), err)
                               : npuc_error_prefix(err, "%s", arguments->operand);
    cli_clear_progress(&arguments->options.log);
    if (status == NPUC_OK)
        printf("Wrote %s (%s)\n", path, npuc_format_size(file.size).text);
    npuc_buffer_release(&file);
    return status;
}

static npuc_status export_model(cli_arguments *arguments, npuc_error *err)
{
    const char *format = cli_value(arguments, FLAG_FORMAT), *path = cli_value(arguments, FLAG_OUTPUT);
    if (format == NULL || path == NULL)
        return cli_usage_error(arguments, err, "export needs %s", format == NULL ? "--format" : "-o PATH");
    if (strcmp(format, "tflite") != 0)
        return cli_usage_error(arguments, err, "--format: expected 'tflite', found '%s'", format);
    NPUC_TRY(cli_protect_operand(arguments, err));
    cli_subject subject;
    npuc_status status = cli_subject_open(arguments, false, &subject, err);
    if (status == NPUC_OK)
        status = write_tflite(arguments, subject.stored, path, err);
    cli_subject_close(&subject);
    return status;
}

const cli_command cli_export = {
    .name = "export",
    .usage = "MODEL [compile options] --format tflite -o PATH",
    .summary = "write a .tflite for TFLite Micro or NXP's stack",
    .details =
        "Writes the model as one ethos-u operator. MODEL is an .onnx or a .npuc file. Every node must run\n"
        "on the NPU, so the model needs integer inputs and outputs.",
    .operand_name = "a model",
    .flags = CLI_BIT(FLAG_FORMAT) | CLI_BIT(FLAG_OUTPUT),
    .options = CLI_COMPILE_OPTIONS,
    .run = export_model,
};
