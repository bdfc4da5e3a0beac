/* backend-npu/embedding.h: where the elements of one tensor lie in another, as a copy between them implies.
 * Embeddings are plain values; nothing here allocates. */
#ifndef NPUC_BACKEND_NPU_EMBEDDING_H
#define NPUC_BACKEND_NPU_EMBEDDING_H

#include "backend-npu/program.h"

enum {
    NPUC_NPU_MAX_DIGITS = 4 /* a map's three axes, and the gap below the closest of them */
};

/* An index into `guest` is written in mixed radix, lowest digit first. Each digit has a stride in `host`. */
typedef struct npuc_npu_embedding {
    const npuc_npu_tensor *guest, *host;
    size_t element_bytes;
    int64_t offset;
    int count;
    int64_t radix[NPUC_NPU_MAX_DIGITS], stride[NPUC_NPU_MAX_DIGITS];
} npuc_npu_embedding;

static inline int64_t npuc_npu_map_elements(const npuc_npu_map *map)
{
    return map->height * map->width * map->depth;
}

/* Whether both name the same elements of one tensor, in the same order. */
bool npuc_npu_maps_coincide(const npuc_npu_map *a, const npuc_npu_map *b);

/* Extends the match between two maps of one shape to all of the first one's tensor. The caller has to check
 * that it holds beyond them. Returns false if their strides suggest no embedding. */
bool npuc_npu_embedding_guess(const npuc_npu_map *guest, const npuc_npu_map *host,
                              npuc_npu_embedding *out_embedding);

/* Moves the operation's maps of the guest to the host. An elementwise operation may get another shape, such
 * as that of `hint`. Returns false, and changes nothing, if strides cannot reach the elements there. */
bool npuc_npu_embed(const npuc_npu_embedding *embedding, const npuc_npu_map *hint,
                    npuc_npu_operation *operation);

#endif
