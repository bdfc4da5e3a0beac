/* ethos_analyse check|estimate|list FILE.tflite: analyses each ethos-u operator in the file.
 * `check` prints a line for each violation and `estimate` a line of JSON for each operator. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "ethos-u/check.h"
#include "ethos-u/listing.h"
#include "pipeline/tflite.h"

static npuc_status check(npuc_arena *arena, const npuc_ethos_tflite *model, const npuc_ethos_stream *stream,
                         npuc_buffer *out, npuc_error *err)
{
    npuc_ethos_memory memory;
    NPUC_TRY(npuc_tflite_memory(arena, model, &memory, err));
    npuc_ethos_violations violations;
    NPUC_TRY(npuc_ethos_check(arena, stream, &memory, &violations, err));
    for (size_t i = 0; i < violations.count; i++) {
        const npuc_ethos_violation *found = &violations.items[i];
        npuc_buffer_printf(out, "%s %zu %s\n", npuc_ethos_rule_name(found->rule), found->word,
                           found->message);
    }
    return NPUC_OK;
}

static npuc_status analyse(npuc_arena *arena, const char *action, const npuc_ethos_tflite *model,
                           npuc_buffer *out, npuc_error *err)
{
    npuc_ethos_stream stream;
    NPUC_TRY(npuc_ethos_payload_parse(model->payload, &stream, err));
    npuc_ethos_timing timing = npuc_ethos_reference_timing(stream.config);
    if (strcmp(action, "check") == 0)
        return check(arena, model, &stream, out, err);
    if (strcmp(action, "list") == 0)
        return npuc_ethos_listing_write(&stream, &timing, out, err);

    npuc_ethos_estimate estimate;
    NPUC_TRY(npuc_ethos_estimate_stream(&stream, &timing, &estimate, err));
    npuc_buffer_printf(out, "{\"cycles\": %lld, \"macs\": %lld}\n", (long long)estimate.total.cycles,
                       (long long)estimate.total.macs);
    return NPUC_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    npuc_error err;
    npuc_arena arena = {0};
    npuc_file file = {0};
    npuc_buffer out = {0};
    npuc_ethos_tflite_contents contents;
    bool done = npuc_file_open(argv[2], &file, &err) == NPUC_OK &&
                npuc_ethos_tflite_list(&arena, file.bytes, &contents, &err) == NPUC_OK;
    for (size_t i = 0; done && i < contents.npu_operators.count; i++)
        done = analyse(&arena, argv[1], &contents.npu_operators.items[i], &out, &err) == NPUC_OK;
    fputs(npuc_buffer_text(&out), stdout);
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    npuc_buffer_release(&out);
    npuc_file_close(&file);
    npuc_arena_release(&arena);
    return !done;
}
