/* A transposed convolution is one ordinary convolution for each position within a stride, with the taps that
 * reach that position. Unlike inserting zeros, that wastes no product, and takes any stride. */
#include "backend-npu/lower/convolution.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/filter.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/stand_in.h"
#include "base/checked.h"

/* The results `first`, `first` + stride, ... of one axis. */
typedef struct phase {
    npuc_npu_axis axis;
    int64_t first, count, skipped_inputs;
    int64_t last_tap, tap_step; /* Its taps are the node's in reverse. The last is -1 if none reaches it. */
} phase;

/* Result o gets input i through tap k if o = i * stride + k * dilation - pad_before. */
static phase plan_phase(const npuc_npu_axis *given, int64_t first, int64_t inputs, int64_t results)
{
    phase part = {.axis = {.taps = 0, .stride = 1, .dilation = 1},
                  .first = first,
                  .count = npuc_ceil_div(results - first, given->stride),
                  .last_tap = -1};
    for (int64_t tap = given->taps - 1; tap >= 0; tap--) {
        int64_t distance = first + given->pad_before - tap * given->dilation,
                start = distance / given->stride;
        if (distance % given->stride != 0 || start >= inputs || start + part.count <= 0)
            continue;
        if (part.axis.taps++ == 0) {
            part.last_tap = tap;
            part.axis.pad_before = npuc_max(-start, 0);
            part.skipped_inputs = npuc_max(start, 0);
        } else if (part.axis.taps == 2) {
            part.tap_step = part.last_tap - tap;
            part.axis.dilation = part.tap_step * given->dilation / given->stride;
        }
    }
    part.axis.taps = npuc_max(part.axis.taps, 1);
    return part;
}

/* From [input][output of its group][taps] to [output][input of its group][the phase's taps]. */
static const uint8_t *phase_weights(npuc_npu_lowering *lowering, const npuc_npu_slide *whole, const phase *y,
                                    const phase *x, const npuc_type *type, const npuc_grid *grid)
{
    const npuc_node *given = npuc_node_input(lowering->node, 1);
    int64_t group_outputs = given->type.dims[1], inputs = type->dims[1];
    int64_t width = whole->operation.x.taps, taps = whole->operation.y.taps * width;
    uint8_t *weights = npuc_npu_alloc(lowering, npuc_type_elements(type), 1), *to = weights;
    for (int64_t output = 0; weights != NULL && output < type->dims[0]; output++)
        for (int64_t i = 0; i < inputs; i++) {
            int64_t input = output / group_outputs * inputs + i;
            const uint8_t *from =
                (const uint8_t *)given->data + (input * group_outputs + output % group_outputs) * taps;
            for (int64_t row = 0; row < y->axis.taps; row++)
                for (int64_t column = 0; column < x->axis.taps; column++)
                    *to++ = y->last_tap < 0 || x->last_tap < 0
                                ? (uint8_t)npuc_grid_zero_point(grid, output)
                                : from[(y->last_tap - row * y->tap_step) * width + x->last_tap -
                                       column * x->tap_step];
        }
    return weights;
}

static void add_phase(npuc_npu_lowering *lowering, const npuc_npu_slide *whole, const phase *y,
                      const phase *x, const npuc_grid *grid)
{
    npuc_npu_slide slide = *whole;
    slide.operation.y = y->axis;
    slide.operation.x = x->axis;
    for (int axis = 1; axis <= 2; axis++) {
        const phase *part = axis == 1 ? y : x;
        int64_t stride = axis == 1 ? whole->operation.y.stride : whole->operation.x.stride;
        slide.input = npuc_npu_view_slice(&slide.input, axis, part->skipped_inputs,
                                          slide.input.size[axis] - part->skipped_inputs, 1);
        slide.result = npuc_npu_view_slice(&slide.result, axis, part->first, part->count, stride);
    }
    int64_t inputs = slide.input.size[3] / lowering->node->attrs.window.groups;
    const npuc_type type = {grid->dtype, 4, {slide.result.size[3], inputs, y->axis.taps, x->axis.taps}};
    const uint8_t *weights = phase_weights(lowering, whole, y, x, &type, grid);
    if (weights != NULL && npuc_npu_begin_stand_in(lowering, &type, weights, grid) != NULL)
        npuc_npu_convolve(lowering, slide);
    npuc_npu_end_stand_in(lowering);
}

/* The grid with a scale for each output, if it has several: that of channel output / divisor % its count. */
static const npuc_grid *grid_by_output(npuc_npu_lowering *lowering, const npuc_grid *grid, int64_t outputs,
                                       int64_t divisor)
{
    if (grid->count == 1)
        return grid;
    npuc_grid *spread = npuc_npu_alloc(lowering, 1, sizeof *spread);
    float *scales = npuc_npu_alloc(lowering, outputs, sizeof *scales);
    int32_t *zero_points = npuc_npu_alloc(lowering, outputs, sizeof *zero_points);
    if (spread == NULL || scales == NULL || zero_points == NULL)
        return grid;
    for (int64_t i = 0; i < outputs; i++) {
        scales[i] = grid->scales[i / divisor % grid->count];
        zero_points[i] = grid->zero_points[i / divisor % grid->count];
    }
    *spread = (npuc_grid){grid->dtype, grid->min, grid->max, 0, outputs, scales, zero_points};
    return spread;
}

void npuc_npu_lower_conv_transpose(npuc_npu_lowering *lowering)
{
    const npuc_use *weights = &lowering->node->inputs[1];
    npuc_npu_slide slide = {.operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_CONV, 0)};
    if (!npuc_npu_quantized_ends(lowering, &slide.input, &slide.result) ||
        !npuc_npu_slide_start(lowering, &slide))
        return;
    /* If each group has one input, scales along the inputs are scales of outputs too. */
    bool by_group = weights->grid != NULL && weights->grid->axis == 0 &&
                    lowering->node->attrs.window.groups == slide.input.size[3];
    if (!npuc_npu_accepts_weights(lowering, weights, by_group ? 0 : 1) || weights->grid == NULL)
        return;
    const npuc_grid *grid = grid_by_output(lowering, weights->grid, slide.result.size[3],
                                           by_group ? weights->value->type.dims[1] : 1);

    const npuc_npu_axis *y = &slide.operation.y, *x = &slide.operation.x;
    int64_t rows = npuc_min(y->stride, slide.result.size[1]),
            columns = npuc_min(x->stride, slide.result.size[2]);
    if (!npuc_npu_has_room(lowering, rows * columns))
        return;
    for (int64_t i = 0; i < rows * columns && !npuc_npu_failed(lowering); i++) {
        phase row = plan_phase(y, i / columns, slide.input.size[1], slide.result.size[1]);
        phase column = plan_phase(x, i % columns, slide.input.size[2], slide.result.size[2]);
        add_phase(lowering, &slide, &row, &column, grid);
    }
}
