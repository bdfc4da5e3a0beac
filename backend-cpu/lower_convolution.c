/* What the three convolution kernels have in common: the choice between them, the fused add, and every
 * argument but the weights. */
#include "backend-cpu/convolution.h"

/* Kernels multiply the integers as they are, so the input's zero point is taken off here, once. */
int32_t npuc_cpu_offset_factor(const npuc_cpu_convolution *conv, npuc_q8_dot dot)
{
    const npuc_q8 *input = &conv->image.input;
    if (conv->late_zero_point != NULL)
        return -1;
    return dot == NPUC_DOT_SHORT ? 0 : -(input->zero_point + npuc_q8_dot_shift(dot, input->is_signed));
}

static int32_t find_offset(const npuc_cpu_convolution *conv, const npuc_cpu_filter *filter,
                           npuc_cpu_channel_layout layout)
{
    int64_t weight_sum = filter->positive_sum - filter->negative_sum;
    if (layout.keeps_weight_zero_points)
        weight_sum += (int64_t)filter->zero_point * conv->group_inputs * conv->taps;
    return (int32_t)(uint32_t)(filter->bias + npuc_cpu_offset_factor(conv, layout.dot) * weight_sum);
}

static npuc_status place_channels(npuc_cpu_lowering *lowering, const npuc_cpu_convolution *conv,
                                  npuc_cpu_channel_layout layout, npuc_cpu_place *out_place)
{
    int32_t outputs = npuc_cpu_convolution_outputs(conv);
    size_t vector_count = (size_t)(outputs / layout.run_channels) * layout.run_vectors;
    void *bytes;
    NPUC_TRY(npuc_cpu_reserve_constant(lowering, vector_count * sizeof(npuc_q8_channels), out_place, &bytes));
    for (int32_t i = 0; i < outputs; i++) {
        const npuc_cpu_filter *filter = &conv->filters[i];
        int32_t position = i % layout.run_channels, lane = position % NPUC_LANES;
        npuc_q8_channels *channels = (npuc_q8_channels *)bytes +
                                     (size_t)(i / layout.run_channels) * layout.run_vectors +
                                     position / NPUC_LANES;
        channels->offsets[lane] = find_offset(conv, filter, layout);
        channels->multipliers[lane] = filter->multiplier;
        channels->real_biases[lane] = filter->real_bias;
        for (size_t word = 0; word < NPUC_DEPTH_WORDS; word++)
            channels->weight_zero_points[lane][word] = (int16_t)filter->zero_point;
    }
    return NPUC_OK;
}

npuc_q8_image npuc_cpu_shared_image(const npuc_cpu_convolution *conv)
{
    npuc_q8_image image = conv->image;
    int32_t least =
        image.input.is_signed ? INT8_MIN : 0; /* as after a ReLU, which saves short sums some work */
    image.has_unit_offsets = conv->late_zero_point != NULL;
    image.has_late_zero_point = image.has_unit_offsets || image.input.zero_point != least;
    image.input = (npuc_q8){.is_signed = image.input.is_signed, .zero_point = least};
    return image;
}

npuc_q8_epilogue npuc_cpu_shared_epilogue(const npuc_cpu_convolution *conv)
{
    npuc_q8_epilogue epilogue = conv->epilogue;
    npuc_q8_sum *sum = &epilogue.residual;
    epilogue.has_zero_points = (epilogue.result.zero_point | sum->b.zero_point | sum->result.zero_point) != 0;
    epilogue.result.zero_point = sum->b.zero_point = sum->result.zero_point = 0;
    sum->a_multiplier = sum->b_multiplier = 0;
    return epilogue;
}

npuc_status npuc_cpu_place_zero_point(npuc_cpu_lowering *lowering, const npuc_node *late, int32_t constant,
                                      npuc_cpu_place *out_place)
{
    uint8_t byte = (uint8_t)constant;
    return late != NULL ? npuc_cpu_place_value(lowering, late, out_place)
                        : npuc_cpu_place_bytes(lowering, &byte, sizeof byte, out_place);
}

npuc_status npuc_cpu_convolution_place(npuc_cpu_lowering *lowering, const npuc_cpu_convolution *conv,
                                       npuc_cpu_step *step)
{
    npuc_cpu_place *args = step->args;
    step->node = conv->result;
    step->arg_count = NPUC_CONV_ARG_COUNT;
    NPUC_TRY(npuc_cpu_place_value(lowering, conv->input, &args[NPUC_CONV_INPUT]));
    args[NPUC_CONV_RESULT] = conv->staging;
    if (conv->staging.slot == NULL)
        NPUC_TRY(npuc_cpu_place_value(lowering, conv->result, &args[NPUC_CONV_RESULT]));
    NPUC_TRY(
        npuc_cpu_place_bytes(lowering, &conv->epilogue, sizeof conv->epilogue, &args[NPUC_CONV_EPILOGUE]));
    NPUC_TRY(npuc_cpu_place_zero_point(lowering, conv->late_zero_point, conv->image.input.zero_point,
                                       &args[NPUC_CONV_ZERO_POINT]));
    args[NPUC_CONV_RESIDUAL] = args[NPUC_CONV_RESULT];
    if (conv->residual != NULL)
        NPUC_TRY(npuc_cpu_place_value(lowering, conv->residual, &args[NPUC_CONV_RESIDUAL]));
    return NPUC_OK;
}

npuc_status npuc_cpu_convolution_emit(npuc_cpu_lowering *lowering, const npuc_cpu_convolution *conv,
                                      npuc_cpu_channel_layout layout, npuc_cpu_step *step)
{
    NPUC_TRY(place_channels(lowering, conv, layout, &step->args[NPUC_CONV_CHANNELS]));
    NPUC_TRY(npuc_cpu_convolution_place(lowering, conv, step));
    return npuc_cpu_emit(lowering, step);
}

npuc_status npuc_cpu_convolution_lower(npuc_cpu_lowering *lowering, const npuc_cpu_convolution *conv)
{
    if (conv->transposed != NULL)
        return npuc_cpu_lower_phases(lowering, conv);
    if (npuc_cpu_suits_depthwise(conv, lowering->tuning))
        return npuc_cpu_lower_depthwise(lowering, conv);
    if (npuc_cpu_suits_winograd(conv, lowering->tuning))
        return npuc_cpu_lower_winograd(lowering, conv);
    return npuc_cpu_lower_gemm(lowering, conv);
}

static bool fuse_add(npuc_cpu_convolution *conv, const npuc_node *add)
{
    size_t own_index = npuc_node_input(add, 0) == conv->result ? 0 : 1;
    npuc_q8 own;
    npuc_q8_sum sum;
    if (conv->epilogue.form != NPUC_FORM_BYTES || conv->transposed != NULL ||
        !npuc_q8_sum_from_node(add, own_index, &own, &sum) ||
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
    NPUC_TRY(npuc_cpu_convolution_describe(lowering->scratch, node, &conv, lowering->err));
    if (conv == NULL)
        return NPUC_OK;

    *out_count = follower != NULL && fuse_add(conv, follower) ? 2 : 1;
    return npuc_cpu_convolution_lower(lowering, conv);
}
