/* Finds the numbers behind a conv or matmul, and proves that no sum of products can overflow. */
#include "backend-cpu/convolution.h"

#include <math.h>
#include <stdlib.h>

#include "base/checked.h"

enum {
    MAX_FILTER_WEIGHTS = 1 << 22, /* keeps the kernels' scratch memory within 32 bits */
    TRANSPOSE_BLOCK = 64
};

/* Helium flushes subnormal floats, and sums of multiples of this cannot be one. */
#define MIN_REAL 0x1p-100f

static bool describe_conv(const npuc_node *node, npuc_cpu_convolution *conv)
{
    conv->groups = (int32_t)node->attrs.window.groups;
    return npuc_q8_image_from_window(node, &conv->image);
}

/* Each row of `a` is a batch of one pixel. */
static bool describe_matmul(const npuc_node *node, npuc_cpu_convolution *conv)
{
    const npuc_type *a = &npuc_node_input(node, 0)->type, *b = &npuc_node_input(node, 1)->type;
    conv->groups = 1;
    conv->image.batches = (int32_t)npuc_type_product(a, 0, a->rank - 1);
    conv->image.channels = (int32_t)a->dims[a->rank - 1];
    conv->image.y = conv->image.x = npuc_q8_plain_axis(1);
    return npuc_type_product(b, 0, b->rank - 2) == 1;
}

static bool stores_filters_as_columns(const npuc_node *node)
{
    return node->op == NPUC_OP_MATMUL && !node->attrs.transpose_b;
}

static bool has_usable_weights(const npuc_node *node)
{
    const npuc_use *weights = &node->inputs[1];
    const npuc_type *type = &weights->value->type;
    if (!npuc_node_is_constant(weights->value) || weights->grid == NULL || npuc_dtype_size(type->dtype) != 1)
        return false;
    int output_axis = node->op == NPUC_OP_CONV ? 0 : type->rank - (stores_filters_as_columns(node) ? 1 : 2);
    return (weights->grid->count == 1 || weights->grid->axis == output_axis) &&
           npuc_type_elements(type) / type->dims[output_axis] <= MAX_FILTER_WEIGHTS;
}

bool npuc_cpu_describe_result(const npuc_node *node, npuc_q8_epilogue *epilogue)
{
    if (node->grid != NULL)
        return npuc_q8_from_grid(node->grid, &epilogue->result);
    epilogue->form = node->type.dtype == NPUC_I32 ? NPUC_FORM_INTEGERS : NPUC_FORM_REALS;
    return true;
}

static bool describe_shapes(const npuc_node *node, npuc_cpu_convolution *conv)
{
    if (!(node->op == NPUC_OP_CONV ? describe_conv(node, conv) : describe_matmul(node, conv)) ||
        !npuc_q8_from_grid(node->inputs[0].grid, &conv->image.input) ||
        !npuc_cpu_describe_result(node, &conv->epilogue) || !has_usable_weights(node))
        return false;
    conv->input = npuc_node_input(node, 0);
    conv->result = conv->transposed != NULL ? conv->transposed : node;
    conv->epilogue.pixel_stride = (int32_t)node->type.dims[node->type.rank - 1];
    conv->group_inputs = conv->image.channels / conv->groups;
    conv->group_outputs = conv->epilogue.pixel_stride / conv->groups;
    conv->input_groups = (npuc_q8_groups){conv->groups, conv->group_inputs, 0};
    conv->result_groups = (npuc_q8_groups){conv->groups, conv->group_outputs, 0};
    conv->taps = conv->image.y.window * conv->image.x.window;
    return node->input_count < 3 || npuc_node_is_constant(npuc_node_input(node, 2));
}

static const uint8_t *transpose(npuc_arena *arena, const uint8_t *from, size_t rows, size_t columns)
{
    uint8_t *to = npuc_arena_alloc(arena, rows, columns);
    if (to == NULL)
        return NULL;
    for (size_t first = 0; first < rows; first += TRANSPOSE_BLOCK)
        for (size_t column = 0; column < columns; column++)
            for (size_t row = first; row < rows && row < first + TRANSPOSE_BLOCK; row++)
                to[column * rows + row] = from[row * columns + column];
    return to;
}

typedef struct range {
    int32_t min, max;
} range;

/* Sums the filter, and returns the range of its numbers, which includes 0. */
static range survey_weights(npuc_cpu_filter *filter, size_t count)
{
    /* As unsigned bytes, for which the compiler finds the best instructions. */
    uint8_t shift = filter->shift ^ 128, zero_point = (uint8_t)filter->zero_point ^ 128;
    uint8_t min = zero_point, max = zero_point;
    int32_t sum = 0, magnitudes = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t byte = (uint8_t)(filter->bytes[i] - shift);
        min = byte < min ? byte : min;
        max = byte > max ? byte : max;
        sum += byte;
        magnitudes += abs(byte - zero_point);
    }
    sum -= (int32_t)count * zero_point;
    filter->positive_sum = ((int64_t)magnitudes + sum) / 2;
    filter->negative_sum = ((int64_t)magnitudes - sum) / 2;
    return (range){min - zero_point, max - zero_point};
}

static int32_t magnitude(range numbers, int32_t offset)
{
    return (int32_t)npuc_max(abs(numbers.min + offset), abs(numbers.max + offset));
}

static void describe_weights(const npuc_grid *grid, const uint8_t *bytes, npuc_cpu_convolution *conv)
{
    size_t count = (size_t)conv->group_inputs * conv->taps;
    uint8_t shift = npuc_dtype_describe(grid->dtype)->max > INT8_MAX ? 128 : 0;
    int64_t largest_number = 1, largest_byte = 1;
    for (int32_t i = 0; i < npuc_cpu_convolution_outputs(conv); i++) {
        conv->filters[i] = (npuc_cpu_filter){.bytes = bytes + i * count,
                                             .shift = shift,
                                             .zero_point = (int8_t)(npuc_grid_zero_point(grid, i) - shift)};
        range numbers = survey_weights(&conv->filters[i], count);
        conv->has_weight_zero_points |= numbers.min < INT8_MIN || numbers.max > INT8_MAX;
        largest_number = npuc_max(largest_number, magnitude(numbers, 0));
        largest_byte = npuc_max(largest_byte, magnitude(numbers, conv->filters[i].zero_point));
    }
    conv->largest_weight = (int32_t)(conv->has_weight_zero_points ? largest_byte : largest_number);
    for (int32_t i = 0; i < npuc_cpu_convolution_outputs(conv) && !conv->has_weight_zero_points; i++) {
        conv->filters[i].shift += (uint8_t)conv->filters[i].zero_point;
        conv->filters[i].zero_point = 0;
    }
}

static float result_scale(const npuc_node *node)
{
    return node->grid != NULL ? node->grid->scales[0] : 1;
}

/* A bias on the grid of the products joins their sum, if there is `room`. Any other is added as a float. */
static void describe_bias(const npuc_node *node, int32_t channel, double product_scale, int64_t room,
                          npuc_cpu_filter *filter)
{
    const npuc_use *bias = &node->inputs[2];
    double value = npuc_element_real(bias->value->data, bias->value->type.dtype, channel);
    if (bias->grid != NULL) {
        double scale = npuc_grid_scale(bias->grid, channel);
        value -= npuc_grid_zero_point(bias->grid, channel);
        if (fabs(scale - product_scale) <= product_scale * 0x1p-23 && fabs(value) <= (double)room) {
            filter->bias = (int32_t)value;
            return;
        }
        value *= scale;
    }
    filter->real_bias = (float)(value / result_scale(node));
}

bool npuc_cpu_can_scale(const npuc_node *node, double largest_sum, float multiplier, float real_bias)
{
    if (node->grid != NULL)
        return npuc_q8_can_round(largest_sum * multiplier + fabsf(real_bias));
    return isfinite(multiplier) && multiplier >= MIN_REAL && (real_bias == 0 || fabsf(real_bias) >= MIN_REAL);
}

static bool describe_scaling(const npuc_node *node, int32_t channel, npuc_cpu_filter *filter)
{
    int64_t largest_sum = NPUC_Q8_SPAN * (filter->positive_sum + filter->negative_sum);
    double product_scale =
        (double)node->inputs[0].grid->scales[0] * npuc_grid_scale(node->inputs[1].grid, channel);
    filter->multiplier = (float)(product_scale / result_scale(node));
    if (node->input_count > 2)
        describe_bias(node, channel, product_scale, INT32_MAX - largest_sum, filter);
    return largest_sum <= INT32_MAX &&
           npuc_cpu_can_scale(node, (double)largest_sum + fabs((double)filter->bias), filter->multiplier,
                              filter->real_bias);
}

npuc_status npuc_cpu_convolution_describe(npuc_arena *arena, const npuc_node *node,
                                          npuc_cpu_convolution **out_convolution, npuc_error *err)
{
    *out_convolution = NULL;
    npuc_cpu_convolution *conv = NPUC_NEW(arena, npuc_cpu_convolution, 1);
    if (conv == NULL)
        return npuc_out_of_memory(err);
    if (node->op == NPUC_OP_CONV_TRANSPOSE) {
        conv->transposed = node;
        NPUC_TRY(npuc_cpu_split_phases(arena, conv->transposed, &node, err));
    }
    if (node == NULL || !describe_shapes(node, conv))
        return NPUC_OK;

    size_t channels = (size_t)npuc_cpu_convolution_outputs(conv);
    const uint8_t *bytes = npuc_node_input(node, 1)->data;
    if (stores_filters_as_columns(node))
        bytes = transpose(arena, bytes, (size_t)conv->group_inputs, channels);
    conv->filters = NPUC_NEW(arena, npuc_cpu_filter, channels);
    if (bytes == NULL || conv->filters == NULL)
        return npuc_out_of_memory(err);

    describe_weights(node->inputs[1].grid, bytes, conv);
    for (int32_t i = 0; i < npuc_cpu_convolution_outputs(conv); i++) {
        if (!describe_scaling(node, i, &conv->filters[i]))
            return NPUC_OK;
        conv->epilogue.has_real_bias |= conv->filters[i].real_bias != 0;
    }
    *out_convolution = conv;
    return NPUC_OK;
}

int32_t npuc_cpu_convolution_outputs(const npuc_cpu_convolution *conv)
{
    return conv->groups * conv->group_outputs;
}

int64_t npuc_cpu_convolution_pixels(const npuc_cpu_convolution *conv)
{
    return (int64_t)conv->image.batches * conv->image.y.output * conv->image.x.output;
}
