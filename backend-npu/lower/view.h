/* backend-npu/lower/view.h: a strided part of a tensor, of any rank, with the meaning of its integers.
 * Views are plain values; nothing here allocates or fails. */
#ifndef NPUC_BACKEND_NPU_LOWER_VIEW_H
#define NPUC_BACKEND_NPU_LOWER_VIEW_H

#include "backend-npu/program.h"

enum {
    NPUC_NPU_MAX_RANK = 2 * NPUC_MAX_RANK /* A lowering may split each axis in two. */
};

typedef struct npuc_npu_view {
    const npuc_npu_tensor *tensor;
    npuc_dtype dtype;
    float scale; /* 1 for plain integers */
    int32_t zero_point;
    int32_t min, max; /* what a write is clamped to */
    int rank;
    int64_t offset, size[NPUC_NPU_MAX_RANK], stride[NPUC_NPU_MAX_RANK]; /* in elements */
} npuc_npu_view;

int64_t npuc_npu_view_elements(const npuc_npu_view *view);

/* Whether both have one type, and give each of its integers the same meaning. */
bool npuc_npu_view_same_grid(const npuc_npu_view *a, const npuc_npu_view *b);

/* The largest distance of any integer of the view's type from its zero point. */
int64_t npuc_npu_view_magnitude(const npuc_npu_view *view);

/* The view with dense strides for another shape. NPUC_NPU_RESHAPE takes the sizes as arguments. */
npuc_npu_view npuc_npu_view_reshape(const npuc_npu_view *view, int rank, const int64_t *sizes);
#define NPUC_NPU_RESHAPE(view, ...) \
    npuc_npu_view_reshape(view, NPUC_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

/* `count` elements along one axis, from `start` in steps of `step`. */
npuc_npu_view npuc_npu_view_slice(const npuc_npu_view *view, int axis, int64_t start, int64_t count,
                                  int64_t step);

/* Axis i of the result is axis perm[i] of the view. */
npuc_npu_view npuc_npu_view_permute(const npuc_npu_view *view, const npuc_ints *perm);

/* The same memory read as plain integers of a type. */
npuc_npu_view npuc_npu_view_plain(const npuc_npu_view *view, npuc_dtype dtype);

/* One image of a view of shape [N, H, W, C]. */
npuc_npu_map npuc_npu_view_map(const npuc_npu_view *view, int64_t image);

#endif
