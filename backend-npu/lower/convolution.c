/* Convolutions, and matrix products as 1x1 convolutions. They round once, which is closest to ONNX. */
#include "backend-npu/lower/convolution.h"

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/filter.h"
#include "backend-npu/lower/packing.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/stand_in.h"
#include "base/checked.h"

static bool hardware_can_pad(const npuc_npu_slide *slide)
{
    for (int i = 1; i <= 2; i++) {
        const npuc_npu_axis *axis = i == 1 ? &slide->operation.y : &slide->operation.x;
        if (axis->pad_before > NPUC_NPU_MAX_PAD ||
            npuc_npu_used_pad_after(axis, slide->input.size[i], slide->result.size[i]) > NPUC_NPU_MAX_PAD)
            return false;
    }
    return npuc_npu_slide_always_reads(slide);
}

/* A new tensor like `image`. `made` says in a refusal how the input came to be so large. */
static npuc_npu_view larger_input(npuc_npu_lowering *lowering, const npuc_npu_view *image, npuc_rule rule,
                                  const char *made, const char *cure)
{
    double elements =
        (double)image->size[0] * (double)image->size[1] * (double)image->size[2] * (double)image->size[3];
    if (elements <= NPUC_MAX_ELEMENTS)
        return npuc_npu_scratch(lowering, image);
    npuc_npu_set_verdict(
        lowering,
        npuc_reject(rule, cure, "%s the input has %.3g elements, which is over 2 GiB", made, elements));
    return *image;
}

/* Replaces the input by a copy that holds its padding. */
static void pad_in_memory(npuc_npu_lowering *lowering, npuc_npu_slide *slide)
{
    npuc_npu_view padded = slide->input;
    int64_t before[4] = {0};
    for (int i = 1; i <= 2; i++) {
        npuc_npu_axis *axis = i == 1 ? &slide->operation.y : &slide->operation.x;
        before[i] = axis->pad_before;
        padded.size[i] +=
            before[i] + npuc_npu_used_pad_after(axis, slide->input.size[i], slide->result.size[i]);
        axis->pad_before = 0;
    }
    padded = larger_input(lowering, &padded, NPUC_RULE_PADDING, "with its padding", "pad by less");
    if (npuc_npu_failed(lowering))
        return;
    npuc_npu_copy_padded(lowering, &slide->input, before, slide->input.zero_point, &padded);
    slide->input = padded;
}

/* A horizontal stride that is too long goes away if each stride's columns count as the channels of one. */
static int64_t choose_fold(const npuc_npu_slide *slide, int64_t groups)
{
    const npuc_npu_axis *x = &slide->operation.x;
    bool folds = groups == 1 && x->stride > NPUC_NPU_MAX_STRIDE && x->dilation == 1 && x->taps >= x->stride &&
                 x->stride * slide->input.size[3] <= NPUC_NPU_MAX_DIMENSION;
    return folds ? x->stride : 1;
}

static void fold_columns(npuc_npu_lowering *lowering, npuc_npu_slide *slide, int64_t fold)
{
    npuc_npu_axis *x = &slide->operation.x;
    npuc_npu_view *input = &slide->input;
    x->taps = npuc_round_up(x->taps, fold);
    if (x->pad_before > 0 || npuc_npu_used_pad_after(x, input->size[2], slide->result.size[2]) > 0 ||
        !hardware_can_pad(slide))
        pad_in_memory(lowering, slide);
    *x = (npuc_npu_axis){.taps = x->taps / fold, .stride = 1, .dilation = 1};
    input->size[2] /= fold;
    input->stride[2] *= fold;
    input->size[3] *= fold;
}

static void add_groups(npuc_npu_lowering *lowering, const npuc_npu_slide *slide, int64_t groups)
{
    const npuc_npu_filter *filter = slide->operation.filter;
    for (int64_t group = 0; group < groups && !npuc_npu_failed(lowering); group += filter->bundle) {
        int64_t count = npuc_min(filter->bundle, groups - group);
        npuc_npu_slide part = *slide;
        part.operation.first_output = group * filter->group_outputs;
        part.input = npuc_npu_view_slice(&slide->input, 3, group * filter->inputs, count * filter->inputs, 1);
        part.result = npuc_npu_view_slice(&slide->result, 3, part.operation.first_output,
                                          count * filter->group_outputs, 1);
        npuc_npu_slide_add(lowering, &part);
    }
}

void npuc_npu_convolve(npuc_npu_lowering *lowering, npuc_npu_slide slide)
{
    int64_t groups = lowering->node->attrs.window.groups;
    npuc_npu_filter shape = {.outputs = slide.result.size[3],
                             .inputs = slide.input.size[3] / groups,
                             .height = slide.operation.y.taps,
                             .width = slide.operation.x.taps,
                             .group_outputs = slide.result.size[3] / groups,
                             .bundle = 1,
                             .fold = choose_fold(&slide, groups)};
    shape.input_stride = shape.height * shape.width;
    shape.output_stride = shape.inputs * shape.input_stride;
    bool depthwise = groups > 1 && shape.inputs == 1 && shape.group_outputs == 1;
    /* The hardware works on 8 channels at a time, so smaller groups may as well share an operation. */
    if (groups > 1 && !depthwise)
        shape.bundle = npuc_max(1, NPUC_ETHOS_IFM_MICRO_DEPTH / npuc_min(shape.inputs, shape.group_outputs));
    slide.operation.code = depthwise ? NPUC_ETHOS_OP_DEPTHWISE : NPUC_ETHOS_OP_CONV;
    slide.operation.filter = npuc_npu_filter_create(lowering, &shape, 0, &slide.input, &slide.result);
    if (slide.operation.filter == NULL)
        return;
    slide.operation.rounding = npuc_npu_filter_rounding(&slide.input, &slide.result);

    if (shape.fold > 1)
        fold_columns(lowering, &slide, shape.fold);
    else if (!hardware_can_pad(&slide))
        pad_in_memory(lowering, &slide);
    if ((groups == 1 || depthwise) && shape.fold == 1)
        npuc_npu_pack_channels(lowering, &slide);
    if (groups == 1 || depthwise)
        npuc_npu_slide_add(lowering, &slide);
    else
        add_groups(lowering, &slide, groups);
}

/* A window cut into equal tiles. The last ones may reach beyond it. */
typedef struct tiling {
    int64_t down, across, height, width;
} tiling;

/* The taps along an axis as the hardware's limits count them: with the gaps that its own dilation leaves. */
static int64_t counted_taps(const npuc_npu_axis *axis, int64_t taps)
{
    bool has_gaps = axis->dilation == 2 && axis->stride <= NPUC_NPU_MAX_STRIDE &&
                    2 * taps - 1 <= NPUC_NPU_MAX_FILTER_HEIGHT;
    return has_gaps ? 2 * taps - 1 : taps;
}

static tiling choose_tiles(const npuc_npu_slide *slide, int64_t groups)
{
    const npuc_npu_axis *y = &slide->operation.y, *x = &slide->operation.x;
    tiling tiles = {.down = npuc_ceil_div(y->taps, NPUC_NPU_MAX_FILTER_HEIGHT), .across = 1};
    tiles.height = npuc_ceil_div(y->taps, tiles.down);
    int64_t widest = NPUC_NPU_MAX_FILTER_AREA / counted_taps(y, tiles.height);
    if (tiles.down > 1 || x->taps > widest * choose_fold(slide, groups))
        tiles.across = npuc_ceil_div(x->taps, widest);
    tiles.width = npuc_ceil_div(x->taps, tiles.across);
    return tiles;
}

/* The weights as [output][tile][input][row][column], with zeros beyond the window. */
static const uint8_t *tile_weights(npuc_npu_lowering *lowering, const npuc_npu_slide *slide,
                                   const tiling *tiles, const npuc_type *tiled)
{
    const npuc_use *weights = &lowering->node->inputs[1];
    const uint8_t *from = weights->value->data;
    int64_t height = slide->operation.y.taps, width = slide->operation.x.taps,
            inputs = weights->value->type.dims[1];
    int64_t count = npuc_type_elements(tiled), area = tiles->height * tiles->width;
    uint8_t *data = npuc_npu_alloc(lowering, count, 1);
    for (int64_t i = 0; data != NULL && i < count; i++) {
        int64_t output = i / area / tiled->dims[1], channel = i / area % tiled->dims[1],
                tile = channel / inputs;
        int64_t y = tile / tiles->across * tiles->height + i % area / tiles->width;
        int64_t x = tile % tiles->across * tiles->width + i % tiles->width;
        data[i] = y < height && x < width
                      ? from[((output * inputs + channel % inputs) * height + y) * width + x]
                      : (uint8_t)npuc_grid_zero_point(weights->grid, output);
    }
    return data;
}

/* Makes the window one tile. Each group of the input gets its channels once for each tile, moved by that
 * tile's place in the window. */
static void stack_input(npuc_npu_lowering *lowering, npuc_npu_slide *slide, const tiling *tiles,
                        int64_t groups)
{
    npuc_npu_axis *y = &slide->operation.y, *x = &slide->operation.x;
    y->taps = tiles->down * tiles->height;
    x->taps = tiles->across * tiles->width;
    if (y->pad_before + npuc_npu_used_pad_after(y, slide->input.size[1], slide->result.size[1]) > 0 ||
        x->pad_before + npuc_npu_used_pad_after(x, slide->input.size[2], slide->result.size[2]) > 0)
        pad_in_memory(lowering, slide);
    y->taps = tiles->height;
    x->taps = tiles->width;

    npuc_npu_view input = slide->input, stack = input;
    int64_t count = tiles->down * tiles->across, depth = input.size[3] / groups;
    stack.size[1] = (slide->result.size[1] - 1) * y->stride + npuc_npu_reach(y);
    stack.size[2] = (slide->result.size[2] - 1) * x->stride + npuc_npu_reach(x);
    stack.size[3] *= count;
    slide->input = larger_input(lowering, &stack, NPUC_RULE_WINDOW, "copied for each tile of the window,",
                                "split it into two operators with smaller windows");
    if (npuc_npu_failed(lowering))
        return;
    input = NPUC_NPU_RESHAPE(&input, input.size[0], input.size[1], input.size[2], groups, depth);
    stack =
        NPUC_NPU_RESHAPE(&slide->input, stack.size[0], stack.size[1], stack.size[2], groups, count * depth);
    for (int64_t tile = 0; tile < count && !npuc_npu_failed(lowering); tile++) {
        npuc_npu_view from = npuc_npu_view_slice(&input, 1, tile / tiles->across * y->taps * y->dilation,
                                                 stack.size[1], 1),
                      to = npuc_npu_view_slice(&stack, 4, tile * depth, depth, 1);
        from = npuc_npu_view_slice(&from, 2, tile % tiles->across * x->taps * x->dilation, stack.size[2], 1);
        npuc_npu_copy(lowering, &from, &to);
    }
}

/* The tiles of a window that is too large become input channels, so one accumulator still takes the whole
 * sum. */
static void convolve_in_tiles(npuc_npu_lowering *lowering, npuc_npu_slide slide)
{
    const npuc_use *weights = &lowering->node->inputs[1];
    int64_t groups = lowering->node->attrs.window.groups;
    tiling tiles = choose_tiles(&slide, groups);
    if (tiles.down * tiles.across == 1) {
        npuc_npu_convolve(lowering, slide);
        return;
    }
    if (!npuc_npu_accepts_weights(lowering, weights, 0))
        return;
    npuc_type type = weights->value->type;
    type.rank = 4;
    type.dims[1] *= tiles.down * tiles.across;
    type.dims[2] = tiles.height;
    type.dims[3] = tiles.width;
    const uint8_t *data = tile_weights(lowering, &slide, &tiles, &type);
    stack_input(lowering, &slide, &tiles, groups);
    if (!npuc_npu_failed(lowering) && npuc_npu_begin_stand_in(lowering, &type, data, weights->grid) != NULL)
        npuc_npu_convolve(lowering, slide);
    npuc_npu_end_stand_in(lowering);
}

/* A window may be far wider than tall, and a long stride costs an operation for each row but folds across
 * columns. Audio models often have time along the rows. */
static bool is_better_turned(const npuc_npu_slide *slide)
{
    const npuc_npu_axis *y = &slide->operation.y, *x = &slide->operation.x;
    return (y->taps > NPUC_NPU_MAX_FILTER_HEIGHT && x->taps < y->taps) ||
           (y->stride > NPUC_NPU_MAX_STRIDE && y->taps >= y->stride && y->dilation == 1 && x->taps == 1 &&
            slide->input.size[2] == 1 && slide->result.size[1] > 1);
}

/* The same sums, with rows for columns in the input, the weights and the result. */
static void convolve_turned(npuc_npu_lowering *lowering, const npuc_npu_slide *slide)
{
    const npuc_use *weights = &lowering->node->inputs[1];
    if (!npuc_npu_accepts_weights(lowering, weights, 0))
        return;
    int64_t height = slide->operation.y.taps, width = slide->operation.x.taps;
    npuc_type type = weights->value->type;
    type.dims[2] = width;
    type.dims[3] = height;
    const uint8_t *from = weights->value->data;
    int64_t count = npuc_type_elements(&type);
    uint8_t *data = npuc_npu_alloc(lowering, count, 1);
    for (int64_t i = 0; data != NULL && i < count; i++) {
        int64_t tap = i % (height * width);
        data[i] = from[i - tap + tap % height * width + tap / height];
    }

    const npuc_ints swap = {4, {0, 2, 1, 3}};
    npuc_npu_view input = npuc_npu_view_permute(&slide->input, &swap);
    npuc_npu_slide turned = {slide->operation,
                             input.size[1] == 1 ? npuc_npu_view_reshape(&input, input.rank, input.size)
                                                : npuc_npu_gather(lowering, &input),
                             npuc_npu_view_permute(&slide->result, &swap)};
    turned.operation.y = slide->operation.x;
    turned.operation.x = slide->operation.y;
    if (data != NULL && npuc_npu_begin_stand_in(lowering, &type, data, weights->grid) != NULL)
        convolve_in_tiles(lowering, turned);
    npuc_npu_end_stand_in(lowering);
}

void npuc_npu_lower_conv(npuc_npu_lowering *lowering)
{
    npuc_npu_slide slide = {.operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_CONV, 0)};
    if (!npuc_npu_quantized_ends(lowering, &slide.input, &slide.result) ||
        !npuc_npu_slide_start(lowering, &slide))
        return;
    if (is_better_turned(&slide))
        convolve_turned(lowering, &slide);
    else
        convolve_in_tiles(lowering, slide);
}

int64_t npuc_npu_image_height(int64_t rows)
{
    int64_t height = 1;
    for (int64_t factor = 2; factor * factor <= rows; factor += 2)
        if (rows % factor == 0)
            height = factor;
    return height;
}

void npuc_npu_multiply_by_weights(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                                  const npuc_npu_view *result)
{
    npuc_npu_slide slide = {npuc_npu_plain_operation(NPUC_ETHOS_OP_CONV, 0), *input, *result};
    const npuc_type *weights = &npuc_node_input(lowering->node, 1)->type;
    bool transposed = lowering->node->attrs.transpose_b;
    int64_t inputs = slide.input.size[slide.input.rank - 1],
            outputs = slide.result.size[slide.result.rank - 1];
    npuc_npu_filter shape = {.outputs = outputs,
                             .inputs = inputs,
                             .height = 1,
                             .width = 1,
                             .output_stride = transposed ? inputs : 1,
                             .input_stride = transposed ? 1 : outputs,
                             .group_outputs = outputs,
                             .bundle = 1,
                             .fold = 1};
    slide.operation.filter = npuc_npu_filter_create(lowering, &shape, weights->rank - (transposed ? 2 : 1),
                                                    &slide.input, &slide.result);
    if (slide.operation.filter == NULL)
        return;
    slide.operation.rounding = npuc_npu_filter_rounding(&slide.input, &slide.result);
    int64_t rows = npuc_npu_view_elements(&slide.input) / inputs, height = npuc_npu_image_height(rows);
    slide.input = NPUC_NPU_RESHAPE(&slide.input, 1, height, rows / height, inputs);
    slide.result = NPUC_NPU_RESHAPE(&slide.result, 1, height, rows / height, outputs);
    npuc_npu_slide_add(lowering, &slide);
}
