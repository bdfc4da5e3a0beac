#include "backend-npu/weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "ethos-u/weight_codec.h"

enum {
    GROUP = NPUC_ETHOS_IFM_MICRO_DEPTH,
    SAMPLED_CHANNELS = 12,
};

/* The weights of one core's part of an output block, as [output][tap][input]. Outputs and inputs are padded
 * with zeros to what the hardware reads. */
typedef struct weight_block {
    int16_t *at;
    int64_t outputs, taps, inputs;
} weight_block;

/* How the hardware walks a block. */
typedef struct traversal {
    int64_t micro_depth;  /* outputs that are read together */
    int64_t lanes;        /* inputs that are read together: 8, or 1 in a depthwise convolution */
    int64_t input_block;  /* inputs that are done for the whole window before the next are */
    int64_t inner_inputs; /* inputs that are read for one tap before the next tap */
    int64_t tap_multiple; /* A part of the window is padded to a multiple of this. */
} traversal;

static traversal traversal_of(const npuc_ethos_config *config, const npuc_npu_operation *operation,
                              bool part_kernel_first)
{
    int64_t micro_depth = config->micro_block.depth;
    if (operation->code == NPUC_ETHOS_OP_DEPTHWISE)
        return (traversal){micro_depth, 1, 1, 1, 4};
    int64_t input_block = npuc_npu_input_block_depth(operation, part_kernel_first);
    if (part_kernel_first)
        return (traversal){micro_depth, GROUP, input_block, GROUP, operation->ifm.dtype == NPUC_I16 ? 2 : 4};
    return (traversal){micro_depth, GROUP, input_block, input_block, 1};
}

/* Flipping the sign bit of a signed byte adds 128, so one loop serves both types. */
static void widen(int16_t *restrict to, const uint8_t *restrict from, int64_t count, int64_t stride,
                  uint8_t flip, int16_t zero)
{
    int64_t i = 0;
    /* Runs of a fixed length are what compilers turn into vector code. */
    for (; stride == 1 && i + 16 <= count; i += 16)
        for (int lane = 0; lane < 16; lane++)
            to[i + lane] = (int16_t)((from[i + lane] ^ flip) - zero);
    for (; i < count; i++)
        to[i] = (int16_t)((from[i * stride] ^ flip) - zero);
}

/* Copies the weights of one of the filter's outputs, less their zero point, to a row of the block. */
static void gather_output(const npuc_npu_operation *operation, int64_t output, const weight_block *block,
                          int16_t *row)
{
    const npuc_npu_filter *filter = operation->filter;
    uint8_t flip = npuc_dtype_describe(filter->grid->dtype)->is_signed ? 0x80 : 0;
    int16_t zero = (int16_t)(npuc_grid_zero_point(filter->grid, output) + flip);
    const uint8_t *from = filter->data + output * filter->output_stride;
    int64_t first_input = output / filter->group_outputs % filter->bundle * filter->inputs;
    for (int64_t y = 0; y < filter->height; y++)
        for (int64_t x = 0; x < filter->width; x++) {
            int64_t tap = y * operation->x.taps + x / filter->fold;
            int64_t input = first_input + x % filter->fold * filter->inputs;
            widen(row + tap * block->inputs + input, from++, filter->inputs, filter->input_stride, flip,
                  zero);
        }
    int gain = filter->channels[output].weight_gain;
    for (int64_t i = 0; gain > 1 && i < block->taps * block->inputs; i++)
        row[i] = (int16_t)(row[i] * gain);
}

/* Writes one tap for a micro-block of outputs. `from` is NULL for a tap that is only padding. */
static int16_t *order_tap(int16_t *to, const int16_t *from, int64_t row_length, const traversal *order)
{
    int64_t count = order->inner_inputs * order->micro_depth;
    if (from == NULL)
        memset(to, 0, count * sizeof *to);
    else if (order->lanes == 1)
        for (int64_t output = 0; output < order->micro_depth; output++)
            to[output] = from[output * row_length];
    else
        for (int64_t input = 0; input < order->inner_inputs; input += GROUP)
            for (int64_t output = 0; output < order->micro_depth; output++)
                memcpy(to + input * order->micro_depth + output * GROUP, from + output * row_length + input,
                       GROUP * sizeof *to);
    return to + count;
}

/* Appends the given taps, for one input block of all outputs. */
static void order_subkernel(npuc_buffer *ordered, const weight_block *block, const traversal *order,
                            int64_t first_input, const int64_t *taps, int64_t tap_count)
{
    int64_t inputs = npuc_min(order->input_block, block->inputs - first_input),
            row_length = block->taps * block->inputs;
    int64_t padded_taps = npuc_round_up(tap_count, order->tap_multiple);
    int16_t *to = npuc_buffer_extend(ordered, inputs * block->outputs * padded_taps * sizeof *to);
    if (to == NULL)
        return;
    for (int64_t input = first_input; input < first_input + inputs; input += order->inner_inputs)
        for (int64_t output = 0; output < block->outputs; output += order->micro_depth)
            for (int64_t i = 0; i < padded_taps; i++) {
                const int16_t *from = block->at + output * row_length + input;
                to = order_tap(to, i < tap_count ? from + taps[i] * block->inputs : NULL, row_length, order);
            }
}

static void order_block(npuc_buffer *ordered, const npuc_npu_operation *operation, const weight_block *block,
                        const traversal *order)
{
    int64_t height = operation->y.taps, part_height = NPUC_NPU_SUBKERNEL / operation->y.dilation;
    int64_t width = operation->x.taps, part_width = NPUC_NPU_SUBKERNEL / operation->x.dilation;
    for (int64_t input = 0; input < block->inputs; input += order->input_block)
        for (int64_t top = 0; top < height; top += part_height)
            for (int64_t left = 0; left < width; left += part_width) {
                int64_t taps[NPUC_NPU_SUBKERNEL * NPUC_NPU_SUBKERNEL], count = 0;
                for (int64_t y = top; y < npuc_min(top + part_height, height); y++)
                    for (int64_t x = left; x < npuc_min(left + part_width, width); x++)
                        taps[count++] = y * width + x;
                order_subkernel(ordered, block, order, input, taps, count);
            }
}

/* The cores take the output channels in turn. */
static npuc_status order_core(npuc_npu_weight_encoder *encoder, const npuc_ethos_config *config,
                              const npuc_npu_operation *operation, npuc_npu_weight_order reading, int core,
                              npuc_error *err)
{
    traversal order = traversal_of(config, operation, reading.part_kernel_first);
    weight_block block = {.taps = operation->y.taps * operation->x.taps};
    block.inputs = npuc_round_up(npuc_npu_channel_weights(operation) / block.taps, order.inner_inputs);
    encoder->ordered.size = 0;
    for (int64_t first = core; first < operation->ofm.depth; first += reading.block_depth) {
        int64_t end = npuc_min(first - core + reading.block_depth, operation->ofm.depth);
        int64_t count = npuc_ceil_div(end - first, config->cores), row_length = block.taps * block.inputs;
        block.outputs = npuc_round_up(count, order.micro_depth);
        encoder->block.size = 0;
        block.at = npuc_buffer_extend(&encoder->block, block.outputs * row_length * sizeof *block.at);
        if (block.at == NULL)
            return npuc_out_of_memory(err);
        memset(block.at, 0, encoder->block.size);
        for (int64_t i = 0; i < count; i++)
            gather_output(operation, operation->first_output + first + i * config->cores, &block,
                          block.at + i * row_length);
        order_block(&encoder->ordered, operation, &block, &order);
    }
    return npuc_buffer_status(&encoder->ordered, err);
}

static void append_scales(npuc_buffer *region, const npuc_npu_operation *operation, int core, int cores)
{
    for (int64_t output = core; output < operation->ofm.depth; output += cores) {
        const npuc_npu_channel *channel = &operation->filter->channels[operation->first_output + output];
        uint8_t record[NPUC_ETHOS_SCALE_RECORD_BYTES];
        npuc_store_u64(record, (uint64_t)channel->bias);
        npuc_store_u32(record + 5, channel->scale.multiplier);
        record[9] = (uint8_t)channel->scale.shift;
        npuc_buffer_append(region, record, sizeof record);
    }
    npuc_buffer_align(region, NPUC_NPU_ALIGNMENT);
}

npuc_status npuc_npu_weights_encode(npuc_npu_weight_encoder *encoder, const npuc_ethos_config *config,
                                    const npuc_npu_operation *operation, npuc_npu_weight_order reading,
                                    npuc_npu_constants *constants, npuc_npu_weights *out_weights,
                                    npuc_error *err)
{
    npuc_buffer *region = constants->region;
    size_t start = npuc_npu_constants_begin(constants);
    *out_weights = (npuc_npu_weights){0};
    for (int core = 0; core < config->cores && core < operation->ofm.depth; core++) {
        size_t scales = region->size;
        append_scales(region, operation, core, config->cores);
        size_t stream = region->size;
        NPUC_TRY(order_core(encoder, config, operation, reading, core, err));
        NPUC_TRY(npuc_ethos_weights_encode((const int16_t *)encoder->ordered.data,
                                           encoder->ordered.size / sizeof(int16_t), region, err));
        out_weights->scales[core] = (npuc_npu_span){(int64_t)(scales - start), (int64_t)(stream - scales)};
        out_weights->streams[core] =
            (npuc_npu_span){(int64_t)(stream - start), (int64_t)(region->size - stream)};
    }
    out_weights->all.size = (int64_t)(region->size - start);
    return npuc_npu_constants_end(constants, start, &out_weights->all.offset, err);
}

/* The code has about as many bits for a weight as its magnitude, and the entropy of those lengths more. */
double npuc_npu_likely_channel_bytes(npuc_npu_weight_encoder *encoder, const npuc_npu_operation *operation)
{
    int64_t count = npuc_npu_channel_weights(operation),
            samples = npuc_min(operation->ofm.depth, SAMPLED_CHANNELS);
    weight_block block = {.taps = operation->y.taps * operation->x.taps};
    block.inputs = count / block.taps;
    encoder->block.size = 0;
    int16_t *row = npuc_buffer_extend(&encoder->block, count * sizeof *row);
    if (row == NULL)
        return (double)count;
    int64_t lengths[17] = {0};
    for (int64_t i = 0; i < samples; i++) {
        memset(row, 0, count * sizeof *row);
        gather_output(operation, operation->first_output + i * operation->ofm.depth / samples, &block, row);
        for (int64_t j = 0; j < count; j++)
            lengths[31 - __builtin_clz(2 * (unsigned)abs(row[j]) + 1)]++;
    }
    double bits = 0;
    for (int length = 0; length < (int)NPUC_COUNT(lengths); length++)
        if (lengths[length] > 0)
            bits += (double)lengths[length] *
                    (length + log2((double)(samples * count) / (double)lengths[length]));
    return bits / 8 / (double)samples;
}

void npuc_npu_weight_encoder_release(npuc_npu_weight_encoder *encoder)
{
    npuc_buffer_release(&encoder->block);
    npuc_buffer_release(&encoder->ordered);
}
