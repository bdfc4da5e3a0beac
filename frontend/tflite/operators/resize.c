/* The two resizes. */
#include <inttypes.h>
#include <math.h>

#include "base/checked.h"
#include "frontend/tflite/operators/families.h"

enum {
    MAX_SIZE = 1 << 20 /* along one axis, so that a few bytes of model cannot ask for all memory */
};

typedef struct sampling {
    bool aligns_corners, has_half_pixels;
} sampling;

/* The interpreter's choice, whose float32 rounding decides positions that lie on a border. */
static int64_t nearest_source(sampling how, int64_t index, int64_t from, int64_t to)
{
    float step = how.aligns_corners && to > 1 ? (float)(from - 1) / (float)(to - 1) : (float)from / (float)to;
    float position = ((float)index + (how.has_half_pixels ? 0.5f : 0)) * step;
    return npuc_clamp((int64_t)(how.aligns_corners ? roundf(position) : floorf(position)), 0, from - 1);
}

/* Whether each sample is repeated a whole number of times, so that no rounding can matter. */
static bool repeats_evenly(sampling how, int64_t from, int64_t to)
{
    if (from == 1)
        return true;
    int64_t corner = how.aligns_corners, factor = (to - corner) / (from - corner);
    if (factor < 1 || factor * (from - corner) != to - corner || (corner && (factor & (factor - 1)) != 0))
        return false;
    for (int64_t i = 0; i < to; i++)
        if (nearest_source(how, i, from, to) != (i + corner * factor / 2) / factor)
            return false;
    return true;
}

static npuc_node *gather_nearest(npuc_builder *builder, npuc_node *x, int axis, sampling how, int64_t to)
{
    int32_t *sources = npuc_builder_alloc(builder, (size_t)to, sizeof *sources);
    if (x == NULL || sources == NULL)
        return NULL;
    for (int64_t i = 0; i < to; i++)
        sources[i] = (int32_t)nearest_source(how, i, x->type.dims[axis], to);
    npuc_node *inputs[] = {x, npuc_build_constant(builder, &(npuc_type){NPUC_I32, 1, {to}}, sources)};
    return npuc_compose(builder, NPUC_OP_GATHER, &(npuc_attrs){.axis = axis}, inputs, 2);
}

/* The variant is 1 for nearest, whose options also come two places earlier. */
npuc_node *npuc_tflite_resize(npuc_tflite_call *call)
{
    bool is_nearest = call->variant == 1;
    sampling how = {npuc_tflite_byte(call, is_nearest ? 0 : 2) != 0,
                    npuc_tflite_byte(call, is_nearest ? 1 : 3) != 0};
    npuc_ints size = npuc_tflite_list(call, 1, 2, "size");
    if (!npuc_tflite_require_rank(call, 0, 4, "input"))
        return NULL;
    if (!is_nearest && how.aligns_corners && how.has_half_pixels)
        return npuc_tflite_invalid(call, "has both align_corners and half_pixel_centers");
    npuc_node *x = call->inputs[0];
    npuc_attrs attrs = {.resize = {npuc_ints_of_shape(&x->type), {4, {1, 1, 1, 1}}}};
    bool is_even = true;
    for (int axis = 1; axis <= 2; axis++) {
        int64_t from = x->type.dims[axis], to = size.at[axis - 1];
        if (from < 1 || to < 1 || to > MAX_SIZE)
            return npuc_tflite_invalid(call, "cannot resize axis %d of %s to %" PRId64, axis,
                                       npuc_type_format(&x->type).text, to);
        attrs.resize.shape.at[axis] = to;
        attrs.resize.scales.at[axis] = (float)to / (float)from;
        is_even = is_even && is_nearest && repeats_evenly(how, from, to);
    }
    if (is_nearest && !is_even)
        return gather_nearest(call->builder, gather_nearest(call->builder, x, 1, how, size.at[0]), 2, how,
                              size.at[1]);
    attrs.resize.mode = !is_nearest          ? NPUC_RESIZE_LINEAR
                        : how.aligns_corners ? NPUC_RESIZE_ROUND_PREFER_CEIL
                                             : NPUC_RESIZE_FLOOR;
    attrs.resize.mapping = how.aligns_corners                   ? NPUC_RESIZE_ALIGN_CORNERS
                           : how.has_half_pixels && !is_nearest ? NPUC_RESIZE_HALF_PIXEL
                                                                : NPUC_RESIZE_ASYMMETRIC;
    return npuc_compose(call->builder, NPUC_OP_RESIZE, &attrs, &x, 1);
}
