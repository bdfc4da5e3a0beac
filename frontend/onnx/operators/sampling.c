/* Operators that read images at positions that the data choose. All but RoiAlign become one gather of the
 * taps around each position, and a weighted sum. */
#include <inttypes.h>

#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/window.h"

typedef enum interpolation {
    LINEAR,
    NEAREST,
    CUBIC
} interpolation;

typedef enum padding {
    ZEROS,
    BORDER,
    REFLECTION
} padding;

typedef struct sampler {
    npuc_builder *builder;
    interpolation mode;
    padding outside;
    bool aligns_corners;
} sampler;

/* Each is [images, points, taps]. A tap that reads a zero has a negative place. */
typedef struct taps {
    npuc_node *places, *weights;
} taps;

/* Keys's kernel with a = -0.75, at distances below 2. */
static npuc_node *cubic_weights(npuc_builder *b, npuc_node *d)
{
    npuc_node *near = plus(b, multiply(b, multiply(b, plus(b, times(b, d, 1.25), -2.25), d), d), 1);
    npuc_node *far = plus(b, multiply(b, plus(b, times(b, d, -0.75), 3.75), d), -6);
    far = plus(b, multiply(b, far, d), 3);
    return npuc_compose_select(b, npuc_compose_with(b, NPUC_BINARY_LESS_EQUAL, d, 1), near, far);
}

static npuc_node *bring_inside(const sampler *s, npuc_node *places, int64_t size)
{
    npuc_builder *b = s->builder;
    if (s->outside == ZEROS) /* so far below 0 that no other axis brings it back */
        return or_else(b, is_within(b, places, size), places, INT32_MIN);
    if (s->outside == BORDER)
        return npuc_build_unary(b, NPUC_UNARY_CLAMP, places, 0, (double)(size - 1));
    int64_t period = s->aligns_corners ? 2 * (size - 1) : 2 * size;
    places = npuc_compose_with(b, NPUC_BINARY_MOD, places, (double)period);
    npuc_node *mirrored = taken_from(b, places, (double)(period - !s->aligns_corners));
    return npuc_build_binary(b, NPUC_BINARY_MIN, places, mirrored);
}

/* `at` is [images, points, 1], counted in elements along an axis of this size. */
static taps taps_along(const sampler *s, npuc_node *at, int64_t size)
{
    npuc_builder *b = s->builder;
    if (at == NULL)
        return (taps){0};
    npuc_node *offsets = plus(b,
                              npuc_compose_iota(b,
                                                s->mode == CUBIC    ? 4
                                                : s->mode == LINEAR ? 2
                                                                    : 1,
                                                2, 3),
                              s->mode == CUBIC ? -1 : 0);
    npuc_node *base = npuc_compose_function(b, s->mode == NEAREST ? NPUC_UNARY_ROUND : NPUC_UNARY_FLOOR, at);
    npuc_node *whole = cast(b, cast(b, base, NPUC_I32), NPUC_I64);
    taps result = {bring_inside(s, add(b, whole, offsets), size)};
    if (s->mode == NEAREST)
        return result;
    npuc_node *fraction = subtract(b, at, base);
    npuc_node *distances =
        npuc_compose_function(b, NPUC_UNARY_ABS, subtract(b, fraction, cast(b, offsets, at->type.dtype)));
    result.weights = s->mode == CUBIC ? cubic_weights(b, distances) : taken_from(b, distances, 1);
    return result;
}

/* Combines each of the taps so far with each of the next axis. */
static npuc_node *pair_up(npuc_builder *b, npuc_binary function, npuc_node *outer, npuc_node *inner)
{
    int64_t images = dim(inner, 0), points = dim(inner, 1), count = dim(outer, 2) * dim(inner, 2);
    outer = reshape(b, outer, INTS(images, points, dim(outer, 2), 1));
    inner = reshape(b, inner, INTS(images, points, 1, dim(inner, 2)));
    return reshape(b, npuc_build_binary(b, function, outer, inner), INTS(images, points, count));
}

/* Reads x[images, channels, spatial...] at one position for each spatial axis. Gives [images, points, 1,
 * channels]. */
static npuc_node *sample(const sampler *s, npuc_node *x, npuc_node *const *positions)
{
    npuc_builder *b = s->builder;
    if (x == NULL)
        return NULL;
    int rank = x->type.rank;
    taps all = taps_along(s, positions[0], dim(x, 2));
    for (int axis = 3; axis < rank; axis++) {
        taps next = taps_along(s, positions[axis - 2], dim(x, axis));
        all.places = pair_up(b, NPUC_BINARY_ADD, times(b, all.places, (double)dim(x, axis)), next.places);
        all.weights = s->mode != NEAREST ? pair_up(b, NPUC_BINARY_MUL, all.weights, next.weights) : NULL;
    }
    int64_t area = npuc_type_product(&x->type, 2, rank), pixels = dim(x, 0) * area;
    npuc_node *table = reshape(b, transpose(b, x, moving_axis(rank, 1, rank - 1)), INTS(pixels, dim(x, 1)));
    npuc_node *rows = add(b, all.places, times(b, npuc_compose_iota(b, dim(x, 0), 0, 3), (double)area));
    if (s->outside == ZEROS) {
        table = npuc_compose_zero_pad(b, table, INTS(0, 0), INTS(1, 0));
        rows = or_else(b, is_within(b, all.places, area), rows, (double)pixels);
    }
    npuc_node *values = gather(b, table, rows, 0);
    if (s->mode == NEAREST)
        return values;
    npuc_node *weights = reshape(b, all.weights, INTS(dim(rows, 0), dim(rows, 1), dim(rows, 2), 1));
    return reduce_along(b, NPUC_REDUCE_SUM, multiply(b, values, weights), 2);
}

npuc_node *npuc_onnx_grid_sample(npuc_onnx_call *call)
{
    /* Before opset 20 they had the last two names. */
    static const char *const modes[] = {"linear", "nearest", "cubic", "bilinear", "bicubic", NULL};
    static const interpolation meanings[] = {LINEAR, NEAREST, CUBIC, LINEAR, CUBIC};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
    npuc_builder *b = call->builder;
    npuc_node *x = call->inputs[0], *grid = call->inputs[1];
    sampler s = {b, meanings[npuc_onnx_choice(call, "mode", modes)]};
    s.outside = (padding)npuc_onnx_choice(call, "padding_mode", paddings);
    s.aligns_corners = npuc_onnx_int(call, "align_corners", 0) != 0;
    int rank = x->type.rank;
    if (rank < 3 || grid->type.rank != rank || dim(grid, 0) != dim(x, 0) || dim(grid, -1) != rank - 2)
        return npuc_onnx_invalid(call, "the grid %s does not fit %s", npuc_type_format(&grid->type).text,
                                 npuc_type_format(&x->type).text);
    npuc_ints shape = shape_of(grid);
    shape.at[rank - 1] = dim(x, 1);
    npuc_dtype working = x->type.dtype == NPUC_F64 ? NPUC_F64 : NPUC_F32;
    grid = reshape(b, cast(b, grid, working),
                   INTS(dim(x, 0), npuc_type_product(&grid->type, 1, rank - 1), rank - 2));
    npuc_node *positions[NPUC_MAX_RANK] = {0};
    for (int i = 0; i < rank - 2; i++) { /* A grid's last axis has x first. */
        npuc_node *at = plus(b, slice(b, grid, 2, rank - 3 - i, 1), 1);
        double size = (double)dim(x, 2 + i);
        positions[i] =
            s.aligns_corners ? times(b, at, (size - 1) / 2) : plus(b, times(b, at, size / 2), -0.5);
    }
    npuc_node *result = sample(&s, s.mode == NEAREST ? x : cast(b, x, working), positions);
    return cast(b, transpose(b, reshape(b, result, shape), moving_axis(rank, rank - 1, 1)), x->type.dtype);
}

npuc_node *npuc_onnx_affine_grid(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *theta = call->inputs[0];
    npuc_ints size = npuc_onnx_ints(call, "size", call->inputs[1]);
    int rank = size.count - 2;
    if (rank != 2 && rank != 3)
        return npuc_onnx_invalid(call, "'size' has %d entries; expected 4 or 5", size.count);
    if (!npuc_onnx_require_shape(call, "theta", theta, INTS(-1, rank, rank + 1)))
        return NULL;
    bool aligns_corners = npuc_onnx_int(call, "align_corners", 0) != 0;
    npuc_ints column = npuc_ints_filled(size.count, 1);
    column.at[0] = dim(theta, 0);
    column.at[rank + 1] = rank;
    npuc_node *wide = widen(b, theta), *grid = reshape(b, slice(b, wide, 2, rank, 1), column);
    for (int i = 0; i < rank && wide != NULL; i++) {
        double length = (double)size.at[2 + i];
        npuc_node *at = cast(b, npuc_compose_iota(b, size.at[2 + i], 1 + i, size.count), NPUC_F64);
        at = aligns_corners ? times(b, at, length > 1 ? 2 / (length - 1) : 0)
                            : times(b, plus(b, at, 0.5), 2 / length);
        at = cast(b, plus(b, at, -1), wide->type.dtype);
        grid = add(b, grid, multiply(b, at, reshape(b, slice(b, wide, 2, rank - 1 - i, 1), column)));
    }
    return cast(b, grid, theta->type.dtype);
}

/* [N, channels * taps, positions]: what each tap reads, at its place in the window plus its offset. */
static npuc_node *deformed_columns(npuc_onnx_call *call, const npuc_window *window, npuc_ints out,
                                   int64_t groups)
{
    npuc_builder *b = call->builder;
    npuc_node *x = call->inputs[0], *offsets = widen(b, call->inputs[2]), *positions[NPUC_MAX_RANK] = {0};
    npuc_ints shape = shape_of(x);
    int64_t images = shape.at[0] *= groups, channels = shape.at[1] /= groups;
    int64_t count = npuc_type_product(&call->inputs[1]->type, 2, x->type.rank);
    int64_t places = npuc_type_product(&call->inputs[2]->type, 2, call->inputs[2]->type.rank);
    offsets = reshape(b, offsets, INTS(images, count, out.count, places));
    for (int i = 0; i < out.count && offsets != NULL; i++) {
        npuc_node *regular = cast(b, npuc_onnx_tap_coordinates(b, window, out, i), offsets->type.dtype);
        npuc_node *offset = reshape(b, slice(b, offsets, 2, i, 1), INTS(images, count, places));
        positions[i] = reshape(b, add(b, regular, offset), INTS(images, count * places, 1));
    }
    npuc_node *values = sample(&(sampler){b, LINEAR, ZEROS}, reshape(b, widen(b, x), shape), positions);
    if (call->inputs[4] != NULL)
        values =
            multiply(b, values, reshape(b, widen(b, call->inputs[4]), INTS(images, count * places, 1, 1)));
    values = transpose(b, reshape(b, values, INTS(images, count * places, channels)), INTS(0, 2, 1));
    return cast(b, reshape(b, values, INTS(dim(x, 0), dim(x, 1) * count, places)), x->type.dtype);
}

npuc_node *npuc_onnx_deform_conv(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *weights = call->inputs[1], *bias = call->inputs[3];
    npuc_ints size = npuc_onnx_spatial_shape(weights);
    npuc_window window = npuc_onnx_sliding_window(call, &size);
    const npuc_node *plain = npuc_compose(b, NPUC_OP_CONV, &(npuc_attrs){.window = window}, call->inputs, 2);
    int64_t groups = npuc_onnx_has(call, "offset_group") ? npuc_onnx_count(call, "offset_group") : 1;
    if (plain == NULL || dim(call->inputs[0], 1) % groups != 0 || elements(weights) == 0)
        return npuc_onnx_invalid(call, "the channels do not divide into %" PRId64 " groups of offsets",
                                 groups);
    npuc_ints offsets = shape_of(plain);
    offsets.at[1] = groups * size.count * npuc_type_product(&weights->type, 2, weights->type.rank);
    if (!npuc_onnx_require_shape(call, "offset", call->inputs[2], offsets))
        return NULL;
    npuc_node *columns = deformed_columns(call, &window, npuc_onnx_spatial_shape(plain), groups);
    weights = reshape(b, weights, INTS(dim(weights, 0), elements(weights) / dim(weights, 0), 1));
    npuc_attrs pointwise = {.window = {INTS(1), INTS(1), INTS(1), INTS(0), INTS(0), window.groups}};
    npuc_node *result = npuc_compose(b, NPUC_OP_CONV, &pointwise, (npuc_node *[]){columns, weights, bias},
                                     bias != NULL ? 3 : 2);
    return reshape(b, result, shape_of(plain));
}

npuc_node *npuc_onnx_roi_align(npuc_onnx_call *call)
{
    static const char *const modes[] = {"avg", "max", NULL};
    static const char *const mappings[] = {"half_pixel", "output_half_pixel", NULL};
    npuc_builder *b = call->builder;
    if (!npuc_onnx_require_shape(call, "rois", call->inputs[1], INTS(-1, 4)))
        return NULL;
    bool is_centred = (call->model->opset >= 16 || npuc_onnx_has(call, "coordinate_transformation_mode")) &&
                      npuc_onnx_choice(call, "coordinate_transformation_mode", mappings) == 0;
    npuc_node *corners =
        times(b, cast(b, call->inputs[1], NPUC_F32), npuc_onnx_float(call, "spatial_scale", 1));
    corners = plus(b, corners, is_centred ? -0.5 : 0);
    npuc_node *starts = slice(b, corners, 1, 0, 2), *sizes = subtract(b, slice(b, corners, 1, 2, 2), starts);
    if (!is_centred)
        sizes = npuc_compose_with(b, NPUC_BINARY_MAX, sizes, 1);
    npuc_attrs attrs = {.roi = {{2, {npuc_onnx_int(call, "output_height", 1)}}}};
    attrs.roi.size.at[1] = npuc_onnx_int(call, "output_width", 1);
    attrs.roi.samples = npuc_onnx_int(call, "sampling_ratio", 0);
    attrs.roi.samples = attrs.roi.samples > 0 ? attrs.roi.samples : 0;
    attrs.roi.takes_max = npuc_onnx_choice(call, "mode", modes) == 1;
    npuc_node *x = cast(b, call->inputs[0], NPUC_F32), *regions = join(b, starts, sizes, 1);
    npuc_node *operands[] = {x, regions, cast(b, call->inputs[2], NPUC_I64)};
    return cast(b, npuc_compose(b, NPUC_OP_ROI_ALIGN, &attrs, operands, 3), call->inputs[0]->type.dtype);
}
