#include "backend-npu/lower/copy.h"

#include "backend-npu/lower/lookup.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/scale.h"
#include "backend-npu/lower/transpose.h"

static npuc_grid grid_of(const npuc_npu_view *view)
{
    return (npuc_grid){.dtype = view->dtype,
                       .min = view->min,
                       .max = view->max,
                       .count = 1,
                       .scales = &view->scale,
                       .zero_points = &view->zero_point};
}

/* Unlike the hardware's scaling, a table can round ties to even. */
static void requantize_by_table(npuc_npu_lowering *lowering, const npuc_npu_view *from,
                                const npuc_npu_view *to)
{
    uint8_t *entries = npuc_npu_alloc(lowering, 256, 1);
    if (entries == NULL)
        return;
    npuc_grid from_grid = grid_of(from), to_grid = grid_of(to);
    int32_t least = (int32_t)npuc_dtype_describe(from->dtype)->min;
    for (int i = 0; i < 256; i++)
        entries[i] = (uint8_t)npuc_grid_quantize(&to_grid, 0, npuc_grid_dequantize(&from_grid, 0, least + i));
    npuc_npu_look_up_bytes(lowering, from, entries, to);
}

/* The maximum with the least integer: of all operations that change nothing, the fastest. */
static void copy_unchanged(npuc_npu_lowering *lowering, npuc_npu_view from, npuc_npu_view to)
{
    from.zero_point = to.zero_point = 0;
    npuc_npu_view least = npuc_npu_scalar(lowering, &from, (int32_t)npuc_dtype_describe(from.dtype)->min);
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_MAX, &from, &least, 0, &to);
}

static void copy_forwards(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_view *to)
{
    bool on_bytes = npuc_dtype_size(from->dtype) == 1 && npuc_dtype_size(to->dtype) == 1;
    if (npuc_npu_view_same_grid(from, to)) {
        copy_unchanged(lowering, *from, *to);
    } else if (from->scale != to->scale && on_bytes &&
               npuc_npu_view_elements(from) == npuc_npu_view_elements(to)) {
        requantize_by_table(lowering, from, to);
    } else {
        npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_POOL, NPUC_ETHOS_POOL_AVERAGE);
        if (from->scale != to->scale)
            operation.scale = npuc_npu_scale_above(lowering, (double)from->scale / to->scale);
        npuc_npu_pointwise(lowering, &operation, from, NULL, to);
    }
}

static bool runs_backwards(const npuc_npu_view *view, int axis)
{
    return view->size[axis] > 1 && view->stride[axis] < 0;
}

/* Vela reverses in one way only: a pool reads signed integers forwards, and writes them backwards. */
static void copy_reversed(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_view *to)
{
    npuc_dtype dtype = from->dtype == NPUC_U8 ? NPUC_I8 : from->dtype;
    npuc_npu_view source = npuc_npu_view_plain(from, dtype), destination = npuc_npu_view_plain(to, dtype);
    for (int axis = 0; axis < from->rank; axis++)
        if (runs_backwards(from, axis)) {
            int64_t size = from->size[axis];
            source = npuc_npu_view_slice(&source, axis, size - 1, size, -1);
            destination = npuc_npu_view_slice(&destination, axis, size - 1, size, -1);
        }
    npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_POOL, NPUC_ETHOS_POOL_AVERAGE);
    operation.rounding = NPUC_ETHOS_ROUND_DOUBLE;
    npuc_npu_pointwise(lowering, &operation, &source, NULL, &destination);
}

void npuc_npu_copy(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_view *to)
{
    if (npuc_npu_transpose_in_tiles(lowering, from, to))
        return;
    bool reverses = false;
    for (int axis = 0; axis < from->rank; axis++)
        reverses |= runs_backwards(from, axis);
    const npuc_dtype_info *type = npuc_dtype_describe(to->dtype);
    if (!reverses) {
        copy_forwards(lowering, from, to);
    } else if (npuc_npu_view_same_grid(from, to) && to->min == type->min && to->max == type->max) {
        copy_reversed(lowering, from, to);
    } else {
        npuc_npu_view reversed = npuc_npu_scratch(lowering, from);
        copy_reversed(lowering, from, &reversed);
        copy_forwards(lowering, &reversed, to);
    }
}

npuc_npu_view npuc_npu_gather(npuc_npu_lowering *lowering, const npuc_npu_view *from)
{
    npuc_npu_view to = npuc_npu_scratch(lowering, from);
    npuc_npu_copy(lowering, from, &to);
    return to;
}

/* Every operation reads something, so a fill is a copy that is clamped to one value. It reads the dense view
 * `at_hand` if that is large enough, which saves storing a constant of the fill's size. */
static void fill_view(npuc_npu_lowering *lowering, const npuc_npu_view *at_hand, int32_t value,
                      npuc_npu_view to)
{
    if (npuc_npu_view_elements(&to) == 0)
        return;
    npuc_npu_view source = npuc_npu_view_elements(&to) <= npuc_npu_view_elements(at_hand)
                               ? npuc_npu_view_reshape(at_hand, to.rank, to.size)
                               : npuc_npu_constant(lowering, &to, NULL);
    to.min = to.max = value;
    npuc_npu_copy(lowering, &source, &to);
}

void npuc_npu_copy_padded(npuc_npu_lowering *lowering, const npuc_npu_view *from, const int64_t *before,
                          int32_t fill, const npuc_npu_view *to)
{
    npuc_npu_view inner = *to;
    for (int axis = 0; axis < to->rank; axis++) {
        int64_t end = before[axis] + from->size[axis];
        fill_view(lowering, from, fill, npuc_npu_view_slice(&inner, axis, 0, before[axis], 1));
        fill_view(lowering, from, fill, npuc_npu_view_slice(&inner, axis, end, to->size[axis] - end, 1));
        inner = npuc_npu_view_slice(&inner, axis, before[axis], from->size[axis], 1);
    }
    npuc_npu_copy(lowering, from, &inner);
}
