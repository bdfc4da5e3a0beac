/* backend-npu/lower/packing.h: faster forms of a convolution with few channels, which would leave most of the
 * MAC array idle. Each adds up the same products, so no bit changes. */
#ifndef NPUC_BACKEND_NPU_LOWER_PACKING_H
#define NPUC_BACKEND_NPU_LOWER_PACKING_H

#include "backend-npu/lower/window.h"

/* Takes a plain or depthwise convolution whose padding the hardware can do. If the cycle model prefers
 * another form on the lowering's target, turns `slide` into that, and adds the operation that it needs first,
 * if any. */
void npuc_npu_pack_channels(npuc_npu_lowering *lowering, npuc_npu_slide *slide);

#endif
