/* Small whole factors give few runs whose weights are small fractions, and each pair of runs is then one
 * exact depthwise convolution. Any other resize goes an axis at a time, by weighted sums of 16-bit numbers.
 */
#include "backend-npu/lower/interpolate.h"

#include <math.h>

#include "backend-npu/lower/arithmetic.h"
#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/weighting.h"

enum {
    MAX_DENOMINATOR = 16, /* so that the product of two numerators is a weight */
    MAX_FILTERS = 400,
    FINE = 128, /* steps of the 16-bit copy in one of an 8-bit input */
};

float npuc_npu_weight_tolerance(const npuc_npu_view *input, const npuc_npu_view *result)
{
    double steps = (input->dtype == NPUC_I16 ? 65535.0 : 255.0) * input->scale / result->scale;
    return (float)(1 / (128 * fmax(steps, 1)));
}

/* The least that makes the run's weight a whole number, or 0 if it is too large. */
static int denominator(const npuc_npu_run *run, float tolerance)
{
    for (int q = 1; q <= MAX_DENOMINATOR; q++)
        if (fabs(round((double)run->weight * q) / q - run->weight) <= tolerance)
            return q;
    return 0;
}

static bool suits_filters(const npuc_npu_runs *runs, float tolerance)
{
    for (size_t i = 0; i < runs->count; i++) {
        const npuc_npu_run *run = &runs->items[i];
        if (denominator(run, tolerance) == 0 || (run->weight > 0 && run->from_step > NPUC_NPU_MAX_STRIDE))
            return false;
    }
    return true;
}

/* Narrows one axis of the slide to a run, and gives the weights of its two taps. Returns their sum. */
static int follow_run(npuc_npu_slide *slide, int axis, const npuc_npu_run *run, float tolerance,
                      int weights[2])
{
    npuc_npu_axis *walk = axis == 1 ? &slide->operation.y : &slide->operation.x;
    int sum = denominator(run, tolerance);
    weights[1] = (int)lround((double)run->weight * sum);
    weights[0] = sum - weights[1];
    slide->result = npuc_npu_run_results(&slide->result, axis, run);
    if (run->weight == 0) {
        slide->input = npuc_npu_run_inputs(&slide->input, axis, run, 0);
        return sum;
    }
    walk->taps = 2;
    walk->stride = run->from_step;
    slide->input =
        npuc_npu_view_slice(&slide->input, axis, run->from, (run->count - 1) * run->from_step + 2, 1);
    return sum;
}

/* With an even sum of weights, one result in that many is a tie. Rounding them all away from zero would bias
 * data of one sign, so each filter takes the direction that brings `*excess` back towards 0. */
static void add_filter(npuc_npu_lowering *lowering, npuc_npu_slide slide, const npuc_npu_run *y,
                       const npuc_npu_run *x, double *excess)
{
    float tolerance = npuc_npu_weight_tolerance(&slide.input, &slide.result);
    int rows[2], columns[2];
    int sum = follow_run(&slide, 1, y, tolerance, rows) * follow_run(&slide, 2, x, tolerance, columns);
    int64_t width = slide.operation.x.taps, taps = slide.operation.y.taps * width;
    uint8_t weights[4];
    for (int64_t i = 0; i < taps; i++)
        weights[i] = (uint8_t)(rows[i / width] * columns[i % width]);

    double factor = (double)slide.input.scale / slide.result.scale / sum;
    if (sum % 2 == 0) {
        bool toward_zero = *excess > 0;
        *excess += (toward_zero ? -1.0 : 1.0) * (double)(y->count * x->count) / sum;
        factor *= toward_zero ? 1 - 0x1p-22 : 1;
    }
    if (npuc_npu_give_filter(lowering, &slide, (npuc_npu_own_weights){weights}, factor) != NULL)
        npuc_npu_slide_add(lowering, &slide);
}

/* The view as images whose height and width are the axes `last` - 1 and `last`. */
static npuc_npu_view as_images(const npuc_npu_view *view, int last)
{
    int64_t height = last > 0 ? view->size[last - 1] : 1, pixels = height * view->size[last];
    return NPUC_NPU_RESHAPE(view, npuc_npu_view_elements(view) / pixels / view->stride[last], height,
                            view->size[last], view->stride[last]);
}

static bool interpolate_by_filters(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                                   const npuc_npu_runs *runs, const npuc_npu_view *result)
{
    int last = input->rank - 1;
    while (runs[last].count == 0)
        last--;
    for (int axis = 0; axis < last - 1; axis++)
        if (runs[axis].count > 0)
            return false;
    const npuc_npu_slide slide = {npuc_npu_plain_operation(NPUC_ETHOS_OP_DEPTHWISE, 0),
                                  as_images(input, last), as_images(result, last)};
    npuc_npu_run every_row = {.count = slide.input.size[1], .to_step = 1, .from_step = 1};
    const npuc_npu_runs *columns = &runs[last], rows = last > 0 && runs[last - 1].count > 0
                                                           ? runs[last - 1]
                                                           : (npuc_npu_runs){.items = &every_row, .count = 1};
    float tolerance = npuc_npu_weight_tolerance(input, result);
    if ((size_t)slide.input.size[0] * rows.count * columns->count > MAX_FILTERS ||
        !suits_filters(&rows, tolerance) || !suits_filters(columns, tolerance))
        return false;
    double excess = 0;
    for (size_t y = 0; y < rows.count; y++)
        for (size_t x = 0; x < columns->count; x++)
            add_filter(lowering, slide, &rows.items[y], &columns->items[x], &excess);
    return true;
}

/* The reference's float32 rounds ties to even, so here too every other run sends them towards zero. */
static void interpolate_axis(npuc_npu_lowering *lowering, const npuc_npu_view *from, int axis,
                             const npuc_npu_runs *runs, const npuc_npu_view *to)
{
    size_t blended = 0;
    for (size_t i = 0; i < runs->count && !npuc_npu_failed(lowering); i++) {
        const npuc_npu_run *run = &runs->items[i];
        npuc_npu_view part = npuc_npu_run_results(to, axis, run);
        npuc_npu_view terms[] = {npuc_npu_run_inputs(from, axis, run, 0),
                                 npuc_npu_run_inputs(from, axis, run, 1)};
        if (run->weight == 0) {
            npuc_npu_copy(lowering, &terms[0], &part);
            continue;
        }
        terms[0].scale *= 1 - run->weight;
        terms[1].scale *= run->weight;
        part.scale *= blended++ % 2 == 1 ? 1 + 0x1p-22f : 1;
        npuc_npu_combine(lowering, NPUC_ETHOS_ADD, terms, &part);
    }
}

/* Axes that shrink come first, and then the inner ones, so that the passes with short rows are small. */
static npuc_ints order_axes(const npuc_npu_view *input, const npuc_npu_runs *runs,
                            const npuc_npu_view *result)
{
    npuc_ints axes = {0};
    for (int grows = 0; grows <= 1; grows++)
        for (int axis = input->rank - 1; axis >= 0; axis--)
            if (runs[axis].count > 0 && (result->size[axis] > input->size[axis]) == grows)
                axes.at[axes.count++] = axis;
    return axes;
}

static void interpolate_by_sums(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                                const npuc_npu_runs *runs, const npuc_npu_view *result)
{
    npuc_ints axes = order_axes(input, runs, result);
    npuc_npu_view from = *input;
    if (axes.count > 1 && input->dtype != NPUC_I16) {
        from = npuc_npu_plain_scratch(lowering, input, NPUC_I16);
        from.scale = input->scale / FINE;
        npuc_npu_copy(lowering, input, &from);
    }
    /* Every pass but the last rounds to the grid of `from`; the rest is the weights' tolerance. */
    double error = 0.5 * (axes.count - 1) * from.scale / result->scale + axes.count / 16.0;
    if (!npuc_npu_state_error(lowering, error, result, "rounding between its axes"))
        return;

    /* An 8-bit result of another type would take a conversion for each run. */
    npuc_npu_view last = npuc_npu_combined_view(lowering, from.dtype, result);
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.at[i];
        npuc_npu_view to = from;
        to.size[axis] = result->size[axis];
        to = i + 1 < axes.count ? npuc_npu_scratch(lowering, &to) : last;
        interpolate_axis(lowering, &from, axis, &runs[axis], &to);
        from = to;
    }
    if (last.tensor != result->tensor)
        npuc_npu_copy(lowering, &last, result);
}

void npuc_npu_interpolate_runs(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                               const npuc_npu_runs *runs, const npuc_npu_view *result)
{
    if (!interpolate_by_filters(lowering, input, runs, result))
        interpolate_by_sums(lowering, input, runs, result);
}
