#include "ethos-u/listing.h"

/* Details are indented past the word offset. */
#define DETAIL "          %-8s"

static void write_place(npuc_buffer *out, int region, int64_t offset)
{
    npuc_buffer_printf(out, "r%d+0x%llx", region, (unsigned long long)offset);
}

static void write_type(npuc_buffer *out, const npuc_ethos_feature_map *map)
{
    npuc_buffer_printf(out, "%sint%d", map->is_signed ? "" : "u", 8 * map->element_bytes);
    if (map->zero_point != 0)
        npuc_buffer_printf(out, " (zero point %d)", map->zero_point);
}

static void write_map(npuc_buffer *out, const char *name, const npuc_ethos_feature_map *map)
{
    bool is_nhwc = map->layout == NPUC_ETHOS_NHWC;
    npuc_buffer_printf(out, DETAIL "%dx%dx%d ", name, map->height, map->width, map->depth);
    write_type(out, map);
    npuc_buffer_printf(out, ", %s at ", is_nhwc ? "NHWC" : "NHCWB16");
    write_place(out, map->region, map->base[0]);

    npuc_ethos_tile tiles[4];
    int tile_count = npuc_ethos_tiles(map, tiles);
    for (int i = 1; i < tile_count; i++) {
        npuc_buffer_printf(out, ", from (%d,%d) at ", tiles[i].y, tiles[i].x);
        write_place(out, map->region, tiles[i].base);
    }
    npuc_buffer_printf(out, ", strides y %lld %s %lld\n", (long long)map->stride_y, is_nhwc ? "x" : "c",
                       (long long)(is_nhwc ? map->stride_x : map->stride_c));
}

static void write_window(npuc_buffer *out, const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_window *window = &kernel->window;
    npuc_buffer_printf(out, " %dx%d", window->height, window->width);
    if (window->stride_y > 1 || window->stride_x > 1)
        npuc_buffer_printf(out, ", stride %dx%d", window->stride_y, window->stride_x);
    if (window->dilation_y > 1 || window->dilation_x > 1)
        npuc_buffer_printf(out, ", dilation %dx%d", window->dilation_y, window->dilation_x);
    if (window->pad_top + window->pad_left + window->pad_bottom + window->pad_right > 0)
        npuc_buffer_printf(out, ", pad t%d l%d b%d r%d", window->pad_top, window->pad_left,
                           window->pad_bottom, window->pad_right);
    if (window->upscale != NPUC_ETHOS_UPSCALE_NONE)
        npuc_buffer_printf(out, ", upscale %s",
                           window->upscale == NPUC_ETHOS_UPSCALE_NEAREST ? "nearest" : "zeros");
    if (kernel->code == NPUC_ETHOS_OP_CONV && window->part_kernel_first)
        npuc_buffer_printf(out, ", part kernel first");
}

static void write_ranges(npuc_buffer *out, const char *name, const npuc_ethos_range *ranges, int count)
{
    npuc_buffer_printf(out, DETAIL, name);
    for (int i = 0; i < count; i++) {
        npuc_buffer_printf(out, "%s%lld bytes at ", i > 0 ? " and " : "", (long long)ranges[i].size);
        write_place(out, ranges[i].region, ranges[i].offset);
    }
    npuc_buffer_printf(out, "\n");
}

static void write_output_stage(npuc_buffer *out, const npuc_ethos_kernel *kernel)
{
    static const char *const roundings[] = {[NPUC_ETHOS_ROUND_DOUBLE] = "double",
                                            [NPUC_ETHOS_ROUND_TRUNCATE] = "truncating",
                                            [NPUC_ETHOS_ROUND_NATURAL] = "natural"};
    const npuc_ethos_activation *activation = &kernel->activation;
    npuc_buffer_printf(out, DETAIL, "output");
    if (kernel->has_global_scale)
        npuc_buffer_printf(out, "times %u >> %d, ", kernel->global_scale.multiplier,
                           kernel->global_scale.shift);
    npuc_buffer_printf(out, "%s rounding", roundings[kernel->rounding]);
    if (activation->index_bytes < 4)
        npuc_buffer_printf(out, ", clamp %d..%d", activation->min, activation->max);
    if (activation->function == NPUC_ETHOS_FUNCTION_TABLE)
        npuc_buffer_printf(out, ", table %d", activation->table_slot);
    else if (activation->function != NPUC_ETHOS_FUNCTION_NONE)
        npuc_buffer_printf(out, ", %s",
                           activation->function == NPUC_ETHOS_FUNCTION_TANH ? "tanh" : "sigmoid");
    npuc_buffer_printf(out, "\n");
}

static void write_kernel(npuc_buffer *out, const npuc_ethos_kernel *kernel)
{
    const char *mode = npuc_ethos_mode_name(kernel->code, (uint32_t)kernel->mode);
    if (mode != NULL)
        npuc_buffer_printf(out, " %s", mode);
    if (kernel->code != NPUC_ETHOS_OP_ELEMENTWISE)
        write_window(out, kernel);
    npuc_buffer_printf(out, "%s\n", kernel->operands.swapped ? ", operands swapped" : "");

    write_map(out, "ifm", &kernel->ifm);
    if (kernel->reads_ifm2)
        write_map(out, "ifm2", &kernel->ifm2);
    if (kernel->operands.is_scalar) {
        npuc_buffer_printf(out, DETAIL "%d ", "scalar", kernel->operands.scalar);
        write_type(out, &kernel->ifm2);
        npuc_buffer_printf(out, "\n");
    }
    write_map(out, "ofm", &kernel->ofm);
    if (npuc_ethos_has_weights(kernel->code)) {
        write_ranges(out, "weights", kernel->weights, kernel->cores);
        write_ranges(out, "scales", kernel->scales, kernel->cores);
    }
    write_output_stage(out, kernel);
    npuc_buffer_printf(out, DETAIL "%dx%dx%d, dependency %d\n", "block", kernel->block.height,
                       kernel->block.width, kernel->block.depth, kernel->block_dependency);
}

static void write_kernel_cost(npuc_buffer *out, npuc_ethos_cost cost)
{
    npuc_buffer_printf(out, DETAIL "about %lld (MAC %lld, output %lld, AXI0 %lld, AXI1 %lld)\n", "cycles",
                       (long long)cost.cycles, (long long)cost.mac_cycles, (long long)cost.output_cycles,
                       (long long)cost.port_cycles[0], (long long)cost.port_cycles[1]);
}

static void write_dma(npuc_buffer *out, const npuc_ethos_dma *dma, const npuc_ethos_timing *timing)
{
    npuc_buffer_printf(out, " %lld bytes%s, ", (long long)dma->source.size, dma->is_strided ? " a row" : "");
    write_place(out, dma->source.region, dma->source.offset);
    npuc_buffer_printf(out, " to ");
    if (dma->to_shram)
        npuc_buffer_printf(out, "SHRAM+0x%llx", (unsigned long long)dma->destination.offset);
    else
        write_place(out, dma->destination.region, dma->destination.offset);
    if (timing != NULL)
        npuc_buffer_printf(out, ", about %lld cycles", (long long)npuc_ethos_dma_cost(timing, dma).cycles);
    npuc_buffer_printf(out, "\n");
}

static void write_command(npuc_buffer *out, const npuc_ethos_config *config, const npuc_ethos_timing *timing,
                          const npuc_ethos_command *command)
{
    npuc_buffer_printf(out, "%6zu  %s", command->word, npuc_ethos_code_name(command->code));
    if (npuc_ethos_is_kernel(command->code)) {
        write_kernel(out, &command->kernel);
        if (timing != NULL)
            write_kernel_cost(out, npuc_ethos_kernel_cost(config, timing, &command->kernel));
    } else if (command->code == NPUC_ETHOS_OP_DMA_START) {
        write_dma(out, &command->dma, timing);
    } else if (command->code == NPUC_ETHOS_OP_DMA_WAIT || command->code == NPUC_ETHOS_OP_KERNEL_WAIT) {
        npuc_buffer_printf(out, " %d\n", command->wait_count);
    } else {
        npuc_buffer_printf(out, "\n");
    }
}

npuc_status npuc_ethos_listing_write(const npuc_ethos_stream *stream, const npuc_ethos_timing *timing,
                                     npuc_buffer *out, npuc_error *err)
{
    npuc_buffer_printf(out, "  word  operation on %s (sizes are height x width x depth; rN is region N)\n",
                       stream->config->name);
    npuc_ethos_decoder decoder;
    npuc_ethos_command command;
    npuc_ethos_decoder_start(&decoder, stream);
    do {
        NPUC_TRY(npuc_ethos_decode_next(&decoder, &command, err));
        write_command(out, stream->config, timing, &command);
    } while (command.code != NPUC_ETHOS_OP_STOP);
    return npuc_buffer_status(out, err);
}
