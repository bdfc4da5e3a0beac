/* formats/tflite_schema.h: field numbers and enumerations of the TensorFlow Lite schema, version 3. */
#ifndef NPUC_FORMATS_TFLITE_SCHEMA_H
#define NPUC_FORMATS_TFLITE_SCHEMA_H

#include "base/type.h"

#define NPUC_TFLITE_IDENTIFIER "TFL3"

enum {
    NPUC_TFLITE_VERSION = 3,
    NPUC_TFLITE_CUSTOM = 32, /* the builtin code of every custom operator */
    NPUC_TFLITE_INT4 = 17,
    NPUC_TFLITE_UINT4 = 20,

    TFLITE_MODEL_VERSION = 0,
    TFLITE_MODEL_CODES = 1,
    TFLITE_MODEL_SUBGRAPHS = 2,
    TFLITE_MODEL_DESCRIPTION = 3,
    TFLITE_MODEL_BUFFERS = 4,
    TFLITE_MODEL_METADATA = 6,

    TFLITE_CODE_OLD_BUILTIN = 0, /* one byte; the operator is the larger of this and the new field */
    TFLITE_CODE_CUSTOM = 1,
    TFLITE_CODE_BUILTIN = 3,

    TFLITE_SUBGRAPH_TENSORS = 0,
    TFLITE_SUBGRAPH_INPUTS = 1,
    TFLITE_SUBGRAPH_OUTPUTS = 2,
    TFLITE_SUBGRAPH_OPERATORS = 3,
    TFLITE_SUBGRAPH_NAME = 4,

    TFLITE_OPERATOR_CODE = 0,
    TFLITE_OPERATOR_INPUTS = 1,
    TFLITE_OPERATOR_OUTPUTS = 2,
    TFLITE_OPERATOR_OPTIONS_TYPE = 3,
    TFLITE_OPERATOR_OPTIONS = 4,
    TFLITE_OPERATOR_CUSTOM_OPTIONS = 5,
    TFLITE_OPERATOR_INTERMEDIATES = 8,

    TFLITE_TENSOR_SHAPE = 0,
    TFLITE_TENSOR_TYPE = 1,
    TFLITE_TENSOR_BUFFER = 2,
    TFLITE_TENSOR_NAME = 3,
    TFLITE_TENSOR_QUANTIZATION = 4,
    TFLITE_TENSOR_IS_VARIABLE = 5,
    TFLITE_TENSOR_SPARSITY = 6,
    TFLITE_TENSOR_SHAPE_SIGNATURE = 7,
    TFLITE_TENSOR_EXTERNAL_BUFFER = 10,

    TFLITE_QUANTIZATION_SCALE = 2,
    TFLITE_QUANTIZATION_ZERO_POINT = 3,
    TFLITE_QUANTIZATION_DETAILS_TYPE = 4,
    TFLITE_QUANTIZATION_DIMENSION = 6,

    TFLITE_BUFFER_DATA = 0,
    TFLITE_BUFFER_OFFSET = 1, /* from the start of the file */
    TFLITE_BUFFER_SIZE = 2,

    TFLITE_METADATA_NAME = 0,
    TFLITE_METADATA_BUFFER = 1,

    TFLITE_PADDING_SAME = 0,
    TFLITE_PADDING_VALID = 1,

    TFLITE_ACTIVATION_NONE = 0,
    TFLITE_ACTIVATION_RELU = 1,
    TFLITE_ACTIVATION_RELU_N1_TO_1 = 2,
    TFLITE_ACTIVATION_RELU6 = 3,
    TFLITE_ACTIVATION_TANH = 4,
};

/* Each yields false if the other side has no such type, or stores it differently (the 4-bit types). */
bool npuc_tflite_type_to_dtype(unsigned type, npuc_dtype *out_dtype);
bool npuc_tflite_type_from_dtype(npuc_dtype dtype, unsigned *out_type);

/* The name of a type that npuc lacks, such as "STRING". */
const char *npuc_tflite_foreign_type_name(unsigned type);

/* "CONV_2D", or NULL for a code that is newer than our list. */
const char *npuc_tflite_builtin_name(uint32_t code);

#endif
