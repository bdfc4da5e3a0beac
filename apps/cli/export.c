/* npuc export */
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "console.h"
#include "pipeline/epcontext.h"
#include "pipeline/tflite.h"
#include "subject.h"

static npuc_status write_file(const cli_arguments *arguments, cli_subject *subject, bool as_tflite,
                              const char *path, npuc_error *err)
{
    npuc_buffer file = {0};
    npuc_job *job = subject->compilation != NULL ? &subject->job : NULL;
    npuc_status status = as_tflite ? npuc_tflite_export(subject->stored, &file, err)
                                   : npuc_epcontext_export(job, subject->stored->model, &file, err);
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
    bool as_tflite = strcmp(format, "tflite") == 0;
    if (!as_tflite && strcmp(format, "epcontext") != 0)
        return cli_usage_error(arguments, err, "--format: expected 'tflite' or 'epcontext', found '%s'",
                               format);
    NPUC_TRY(cli_protect_operand(arguments, err));
    cli_subject subject;
    npuc_status status = cli_subject_open(arguments, false, &subject, err);
    if (status == NPUC_OK)
        status = write_file(arguments, &subject, as_tflite, path, err);
    cli_subject_close(&subject);
    return status;
}

const cli_command cli_export = {
    .name = "export",
    .usage = "MODEL [compile options] --format tflite|epcontext -o PATH",
    .summary = "write a compiled model for TFLite or ONNX Runtime",
    .details =
        "MODEL is an .onnx or a .npuc file.\n"
        "  tflite     One ethos-u operator, for TFLite Micro or NXP's stack. Every node must run on the "
        "NPU,\n"
        "             so the model needs integer inputs and outputs (see --io-type).\n"
        "  epcontext  An .onnx file of one EPContext node, for npuc's provider in ONNX Runtime. It has code\n"
        "             for the board's CPU, or those given by --cpu, and for this machine's.",
    .operand_name = "a model",
    .flags = CLI_BIT(FLAG_FORMAT) | CLI_BIT(FLAG_OUTPUT),
    .options = CLI_COMPILE_OPTIONS,
    .run = export_model,
};
