#include "backend-npu/lower/pointwise.h"

#include "backend-npu/lower/scale.h"
#include "base/checked.h"

enum {
    OFM,
    IFM,
    IFM2,
    MAPS
};

enum {
    /* Longer axes are split if there is an axis to spare, so that blocks can be large. */
    GOOD_DEPTH = 128,
    GOOD_WIDTH = 64,
    LEAST_FACTOR = 8,
};

/* One loop of the nest that visits every element. A stride of 0 broadcasts. */
typedef struct loop {
    int64_t size, stride[MAPS];
} loop;

typedef struct loop_nest {
    loop outer[NPUC_NPU_MAX_RANK]; /* Each turn of these is an operation of its own. */
    int outer_count;
    loop height, width, depth;
} loop_nest;

static const loop no_loop = {.size = 1};

npuc_npu_operation npuc_npu_plain_operation(npuc_ethos_code code, int mode)
{
    const npuc_npu_axis point = {.taps = 1, .stride = 1, .dilation = 1};
    return (npuc_npu_operation){
        .code = code,
        .mode = mode,
        .y = point,
        .x = point,
        .operand_scale = NPUC_NPU_UNIT_SCALE,
        .second_factor = 1,
        .scale = NPUC_NPU_UNIT_SCALE,
        /* The two agree unless the shift is over 31; each kind of operation gets the one that Vela gives it.
         */
        .rounding = code == NPUC_ETHOS_OP_ELEMENTWISE ? NPUC_ETHOS_ROUND_DOUBLE : NPUC_ETHOS_ROUND_NATURAL,
    };
}

static void collect_loops(loop_nest *nest, const npuc_npu_view *const views[MAPS])
{
    for (int axis = 0; axis < views[OFM]->rank; axis++) {
        if (views[OFM]->size[axis] == 1)
            continue;
        loop *added = &nest->outer[nest->outer_count++];
        added->size = views[OFM]->size[axis];
        for (int map = 0; map < MAPS; map++)
            added->stride[map] =
                views[map] != NULL && views[map]->size[axis] > 1 ? views[map]->stride[axis] : 0;
    }
}

static loop remove_loop(loop_nest *nest, int index)
{
    loop removed = nest->outer[index];
    for (int i = index; i + 1 < nest->outer_count; i++)
        nest->outer[i] = nest->outer[i + 1];
    nest->outer_count--;
    return removed;
}

static bool continues(const loop *outer, const loop *inner)
{
    for (int map = 0; map < MAPS; map++)
        if (outer->stride[map] != inner->size * inner->stride[map])
            return false;
    return true;
}

static void merge_loops(loop_nest *nest)
{
    for (int i = nest->outer_count - 1; i > 0; i--)
        if (continues(&nest->outer[i - 1], &nest->outer[i])) {
            int64_t size = remove_loop(nest, i - 1).size;
            nest->outer[i - 1].size *= size;
        }
}

static bool can_be_depth(const loop *candidate)
{
    return candidate->stride[OFM] == 1 && candidate->stride[IFM] == 1 &&
           (candidate->stride[IFM2] == 1 || candidate->stride[IFM2] == 0);
}

/* An image with many channels keeps its shape, so that its neighbours may store it in bricks. */
static bool is_image(const loop_nest *nest)
{
    if (nest->outer_count < 2 || nest->outer_count > 3)
        return false;
    for (int i = 0; i < nest->outer_count; i++)
        if (nest->outer[i].size > NPUC_NPU_MAX_DIMENSION)
            return false;
    const loop *last = &nest->outer[nest->outer_count - 1];
    return can_be_depth(last) && last->size >= NPUC_ETHOS_BRICK_DEPTH;
}

static loop take_depth(loop_nest *nest)
{
    for (int i = 0; i < nest->outer_count; i++)
        if (can_be_depth(&nest->outer[i]))
            return remove_loop(nest, i);
    return no_loop;
}

/* Only IFM2 can be broadcast by the hardware, so a loop that repeats the IFM stays outside. */
static loop take_longest(loop_nest *nest)
{
    int best = -1;
    for (int i = 0; i < nest->outer_count; i++)
        if (nest->outer[i].stride[IFM] != 0 && (best < 0 || nest->outer[i].size > nest->outer[best].size))
            best = i;
    return best < 0 ? no_loop : remove_loop(nest, best);
}

/* Shortens `inner` to a factor of its size that is at most `limit`, and returns the loop around it. */
static loop split_loop(loop *inner, int64_t limit)
{
    if (inner->size <= limit)
        return no_loop;
    for (int64_t factor = limit; factor >= LEAST_FACTOR; factor--) {
        if (inner->size % factor != 0)
            continue;
        loop outer = {.size = inner->size / factor};
        for (int map = 0; map < MAPS; map++)
            outer.stride[map] = factor * inner->stride[map];
        inner->size = factor;
        return outer;
    }
    return no_loop;
}

static loop_nest plan_loops(const npuc_npu_view *const views[MAPS])
{
    loop_nest nest = {0};
    collect_loops(&nest, views);
    bool keeps_shape = is_image(&nest);
    if (!keeps_shape)
        merge_loops(&nest);
    nest.depth = take_depth(&nest);
    nest.width = take_longest(&nest);
    nest.height = take_longest(&nest);
    if (nest.height.size > 1 && nest.height.stride[OFM] < nest.width.stride[OFM]) {
        loop inner = nest.height;
        nest.height = nest.width;
        nest.width = inner;
    }
    if (!keeps_shape && nest.width.size == 1)
        nest.width = split_loop(&nest.depth, GOOD_DEPTH);
    if (!keeps_shape && nest.height.size == 1)
        nest.height = split_loop(&nest.width, GOOD_WIDTH);
    return nest;
}

/* Puts the next piece of a hardware axis, numbered by the low digit of `*index`, into `part`. */
static void place_axis(npuc_npu_view *part, int axis, const loop *along, int map, int64_t *index)
{
    int64_t pieces = npuc_ceil_div(along->size, NPUC_NPU_MAX_DIMENSION);
    int64_t start = *index % pieces * NPUC_NPU_MAX_DIMENSION;
    *index /= pieces;
    part->offset += start * along->stride[map];
    part->stride[axis] = along->stride[map];
    part->size[axis] = along->stride[map] == 0 ? 1 : npuc_min(along->size - start, NPUC_NPU_MAX_DIMENSION);
}

/* What operation number `index` of the nest touches of one view. */
static npuc_npu_map map_of(const loop_nest *nest, const npuc_npu_view *view, int map, int64_t index)
{
    npuc_npu_view part = *view;
    place_axis(&part, 3, &nest->depth, map, &index);
    place_axis(&part, 2, &nest->width, map, &index);
    place_axis(&part, 1, &nest->height, map, &index);
    for (int i = nest->outer_count - 1; i >= 0; i--) {
        part.offset += index % nest->outer[i].size * nest->outer[i].stride[map];
        index /= nest->outer[i].size;
    }
    return npuc_npu_view_map(&part, 0);
}

static int64_t count_operations(const loop_nest *nest)
{
    int64_t count = npuc_ceil_div(nest->height.size, NPUC_NPU_MAX_DIMENSION) *
                    npuc_ceil_div(nest->width.size, NPUC_NPU_MAX_DIMENSION) *
                    npuc_ceil_div(nest->depth.size, NPUC_NPU_MAX_DIMENSION);
    for (int i = 0; i < nest->outer_count; i++)
        count *= nest->outer[i].size;
    return count;
}

/* The scalar register has 16 bits, so 32-bit numbers are read from memory. */
static bool fits_scalar_register(const npuc_npu_view *view)
{
    return view->tensor->kind == NPUC_NPU_CONSTANT && view->tensor->data != NULL && view->dtype != NPUC_I32 &&
           npuc_npu_view_elements(view) == 1;
}

void npuc_npu_pointwise(npuc_npu_lowering *lowering, const npuc_npu_operation *operation,
                        const npuc_npu_view *a, const npuc_npu_view *b, const npuc_npu_view *result)
{
    if (npuc_npu_failed(lowering) || npuc_npu_view_elements(result) == 0)
        return;
    npuc_npu_operation part = *operation;
    part.min = result->min;
    part.max = result->max;
    part.swapped = b != NULL && npuc_npu_view_elements(a) < npuc_npu_view_elements(b);
    const npuc_npu_view *views[MAPS] = {result, part.swapped ? b : a, part.swapped ? a : b};
    /* Vela is not seen to use the scalar register together with a table of 32-bit entries. */
    bool looks_up_words = part.table.data != NULL && result->dtype == NPUC_I32;
    if (views[IFM2] != NULL && fits_scalar_register(views[IFM2]) && !looks_up_words) {
        const npuc_npu_view *scalar = views[IFM2];
        part.has_scalar = true;
        part.scalar = (int32_t)npuc_element_integer(scalar->tensor->data, scalar->dtype, scalar->offset);
        part.ifm2 = (npuc_npu_map){.dtype = scalar->dtype, .zero_point = scalar->zero_point};
        views[IFM2] = NULL;
    }

    loop_nest nest = plan_loops(views);
    int64_t count = count_operations(&nest);
    if (!npuc_npu_has_room(lowering, count))
        return;
    for (int64_t index = 0; index < count; index++) {
        part.ofm = map_of(&nest, views[OFM], OFM, index);
        part.ifm = map_of(&nest, views[IFM], IFM, index);
        if (views[IFM2] != NULL)
            part.ifm2 = map_of(&nest, views[IFM2], IFM2, index);
        npuc_npu_add(lowering, &part);
    }
}

void npuc_npu_arithmetic(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                         const npuc_npu_view *a, const npuc_npu_view *b, int shift,
                         const npuc_npu_view *result)
{
    npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_ELEMENTWISE, mode);
    operation.scale.shift = shift;
    if (shift > 0 || mode == NPUC_ETHOS_SHR)
        operation.rounding = NPUC_ETHOS_ROUND_NATURAL;
    npuc_npu_pointwise(lowering, &operation, a, b, result);
}
