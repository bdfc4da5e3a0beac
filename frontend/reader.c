#include "frontend/reader.h"

#include "frontend/onnx.h"
#include "frontend/tflite.h"

/* An ONNX file has no mark of its own, so it is whatever these are not. */
static const npuc_format *const marked_formats[] = {&npuc_format_tflite};

npuc_status npuc_reader_open(const char *path, npuc_reader *out_reader, npuc_error *err)
{
    npuc_file file;
    NPUC_TRY(npuc_file_open(path, &file, err));
    npuc_reader reader = {&npuc_format_onnx};
    for (size_t i = 0; i < NPUC_COUNT(marked_formats); i++)
        if (marked_formats[i]->recognises(file.bytes))
            reader.format = marked_formats[i];
    NPUC_TRY(reader.format->open(path, file, &reader.model, err));
    *out_reader = reader;
    return NPUC_OK;
}

void npuc_reader_close(npuc_reader *reader)
{
    if (reader->model != NULL)
        reader->format->close(reader->model);
    *reader = (npuc_reader){0};
}

npuc_status npuc_reader_import(const npuc_reader *reader, const npuc_input_shape *shapes, size_t shape_count,
                               const npuc_log *log, npuc_graph **out_graph, npuc_error *err)
{
    npuc_bound_inputs inputs;
    NPUC_TRY(reader->format->bind_inputs(reader->model, shapes, shape_count, log, &inputs, err));
    return reader->format->import(reader->model, &inputs, log, out_graph, err);
}
