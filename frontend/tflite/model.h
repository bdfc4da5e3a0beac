/* frontend/tflite/model.h: the tables of an open .tflite file, and its tensors.
 * Only the first subgraph is read, as it is the one that an interpreter runs. */
#ifndef NPUC_FRONTEND_TFLITE_MODEL_H
#define NPUC_FRONTEND_TFLITE_MODEL_H

#include "formats/flatbuffer.h"
#include "formats/tflite_schema.h"
#include "frontend/reader.h"
#include "ir/builder.h"

typedef struct npuc_tflite {
    npuc_arena arena;
    const char *path;
    npuc_file file;
    npuc_flat_reader reader;
    npuc_flat_vector codes, buffers, tensors, operators, inputs, outputs;
    npuc_model_bytes bytes;
} npuc_tflite;

typedef struct npuc_tflite_tensor {
    const char *name; /* never empty */
    npuc_type type;   /* as declared, which is stale wherever an input's shape has changed */
    npuc_bytes data;  /* empty unless it is a constant */
    bool is_variable;
    npuc_flat_table table;
} npuc_tflite_tensor;

/* Fails if anything that was read so far lay outside the file. That is the cause of any other failure, so its
 * message replaces theirs; otherwise this yields `status`. */
NPUC_MUST_USE npuc_status npuc_tflite_check_damage(const npuc_tflite *model, npuc_status status,
                                                   npuc_error *err);

/* A buffer lies in the flatbuffer or, in a large file, after it. */
npuc_bytes npuc_tflite_buffer(const npuc_tflite *model, size_t index);

/* Works for any index, so that a message can always name the tensor. */
const char *npuc_tflite_tensor_name(npuc_tflite *model, int32_t index);

NPUC_MUST_USE npuc_status npuc_tflite_tensor_read(npuc_tflite *model, int32_t index,
                                                  npuc_tflite_tensor *out_tensor, npuc_error *err);

/* These follow the builder's rules on failure. The grid is NULL if the tensor is not quantized. */
const npuc_grid *npuc_tflite_tensor_grid(npuc_builder *builder, const npuc_tflite_tensor *tensor);
npuc_node *npuc_tflite_tensor_constant(npuc_builder *builder, const npuc_tflite_tensor *tensor);

NPUC_MUST_USE npuc_status npuc_tflite_import(void *model, const npuc_bound_inputs *inputs,
                                             const npuc_log *log, npuc_graph **out_graph, npuc_error *err);

#endif
