/* backend-npu/schedule/kernel.h: puts an operation in the hardware's terms, once its buffers have homes.
 * Nothing here allocates or fails. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_KERNEL_H
#define NPUC_BACKEND_NPU_SCHEDULE_KERNEL_H

#include "backend-npu/schedule/network.h"

/* Where a buffer, or a slice of weights, lies. */
typedef struct npuc_npu_home {
    int region;
    int64_t offset;
    int64_t ring_rows, ring_phase; /* as in npuc_npu_ring; 0 rows if all of the buffer is there */
} npuc_npu_home;

typedef struct npuc_npu_homes {
    npuc_npu_home maps[NPUC_NPU_ROLE_COUNT], weights;
} npuc_npu_homes;

static inline int64_t npuc_npu_ring_row(const npuc_npu_home *home, int64_t row)
{
    return ((row - home->ring_phase) % home->ring_rows + home->ring_rows) % home->ring_rows;
}

int64_t npuc_npu_home_bytes(const npuc_npu_buffer *buffer, const npuc_npu_home *home);

/* What a DMA must move to copy a map with positive strides, out of a whole buffer without bricks. */
npuc_ethos_range npuc_npu_span_of(const npuc_npu_home *home, const npuc_npu_map *map);

/* A map as the hardware addresses it. Without a buffer it has just its type and zero point. */
npuc_ethos_feature_map npuc_npu_locate(const npuc_npu_buffer *buffer, const npuc_npu_home *home,
                                       const npuc_npu_map *map);

/* All of the kernel but its blocks and the slot of its table. `part` is a part of one of the layer's pieces,
 * and `weights` are that part's, or NULL. */
void npuc_npu_make_kernel(const npuc_ethos_config *config, const npuc_npu_layer *layer,
                          const npuc_npu_operation *part, const npuc_npu_weights *weights,
                          const npuc_npu_homes *homes, npuc_ethos_kernel *out_kernel);

#endif
