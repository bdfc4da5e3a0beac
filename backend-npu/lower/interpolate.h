/* backend-npu/lower/interpolate.h: linear interpolation at positions that are known at compile time. */
#ifndef NPUC_BACKEND_NPU_LOWER_INTERPOLATE_H
#define NPUC_BACKEND_NPU_LOWER_INTERPOLATE_H

#include "backend-npu/lower/runs.h"

/* An error in a weight that is too small to matter between these grids. */
float npuc_npu_weight_tolerance(const npuc_npu_view *input, const npuc_npu_view *result);

/* As npuc_npu_copy_runs, with weights, between dense views. Sets the node's error bound. */
void npuc_npu_interpolate_runs(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                               const npuc_npu_runs *runs, const npuc_npu_view *result);

#endif
