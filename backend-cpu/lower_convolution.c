/* What the three convolution kernels have in common: the choice between them, the fused add, and every
 * argument but the weights. */
#include "backend-cpu/convolution.h"

/* Kernels multiply the integers as they are, so the input's zero point is taken off here, once. */
static void fill_lane(npuc_q8_channels *channels, int32_t lane, const npuc_cpu_filter *filter,
                      int32_t input_zero_point)
{
    int64_t offset = filter->bias - input_zero_point * (filter->positive_sum - filter->negative_sum);
    channels->offsets[lane] = (int32_t)(uint32_t)offset;
    channels->multipliers[lane] = filter->multiplier;
    channels->real_biases[lane] = filter->real_bias;
    for (size_t i = 0; i < NPUC_DEPTH_WORDS; i++)
        channels->weight_zero_points[lane][i] = (int16_t)filter->zero_point;
}

static npuc_status place_channels(npuc_cpu_lowering *lowering, const npuc_cpu_convolution *conv,
                                  npuc_cpu_channel_layout layout, npuc_cpu_place *out_place)
{
    const npuc_q8 *input = &conv->image.input;
    int32_t zero_point = input->zero_point + (layout.depth == NPUC_DEPTH_BYTES && input->is_signed ? 128 : 0);
    size_t vector_count = (size_t)(conv->epilogue.channels / layout.run_channels) * layout.run_vectors;
    void *bytes;
    NPUC_TRY(npuc_cpu_reserve_constant(lowering, vector_count * sizeof(npuc_q8_channels), out_place, &bytes));
    for (int32_t i = 0; i < conv->epilogue.channels; i++) {
        npuc_q8_channels *run =
            (npuc_q8_channels *)bytes + (size_t)(i / layout.run_channels) * layout.run_vectors;
        int32_t position = i % layout.run_channels;
        fill_lane(&run[position / NPUC_LANES], position % NPUC_LANES, &conv->filters[i], zero_point);
    }
    return NPUC_OK;
}

npuc_status npuc_cpu_convolution_emit(npuc_cpu_lowering *lowering, const npuc_cpu_convolution *conv,
                                      npuc_cpu_channel_layout layout, npuc_cpu_step *step)
{
    const npuc_node *residual = conv->residual != NULL ? conv->residual : conv->result;
    step->node = conv->result;
    step->arg_count = NPUC_CONV_ARG_COUNT;
    NPUC_TRY(place_channels(lowering, conv, layout, &step->args[NPUC_CONV_CHANNELS]));
    NPUC_TRY(npuc_cpu_place_value(lowering, conv->input, &step->args[NPUC_CONV_INPUT]));
    NPUC_TRY(npuc_cpu_place_value(lowering, residual, &step->args[NPUC_CONV_RESIDUAL]));
    NPUC_TRY(npuc_cpu_place_value(lowering, conv->result, &step->args[NPUC_CONV_RESULT]));
    return npuc_cpu_emit(lowering, step);
}

static bool fuse_add(npuc_cpu_convolution *conv, const npuc_node *add)
{
    size_t own_index = npuc_node_input(add, 0) == conv->result ? 0 : 1;
    npuc_q8 own;
    npuc_q8_sum sum;
    if (!npuc_q8_sum_from_node(add, own_index, &own, &sum) ||
        own.zero_point != conv->epilogue.result.zero_point ||
        npuc_node_input(add, 1 - own_index) == conv->result)
        return false;
    conv->residual = npuc_node_input(add, 1 - own_index);
    conv->result = add;
    conv->epilogue.has_residual = true;
    conv->epilogue.residual = sum;
    return true;
}

npuc_status npuc_cpu_lower_convolution(npuc_cpu_lowering *lowering, const npuc_node *node,
                                       const npuc_node *follower, size_t *out_count)
{
    npuc_cpu_convolution *conv;
    NPUC_TRY(npuc_cpu_convolution_describe(lowering, node, &conv));
    if (conv == NULL)
        return NPUC_OK;

    *out_count = follower != NULL && fuse_add(conv, follower) ? 2 : 1;
    if (npuc_cpu_suits_depthwise(conv, lowering->tuning))
        return npuc_cpu_lower_depthwise(lowering, conv);
    if (npuc_cpu_suits_winograd(conv, lowering->tuning))
        return npuc_cpu_lower_winograd(lowering, conv);
    return npuc_cpu_lower_gemm(lowering, conv);
}
