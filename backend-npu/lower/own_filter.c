#include "backend-npu/lower/own_filter.h"

#include "backend-npu/lower/filter.h"

bool npuc_npu_filter_start(npuc_npu_lowering *lowering, npuc_npu_slide *slide, npuc_dtype dtype,
                           npuc_npu_blank_filter *out_blank)
{
    int64_t outputs = slide->result.size[3];
    int64_t inputs = slide->operation.code == NPUC_ETHOS_OP_DEPTHWISE ? 1 : slide->input.size[3];
    int64_t height = slide->operation.y.taps, width = slide->operation.x.taps;
    npuc_npu_filter *filter = npuc_npu_alloc(lowering, 1, sizeof *filter);
    npuc_grid *grid = npuc_npu_alloc(lowering, 1, sizeof *grid);
    *out_blank = (npuc_npu_blank_filter){npuc_npu_alloc(lowering, outputs * inputs * height * width, 1),
                                         npuc_npu_alloc(lowering, outputs, sizeof *out_blank->zero_points),
                                         npuc_npu_alloc(lowering, outputs, sizeof *out_blank->channels)};
    if (filter == NULL || grid == NULL || npuc_npu_failed(lowering))
        return false;
    /* It needs no scales: those that count are in the channels. */
    *grid = (npuc_grid){.dtype = dtype, .count = outputs, .zero_points = out_blank->zero_points};
    *filter = (npuc_npu_filter){.data = out_blank->weights,
                                .grid = grid,
                                .outputs = outputs,
                                .inputs = inputs,
                                .height = height,
                                .width = width,
                                .output_stride = inputs * height * width,
                                .input_stride = height * width,
                                .group_outputs = outputs,
                                .bundle = 1,
                                .fold = 1,
                                .channels = out_blank->channels};
    slide->operation.filter = filter;
    return true;
}

void npuc_npu_filter_copying(npuc_npu_lowering *lowering, npuc_npu_slide *slide, int64_t rows)
{
    npuc_npu_blank_filter blank;
    if (!npuc_npu_filter_start(lowering, slide, NPUC_I8, &blank))
        return;
    slide->operation.rounding = npuc_npu_filter_rounding(&slide->input, &slide->result);
    const npuc_npu_filter *filter = slide->operation.filter;
    for (int64_t output = 0; output < filter->outputs; output++) {
        int64_t element = output % rows * (filter->outputs / rows) + output / rows;
        int64_t tap = element / filter->inputs, input = element % filter->inputs;
        blank.weights[output * filter->output_stride + input * filter->input_stride + tap] = 1;
        blank.channels[output] = (npuc_npu_channel){.scale = {1u << 30, 30}, .weight_gain = 1};
    }
}
