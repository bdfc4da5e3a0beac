/* Finds each operator's row before any is imported, so that one message can name all that have none. */
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "frontend/tflite/call.h"

enum {
    MAX_LISTED_BYTES = 640
};

const char *npuc_tflite_operator_name(npuc_tflite *model, npuc_flat_table table)
{
    npuc_flat_vector outputs = npuc_flat_get_vector(table, TFLITE_OPERATOR_OUTPUTS, 4);
    return outputs.count > 0 ? npuc_tflite_tensor_name(model, npuc_flat_int_at(outputs, 0)) : "(no output)";
}

/* "CONV_2D", or a custom operator's own name. NULL when memory runs out. */
static const char *kind_of(npuc_tflite *model, npuc_flat_table code)
{
    uint32_t builtin = (uint32_t)npuc_max((int64_t)npuc_flat_get_scalar(code, TFLITE_CODE_OLD_BUILTIN, 1, 0),
                                          (int64_t)npuc_flat_get_scalar(code, TFLITE_CODE_BUILTIN, 4, 0));
    if (builtin == NPUC_TFLITE_CUSTOM)
        return npuc_arena_printf(&model->arena, "custom '%.60s'",
                                 npuc_flat_get_string(code, TFLITE_CODE_CUSTOM));
    const char *name = npuc_tflite_builtin_name(builtin);
    return name != NULL ? name : npuc_arena_printf(&model->arena, "number %u", builtin);
}

static const char *advise(const char *kind)
{
    static const char *const stateful[] = {
        "CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE",
        "SVDF",      "LSTM",       "RNN",           "UNIDIRECTIONAL_SEQUENCE_RNN"};
    for (size_t i = 0; i < NPUC_COUNT(stateful); i++)
        if (strcmp(kind, stateful[i]) == 0)
            return "it keeps state from one run to the next, and a compiled model keeps none; convert the "
                   "model "
                   "with its state as inputs and outputs";
    if (strcmp(kind, "WHILE") == 0 || strcmp(kind, "IF") == 0)
        return "unroll the loop or settle the branch before converting, as unroll=True does for a Keras "
               "layer";
    if (npuc_starts_with(kind, "custom 'TFLite_Detection_PostProcess"))
        return "export the detector without its post-processing, and decode the boxes in the application";
    return "convert the model without it; docs/tflite.md lists the supported operators";
}

npuc_status npuc_tflite_find_operators(npuc_tflite *model, const npuc_tflite_operator **out_rows,
                                       npuc_error *err)
{
    const char **kinds = NPUC_NEW(&model->arena, const char *, model->codes.count), *first = NULL;
    npuc_buffer list = {0};
    size_t unknown = 0;
    npuc_status status = kinds == NULL ? npuc_out_of_memory(err) : NPUC_OK;
    for (size_t i = 0; i < model->operators.count && status == NPUC_OK; i++) {
        npuc_flat_table table = npuc_flat_table_at(model->operators, i);
        size_t code = (size_t)npuc_flat_get_scalar(table, TFLITE_OPERATOR_CODE, 4, 0);
        if (code >= model->codes.count) {
            status =
                npuc_fail(err, NPUC_BAD_MODEL, "node '%s': has operator code %zu, but the model lists %zu",
                          npuc_tflite_operator_name(model, table), code, model->codes.count);
            break;
        }
        bool is_new = kinds[code] == NULL;
        if (is_new)
            kinds[code] = kind_of(model, npuc_flat_table_at(model->codes, code));
        if (kinds[code] == NULL) {
            status = npuc_out_of_memory(err);
            break;
        }
        out_rows[i] = npuc_tflite_find_operator(kinds[code]);
        if (out_rows[i] != NULL || !is_new)
            continue;
        if (unknown++ == 0)
            first = kinds[code];
        if (list.size < MAX_LISTED_BYTES)
            npuc_buffer_printf(&list, "%s%s (first at node '%.80s')", unknown > 1 ? ", " : "", kinds[code],
                               npuc_tflite_operator_name(model, table));
    }
    if (status == NPUC_OK && first != NULL) {
        status = npuc_fail(err, NPUC_UNSUPPORTED, "%zu unsupported operator%s: %s", unknown,
                           unknown > 1 ? "s" : "", npuc_buffer_text(&list));
        npuc_error_hint(err, "%s", advise(first));
    }
    npuc_buffer_release(&list);
    return status;
}
