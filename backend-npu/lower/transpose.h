/* backend-npu/lower/transpose.h: copies that change which axis is adjacent in memory. */
#ifndef NPUC_BACKEND_NPU_LOWER_TRANSPOSE_H
#define NPUC_BACKEND_NPU_LOWER_TRANSPOSE_H

#include "backend-npu/lower/lowering.h"

/* Does what npuc_npu_copy does, if the copy is of that kind and large enough to gain from tiles. Otherwise it
 * adds nothing and returns false. */
bool npuc_npu_transpose_in_tiles(npuc_npu_lowering *lowering, const npuc_npu_view *from,
                                 const npuc_npu_view *to);

#endif
