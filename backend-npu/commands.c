#include "backend-npu/commands.h"

#include "backend-npu/hazards.h"
#include "base/checked.h"

static void append_word(npuc_npu_writer *writer, uint32_t word)
{
    npuc_buffer_append(&writer->words, &word, sizeof word);
}

void npuc_npu_write_command(npuc_npu_writer *writer, npuc_ethos_code code, uint32_t parameter)
{
    append_word(writer, npuc_ethos_command_word(code, parameter));
}

static void set_with_data(npuc_npu_writer *writer, npuc_ethos_code code, uint32_t parameter, uint32_t data)
{
    int slot = npuc_ethos_register_slot(code);
    uint32_t word = npuc_ethos_command_word(code, parameter & 0xFFFF);
    if (writer->registers[slot].word == word && writer->registers[slot].data == data)
        return;
    writer->registers[slot].word = word;
    writer->registers[slot].data = data;
    append_word(writer, word);
    if (code & NPUC_ETHOS_HAS_DATA)
        append_word(writer, data);
}

static void set(npuc_npu_writer *writer, npuc_ethos_code code, int64_t value)
{
    set_with_data(writer, code, (uint32_t)value, 0);
}

/* Also for strides: a negative one wraps around at the width of an address. */
static void set_address(npuc_npu_writer *writer, npuc_ethos_code code, int64_t address)
{
    uint32_t high = writer->config->address_bits > 32 ? (uint32_t)((uint64_t)address >> 32) : 0;
    set_with_data(writer, code, npuc_ethos_field_set(NPUC_ETHOS_ADDRESS_HIGH, high), (uint32_t)address);
}

static void set_scale(npuc_npu_writer *writer, npuc_ethos_code code, npuc_ethos_scale scale)
{
    set_with_data(writer, code, npuc_ethos_field_set(NPUC_ETHOS_SCALE_SHIFT, scale.shift), scale.multiplier);
}

static uint32_t precision_of(const npuc_ethos_feature_map *map, npuc_ethos_field size_field)
{
    return npuc_ethos_field_set(NPUC_ETHOS_PRECISION_SIGNED, map->is_signed) |
           npuc_ethos_field_set(size_field, map->element_bytes / 2) |
           npuc_ethos_field_set(NPUC_ETHOS_PRECISION_LAYOUT, map->layout);
}

static bool is_written(const npuc_npu_writer *writer, npuc_ethos_code code)
{
    return writer->registers[npuc_ethos_register_slot(code)].word != 0;
}

/* Where the first tile ends along an axis. If it holds the whole axis, any limit beyond that does as well. */
static void set_tile_limit(npuc_npu_writer *writer, npuc_ethos_code code, int limit, int size)
{
    int64_t current = (writer->registers[npuc_ethos_register_slot(code)].word >> 16) + 1;
    if (limit < size || current < size || !is_written(writer, code))
        set(writer, code, limit - 1);
}

/* A register that no address of this operation depends on keeps its value, once it has one. */
static void set_address_if(npuc_npu_writer *writer, bool matters, npuc_ethos_code code, int64_t address)
{
    if (matters || !is_written(writer, code))
        set_address(writer, code, address);
}

static void set_map(npuc_npu_writer *writer, const npuc_ethos_map_registers *registers,
                    const npuc_ethos_feature_map *map)
{
    bool has_right = map->width > map->width0, is_bricks = map->layout == NPUC_ETHOS_NHCWB16;
    const bool has_tile[4] = {true, has_right, map->height > map->height0,
                              has_right && map->height > map->height1};
    set(writer, registers->region, map->region);
    for (int tile = 0; tile < 4; tile++)
        set_address_if(writer, has_tile[tile], registers->base0 + tile, map->base[tile]);
    set_tile_limit(writer, registers->height0_m1, map->height0, map->height);
    if (has_right || !is_written(writer, registers->height1_m1))
        set(writer, registers->height1_m1, map->height1 - 1);
    set_tile_limit(writer, registers->width0_m1, map->width0, map->width);
    set_address_if(writer, is_bricks, registers->stride_c, is_bricks ? map->stride_c : map->element_bytes);
    set_address(writer, registers->stride_y, map->stride_y);
    set_address_if(writer, !is_bricks, registers->stride_x, map->stride_x);
}

static void set_input(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel)
{
    set_map(writer, &npuc_ethos_ifm_registers, &kernel->ifm);
    set(writer, NPUC_ETHOS_IFM_DEPTH_M1, kernel->ifm.depth - 1);
    set(writer, NPUC_ETHOS_IFM_ZERO_POINT, kernel->ifm.zero_point);
    set(writer, NPUC_ETHOS_IFM_PRECISION,
        precision_of(&kernel->ifm, NPUC_ETHOS_PRECISION_IFM_LOG2_BYTES) |
            npuc_ethos_field_set(NPUC_ETHOS_PRECISION_IFM_OPERAND_SCALING, kernel->operands.scaling));
    set(writer, NPUC_ETHOS_IFM_UPSCALE, kernel->window.upscale);
}

static void set_window(npuc_npu_writer *writer, const npuc_ethos_window *window)
{
    set(writer, NPUC_ETHOS_IFM_PAD_TOP, window->pad_top);
    set(writer, NPUC_ETHOS_IFM_PAD_LEFT, window->pad_left);
    set(writer, NPUC_ETHOS_IFM_PAD_BOTTOM, window->pad_bottom);
    set(writer, NPUC_ETHOS_IFM_PAD_RIGHT, window->pad_right);
    set(writer, NPUC_ETHOS_KERNEL_HEIGHT_M1, (window->height - 1) * window->dilation_y);
    set(writer, NPUC_ETHOS_KERNEL_WIDTH_M1, (window->width - 1) * window->dilation_x);
    set(writer, NPUC_ETHOS_KERNEL_STRIDE,
        npuc_ethos_field_set(NPUC_ETHOS_STRIDE_X_LOW, window->stride_x - 1) |
            npuc_ethos_field_set(NPUC_ETHOS_STRIDE_X_HIGH, (window->stride_x - 1) / 2) |
            npuc_ethos_field_set(NPUC_ETHOS_STRIDE_Y_LOW, window->stride_y - 1) |
            npuc_ethos_field_set(NPUC_ETHOS_STRIDE_Y_HIGH, (window->stride_y - 1) / 2) |
            npuc_ethos_field_set(NPUC_ETHOS_STRIDE_DILATION_X_M1, window->dilation_x - 1) |
            npuc_ethos_field_set(NPUC_ETHOS_STRIDE_DILATION_Y_M1, window->dilation_y - 1) |
            npuc_ethos_field_set(NPUC_ETHOS_STRIDE_PART_KERNEL_FIRST, window->part_kernel_first));
}

static void set_second_operand(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_operands *operands = &kernel->operands;
    set(writer, NPUC_ETHOS_IFM2_PRECISION, precision_of(&kernel->ifm2, NPUC_ETHOS_PRECISION_IFM_LOG2_BYTES));
    set(writer, NPUC_ETHOS_IFM2_ZERO_POINT, kernel->ifm2.zero_point);
    set(writer, NPUC_ETHOS_IFM2_BROADCAST,
        npuc_ethos_field_set(NPUC_ETHOS_BROADCAST_HEIGHT, operands->broadcast_height) |
            npuc_ethos_field_set(NPUC_ETHOS_BROADCAST_WIDTH, operands->broadcast_width) |
            npuc_ethos_field_set(NPUC_ETHOS_BROADCAST_DEPTH, operands->broadcast_depth) |
            npuc_ethos_field_set(NPUC_ETHOS_BROADCAST_SWAP_OPERANDS, operands->swapped) |
            npuc_ethos_field_set(NPUC_ETHOS_BROADCAST_SCALAR, operands->is_scalar));
    if (operands->is_scalar) {
        set(writer, NPUC_ETHOS_IFM2_SCALAR, operands->scalar);
    } else {
        set_map(writer, &npuc_ethos_ifm2_registers, &kernel->ifm2);
        set(writer, NPUC_ETHOS_IFM2_IB_START, kernel->ifm2_start_bank);
    }
    if (kernel->mode == NPUC_ETHOS_ADD || kernel->mode == NPUC_ETHOS_SUB) {
        set_scale(writer, NPUC_ETHOS_OPA_SCALE, operands->scale_a);
        if (operands->scaling == NPUC_ETHOS_SCALE_BOTH || !is_written(writer, NPUC_ETHOS_OPB_SCALE))
            set_scale(writer, NPUC_ETHOS_OPB_SCALE, operands->scale_b);
    }
}

static void set_range(npuc_npu_writer *writer, npuc_ethos_code base, npuc_ethos_code length,
                      const npuc_ethos_range *range)
{
    set_address(writer, base, range->offset);
    set_with_data(writer, length, 0, (uint32_t)range->size);
}

static void set_weights(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel)
{
    set(writer, NPUC_ETHOS_WEIGHT_REGION, kernel->weights[0].region);
    set(writer, NPUC_ETHOS_SCALE_REGION, kernel->scales[0].region);
    set_range(writer, NPUC_ETHOS_WEIGHT_BASE, NPUC_ETHOS_WEIGHT_LENGTH, &kernel->weights[0]);
    set_range(writer, NPUC_ETHOS_SCALE_BASE, NPUC_ETHOS_SCALE_LENGTH, &kernel->scales[0]);
    if (kernel->cores == 1)
        return;
    set_range(writer, NPUC_ETHOS_WEIGHT1_BASE, NPUC_ETHOS_WEIGHT1_LENGTH, &kernel->weights[1]);
    set_range(writer, NPUC_ETHOS_SCALE1_BASE, NPUC_ETHOS_SCALE1_LENGTH, &kernel->scales[1]);
}

static void set_activation(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_activation *activation = &kernel->activation;
    bool narrower = activation->index_bytes != kernel->ofm.element_bytes;
    set(writer, NPUC_ETHOS_ACTIVATION,
        npuc_ethos_field_set(NPUC_ETHOS_ACTIVATION_FUNCTION, activation->function + activation->table_slot) |
            npuc_ethos_field_set(NPUC_ETHOS_ACTIVATION_INDEX_TYPE,
                                 narrower ? NPUC_ETHOS_INDEX_INT8 : NPUC_ETHOS_INDEX_AS_OFM));
    set(writer, NPUC_ETHOS_ACTIVATION_MIN, activation->min);
    set(writer, NPUC_ETHOS_ACTIVATION_MAX, activation->max);
}

static void set_output(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel)
{
    set_map(writer, &npuc_ethos_ofm_registers, &kernel->ofm);
    set(writer, NPUC_ETHOS_OFM_HEIGHT_M1, kernel->ofm.height - 1);
    set(writer, NPUC_ETHOS_OFM_WIDTH_M1, kernel->ofm.width - 1);
    set(writer, NPUC_ETHOS_OFM_DEPTH_M1, kernel->ofm.depth - 1);
    set(writer, NPUC_ETHOS_OFM_ZERO_POINT, kernel->ofm.zero_point);
    set(writer, NPUC_ETHOS_OFM_PRECISION,
        precision_of(&kernel->ofm, NPUC_ETHOS_PRECISION_OFM_LOG2_BYTES) |
            npuc_ethos_field_set(NPUC_ETHOS_PRECISION_OFM_GLOBAL_SCALE, kernel->has_global_scale) |
            npuc_ethos_field_set(NPUC_ETHOS_PRECISION_ROUNDING, kernel->rounding));
    if (kernel->has_global_scale)
        set_scale(writer, NPUC_ETHOS_OFM_SCALE, kernel->global_scale);
    set_activation(writer, kernel);
}

static void set_blocks(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel)
{
    set(writer, NPUC_ETHOS_OFM_BLK_HEIGHT_M1, kernel->block.height - 1);
    set(writer, NPUC_ETHOS_OFM_BLK_WIDTH_M1, kernel->block.width - 1);
    set(writer, NPUC_ETHOS_OFM_BLK_DEPTH_M1, kernel->block.depth - 1);
    set(writer, NPUC_ETHOS_IFM_IB_END, kernel->ifm_end_bank);
    set(writer, NPUC_ETHOS_AB_START, kernel->accumulator_start_bank);
    set(writer, NPUC_ETHOS_ACC_FORMAT, kernel->accumulator);
    set(writer, NPUC_ETHOS_BLOCKDEP, kernel->block_dependency);
}

static void set_kernel(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel)
{
    set_input(writer, kernel);
    if (kernel->code != NPUC_ETHOS_OP_ELEMENTWISE)
        set_window(writer, &kernel->window);
    if (kernel->operands.is_binary)
        set_second_operand(writer, kernel);
    if (npuc_ethos_has_weights(kernel->code))
        set_weights(writer, kernel);
    set_output(writer, kernel);
    set_blocks(writer, kernel);
}

static void set_dma(npuc_npu_writer *writer, const npuc_ethos_dma *dma)
{
    set(writer, NPUC_ETHOS_DMA0_SRC_REGION, dma->source.region);
    set_address(writer, NPUC_ETHOS_DMA0_SRC, dma->source.offset);
    set(writer, NPUC_ETHOS_DMA0_DST_REGION,
        dma->to_shram ? NPUC_ETHOS_DMA_TO_SHRAM : dma->destination.region);
    set_address(writer, NPUC_ETHOS_DMA0_DST, dma->destination.offset);
    set_address(writer, NPUC_ETHOS_DMA0_LEN, dma->source.size);
}

/* Waits for the operation of this age, and so for all older ones of its queue. */
static void wait_for(npuc_npu_writer *writer, npuc_ethos_code wait, int age)
{
    npuc_npu_write_command(writer, wait, age);
    *(wait == NPUC_ETHOS_OP_DMA_WAIT ? &writer->dma_count : &writer->kernel_count) = age;
}

/* Waits come after the register writes, which are thus made while waiting. */
void npuc_npu_issue_kernel(npuc_npu_writer *writer, const npuc_ethos_kernel *kernel)
{
    npuc_ethos_kernel issued = *kernel;
    issued.block_dependency = writer->is_serial || !writer->has_started
                                  ? 0
                                  : npuc_npu_block_dependency(writer->config, kernel, &writer->kernels[0]);
    set_kernel(writer, &issued);
    for (int age = 0; age < writer->dma_count; age++) {
        if (writer->is_serial || npuc_npu_conflicts(writer->config, kernel, &writer->dmas[age]))
            wait_for(writer, NPUC_ETHOS_OP_DMA_WAIT, age);
    }
    if (writer->is_serial && writer->kernel_count > 0)
        wait_for(writer, NPUC_ETHOS_OP_KERNEL_WAIT, 0);
    npuc_npu_write_command(writer, kernel->code, kernel->mode);
    writer->kernels[1] = writer->kernels[0];
    writer->kernels[0] = issued;
    writer->kernel_count = (int)npuc_min(writer->kernel_count + 1, NPUC_ETHOS_KERNELS_IN_FLIGHT);
    writer->has_started = true;
}

void npuc_npu_issue_dma(npuc_npu_writer *writer, const npuc_ethos_dma *dma)
{
    set_dma(writer, dma);
    /* If the queue is full, starting waits for the oldest anyway. A serial stream does not rely on that. */
    if (!writer->is_serial)
        writer->dma_count = (int)npuc_min(writer->dma_count, writer->config->dmas_in_flight - 1);
    for (int age = 0; age < writer->dma_count; age++) {
        if (writer->is_serial || npuc_npu_dmas_conflict(dma, &writer->dmas[age]))
            wait_for(writer, NPUC_ETHOS_OP_DMA_WAIT, age);
    }
    for (int age = 0; age < writer->kernel_count; age++) {
        if (writer->is_serial || npuc_npu_conflicts(writer->config, &writer->kernels[age], dma))
            wait_for(writer, NPUC_ETHOS_OP_KERNEL_WAIT, age);
    }
    npuc_npu_write_command(writer, NPUC_ETHOS_OP_DMA_START, 0);
    writer->dmas[1] = writer->dmas[0];
    writer->dmas[0] = *dma;
    writer->dma_count++;
}
