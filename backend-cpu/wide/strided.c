#include "backend-cpu/wide/strided.h"

npuc_strided npuc_strided_dense(const npuc_node *stored, const npuc_type *type)
{
    npuc_strided tensor = {.stored = stored, .type = *type};
    npuc_type_strides(type, tensor.strides);
    for (int axis = 0; axis < type->rank; axis++)
        tensor.strides[axis] = type->dims[axis] == 1 ? 0 : tensor.strides[axis];
    return tensor;
}

npuc_strided npuc_strided_view(const npuc_node *view)
{
    const npuc_view *attrs = &view->attrs.view;
    const npuc_node *stored = npuc_node_input(view, 0);
    npuc_strided whole = npuc_strided_dense(stored, &stored->type),
                 tensor = {.stored = stored, .type = view->type};
    for (int axis = 0; axis < view->type.rank; axis++) {
        int64_t stride = whole.strides[attrs->perm.at[axis]];
        tensor.start += attrs->start.at[axis] * stride;
        tensor.strides[axis] = view->type.dims[axis] == 1 ? 0 : attrs->step.at[axis] * stride;
    }
    return tensor;
}

void npuc_strided_swap(npuc_strided *tensor, int axis, int other_axis)
{
    npuc_strided before = *tensor;
    tensor->type.dims[axis] = before.type.dims[other_axis];
    tensor->type.dims[other_axis] = before.type.dims[axis];
    tensor->strides[axis] = before.strides[other_axis];
    tensor->strides[other_axis] = before.strides[axis];
}

npuc_status npuc_strided_place(npuc_cpu_lowering *lowering, const npuc_strided *tensor,
                               npuc_cpu_place *out_place)
{
    NPUC_TRY(npuc_cpu_place_value(lowering, tensor->stored, out_place));
    out_place->offset += (uint64_t)tensor->start * npuc_dtype_size(tensor->type.dtype);
    return NPUC_OK;
}

int64_t npuc_axes_product(const npuc_type *shape, unsigned axes)
{
    int64_t product = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        product *= axes >> axis & 1 ? shape->dims[axis] : 1;
    return product;
}

npuc_index_map npuc_index_map_make(const npuc_type *shape, const int64_t *strides, unsigned axes)
{
    npuc_index_map map = {0};
    struct npuc_index_term *open = NULL; /* the term that reaches up to the axis in hand */
    uint32_t divisor = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        uint32_t size = (uint32_t)shape->dims[axis];
        if (!(axes >> axis & 1) || size == 1)
            continue;
        if (strides[axis] == 0) {
            open = NULL;
        } else if (open != NULL && strides[axis] == (int64_t)open->stride * open->size) {
            open->size *= size;
        } else {
            open = &map.terms[map.count++];
            *open = (struct npuc_index_term){divisor, size, (int32_t)strides[axis]};
        }
        divisor *= size;
    }
    if (open != NULL)
        open->size = 0;
    return map;
}
