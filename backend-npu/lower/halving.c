#include "backend-npu/lower/halving.h"

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/window.h"
#include "base/checked.h"

/* Rough cycles, only to choose between the two. */
enum {
    POOL_TAP_CYCLES = 4, /* for up to 8 channels */
    OPERATION_CYCLES = 100,
    LEAST_ROW_CYCLES = 3,
};

static bool pool_is_faster(const npuc_npu_view *view)
{
    int64_t outer = view->size[0], length = view->size[1], inner = view->size[2];
    int64_t saved = outer * (length / 2) * POOL_TAP_CYCLES * npuc_ceil_div(inner, NPUC_ETHOS_IFM_MICRO_DEPTH);
    return length <= NPUC_NPU_MAX_DIMENSION &&
           saved <= OPERATION_CYCLES + outer * npuc_max(length * inner / 4, LEAST_ROW_CYCLES);
}

static void pool_rows(npuc_npu_lowering *lowering, const npuc_npu_view *input, const npuc_npu_view *result)
{
    npuc_npu_slide slide = {npuc_npu_plain_operation(NPUC_ETHOS_OP_POOL, NPUC_ETHOS_POOL_MAX),
                            NPUC_NPU_RESHAPE(input, 1, input->size[0], input->size[1], input->size[2]),
                            NPUC_NPU_RESHAPE(result, 1, input->size[0], 1, input->size[2])};
    slide.input.stride[1] = input->stride[0];
    slide.input.stride[2] = input->stride[1];
    slide.operation.x.taps = input->size[1];
    npuc_npu_slide_add(lowering, &slide);
}

void npuc_npu_find_extremes(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                            npuc_npu_view input, const npuc_npu_view *result)
{
    npuc_npu_view last = NPUC_NPU_RESHAPE(result, input.size[0], 1, input.size[2]);
    if (input.size[1] == 1)
        npuc_npu_copy(lowering, &input, &last);
    while (input.size[1] > 1) {
        if (mode == NPUC_ETHOS_MAX && pool_is_faster(&input)) {
            pool_rows(lowering, &input, &last);
            return;
        }
        /* The halves of an odd length overlap, which changes no extreme. */
        int64_t half = npuc_ceil_div(input.size[1], 2);
        npuc_npu_view a = npuc_npu_view_slice(&input, 1, 0, half, 1),
                      b = npuc_npu_view_slice(&input, 1, input.size[1] - half, half, 1);
        input = half == 1 ? last : npuc_npu_scratch(lowering, &a);
        npuc_npu_arithmetic(lowering, mode, &a, &b, 0, &input);
    }
}

npuc_npu_view npuc_npu_sum_words(npuc_npu_lowering *lowering, npuc_npu_view words)
{
    while (words.size[1] > 1) {
        int64_t pairs = words.size[1] / 2, rest = words.size[1] % 2;
        npuc_npu_view a = npuc_npu_view_slice(&words, 1, 0, pairs, 1),
                      b = npuc_npu_view_slice(&words, 1, pairs, pairs, 1),
                      odd = npuc_npu_view_slice(&words, 1, 2 * pairs, rest, 1);
        words.size[1] = pairs + rest;
        words = npuc_npu_scratch(lowering, &words);
        npuc_npu_view sums = npuc_npu_view_slice(&words, 1, 0, pairs, 1),
                      kept = npuc_npu_view_slice(&words, 1, pairs, rest, 1);
        npuc_npu_arithmetic(lowering, NPUC_ETHOS_ADD, &a, &b, 0, &sums);
        if (rest > 0) {
            npuc_npu_view zero = npuc_npu_scalar(lowering, &odd, 0);
            npuc_npu_arithmetic(lowering, NPUC_ETHOS_ADD, &odd, &zero, 0, &kept);
        }
    }
    return words;
}
