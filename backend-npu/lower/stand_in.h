/* backend-npu/lower/stand_in.h: a copy of the lowering's node with other weights, for a lowering that runs as
 * several ordinary convolutions or products. */
#ifndef NPUC_BACKEND_NPU_LOWER_STAND_IN_H
#define NPUC_BACKEND_NPU_LOWER_STAND_IN_H

#include "backend-npu/lower/lowering.h"

/* Makes the copy the lowering's node, until npuc_npu_end_stand_in. It borrows `data`, has the weights' grid
 * `grid`, and keeps the bias. Returns NULL if memory runs out. */
npuc_node *npuc_npu_begin_stand_in(npuc_npu_lowering *lowering, const npuc_type *type, const void *data,
                                   const npuc_grid *grid);

static inline void npuc_npu_end_stand_in(npuc_npu_lowering *lowering)
{
    lowering->node = lowering->owner;
}

#endif
