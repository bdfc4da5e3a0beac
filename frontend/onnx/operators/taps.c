/* Operators that are spelt out from the places of a window's taps: MaxPool's indices, MaxUnpool and Col2Im.
 */
#include <math.h>

#include "base/checked.h"
#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/window.h"

/* Of the entries from `first` on. It stops growing where no tensor could be that large. */
static int64_t product_from(const npuc_ints *sizes, int first)
{
    int64_t product = 1;
    for (int i = first; i < sizes->count; i++)
        product = npuc_min(product * npuc_clamp(sizes->at[i], 0, INT32_MAX), INT64_C(1) << 31);
    return product;
}

/* Coordinate i of each position of a shape, along one axis of a matrix. */
static npuc_node *coordinates(npuc_builder *b, const npuc_ints *shape, int i, int axis)
{
    return digit(b, npuc_compose_iota(b, product_from(shape, 0), axis, 2), product_from(shape, i + 1),
                 shape->at[i]);
}

npuc_node *npuc_onnx_tap_coordinates(npuc_builder *b, const npuc_window *window, npuc_ints out, int i)
{
    npuc_node *taps = times(b, coordinates(b, &window->size, i, 0), (double)window->dilation.at[i]);
    npuc_node *starts = times(b, coordinates(b, &out, i, 1), (double)window->stride.at[i]);
    return add(b, taps, plus(b, starts, (double)-window->pad_before.at[i]));
}

/* int64[taps, positions]: the place of each tap among the elements of the shape `in`, or -1 for padding. */
static npuc_node *tap_places(npuc_builder *b, const npuc_window *window, npuc_ints in, npuc_ints out)
{
    npuc_node *place = NULL, *is_inside = NULL;
    for (int i = 0; i < in.count; i++) {
        npuc_node *at = npuc_onnx_tap_coordinates(b, window, out, i),
                  *is_in_range = is_within(b, at, in.at[i]);
        place = i == 0 ? at : add(b, times(b, place, (double)in.at[i]), at);
        is_inside = i == 0 ? is_in_range : both(b, is_inside, is_in_range);
    }
    return or_else(b, is_inside, place, -1);
}

static npuc_node *to_column_major(npuc_builder *b, npuc_node *place, npuc_ints shape)
{
    npuc_node *result = NULL;
    for (int i = shape.count - 1; i >= 0; i--) {
        npuc_node *at = digit(b, place, product_from(&shape, i + 1), shape.at[i]);
        result = result == NULL ? at : add(b, times(b, result, (double)shape.at[i]), at);
    }
    return result;
}

/* The first tap that holds the maximum is the one with the least place. */
npuc_node *npuc_onnx_max_pool_indices(npuc_onnx_call *call, const npuc_window *window, npuc_node *pooled)
{
    npuc_builder *b = call->builder;
    npuc_ints in = npuc_onnx_spatial_shape(call->inputs[0]), out = npuc_onnx_spatial_shape(pooled);
    int64_t planes = dim(pooled, 0) * dim(pooled, 1), area = product_from(&in, 0);
    npuc_node *places = tap_places(b, window, in, out);
    npuc_node *taps = gather(b, reshape(b, call->inputs[0], INTS(planes, area)), places, 1);
    npuc_node *is_maximum = equal(b, taps, reshape(b, pooled, INTS(planes, 1, product_from(&out, 0))));
    is_maximum = both(b, is_maximum, is_within(b, places, area));
    npuc_node *place =
        reduce_along(b, NPUC_REDUCE_MIN, or_else(b, is_maximum, places, (double)(area - 1)), 1);
    if (npuc_onnx_int(call, "storage_order", 0) != 0)
        place = to_column_major(b, place, in);
    return reshape(b, add(b, place, times(b, npuc_compose_iota(b, planes, 0, 3), (double)area)),
                   shape_of(pooled));
}

/* As in ONNX Runtime and PyTorch, the indices count the elements of the output, whatever gives its shape. */
npuc_node *npuc_onnx_max_unpool(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *x = call->inputs[0];
    npuc_window window = npuc_onnx_sliding_window(call, NULL);
    npuc_ints shape = shape_of(x);
    for (int i = 0; i < window.size.count; i++)
        shape.at[2 + i] = (dim(x, 2 + i) - 1) * window.stride.at[i] + window.size.at[i] -
                          window.pad_before.at[i] - window.pad_after.at[i];
    if (call->inputs[2] != NULL)
        shape = npuc_onnx_ints(call, "output_shape", call->inputs[2]);
    npuc_node *zeros = filled(b, x->type.dtype, INTS(product_from(&shape, 0), 1), 0);
    return reshape(b, scatter(b, NPUC_SCATTER_REPLACE, zeros, call->inputs[1], x), shape);
}

npuc_node *npuc_onnx_col2im(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *columns = call->inputs[0];
    npuc_ints in = npuc_onnx_ints(call, "image_shape", call->inputs[1]);
    npuc_ints size = npuc_onnx_ints(call, "block_shape", call->inputs[2]);
    int64_t taps = product_from(&size, 0);
    if (size.count != in.count || in.count > NPUC_MAX_RANK - 2 || taps == 0 || dim(columns, 1) % taps != 0)
        return npuc_onnx_invalid(call, "the image's shape and the blocks' do not fit %s",
                                 npuc_type_format(&columns->type).text);

    /* The windows are those of a pool over the image, which also checks them. */
    npuc_ints shape = {in.count + 2, {dim(columns, 0), dim(columns, 1) / taps}};
    for (int i = 0; i < in.count; i++)
        shape.at[2 + i] = in.at[i];
    call->inputs[0] = filled(b, columns->type.dtype, shape, 0);
    if (call->inputs[0] == NULL)
        return NULL;
    npuc_window window = npuc_onnx_sliding_window(call, &size);
    npuc_ints out = npuc_onnx_spatial_shape(
        npuc_compose(b, NPUC_OP_MAX_POOL, &(npuc_attrs){.window = window}, call->inputs, 1));
    if (!npuc_onnx_require_shape(call, "input", columns, INTS(-1, -1, product_from(&out, 0))))
        return NULL;

    int64_t planes = shape.at[0] * shape.at[1];
    npuc_node *places = tap_places(b, &window, in, out);
    npuc_node *updates = transpose(b, reshape(b, columns, INTS(planes, elements(places))), INTS(1, 0));
    npuc_node *image = filled(b, columns->type.dtype, INTS(product_from(&in, 0), planes), 0);
    return reshape(b, transpose(b, scatter(b, NPUC_SCATTER_ADD, image, places, updates), INTS(1, 0)), shape);
}
