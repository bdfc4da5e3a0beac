/* Type rules of the operators that only move elements. */
#include <inttypes.h>

#include "base/checked.h"
#include "ir/infer.h"

static npuc_status with_shape(const npuc_type *x, const npuc_ints *shape, npuc_type *out_type,
                              npuc_error *err)
{
    NPUC_TRY(npuc_require_list("the shape", shape, shape->count, 0, err));
    *out_type = (npuc_type){.dtype = x->dtype, .rank = shape->count};
    for (int axis = 0; axis < shape->count; axis++)
        out_type->dims[axis] = shape->at[axis];
    return NPUC_OK;
}

npuc_status npuc_infer_reshape(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                               npuc_type *out_type, npuc_error *err)
{
    (void)input_count;
    NPUC_TRY(with_shape(&inputs[0], &attrs->shape, out_type, err));
    if (!npuc_type_is_valid(out_type) || npuc_type_elements(out_type) != npuc_type_elements(&inputs[0]))
        return npuc_fail(err, NPUC_BAD_MODEL, "cannot reshape %s to %s", npuc_type_format(&inputs[0]).text,
                         npuc_type_format(out_type).text);
    return NPUC_OK;
}

static npuc_status check_permutation(const npuc_ints *perm, const npuc_type *x, npuc_error *err)
{
    NPUC_TRY(npuc_require_list("the permutation", perm, x->rank, 0, err));
    unsigned seen = 0;
    for (int i = 0; i < perm->count; i++) {
        NPUC_TRY(npuc_require_axis(perm->at[i], x, err));
        if (seen & 1u << perm->at[i])
            return npuc_fail(err, NPUC_BAD_MODEL, "the permutation repeats axis %" PRId64, perm->at[i]);
        seen |= 1u << perm->at[i];
    }
    return NPUC_OK;
}

npuc_status npuc_infer_view(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                            npuc_type *out_type, npuc_error *err)
{
    (void)input_count;
    const npuc_view *view = &attrs->view;
    const npuc_type *x = &inputs[0];
    NPUC_TRY(check_permutation(&view->perm, x, err));
    NPUC_TRY(npuc_require_list("the shape", &view->shape, x->rank, 0, err));
    NPUC_TRY(npuc_require_list("the start", &view->start, x->rank, 0, err));
    NPUC_TRY(npuc_require_list("the step", &view->step, x->rank, -NPUC_MAX_ELEMENTS, err));
    for (int i = 0; i < x->rank; i++) {
        int64_t first = view->start.at[i], last = first + (view->shape.at[i] - 1) * view->step.at[i];
        if (view->shape.at[i] > 0 && (last < 0 || npuc_max(first, last) >= x->dims[view->perm.at[i]]))
            return npuc_fail(err, NPUC_BAD_MODEL,
                             "elements %" PRId64 " to %" PRId64 " lie outside axis %" PRId64 " of %s", first,
                             last, view->perm.at[i], npuc_type_format(x).text);
    }
    return with_shape(x, &view->shape, out_type, err);
}

npuc_status npuc_infer_concat(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                              npuc_type *out_type, npuc_error *err)
{
    NPUC_TRY(npuc_infer_same(attrs, inputs, input_count, out_type, err));
    NPUC_TRY(npuc_require_axis(attrs->axis, &inputs[0], err));
    for (size_t i = 1; i < input_count; i++) {
        npuc_type part = inputs[i];
        part.dims[attrs->axis] = inputs[0].dims[attrs->axis];
        if (!npuc_type_same_shape(&part, &inputs[0]))
            return npuc_fail(err, NPUC_BAD_MODEL, "cannot join %s and %s along axis %" PRId64,
                             npuc_type_format(&inputs[0]).text, npuc_type_format(&inputs[i]).text,
                             attrs->axis);
        out_type->dims[attrs->axis] += inputs[i].dims[attrs->axis];
    }
    return NPUC_OK;
}

npuc_status npuc_infer_pad(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                           npuc_type *out_type, npuc_error *err)
{
    const npuc_type *x = &inputs[0];
    NPUC_TRY(npuc_infer_same(attrs, inputs, input_count, out_type, err));
    NPUC_TRY(npuc_require_list("the padding before", &attrs->pad.before, x->rank, 0, err));
    NPUC_TRY(npuc_require_list("the padding after", &attrs->pad.after, x->rank, 0, err));
    if (npuc_type_elements(&inputs[1]) != 1)
        return npuc_fail(err, NPUC_BAD_MODEL, "the fill must be one element, but is %s",
                         npuc_type_format(&inputs[1]).text);
    for (int axis = 0; axis < x->rank; axis++) {
        out_type->dims[axis] += attrs->pad.before.at[axis] + attrs->pad.after.at[axis];
        if (attrs->pad.mode != NPUC_PAD_CONSTANT && x->dims[axis] == 0 && out_type->dims[axis] > 0)
            return npuc_fail(err, NPUC_BAD_MODEL, "axis %d of %s has no elements to pad with", axis,
                             npuc_type_format(x).text);
    }
    return NPUC_OK;
}

npuc_status npuc_infer_gather(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                              npuc_type *out_type, npuc_error *err)
{
    (void)input_count;
    const npuc_type *x = &inputs[0], *indices = &inputs[1];
    NPUC_TRY(npuc_require_axis(attrs->axis, x, err));
    if (indices->dtype != NPUC_I32 && indices->dtype != NPUC_I64)
        return npuc_fail(err, NPUC_BAD_MODEL, "indices must be int32 or int64, but are %s",
                         npuc_dtype_name(indices->dtype));
    if (x->rank - 1 + indices->rank > NPUC_MAX_RANK)
        return npuc_fail(err, NPUC_BAD_MODEL, "the result would have %d axes; at most %d are supported",
                         x->rank - 1 + indices->rank, NPUC_MAX_RANK);
    if (x->dims[attrs->axis] == 0 && npuc_type_elements(indices) > 0)
        return npuc_fail(err, NPUC_BAD_MODEL, "axis %" PRId64 " of %s has no elements to gather", attrs->axis,
                         npuc_type_format(x).text);
    *out_type = (npuc_type){.dtype = x->dtype};
    for (int axis = 0; axis < x->rank; axis++) {
        if (axis != attrs->axis)
            out_type->dims[out_type->rank++] = x->dims[axis];
        for (int i = 0; axis == attrs->axis && i < indices->rank; i++)
            out_type->dims[out_type->rank++] = indices->dims[i];
    }
    return NPUC_OK;
}

npuc_status npuc_infer_bitcast(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                               npuc_type *out_type, npuc_error *err)
{
    if (npuc_dtype_size(attrs->to) != npuc_dtype_size(inputs[0].dtype) || npuc_dtype_is_packed(attrs->to) ||
        attrs->to == NPUC_BOOL)
        return npuc_fail(err, NPUC_BAD_MODEL, "cannot read the bits of %s as %s",
                         npuc_dtype_name(inputs[0].dtype), npuc_dtype_name(attrs->to));
    return npuc_infer_cast(attrs, inputs, input_count, out_type, err);
}
