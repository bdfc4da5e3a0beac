/* backend-npu/lower/runs.h: positions that are known at compile time, as few strided runs. */
#ifndef NPUC_BACKEND_NPU_LOWER_RUNS_H
#define NPUC_BACKEND_NPU_LOWER_RUNS_H

#include "backend-npu/lower/lowering.h"
#include "ir/eval/kernels/params.h"

/* Along one axis, result `to` + i * `to_step` comes from input `from` + i * `from_step`. */
typedef struct npuc_npu_run {
    int64_t count, to, to_step, from, from_step;
    float weight; /* of the input after that one, in an interpolation */
} npuc_npu_run;

typedef NPUC_LIST(npuc_npu_run) npuc_npu_runs;

/* Appends runs that make the results from `first` to before `end`, whose sources are in `samples`. Weights
 * that differ by at most `tolerance` count as equal. Rejects the node if there are too many runs. */
void npuc_npu_find_runs(npuc_npu_lowering *lowering, const npuc_sample *samples, int64_t first, int64_t end,
                        float tolerance, npuc_npu_runs *runs);

/* The part of a view that a run writes, and the part that it reads, moved by `offset`. */
npuc_npu_view npuc_npu_run_results(const npuc_npu_view *view, int axis, const npuc_npu_run *run);
npuc_npu_view npuc_npu_run_inputs(const npuc_npu_view *view, int axis, const npuc_npu_run *run, int offset);

/* Copies by the runs of each axis. An axis that has none is copied as it is. */
void npuc_npu_copy_runs(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_runs *runs,
                        const npuc_npu_view *to);

#endif
