#include "backend-npu/schedule/parts.h"

#include "base/checked.h"

static bool is_padded(const npuc_npu_axis *axis)
{
    return axis->pad_before + axis->pad_after > 0;
}

static bool is_point(const npuc_npu_axis *axis)
{
    return axis->taps == 1 && axis->stride == 1 && !is_padded(axis);
}

bool npuc_npu_is_pointwise(const npuc_npu_operation *operation)
{
    return operation->filter == NULL && !npuc_npu_mixes_channels(operation) && !operation->upscales &&
           is_point(&operation->y) && is_point(&operation->x);
}

bool npuc_npu_is_dense(const npuc_npu_map *map)
{
    return (map->width == 1 || map->stride_x == map->depth) &&
           (map->height == 1 || map->stride_y == map->width * map->depth);
}

bool npuc_npu_is_padded_average(const npuc_npu_operation *operation)
{
    return operation->code == NPUC_ETHOS_OP_POOL && operation->mode == NPUC_ETHOS_POOL_AVERAGE &&
           (is_padded(&operation->y) || is_padded(&operation->x));
}

bool npuc_npu_share_weights(const npuc_npu_operation *a, const npuc_npu_operation *b)
{
    return a->filter != NULL && a->filter == b->filter && a->first_output == b->first_output &&
           a->code == b->code && a->ofm.depth == b->ofm.depth && a->ifm.depth == b->ifm.depth &&
           a->ifm.dtype == b->ifm.dtype && a->y.taps == b->y.taps && a->x.taps == b->x.taps &&
           a->y.dilation == b->y.dilation && a->x.dilation == b->x.dilation;
}

static void reshape_map(npuc_npu_map *map, int64_t height, int64_t width)
{
    if (map->tensor == NULL)
        return;
    map->depth = map->height * map->width * map->depth / (height * width);
    map->height = height;
    map->width = width;
    map->stride_x = map->depth;
    map->stride_y = width * map->depth;
}

void npuc_npu_reshape(npuc_npu_operation *operation, int64_t height, int64_t width)
{
    reshape_map(&operation->ifm, height, width);
    reshape_map(&operation->ifm2, height, width);
    reshape_map(&operation->ofm, height, width);
}

bool npuc_npu_can_stripe(const npuc_npu_operation *operation)
{
    /* The hardware divides an average in another way once it has no padding, as an inner stripe would. */
    if (npuc_npu_is_padded_average(operation) && !is_padded(&operation->x))
        return false;
    /* A stripe of a reversal could have one row, and so another signature. */
    if (operation->ofm.stride_y < 0)
        return false;
    return !operation->upscales || is_point(&operation->y);
}

static void take_rows(npuc_npu_map *map, int64_t first, int64_t end)
{
    map->offset += first * map->stride_y;
    map->height = end - first;
}

void npuc_npu_stripe(npuc_npu_operation *operation, int64_t first, int64_t rows)
{
    if (rows == operation->ofm.height)
        return;
    npuc_npu_axis *y = &operation->y;
    int64_t begin = first * y->stride - y->pad_before,
            end = begin + (rows - 1) * y->stride + npuc_npu_reach(y);
    if (operation->upscales) {
        begin /= 2;
        end = npuc_ceil_div(end, 2);
    }
    y->pad_before = npuc_max(0, -begin);
    y->pad_after = npuc_max(0, end - operation->ifm.height);
    take_rows(&operation->ifm, begin + y->pad_before, end - y->pad_after);
    if (operation->ifm2.tensor != NULL && operation->ifm2.height > 1)
        take_rows(&operation->ifm2, first, first + rows);
    take_rows(&operation->ofm, first, first + rows);
}

void npuc_npu_slice(npuc_npu_operation *operation, int64_t first, int64_t depth)
{
    operation->first_output += first;
    operation->ofm.offset += first;
    operation->ofm.depth = npuc_min(depth, operation->ofm.depth - first);
    if (!npuc_npu_mixes_channels(operation)) {
        operation->ifm.offset += first;
        operation->ifm.depth = operation->ofm.depth;
    }
}
