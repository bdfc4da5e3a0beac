#include "ethos-u/blocks.h"

#include "base/checked.h"

static int upscale_factor(const npuc_ethos_window *window)
{
    return window->upscale == NPUC_ETHOS_UPSCALE_NONE ? 1 : 2;
}

npuc_ethos_axis npuc_ethos_row_axis(const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_window *window = &kernel->window;
    return (npuc_ethos_axis){window->stride_y, (window->height - 1) * window->dilation_y + 1, window->pad_top,
                             upscale_factor(window), kernel->ifm.height};
}

npuc_ethos_axis npuc_ethos_column_axis(const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_window *window = &kernel->window;
    return (npuc_ethos_axis){window->stride_x, (window->width - 1) * window->dilation_x + 1, window->pad_left,
                             upscale_factor(window), kernel->ifm.width};
}

npuc_ethos_interval npuc_ethos_inputs_for(npuc_ethos_axis axis, npuc_ethos_interval outputs)
{
    int64_t begin = npuc_max(0, outputs.begin * axis.stride - axis.pad_before);
    int64_t end = npuc_max(0, (outputs.end - 1) * axis.stride + axis.span - axis.pad_before);
    return (npuc_ethos_interval){(int)npuc_min(begin / axis.upscale_factor, axis.input_size),
                                 (int)npuc_min(npuc_ceil_div(end, axis.upscale_factor), axis.input_size)};
}

bool npuc_ethos_mixes_channels(const npuc_ethos_kernel *kernel)
{
    return kernel->code == NPUC_ETHOS_OP_CONV ||
           (kernel->code == NPUC_ETHOS_OP_POOL && kernel->mode == NPUC_ETHOS_POOL_REDUCE_SUM);
}

static int input_block_side(npuc_ethos_axis axis, int outputs, bool is_nearest, int micro_side)
{
    int64_t span = (outputs - 1) * axis.stride + npuc_min(axis.span, NPUC_ETHOS_SUBKERNEL_SIDE) + is_nearest;
    return (int)npuc_round_up(npuc_ceil_div(span, axis.upscale_factor), micro_side);
}

static int input_block_depth(const npuc_ethos_kernel *kernel)
{
    if (!npuc_ethos_mixes_channels(kernel))
        return kernel->block.depth;
    if (kernel->ifm.element_bytes == 2)
        return (int)npuc_round_up(npuc_min(kernel->ifm.depth, 16), 4);
    int limit = kernel->window.part_kernel_first ? 16 : 32;
    return (int)npuc_round_up(npuc_min(kernel->ifm.depth, limit), NPUC_ETHOS_IFM_MICRO_DEPTH);
}

npuc_ethos_block npuc_ethos_input_block(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel)
{
    bool is_nearest = kernel->window.upscale == NPUC_ETHOS_UPSCALE_NEAREST;
    const npuc_ethos_block *block = &kernel->block, *micro = &config->micro_block;
    return (npuc_ethos_block){
        .height = input_block_side(npuc_ethos_row_axis(kernel), block->height, is_nearest, micro->height),
        .width = input_block_side(npuc_ethos_column_axis(kernel), block->width, is_nearest, micro->width),
        .depth = input_block_depth(kernel),
    };
}

int64_t npuc_ethos_block_count(const npuc_ethos_kernel *kernel)
{
    return npuc_ceil_div(kernel->ofm.height, kernel->block.height) *
           npuc_ceil_div(kernel->ofm.width, kernel->block.width) *
           npuc_ceil_div(kernel->ofm.depth, kernel->block.depth);
}

int npuc_ethos_jobs_per_block(const npuc_ethos_kernel *kernel)
{
    if (!npuc_ethos_mixes_channels(kernel))
        return 1;
    return (int)npuc_ceil_div(kernel->ifm.depth, input_block_depth(kernel));
}

/* Takes the fastest axis out of `*index`. */
static npuc_ethos_interval take_interval(int64_t *index, int size, int block_size)
{
    int64_t count = npuc_ceil_div(size, block_size), begin = *index % count * block_size;
    *index /= count;
    return (npuc_ethos_interval){(int)begin, (int)npuc_min(begin + block_size, size)};
}

npuc_ethos_box npuc_ethos_output_box(const npuc_ethos_kernel *kernel, int64_t index)
{
    npuc_ethos_box box;
    box.channels = take_interval(&index, kernel->ofm.depth, kernel->block.depth);
    box.columns = take_interval(&index, kernel->ofm.width, kernel->block.width);
    box.rows = take_interval(&index, kernel->ofm.height, kernel->block.height);
    return box;
}
