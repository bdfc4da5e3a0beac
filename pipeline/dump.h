/* pipeline/dump.h: writing every layer of a run as the source model has it. It needs only the runtime, so the
 * board's runner and `npuc run` write the same files.
 *
 *     DIR/build.txt                           which build ran, where, and on how many samples
 *     DIR/<sample>/input-<index>.npy
 *     DIR/<sample>/<number>-<tensor>.npy      in the order of the source model
 *
 * A build that keeps its layers has a section that says how to make each file from the arena. */
#ifndef NPUC_PIPELINE_DUMP_H
#define NPUC_PIPELINE_DUMP_H

#include "base/arena.h"
#include "runtime/core/artifact.h"

/* In a build that keeps layers, a layer's tag is its node's id, plus this if it runs on the NPU. */
#define NPUC_LAYER_ON_NPU 0x80000000u

/* In build.txt, before the count. An earlier, longer dump may have left more folders. */
#define NPUC_DUMP_SAMPLES_LABEL "\nSamples: "

enum {
    NPUC_SECTION_DUMP = 64 /* The core skips it. */
};

/* The section is a uint64, the checksum of the source model, and then a run of these, each followed by an
 * int64 for each channel. The layer's elements, in memory order, go to the places that `shape` and `strides`
 * walk through, and take turns among the channels. */
typedef struct npuc_stored_dump {
    char name[128];         /* of the tensor */
    char node[128], op[32]; /* of the source node that computes it */
    uint32_t layer, dtype, rank, view_rank;
    int64_t dims[NPUC_MAX_RANK], shape[NPUC_MAX_RANK], strides[NPUC_MAX_RANK];
    uint64_t channel_count;
} npuc_stored_dump;

/* A channel is in the layer, or was optimised away: then this is its one value, or says that it has many. */
#define NPUC_CHANNEL_HELD INT64_MAX
#define NPUC_CHANNEL_LOST INT64_MIN

typedef struct npuc_dump_layer {
    const char *file_name;
    const npuc_stored_dump *stored;
    npuc_type type;
    npuc_artifact_tensor kept;
} npuc_dump_layer;

/* It borrows the model. */
typedef struct npuc_dump {
    const npuc_model *model;
    uint64_t source_checksum;
    NPUC_LIST(npuc_dump_layer) layers;
} npuc_dump;

/* Fails with NPUC_BAD_ARGUMENT if the model does not keep its layers. The result lives in `arena`. */
NPUC_MUST_USE npuc_status npuc_dump_open(npuc_arena *arena, const npuc_model *model, npuc_dump *out_dump,
                                         npuc_error *err);

/* The layer's elements after a run, in `arena`; NULL when memory runs out. */
void *npuc_dump_restore(npuc_arena *arena, const npuc_dump_layer *layer, npuc_context *context);

/* The first line of build.txt. It is the same for every CPU level. */
typedef struct npuc_dump_stamp {
    char text[160];
} npuc_dump_stamp;
npuc_dump_stamp npuc_dump_stamp_of(const npuc_dump *dump);

/* Writes what the context's last run left, which had these inputs. Samples come in order, from 0. */
NPUC_MUST_USE npuc_status npuc_dump_write(npuc_arena *scratch, const npuc_dump *dump, npuc_context *context,
                                          const void *const *inputs, const char *folder, size_t sample,
                                          npuc_error *err);

#endif
