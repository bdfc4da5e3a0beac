/* backend-npu/constants.h: appends to the constant region, storing equal contents only once. */
#ifndef NPUC_BACKEND_NPU_CONSTANTS_H
#define NPUC_BACKEND_NPU_CONSTANTS_H

#include "base/arena.h"
#include "base/buffer.h"

enum {
    NPUC_NPU_ALIGNMENT = 16, /* of weights, scales, bricks and both ends of a DMA */
    NPUC_NPU_CONSTANT_BUCKETS = 1024,
};

/* Set the first two fields and zero the rest. It knows only what was added through it. */
typedef struct npuc_npu_constants {
    npuc_arena *arena;
    npuc_buffer *region;
    struct npuc_npu_stored *buckets[NPUC_NPU_CONSTANT_BUCKETS];
} npuc_npu_constants;

/* Aligns the region and returns its size, which is where bytes appended to it next will start. */
size_t npuc_npu_constants_begin(npuc_npu_constants *constants);

/* Gives the offset of the bytes appended since `start`. If equal ones are stored already, they are taken
 * back. */
NPUC_MUST_USE npuc_status npuc_npu_constants_end(npuc_npu_constants *constants, size_t start,
                                                 int64_t *out_offset, npuc_error *err);

/* Both steps for bytes that are at hand. NULL stands for zeros. */
NPUC_MUST_USE npuc_status npuc_npu_constants_add(npuc_npu_constants *constants, const void *data, size_t size,
                                                 int64_t *out_offset, npuc_error *err);

#endif
