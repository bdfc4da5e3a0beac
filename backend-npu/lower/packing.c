/* The MAC array takes 8 inputs and makes 8 outputs at a time. There are two ways to give it more channels.
 *
 * Folding costs nothing: neighbouring columns of an image already lie in memory as the channels of one wider
 * pixel would. On the result's side, it takes a shifted copy of the weights for each column. A depthwise
 * convolution becomes a plain one, with zero weights between its channels.
 *
 * Gathering puts a small convolution in front, whose weights of 1 copy the taps of a window into channels. It
 * is the only copy that can pad, and the only way to reach the rows. */
#include "backend-npu/lower/packing.h"

#include <string.h>

#include "backend-npu/limits.h"
#include "backend-npu/lower/estimate.h"
#include "backend-npu/lower/own_filter.h"
#include "base/checked.h"

enum {
    FEW_CHANNELS = NPUC_ETHOS_BRICK_DEPTH, /* Deeper images are better off in bricks, which do not fold. */
    MAX_PACKED_CHANNELS = 64,
    MAX_PACKED_TAPS = 16,
    MAX_COPIES = 8,
    MAX_ADDED_BYTES = 1024,
    CYCLES_PER_ADDED_BYTE = 4, /* what a byte of flash has to save */
};

/* The estimate knows neither the blocks nor the neighbours, so a form has to win by this factor. */
static const double clear_gain = 0.9;

typedef enum gathering {
    LEAVE_AXIS,
    GATHER_STRIDE,
    GATHER_WINDOW,
    GATHERING_COUNT
} gathering;

/* Input channel (row * columns + column) * depth + channel of `main` holds that tap of the original. */
typedef struct packing {
    npuc_npu_slide main, gather;
    bool gathers;
    int64_t rows, columns;
    int64_t shift;  /* how many columns into its first pixel a window begins */
    int64_t copies; /* how many columns of the result are one pixel */
} packing;

static void widen_pixels(npuc_npu_view *image, int64_t columns)
{
    image->size[2] /= columns;
    image->stride[2] *= columns;
    image->size[3] *= columns;
}

static bool can_widen_pixels(const npuc_npu_view *image, int64_t columns)
{
    return columns == 1 || (image->size[3] <= FEW_CHANNELS && image->stride[2] == image->size[3] &&
                            image->size[2] % columns == 0 && image->size[3] * columns <= MAX_PACKED_CHANNELS);
}

static bool plan_fold(const npuc_npu_slide *slide, int64_t columns, int64_t copies, packing *out)
{
    const npuc_npu_axis *x = &slide->operation.x;
    int64_t step = x->stride * copies;
    if (step % columns != 0 || step / columns > NPUC_NPU_MAX_STRIDE ||
        !can_widen_pixels(&slide->input, columns) || !can_widen_pixels(&slide->result, copies))
        return false;
    int64_t pad = npuc_ceil_div(x->pad_before, columns), shift = pad * columns - x->pad_before;
    *out = (packing){.main = *slide, .rows = 1, .columns = columns, .shift = shift, .copies = copies};
    out->main.operation.x =
        (npuc_npu_axis){npuc_ceil_div(shift + step - x->stride + x->taps, columns), step / columns, 1, pad};
    out->main.operation.code = NPUC_ETHOS_OP_CONV;
    widen_pixels(&out->main.input, columns);
    widen_pixels(&out->main.result, copies);
    return true;
}

/* Divides the window's axis between the two convolutions. Returns the size of the image between them. */
static int64_t divide_axis(gathering how, int64_t input_size, int64_t result_size, npuc_npu_axis *gather,
                           npuc_npu_axis *main)
{
    const npuc_npu_axis given = *main, point = {1, 1, 1};
    *gather = how == LEAVE_AXIS ? point : given;
    if (how == LEAVE_AXIS)
        return input_size;
    *main = point;
    if (how == GATHER_WINDOW)
        return result_size;
    *gather = (npuc_npu_axis){given.stride, given.stride, 1, given.pad_before % given.stride};
    *main = (npuc_npu_axis){npuc_ceil_div(given.taps, given.stride), 1, 1, given.pad_before / given.stride};
    return npuc_ceil_div(input_size + gather->pad_before, given.stride);
}

static bool plan_gather(const npuc_npu_slide *slide, gathering rows, gathering columns, packing *out)
{
    *out = (packing){.main = *slide, .gather = *slide, .gathers = true, .copies = 1};
    npuc_npu_operation *gather = &out->gather.operation, *main = &out->main.operation;
    const int64_t *from = slide->input.size, *to = slide->result.size;
    int64_t height = divide_axis(rows, from[1], to[1], &gather->y, &main->y);
    int64_t width = divide_axis(columns, from[2], to[2], &gather->x, &main->x);
    out->rows = gather->y.taps;
    out->columns = gather->x.taps;
    npuc_npu_view between =
        NPUC_NPU_RESHAPE(&slide->input, from[0], height, width, out->rows * out->columns * from[3]);
    out->gather.result = out->main.input = between;
    /* The image between them must not be what sets the peak of memory. */
    return main->code == NPUC_ETHOS_OP_CONV && npuc_dtype_size(between.dtype) == 1 &&
           between.size[3] <= MAX_PACKED_CHANNELS &&
           2 * npuc_npu_view_elements(&between) <= npuc_npu_view_elements(&slide->result) &&
           npuc_npu_slide_always_reads(&out->gather);
}

/* Zero weights take next to no room once they are compressed. */
static int64_t added_bytes(const npuc_npu_filter *filter, const packing *form)
{
    int64_t weights = filter->inputs * filter->height * filter->width;
    return (form->copies - 1) * filter->outputs * (weights + NPUC_ETHOS_SCALE_RECORD_BYTES) +
           (form->gathers ? form->gather.result.size[3] * (2 + NPUC_ETHOS_SCALE_RECORD_BYTES) : 0);
}

typedef struct search {
    const npuc_target *target;
    packing best;
    double best_cycles;
} search;

static void consider(search *state, const packing *form)
{
    int64_t bytes = added_bytes(form->main.operation.filter, form);
    if (bytes > MAX_ADDED_BYTES || !npuc_npu_slide_always_reads(&form->main))
        return;
    double cycles = npuc_npu_estimate_convolution(state->target, &form->main, form->copies == 1) +
                    (form->gathers ? npuc_npu_estimate_convolution(state->target, &form->gather, false) : 0) +
                    (double)(bytes * CYCLES_PER_ADDED_BYTE);
    if (cycles < state->best_cycles) {
        state->best = *form;
        state->best_cycles = cycles;
    }
}

static packing choose_packing(const npuc_target *target, const npuc_npu_slide *slide)
{
    search state = {target,
                    {.rows = 1, .columns = 1, .copies = 1},
                    clear_gain * npuc_npu_estimate_convolution(target, slide, true)};
    packing form;
    for (int64_t copies = 1; copies <= MAX_COPIES; copies++)
        for (int64_t columns = 1; columns <= copies * slide->operation.x.stride; columns++)
            if (plan_fold(slide, columns, copies, &form))
                consider(&state, &form);
    for (gathering rows = 0; rows < GATHERING_COUNT; rows++)
        for (gathering columns = 0; columns < GATHERING_COUNT; columns++)
            if (plan_gather(slide, rows, columns, &form))
                consider(&state, &form);
    return state.best;
}

static void add_gather(npuc_npu_lowering *lowering, packing *form)
{
    form->gather.result = form->main.input = npuc_npu_scratch(lowering, &form->gather.result);
    npuc_npu_filter_copying(lowering, &form->gather, 1);
    npuc_npu_slide_add(lowering, &form->gather);
}

static void pack_weights(npuc_npu_lowering *lowering, const npuc_npu_operation *given, packing *form)
{
    const npuc_npu_filter *old = given->filter;
    npuc_npu_blank_filter made;
    if (!npuc_npu_filter_start(lowering, &form->main, old->grid->dtype, &made))
        return;
    const npuc_npu_filter *filter = form->main.operation.filter;
    bool is_depthwise = given->code == NPUC_ETHOS_OP_DEPTHWISE;
    int64_t depth = filter->inputs / (form->rows * form->columns);
    for (int64_t output = 0; output < filter->outputs; output++) {
        int64_t source = output % old->outputs, shift = form->shift + output / old->outputs * given->x.stride;
        made.channels[output] = old->channels[source];
        made.zero_points[output] = npuc_grid_zero_point(old->grid, source);
        uint8_t *to = made.weights + output * filter->output_stride;
        memset(to, made.zero_points[output], filter->output_stride);
        for (int64_t tap = 0; tap < old->height * old->width; tap++) {
            int64_t y = tap / old->width, x = tap % old->width + shift;
            int64_t first_input =
                (y % form->rows * form->columns + x % form->columns) * depth + (is_depthwise ? source : 0);
            for (int64_t input = 0; input < old->inputs; input++)
                to[(first_input + input) * filter->input_stride + y / form->rows * filter->width +
                   x / form->columns] =
                    old->data[source * old->output_stride + input * old->input_stride + tap];
        }
    }
}

static bool is_small_and_plain(const npuc_npu_axis *axis, int64_t input_size)
{
    return axis->dilation == 1 && axis->stride <= NPUC_NPU_MAX_STRIDE && axis->taps <= MAX_PACKED_TAPS &&
           input_size <= NPUC_NPU_MAX_DIMENSION;
}

void npuc_npu_pack_channels(npuc_npu_lowering *lowering, npuc_npu_slide *slide)
{
    if (lowering->target == NULL || slide->operation.upscales || slide->input.size[3] > FEW_CHANNELS ||
        slide->result.size[3] > NPUC_NPU_MAX_DIMENSION ||
        2 * slide->input.size[0] > NPUC_NPU_MAX_NODE_OPERATIONS / MAX_COPIES ||
        !is_small_and_plain(&slide->operation.y, slide->input.size[1]) ||
        !is_small_and_plain(&slide->operation.x, slide->input.size[2]))
        return;
    packing form = choose_packing(lowering->target, slide);
    if (form.rows * form.columns * form.copies == 1)
        return;
    if (form.gathers)
        add_gather(lowering, &form);
    pack_weights(lowering, &slide->operation, &form);
    *slide = form.main;
}
