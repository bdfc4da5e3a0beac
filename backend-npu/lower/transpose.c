/* A plain copy would move one element at a time, with a transfer and eight lanes of the output stage for
 * each. Here a convolution turns small tiles over: a tile's rows are its taps, and its columns are its
 * channels. A copy then moves whole rows of the turned tiles into place, unless simplify finds that they can
 * be written there. */
#include "backend-npu/lower/transpose.h"

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/own_filter.h"
#include "backend-npu/lower/pointwise.h"
#include "base/checked.h"

enum {
    TILE_SIDE = NPUC_ETHOS_IFM_MICRO_DEPTH,
    MAX_WHOLE_ROWS = 16, /* So many rows are still one tile, which usually saves the copy. */
    /* Below these, the weights and the commands cost more than they save. */
    LEAST_ELEMENTS = 4096,
    LEAST_STRIP_ELEMENTS = 512,
    MAX_STRIPS = 256,
};

/* One axis of the copy, in tiles of `side` elements. */
typedef struct loop {
    int64_t size, from_stride, to_stride, side;
} loop;

/* One operation does a strip: all whole tiles along the `longest` loop. */
typedef struct tiling {
    loop loops[NPUC_NPU_MAX_RANK];
    int count;
    int rows, columns, longest; /* Rows become adjacent in the result; columns are so in the source. */
    npuc_npu_view from, to;
} tiling;

static bool collect_loops(tiling *plan)
{
    for (int axis = 0; axis < plan->to.rank; axis++) {
        loop next = {plan->to.size[axis], plan->from.stride[axis], plan->to.stride[axis], 1};
        if (next.size == 1)
            continue;
        if (plan->from.size[axis] != next.size || next.from_stride <= 0 || next.to_stride <= 0)
            return false;
        const loop *outer = &plan->loops[npuc_max(plan->count - 1, 0)];
        if (outer->from_stride == next.size * next.from_stride &&
            outer->to_stride == next.size * next.to_stride)
            next.size *= plan->loops[--plan->count].size;
        plan->loops[plan->count++] = next;
    }
    return true;
}

static int64_t count_strips(const tiling *plan)
{
    int64_t count = 1;
    for (int i = 0; i < plan->count; i++)
        count *= i == plan->longest ? 1 : npuc_ceil_div(plan->loops[i].size, plan->loops[i].side);
    return count;
}

static bool plan_tiles(tiling *plan)
{
    if (!collect_loops(plan))
        return false;
    plan->rows = plan->columns = -1;
    for (int i = 0; i < plan->count; i++) {
        plan->rows = plan->loops[i].to_stride == 1 ? i : plan->rows;
        plan->columns = plan->loops[i].from_stride == 1 ? i : plan->columns;
    }
    if (plan->rows < 0 || plan->columns < 0 || plan->rows == plan->columns)
        return false;
    loop *rows = &plan->loops[plan->rows], *columns = &plan->loops[plan->columns];
    rows->side = rows->size <= MAX_WHOLE_ROWS ? rows->size : TILE_SIDE;
    columns->side = npuc_min(columns->size, TILE_SIDE);
    for (int i = 0; i < plan->count; i++) {
        const loop *best = &plan->loops[plan->longest];
        if (plan->loops[i].size / plan->loops[i].side > best->size / best->side)
            plan->longest = i;
    }
    int64_t strips = count_strips(plan), elements = npuc_npu_view_elements(&plan->to);
    return strips <= MAX_STRIPS && elements >= npuc_max(LEAST_ELEMENTS, strips * LEAST_STRIP_ELEMENTS);
}

/* Both ends of the copy as [tiles of a strip, columns, rows], at their first strip. */
static void shape_strip(const tiling *plan, npuc_npu_view *out_from, npuc_npu_view *out_to)
{
    const loop *along = &plan->loops[plan->longest], *rows = &plan->loops[plan->rows],
               *columns = &plan->loops[plan->columns];
    *out_from = NPUC_NPU_RESHAPE(&plan->from, along->size / along->side, columns->side, rows->side);
    *out_to = npuc_npu_view_reshape(&plan->to, 3, out_from->size);
    out_from->stride[0] = along->side * along->from_stride;
    out_from->stride[1] = 1;
    out_from->stride[2] = rows->from_stride;
    out_to->stride[0] = along->side * along->to_stride;
    out_to->stride[1] = columns->to_stride;
}

/* The convolution for a strip, but for its result's tensor. Bits are bits, so uint8 passes as int8. */
static npuc_npu_slide turning_slide(npuc_npu_lowering *lowering, const npuc_npu_view *strip)
{
    int64_t tiles = strip->size[0], columns = strip->size[1], rows = strip->size[2];
    npuc_npu_view plain = npuc_npu_view_plain(strip, strip->dtype == NPUC_U8 ? NPUC_I8 : strip->dtype);
    /* A tile that lies in one piece is fetched faster as the channels of one pixel. */
    int64_t taps = strip->stride[2] == columns ? 1 : rows;
    npuc_npu_slide slide = {npuc_npu_plain_operation(NPUC_ETHOS_OP_CONV, 0),
                            NPUC_NPU_RESHAPE(&plain, 1, taps, tiles, rows * columns / taps),
                            NPUC_NPU_RESHAPE(&plain, 1, 1, tiles, rows * columns)};
    slide.operation.y.taps = taps;
    slide.input.stride[1] = strip->stride[2];
    slide.input.stride[2] = strip->stride[0];
    slide.result.offset = 0;
    npuc_npu_filter_copying(lowering, &slide, rows);
    return slide;
}

/* A last tile that would stick out is moved back, and only its new part is copied. */
static void add_strip(npuc_npu_lowering *lowering, const tiling *plan, npuc_npu_slide slide, int64_t index)
{
    npuc_npu_view from, to;
    shape_strip(plan, &from, &to);
    npuc_npu_view turned = npuc_npu_scratch(lowering, &from);
    for (int i = plan->count - 1; i >= 0; i--) {
        const loop *at = &plan->loops[i];
        int64_t tiles = i == plan->longest ? 1 : npuc_ceil_div(at->size, at->side);
        int64_t start = index % tiles * at->side, excess = npuc_max(0, start + at->side - at->size);
        index /= tiles;
        slide.input.offset += (start - excess) * at->from_stride;
        to.offset += start * at->to_stride;
        if (excess > 0) {
            int axis = i == plan->columns ? 1 : 2;
            turned = npuc_npu_view_slice(&turned, axis, excess, at->side - excess, 1);
            to.size[axis] -= excess;
        }
    }
    slide.result.tensor = turned.tensor;
    npuc_npu_slide_add(lowering, &slide);
    npuc_npu_copy(lowering, &turned, &to);
}

/* What the whole tiles leave of the longest loop. */
static void add_rest(npuc_npu_lowering *lowering, const tiling *plan)
{
    npuc_npu_view from = plan->from, to = plan->to;
    from.rank = to.rank = plan->count;
    for (int i = 0; i < plan->count; i++) {
        from.size[i] = to.size[i] = plan->loops[i].size;
        from.stride[i] = plan->loops[i].from_stride;
        to.stride[i] = plan->loops[i].to_stride;
    }
    const loop *along = &plan->loops[plan->longest];
    int64_t rest = along->size % along->side;
    from = npuc_npu_view_slice(&from, plan->longest, along->size - rest, rest, 1);
    to = npuc_npu_view_slice(&to, plan->longest, along->size - rest, rest, 1);
    if (rest > 0)
        npuc_npu_copy(lowering, &from, &to);
}

bool npuc_npu_transpose_in_tiles(npuc_npu_lowering *lowering, const npuc_npu_view *from,
                                 const npuc_npu_view *to)
{
    tiling plan = {.from = *from, .to = *to};
    size_t used = lowering->program.operations.count - lowering->first_operation;
    if (lowering->target == NULL || used > MAX_STRIPS || from->dtype == NPUC_I32 || !plan_tiles(&plan))
        return false;
    npuc_npu_view first, unused;
    shape_strip(&plan, &first, &unused);
    npuc_npu_slide slide = turning_slide(lowering, &first);
    for (int64_t index = 0, count = count_strips(&plan); index < count; index++)
        add_strip(lowering, &plan, slide, index);
    add_rest(lowering, &plan);
    return true;
}
