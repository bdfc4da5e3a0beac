/* backend-npu/lower/estimate.h: what the cycle model expects of an operation that is not scheduled yet, for
 * choosing between lowerings that give the same bits. It assumes a typical block, and all data in SRAM. */
#ifndef NPUC_BACKEND_NPU_LOWER_ESTIMATE_H
#define NPUC_BACKEND_NPU_LOWER_ESTIMATE_H

#include "backend-npu/lower/window.h"

/* The cycles of one image of a convolution, with those for fetching its commands. Its result may be
 * stored in bricks if `may_use_bricks`. */
double npuc_npu_estimate_convolution(const npuc_target *target, const npuc_npu_slide *slide,
                                     bool may_use_bricks);

#endif
