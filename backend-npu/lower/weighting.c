#include "backend-npu/lower/weighting.h"

#include <string.h>

#include "backend-npu/lower/convolution.h"
#include "backend-npu/lower/filter.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/scale.h"

npuc_npu_slide npuc_npu_slide_over_rows(npuc_ethos_code code, const npuc_npu_view *input,
                                        const npuc_npu_view *result)
{
    int last = input->rank - 1;
    int64_t rows = npuc_npu_view_elements(input) / input->size[last];
    /* An image keeps its shape, so that it may be stored in bricks and cut into stripes. */
    int64_t width = input->rank > 2 && input->size[last - 1] > 1 ? input->size[last - 1]
                                                                 : rows / npuc_npu_image_height(rows);
    return (npuc_npu_slide){
        .operation = npuc_npu_plain_operation(code, 0),
        .input = NPUC_NPU_RESHAPE(input, 1, rows / width, width, input->size[last]),
        .result = NPUC_NPU_RESHAPE(result, 1, rows / width, width, npuc_npu_view_elements(result) / rows),
    };
}

static npuc_ethos_rounding rounding_of(const npuc_npu_slide *slide)
{
    bool widens_bytes = slide->result.dtype == NPUC_I32 && slide->input.dtype != NPUC_I16;
    return widens_bytes ? NPUC_ETHOS_ROUND_DOUBLE : npuc_npu_filter_rounding(&slide->input, &slide->result);
}

npuc_npu_scale npuc_npu_own_scale(npuc_npu_lowering *lowering, const npuc_npu_slide *slide, double factor)
{
    /* Vela scales a 32-bit result only by powers of two. */
    if (slide->result.dtype == NPUC_I32)
        return npuc_npu_scale_nearest(lowering, factor, NPUC_NPU_MAX_SHIFT);
    return rounding_of(slide) == NPUC_ETHOS_ROUND_DOUBLE ? npuc_npu_scale_above_for_double(lowering, factor)
                                                         : npuc_npu_scale_above(lowering, factor);
}

static int64_t filter_inputs(const npuc_npu_slide *slide)
{
    return slide->operation.code == NPUC_ETHOS_OP_CONV ? slide->input.size[3] : 1;
}

npuc_npu_channel *npuc_npu_give_filter(npuc_npu_lowering *lowering, npuc_npu_slide *slide,
                                       npuc_npu_own_weights weights, double factor)
{
    npuc_npu_operation *operation = &slide->operation;
    int64_t outputs = slide->result.size[3], taps = operation->y.taps * operation->x.taps;
    struct {
        npuc_npu_filter filter;
        npuc_grid grid;
        int32_t zero_point;
    } *made = npuc_npu_alloc(lowering, 1, sizeof *made);
    npuc_npu_channel *channels = npuc_npu_alloc(lowering, outputs, sizeof *channels);
    if (made == NULL || channels == NULL || weights.bytes == NULL)
        return NULL;

    static const float unit = 1;
    made->zero_point = weights.zero_point;
    made->grid = (npuc_grid){
        .dtype = NPUC_U8, .max = UINT8_MAX, .count = 1, .scales = &unit, .zero_points = &made->zero_point};
    made->filter = (npuc_npu_filter){
        .data = weights.bytes,
        .grid = &made->grid,
        .outputs = outputs,
        .inputs = filter_inputs(slide),
        .height = operation->y.taps,
        .width = operation->x.taps,
        .output_stride = weights.differ_by_output ? filter_inputs(slide) * taps : 0,
        .input_stride = taps,
        .group_outputs = outputs,
        .bundle = 1,
        .fold = 1,
        .channels = channels,
    };
    npuc_npu_scale scale = npuc_npu_own_scale(lowering, slide, factor);
    for (int64_t i = 0; i < outputs; i++)
        channels[i] = (npuc_npu_channel){.scale = scale, .weight_gain = 1};
    operation->filter = &made->filter;
    operation->rounding = rounding_of(slide);
    return channels;
}

void npuc_npu_give_summing_filter(npuc_npu_lowering *lowering, npuc_npu_slide *slide, double factor)
{
    int64_t count = filter_inputs(slide) * slide->operation.y.taps * slide->operation.x.taps;
    uint8_t *ones = npuc_npu_alloc(lowering, count, 1);
    if (ones != NULL)
        memset(ones, 1, count);
    (void)npuc_npu_give_filter(lowering, slide, (npuc_npu_own_weights){ones}, factor);
}
