/* backend-npu/schedule/parts.h: cuts operations into stripes of rows and slices of channels. The parts of an
 * operation together write the very bits that it does. Nothing here allocates or fails. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_PARTS_H
#define NPUC_BACKEND_NPU_SCHEDULE_PARTS_H

#include "backend-npu/program.h"

/* Whether each result depends only on the elements in the same place of the operands. */
bool npuc_npu_is_pointwise(const npuc_npu_operation *operation);

/* Whether the map's elements lie one after another. */
bool npuc_npu_is_dense(const npuc_npu_map *map);

bool npuc_npu_is_padded_average(const npuc_npu_operation *operation);
bool npuc_npu_share_weights(const npuc_npu_operation *a, const npuc_npu_operation *b);

/* Gives another height and width to an operation without a window, whose maps are all dense. */
void npuc_npu_reshape(npuc_npu_operation *operation, int64_t height, int64_t width);

bool npuc_npu_can_stripe(const npuc_npu_operation *operation);

/* Narrows an operation to `rows` of its results from `first` on. If it upscales, `first` must be even. */
void npuc_npu_stripe(npuc_npu_operation *operation, int64_t first, int64_t rows);

/* Narrows an operation with weights to at most `depth` of its output channels from `first` on. */
void npuc_npu_slice(npuc_npu_operation *operation, int64_t first, int64_t depth);

#endif
