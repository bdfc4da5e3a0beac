#include "backend-npu/lower/weighting.h"

#include <string.h>

#include "backend-npu/lower/convolution.h"
#include "backend-npu/lower/filter.h"
#include "backend-npu/lower/own_filter.h"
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

npuc_npu_channel *npuc_npu_give_filter(npuc_npu_lowering *lowering, npuc_npu_slide *slide,
                                       npuc_npu_own_weights weights, double factor)
{
    npuc_npu_blank_filter blank;
    if (npuc_npu_failed(lowering) || !npuc_npu_filter_start(lowering, slide, NPUC_U8, &blank))
        return NULL;
    slide->operation.rounding = rounding_of(slide);
    npuc_npu_scale scale = npuc_npu_own_scale(lowering, slide, factor);
    int64_t count = slide->operation.filter->output_stride;
    for (int64_t i = 0; i < slide->result.size[3]; i++) {
        if (weights.bytes == NULL)
            memset(blank.weights + i * count, 1, count);
        else
            memcpy(blank.weights + i * count, weights.bytes + (weights.differ_by_output ? i * count : 0),
                   count);
        blank.zero_points[i] = weights.zero_point;
        blank.channels[i] = (npuc_npu_channel){.scale = scale, .weight_gain = 1};
    }
    return blank.channels;
}

void npuc_npu_give_summing_filter(npuc_npu_lowering *lowering, npuc_npu_slide *slide, double factor)
{
    (void)npuc_npu_give_filter(lowering, slide, (npuc_npu_own_weights){0}, factor);
}
