/* formats/ethos_tflite.h: the .tflite file that carries an Ethos-U command stream as the custom operator
 * "ethos-u", as Vela writes it and as TFLite Micro and NXP's stack run it.
 * Reading is safe on any bytes. Results live in `arena` and borrow the file. Callers add the path to
 * messages. */
#ifndef NPUC_FORMATS_ETHOS_TFLITE_H
#define NPUC_FORMATS_ETHOS_TFLITE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/type.h"

#define NPUC_ETHOS_TFLITE_OPERATOR "ethos-u"

/* The metadata that pins tensors in the arena. Its int32 words are a version, a word that runtimes ignore,
 * the number of tensors, and then an offset or -1 for each tensor. */
#define NPUC_ETHOS_TFLITE_PLAN "OfflineMemoryAllocation"

/* The operator's first inputs; the model's own follow. */
enum {
    NPUC_ETHOS_TFLITE_PAYLOAD,
    NPUC_ETHOS_TFLITE_CONSTANTS,
    NPUC_ETHOS_TFLITE_ARENA,
    NPUC_ETHOS_TFLITE_FAST,
    NPUC_ETHOS_TFLITE_FIXED_INPUTS
};

/* An input or output. It lies wholly within the arena, where outputs may overlap inputs. */
typedef struct npuc_ethos_tflite_tensor {
    const char *name;
    npuc_type type;
    float scale; /* 0 if the tensor is not quantized */
    int32_t zero_point;
    size_t arena_offset;
} npuc_ethos_tflite_tensor;

typedef struct npuc_ethos_tflite {
    npuc_bytes payload;   /* the driver payload, from "COP1" on */
    npuc_bytes constants; /* region 0 */
    size_t arena_bytes;   /* region 1 */
    size_t fast_bytes;    /* region 2; 0 if the file has no tensor of its own for it */
    const npuc_ethos_tflite_tensor *inputs, *outputs;
    size_t input_count, output_count;
} npuc_ethos_tflite;

typedef struct npuc_ethos_tflite_contents {
    NPUC_LIST(npuc_ethos_tflite) npu_operators; /* each with its own inputs and outputs */
    NPUC_LIST(const char *) cpu_operators;      /* the kind of each other operator: "CONV_2D" */
} npuc_ethos_tflite_contents;

/* Whether the bytes claim to be a .tflite of any kind. */
bool npuc_is_tflite(npuc_bytes file);

/* Whether it is one that lists the "ethos-u" operator, and so has been compiled. */
bool npuc_is_ethos_tflite(npuc_bytes file);

/* Reads a file that is one "ethos-u" operator, with inputs and outputs in the model's order. Fails with
 * NPUC_BAD_MODEL for a foreign or damaged file, and with NPUC_UNSUPPORTED if there are other operators. */
NPUC_MUST_USE npuc_status npuc_ethos_tflite_read(npuc_arena *arena, npuc_bytes file,
                                                 npuc_ethos_tflite *out_model, npuc_error *err);

/* For inspection: every operator of every subgraph. Fails if none is an "ethos-u" operator. */
NPUC_MUST_USE npuc_status npuc_ethos_tflite_list(npuc_arena *arena, npuc_bytes file,
                                                 npuc_ethos_tflite_contents *out_contents, npuc_error *err);

/* Writes the file into `out`, which must be empty. Equal models give equal bytes. */
NPUC_MUST_USE npuc_status npuc_ethos_tflite_write(const npuc_ethos_tflite *model, npuc_buffer *out,
                                                  npuc_error *err);

#endif
