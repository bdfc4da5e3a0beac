/* The checks that type rules share, and the rules of the elementwise operators. */
#include "ir/infer.h"

#include <inttypes.h>
#include <math.h>

npuc_status npuc_require_same_dtype(const npuc_type *inputs, size_t input_count, npuc_error *err)
{
    for (size_t i = 1; i < input_count; i++)
        if (inputs[i].dtype != inputs[0].dtype)
            return npuc_fail(err, NPUC_BAD_MODEL, "operands must have one element type, but are %s and %s",
                             npuc_dtype_name(inputs[0].dtype), npuc_dtype_name(inputs[i].dtype));
    return NPUC_OK;
}

npuc_status npuc_require_float(const npuc_type *type, npuc_error *err)
{
    if (!npuc_dtype_is_float(type->dtype))
        return npuc_fail(err, NPUC_BAD_MODEL, "expected a floating-point operand, found %s",
                         npuc_type_format(type).text);
    return NPUC_OK;
}

npuc_status npuc_require_axis(int64_t axis, const npuc_type *type, npuc_error *err)
{
    if (axis < 0 || axis >= type->rank)
        return npuc_fail(err, NPUC_BAD_MODEL, "%s has no axis %" PRId64, npuc_type_format(type).text, axis);
    return NPUC_OK;
}

npuc_status npuc_require_list(const char *name, const npuc_ints *list, int count, int64_t min,
                              npuc_error *err)
{
    if (list->count != count)
        return npuc_fail(err, NPUC_BAD_MODEL, "%s has %d entries; expected %d", name, list->count, count);
    for (int i = 0; i < count; i++)
        if (list->at[i] < min || list->at[i] > NPUC_MAX_ELEMENTS)
            return npuc_fail(err, NPUC_BAD_MODEL, "%s[%d] is %" PRId64 "; expected %" PRId64 " to %d", name,
                             i, list->at[i], min, NPUC_MAX_ELEMENTS);
    return NPUC_OK;
}

npuc_status npuc_broadcast_axes(npuc_type *result, const npuc_type *other, int axis_count, npuc_error *err)
{
    bool fits = result->rank == other->rank;
    for (int axis = 0; fits && axis < axis_count; axis++)
        fits = result->dims[axis] == other->dims[axis] || result->dims[axis] == 1 || other->dims[axis] == 1;
    if (!fits)
        return npuc_fail(err, NPUC_BAD_MODEL, "cannot broadcast %s with %s", npuc_type_format(result).text,
                         npuc_type_format(other).text);
    for (int axis = 0; axis < axis_count; axis++)
        if (result->dims[axis] == 1)
            result->dims[axis] = other->dims[axis];
    return NPUC_OK;
}

npuc_status npuc_infer_same(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                            npuc_type *out_type, npuc_error *err)
{
    (void)attrs;
    *out_type = inputs[0];
    return npuc_require_same_dtype(inputs, input_count, err);
}

npuc_status npuc_infer_cast(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                            npuc_type *out_type, npuc_error *err)
{
    NPUC_TRY(npuc_infer_same(attrs, inputs, input_count, out_type, err));
    out_type->dtype = attrs->to;
    return NPUC_OK;
}

npuc_status npuc_infer_table(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                             npuc_type *out_type, npuc_error *err)
{
    (void)attrs, (void)input_count;
    const npuc_dtype_info *index = npuc_dtype_describe(inputs[0].dtype);
    if (inputs[0].dtype < NPUC_I8 || inputs[0].dtype > NPUC_U16)
        return npuc_fail(err, NPUC_BAD_MODEL, "a table is indexed by 8- or 16-bit integers, not %s",
                         index->long_name);
    int64_t entries = index->max - index->min + 1;
    if (inputs[1].rank != 1 || inputs[1].dims[0] != entries)
        return npuc_fail(err, NPUC_BAD_MODEL, "a table for %s has %" PRId64 " entries, but found %s",
                         index->long_name, entries, npuc_type_format(&inputs[1]).text);
    *out_type = inputs[0];
    out_type->dtype = inputs[1].dtype;
    return NPUC_OK;
}

static npuc_status require_integer(const npuc_type *type, npuc_error *err)
{
    if (npuc_dtype_is_float(type->dtype))
        return npuc_fail(err, NPUC_BAD_MODEL, "expected an integer or boolean operand, found %s",
                         npuc_type_format(type).text);
    return NPUC_OK;
}

npuc_status npuc_infer_unary(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                             npuc_type *out_type, npuc_error *err)
{
    if (isnan(attrs->unary.alpha) || isnan(attrs->unary.beta))
        return npuc_fail(err, NPUC_BAD_MODEL, "a parameter is not a number");
    NPUC_TRY(npuc_infer_same(attrs, inputs, input_count, out_type, err));
    switch (attrs->unary.function) {
    case NPUC_UNARY_CLAMP:
    case NPUC_UNARY_NEG:
    case NPUC_UNARY_ABS:
    case NPUC_UNARY_SIGN:
        return NPUC_OK;
    case NPUC_UNARY_NOT:
        return require_integer(&inputs[0], err);
    default:
        return npuc_require_float(&inputs[0], err);
    }
}

npuc_status npuc_infer_binary(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                              npuc_type *out_type, npuc_error *err)
{
    NPUC_TRY(npuc_infer_same(attrs, inputs, input_count, out_type, err));
    NPUC_TRY(npuc_broadcast_axes(out_type, &inputs[1], out_type->rank, err));
    if (attrs->binary >= NPUC_BINARY_AND)
        return require_integer(&inputs[0], err);
    if (attrs->binary >= NPUC_BINARY_EQUAL)
        out_type->dtype = NPUC_BOOL;
    return NPUC_OK;
}

npuc_status npuc_infer_select(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                              npuc_type *out_type, npuc_error *err)
{
    if (inputs[0].dtype != NPUC_BOOL)
        return npuc_fail(err, NPUC_BAD_MODEL, "the condition must be bool, but is %s",
                         npuc_type_format(&inputs[0]).text);
    NPUC_TRY(npuc_infer_same(attrs, inputs + 1, input_count - 1, out_type, err));
    NPUC_TRY(npuc_broadcast_axes(out_type, &inputs[2], out_type->rank, err));
    return npuc_broadcast_axes(out_type, &inputs[0], out_type->rank, err);
}
