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
    double elements =
        (double)padded.size[0] * (double)padded.size[1] * (double)padded.size[2] * (double)padded.size[3];
    if (elements > NPUC_MAX_ELEMENTS) {
        npuc_npu_set_verdict(lowering,
                             npuc_reject(NPUC_RULE_PADDING, "pad by less",
                                         "with its padding the input has %.3g elements, which is over 2 GiB",
                                         elements));
        return;
    }
    padded = npuc_npu_scratch(lowering, &padded);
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
        npuc_npu_convolve(lowering, turned);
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
        npuc_npu_convolve(lowering, slide);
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
