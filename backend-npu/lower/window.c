#include "backend-npu/lower/window.h"

#include <assert.h>

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/scale.h"
#include "backend-npu/lower/weighting.h"
#include "base/checked.h"

enum {
    FEW_WINDOWS = 16, /* So many may each be an operation of their own. */
    MANY_AVERAGES = 32,
};

/* How the hardware walks an axis. It sees every `input_step`th input, and makes every `phases`th result in
 * one pass; that divides the stride and the dilation by their common factor, and removes the rest of the
 * dilation. */
typedef struct walk {
    npuc_npu_axis given;
    int64_t stride, dilation, input_step, phases;
    int64_t input_size, result_size;
    bool crops;
} walk;

/* What one operation does along an axis. */
typedef struct piece {
    npuc_npu_axis axis;
    int64_t input_start, input_count, result_start, result_count;
} piece;

static npuc_npu_axis axis_of(const npuc_window *window, int index)
{
    return (npuc_npu_axis){.taps = window->size.at[index],
                           .stride = window->stride.at[index],
                           .dilation = window->size.at[index] > 1 ? window->dilation.at[index] : 1,
                           .pad_before = window->pad_before.at[index]};
}

bool npuc_npu_slide_start(npuc_npu_lowering *lowering, npuc_npu_slide *slide)
{
    const npuc_window *window = &lowering->node->attrs.window;
    int rank = window->size.count;
    if (rank > 2)
        return npuc_npu_refuse(lowering, NPUC_RULE_WINDOW, "factor it into windows of 1 or 2 axes",
                               "it has %d spatial axes; %s allows at most 2", rank, lowering->target_name);
    if (!window->channels_last)
        return npuc_npu_refuse(lowering, NPUC_RULE_LAYOUT, "keep the layout pass in the pipeline",
                               "its channels come first; %s needs them last", lowering->target_name);
    slide->operation.x = axis_of(window, rank - 1);
    if (rank == 2) {
        slide->operation.y = axis_of(window, 0);
        return true;
    }
    /* The batch becomes the height. */
    npuc_npu_view *input = &slide->input, *result = &slide->result;
    *input = NPUC_NPU_RESHAPE(input, 1, input->size[0], input->size[1], input->size[2]);
    *result = NPUC_NPU_RESHAPE(result, 1, result->size[0], result->size[1], result->size[2]);
    return true;
}

int64_t npuc_npu_used_pad_after(const npuc_npu_axis *axis, int64_t input_size, int64_t result_size)
{
    return npuc_max(0,
                    (result_size - 1) * axis->stride + npuc_npu_reach(axis) - axis->pad_before - input_size);
}

static bool always_reads(const npuc_npu_axis *axis, int64_t input_size, int64_t result_size)
{
    int64_t reach = npuc_npu_reach(axis), pad_after = npuc_npu_used_pad_after(axis, input_size, result_size);
    return axis->pad_before < reach && pad_after < reach && axis->dilation <= input_size;
}

bool npuc_npu_slide_always_reads(const npuc_npu_slide *slide)
{
    return always_reads(&slide->operation.y, slide->input.size[1], slide->result.size[1]) &&
           always_reads(&slide->operation.x, slide->input.size[2], slide->result.size[2]);
}

static int64_t common_factor(int64_t a, int64_t b)
{
    assert(a > 0);
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static walk plan_walk(const npuc_npu_slide *slide, int view_axis)
{
    const npuc_npu_axis *given = view_axis == 1 ? &slide->operation.y : &slide->operation.x;
    walk plan = {.given = *given,
                 .stride = given->stride,
                 .dilation = given->dilation,
                 .input_step = 1,
                 .phases = 1,
                 .input_size = slide->input.size[view_axis],
                 .result_size = slide->result.size[view_axis],
                 .crops = slide->crops};
    /* The limits on a filter's size count the gaps that the hardware's dilation leaves, but not those of a
     * step. */
    bool is_small = npuc_npu_reach(given) <= NPUC_NPU_MAX_FILTER_HEIGHT;
    int64_t max_dilation = slide->operation.filter != NULL && is_small ? 2 : 1;
    if (given->stride <= NPUC_NPU_MAX_STRIDE && given->dilation <= max_dilation)
        return plan;

    plan.input_step = given->taps > 1 ? given->dilation : given->stride;
    int64_t factor = common_factor(plan.input_step, given->stride);
    plan.phases = plan.input_step / factor;
    plan.stride = given->stride / factor;
    plan.dilation = 1;
    return plan;
}

static int64_t walk_reach(const walk *plan)
{
    return (plan->given.taps - 1) * plan->dilation + 1;
}

static piece make_piece(const walk *plan, int64_t result_start, int64_t result_count)
{
    int64_t first = result_start * plan->given.stride - plan->given.pad_before;
    int64_t span = (result_count - 1) * plan->stride + walk_reach(plan);
    int64_t before = first < 0 ? npuc_ceil_div(-first, plan->input_step) : 0;
    int64_t after = npuc_max(0, span - npuc_ceil_div(plan->input_size - first, plan->input_step));
    return (piece){
        .axis = {plan->given.taps, result_count > 1 ? plan->stride : 1, plan->dilation, before, after},
        .input_start = first + before * plan->input_step,
        .input_count = span - before - after,
        .result_start = result_start,
        .result_count = result_count,
    };
}

/* The longest piece from this result on. */
static piece piece_at(const walk *plan, int64_t start)
{
    int64_t longest = plan->stride > NPUC_NPU_MAX_STRIDE
                          ? 1
                          : (NPUC_NPU_MAX_DIMENSION - walk_reach(plan)) / plan->stride + 1;
    int64_t count = npuc_min(longest, npuc_ceil_div(plan->result_size - start, plan->phases));
    piece part = make_piece(plan, start, count);
    if (!plan->crops)
        return part;

    int64_t whole = part.axis.pad_before > 0 ? 0 : count - npuc_ceil_div(part.axis.pad_after, plan->stride);
    part = make_piece(plan, start, npuc_max(whole, 1));
    part.axis.taps -= part.axis.pad_before + part.axis.pad_after;
    part.axis.pad_before = part.axis.pad_after = 0;
    return part;
}

/* Moves on to the piece after `*part`, which is zeroed at first. Returns false if there is none. */
static bool next_piece(const walk *plan, piece *part)
{
    int64_t start = part->result_start + part->result_count * plan->phases;
    if (start >= plan->result_size) {
        start = start % plan->phases + 1;
        if (start >= npuc_min(plan->phases, plan->result_size))
            return false;
    }
    *part = piece_at(plan, start);
    return true;
}

static bool window_fits(npuc_npu_lowering *lowering, bool has_filter, int64_t height, int64_t width)
{
    static const char cure[] = "split it into two operators with smaller windows";
    int max_height = has_filter ? NPUC_NPU_MAX_FILTER_HEIGHT : NPUC_NPU_MAX_POOL_HEIGHT;
    int max_area = has_filter ? NPUC_NPU_MAX_FILTER_AREA : NPUC_NPU_MAX_POOL_AREA;
    if (height > max_height)
        return npuc_npu_refuse(lowering, NPUC_RULE_WINDOW, cure,
                               "window height is %lld; %s allows at most %d", (long long)height,
                               lowering->target_name, max_height);
    if (width > NPUC_NPU_MAX_DIMENSION)
        return npuc_npu_refuse(lowering, NPUC_RULE_WINDOW, cure, "window width is %lld; %s allows at most %d",
                               (long long)width, lowering->target_name, NPUC_NPU_MAX_DIMENSION);
    if (height * width > max_area)
        return npuc_npu_refuse(lowering, NPUC_RULE_WINDOW, cure,
                               "the window covers %lld elements; %s allows at most %d",
                               (long long)height * width, lowering->target_name, max_area);
    return true;
}

static bool depth_fits(npuc_npu_lowering *lowering, const npuc_npu_slide *slide)
{
    if (npuc_npu_mixes_channels(&slide->operation) && slide->input.size[3] > NPUC_NPU_MAX_DIMENSION)
        return npuc_npu_refuse(
            lowering, NPUC_RULE_SHAPE, "split it along its input channels, and add the parts",
            "it sums over %lld input channels; %s allows at most %d", (long long)slide->input.size[3],
            lowering->target_name, NPUC_NPU_MAX_DIMENSION);
    return true;
}

/* A pool takes one tap in a pass of the MAC array, and a depthwise convolution four; but that waits for its
 * weights unless it has many results. */
static bool sums_faster_by_filter(const npuc_npu_operation *pool, const npuc_npu_view *result)
{
    return pool->y.pad_before + pool->y.pad_after + pool->x.pad_before + pool->x.pad_after == 0 &&
           result->size[1] * result->size[2] >= MANY_AVERAGES && pool->y.taps <= NPUC_NPU_MAX_FILTER_HEIGHT &&
           pool->y.taps * pool->x.taps <= NPUC_NPU_MAX_FILTER_AREA;
}

static npuc_npu_operation averaging(npuc_npu_lowering *lowering, npuc_npu_slide part, double mean_factor)
{
    double factor = mean_factor / (double)(part.operation.y.taps * part.operation.x.taps);
    if (sums_faster_by_filter(&part.operation, &part.result)) {
        part.operation.code = NPUC_ETHOS_OP_DEPTHWISE;
        part.operation.mode = 0;
        part.operation.first_output = 0;
        npuc_npu_give_summing_filter(lowering, &part, factor);
    } else {
        part.operation.scale = npuc_npu_scale_above(lowering, factor);
    }
    return part.operation;
}

static void add_pieces(npuc_npu_lowering *lowering, const npuc_npu_slide *slide, const walk *rows,
                       const walk *columns)
{
    for (piece y = {0}; !npuc_npu_failed(lowering) && next_piece(rows, &y);)
        for (piece x = {0}; next_piece(columns, &x) && npuc_npu_has_room(lowering, slide->input.size[0]);) {
            npuc_npu_view from =
                npuc_npu_view_slice(&slide->input, 1, y.input_start, y.input_count, rows->input_step);
            from = npuc_npu_view_slice(&from, 2, x.input_start, x.input_count, columns->input_step);
            npuc_npu_view to =
                npuc_npu_view_slice(&slide->result, 1, y.result_start, y.result_count, rows->phases);
            to = npuc_npu_view_slice(&to, 2, x.result_start, x.result_count, columns->phases);
            npuc_npu_operation operation = slide->operation;
            operation.min = slide->result.min;
            operation.max = slide->result.max;
            operation.y = y.axis;
            operation.x = x.axis;
            if (slide->mean_factor != 0)
                operation = averaging(lowering, (npuc_npu_slide){operation, from, to}, slide->mean_factor);
            for (int64_t image = 0; image < from.size[0]; image++) {
                operation.ifm = npuc_npu_view_map(&from, image);
                operation.ofm = npuc_npu_view_map(&to, image);
                npuc_npu_add(lowering, &operation);
            }
        }
}

static void add_by_depth(npuc_npu_lowering *lowering, const npuc_npu_slide *slide)
{
    const int64_t most = NPUC_NPU_MAX_DIMENSION / NPUC_ETHOS_BRICK_DEPTH * NPUC_ETHOS_BRICK_DEPTH;
    walk rows = plan_walk(slide, 1), columns = plan_walk(slide, 2);
    if (!window_fits(lowering, slide->operation.filter != NULL, walk_reach(&rows), walk_reach(&columns)) ||
        !depth_fits(lowering, slide))
        return;
    for (int64_t first = 0; first < slide->result.size[3]; first += most) {
        int64_t count = npuc_min(most, slide->result.size[3] - first);
        npuc_npu_slide part = *slide;
        part.operation.first_output += first;
        part.result = npuc_npu_view_slice(&slide->result, 3, first, count, 1);
        if (!npuc_npu_mixes_channels(&slide->operation))
            part.input = npuc_npu_view_slice(&slide->input, 3, first, count, 1);
        add_pieces(lowering, &part, &rows, &columns);
    }
}

/* A stride that is too long costs an operation for each row, but across columns that would be one for each
 * result. So the window moves in shorter steps, and a copy picks the results that were asked for. */
static void add_oversampled(npuc_npu_lowering *lowering, const npuc_npu_slide *slide)
{
    npuc_npu_slide dense = *slide;
    int64_t stride = NPUC_NPU_MAX_STRIDE;
    while (slide->operation.x.stride % stride != 0)
        stride--;
    int64_t step = slide->operation.x.stride / stride;
    dense.operation.x.stride = stride;
    dense.result.size[2] = (slide->result.size[2] - 1) * step + 1;
    dense.result = npuc_npu_scratch(lowering, &dense.result);
    add_by_depth(lowering, &dense);

    npuc_npu_view picked = npuc_npu_view_slice(&dense.result, 2, 0, slide->result.size[2], step);
    npuc_npu_copy(lowering, &picked, &slide->result);
}

void npuc_npu_slide_add(npuc_npu_lowering *lowering, const npuc_npu_slide *slide)
{
    if (npuc_npu_failed(lowering))
        return;
    int64_t columns = slide->result.size[2];
    int64_t rows = plan_walk(slide, 1).stride > NPUC_NPU_MAX_STRIDE ? slide->result.size[1] : 1;
    if (plan_walk(slide, 2).stride > NPUC_NPU_MAX_STRIDE && columns > 1 && rows * columns > FEW_WINDOWS)
        add_oversampled(lowering, slide);
    else
        add_by_depth(lowering, slide);
}
