/* frontend/reader.h: a model file of any format that npuc reads, which is told by its contents.
 * Opening is cheap, so that a cache hit needs no import. Messages start with the path. Used by one thread. */
#ifndef NPUC_FRONTEND_READER_H
#define NPUC_FRONTEND_READER_H

#include "base/file.h"
#include "frontend/inputs.h"
#include "ir/graph.h"

typedef NPUC_LIST(npuc_bytes) npuc_byte_ranges;

/* Every byte that a model consists of, in two parts so that a cache miss can say which changed: the tensors'
 * elements, and everything else. Borrowed from the model. */
typedef struct npuc_model_bytes {
    npuc_byte_ranges weights, structure;
} npuc_model_bytes;

/* What a front end offers. A new format is one of these and a line in reader.c. */
typedef struct npuc_format {
    const char *name;
    bool (*recognises)(npuc_bytes contents);
    /* Takes over `file`, whether or not it succeeds. */
    npuc_status (*open)(const char *path, npuc_file file, void **out_model, npuc_error *err);
    void (*close)(void *model);
    npuc_model_bytes (*bytes)(const void *model);
    /* As npuc_inputs_bind. The list lives in the model. */
    npuc_status (*bind_inputs)(void *model, const npuc_input_shape *shapes, size_t shape_count,
                               const npuc_log *log, npuc_bound_inputs *out_inputs, npuc_error *err);
    /* The graph holds only quantize, dequantize and ordinary operators. It borrows from the model. */
    npuc_status (*import)(void *model, const npuc_bound_inputs *inputs, const npuc_log *log,
                          npuc_graph **out_graph, npuc_error *err);
} npuc_format;

/* An open model. A zeroed one may be closed. */
typedef struct npuc_reader {
    const npuc_format *format;
    void *model;
} npuc_reader;

NPUC_MUST_USE npuc_status npuc_reader_open(const char *path, npuc_reader *out_reader, npuc_error *err);
void npuc_reader_close(npuc_reader *reader);

/* Binds the inputs and imports the graph, for a caller that needs nothing in between. */
NPUC_MUST_USE npuc_status npuc_reader_import(const npuc_reader *reader, const npuc_input_shape *shapes,
                                             size_t shape_count, const npuc_log *log, npuc_graph **out_graph,
                                             npuc_error *err);

#endif
