/* backend-npu/schedule/layout.h: finds the image that each tensor is, from the maps that touch it, and
 * decides whether it is stored in bricks (NHCWB16) or as it is (NHWC). */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_LAYOUT_H
#define NPUC_BACKEND_NPU_SCHEDULE_LAYOUT_H

#include "backend-npu/program.h"
#include "partition/storage.h"

typedef struct npuc_npu_image {
    int64_t row_bytes; /* 0 if no map shows the tensor as an image */
    int64_t width, depth;
    bool has_bricks;
} npuc_npu_image;

/* Fills the zeroed `images`, one for each tensor. An elementwise operation that is free to have any shape is
 * given that of its neighbours, so that cascades and bricks can pass through it. */
void npuc_npu_lay_out(const npuc_storage *storage, npuc_npu_program *program, npuc_npu_image *images);

/* What whole pixels of `dense_bytes` take with the padding of their bricks. */
int64_t npuc_npu_stored_bytes(const npuc_npu_image *image, int64_t dense_bytes);

#endif
