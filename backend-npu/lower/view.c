#include "backend-npu/lower/view.h"

#include "base/checked.h"

int64_t npuc_npu_view_elements(const npuc_npu_view *view)
{
    int64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count *= view->size[axis];
    return count;
}

bool npuc_npu_view_same_grid(const npuc_npu_view *a, const npuc_npu_view *b)
{
    return a->dtype == b->dtype && a->scale == b->scale && a->zero_point == b->zero_point;
}

int64_t npuc_npu_view_magnitude(const npuc_npu_view *view)
{
    const npuc_dtype_info *type = npuc_dtype_describe(view->dtype);
    return npuc_max(type->max - view->zero_point, view->zero_point - type->min);
}

npuc_npu_view npuc_npu_view_reshape(const npuc_npu_view *view, int rank, const int64_t *sizes)
{
    npuc_npu_view result = *view;
    result.rank = rank;
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        result.size[axis] = sizes[axis];
        result.stride[axis] = stride;
        stride *= sizes[axis];
    }
    return result;
}

npuc_npu_view npuc_npu_view_slice(const npuc_npu_view *view, int axis, int64_t start, int64_t count,
                                  int64_t step)
{
    npuc_npu_view result = *view;
    result.offset += start * view->stride[axis];
    result.size[axis] = count;
    if (count > 1)
        result.stride[axis] *= step;
    return result;
}

npuc_npu_view npuc_npu_view_permute(const npuc_npu_view *view, const npuc_ints *perm)
{
    npuc_npu_view result = *view;
    for (int axis = 0; axis < perm->count; axis++) {
        result.size[axis] = view->size[perm->at[axis]];
        result.stride[axis] = view->stride[perm->at[axis]];
    }
    return result;
}

npuc_npu_view npuc_npu_view_plain(const npuc_npu_view *view, npuc_dtype dtype)
{
    npuc_npu_view result = *view;
    result.dtype = dtype;
    result.scale = 1;
    result.zero_point = 0;
    result.min = (int32_t)npuc_dtype_describe(dtype)->min;
    result.max = (int32_t)npuc_dtype_describe(dtype)->max;
    return result;
}

npuc_npu_map npuc_npu_view_map(const npuc_npu_view *view, int64_t image)
{
    npuc_npu_map map = {
        .tensor = view->tensor,
        .dtype = view->dtype,
        .zero_point = view->zero_point,
        .height = view->size[1],
        .width = view->size[2],
        .depth = view->size[3],
        .offset = view->offset + image * view->stride[0],
    };
    /* The stride of an axis with one element is never applied; give it the value of a dense map. */
    map.stride_x = map.width > 1 ? view->stride[2] : map.depth;
    map.stride_y = map.height > 1 ? view->stride[1] : map.width * npuc_max(map.stride_x, -map.stride_x);
    return map;
}
