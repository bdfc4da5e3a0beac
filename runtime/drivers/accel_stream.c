#include "runtime/drivers/accel_stream.h"

#include <string.h>

enum {
    ARENA_REGION = 1
};

typedef struct walk {
    uint64_t registers[NPUC_ETHOS_REGISTER_SLOTS];
    uint64_t *reach;
} walk;

static void put(npuc_buffer *out, npuc_ethos_code code, uint32_t value)
{
    bool has_data = code & NPUC_ETHOS_HAS_DATA;
    const uint32_t words[] = {npuc_ethos_command_word(code, has_data ? 0 : value), value};
    npuc_buffer_append(out, words, has_data ? 8 : 4);
}

static size_t command_bytes(const uint8_t *command)
{
    return npuc_load_u16(command) & NPUC_ETHOS_HAS_DATA ? 8 : 4;
}

void npuc_accel_stream_begin(npuc_bytes commands, npuc_buffer *out)
{
    const npuc_ethos_map_registers *maps[] = {&npuc_ethos_ifm_registers, &npuc_ethos_ifm2_registers,
                                              &npuc_ethos_ofm_registers};
    for (size_t i = 0; i < NPUC_COUNT(maps); i++) {
        const npuc_ethos_code base = maps[i]->base0;
        const npuc_ethos_code zeroed[] = {maps[i]->precision,
                                          maps[i]->width0_m1,
                                          maps[i]->height0_m1,
                                          maps[i]->height1_m1,
                                          maps[i]->stride_x,
                                          maps[i]->stride_y,
                                          maps[i]->stride_c,
                                          base,
                                          base + 1,
                                          base + 2,
                                          base + 3};
        put(out, maps[i]->region, ARENA_REGION);
        for (size_t j = 0; j < NPUC_COUNT(zeroed); j++)
            put(out, zeroed[j], 0);
    }
    put(out, NPUC_ETHOS_IFM2_BROADCAST, 0);
    put(out, NPUC_ETHOS_SCALE_REGION, ARENA_REGION);
    put(out, NPUC_ETHOS_SCALE_BASE, 0);
    put(out, NPUC_ETHOS_SCALE_LENGTH, 0);

    size_t size = 0;
    while (size + 4 <= commands.size && npuc_load_u16(commands.data + size) != NPUC_ETHOS_OP_STOP)
        size += command_bytes(commands.data + size);
    npuc_buffer_append(out, commands.data, size < commands.size ? size : commands.size);
}

void npuc_accel_stream_end(uint32_t token_offset, npuc_buffer *out)
{
    put(out, NPUC_ETHOS_OP_KERNEL_WAIT, 0);
    put(out, NPUC_ETHOS_OP_DMA_WAIT, 0);
    put(out, NPUC_ETHOS_DMA0_SRC_REGION, ARENA_REGION);
    put(out, NPUC_ETHOS_DMA0_SRC, token_offset);
    put(out, NPUC_ETHOS_DMA0_DST_REGION, ARENA_REGION);
    put(out, NPUC_ETHOS_DMA0_DST, token_offset + NPUC_ACCEL_TOKEN_BYTES);
    put(out, NPUC_ETHOS_DMA0_LEN, NPUC_ACCEL_TOKEN_BYTES);
    put(out, NPUC_ETHOS_OP_DMA_START, 0);
    put(out, NPUC_ETHOS_OP_DMA_WAIT, 0);
    put(out, NPUC_ETHOS_OP_STOP, NPUC_ETHOS_STOP_MASK);
}

static uint64_t get(const walk *w, npuc_ethos_code code)
{
    return w->registers[npuc_ethos_register_slot(code)];
}

static uint32_t get_field(const walk *w, npuc_ethos_code code, npuc_ethos_field field)
{
    return npuc_ethos_field_get(field, (uint32_t)get(w, code));
}

static void extend(walk *w, npuc_ethos_code region_register, uint64_t end)
{
    uint64_t *reach = &w->reach[get_field(w, region_register, NPUC_ETHOS_REGION_INDEX)];
    *reach = end > *reach ? end : *reach;
}

static void reach_in_tile(walk *w, const npuc_ethos_map_registers *map, int tile, uint64_t y, uint64_t x,
                          uint64_t channel)
{
    uint64_t at = get(w, map->base0 + tile) + y * get(w, map->stride_y);
    /* The kernel takes every map's element size from the bits where an OFM has it. */
    uint32_t log2_bytes = get_field(w, map->precision, NPUC_ETHOS_PRECISION_OFM_LOG2_BYTES);
    if (get_field(w, map->precision, NPUC_ETHOS_PRECISION_LAYOUT) == NPUC_ETHOS_NHCWB16)
        at += channel / NPUC_ETHOS_BRICK_DEPTH * get(w, map->stride_c) +
              ((x * NPUC_ETHOS_BRICK_DEPTH + channel % NPUC_ETHOS_BRICK_DEPTH) << log2_bytes);
    else
        at += x * get(w, map->stride_x) + channel;
    extend(w, map->region, at + 1);
}

/* Of the last element, whose tile depends on the kernel's release. */
static void reach_in_map(walk *w, const npuc_ethos_map_registers *map, uint64_t y, uint64_t x,
                         uint64_t channel)
{
    if (get_field(w, map->precision, NPUC_ETHOS_PRECISION_ROUNDING) != NPUC_ETHOS_ROUND_DOUBLE)
        reach_in_tile(w, map, 0, y, x, channel);
    uint64_t width0 = get(w, map->width0_m1) + 1;
    bool right = x >= width0;
    uint64_t top_height = get(w, right ? map->height1_m1 : map->height0_m1) + 1;
    bool low = y >= top_height;
    reach_in_tile(w, map, right + 2 * low, low ? y - top_height : y, right ? x - width0 : x, channel);
}

static uint64_t last_read(uint64_t last_written, uint32_t stride, uint64_t kernel_m1, uint64_t padding)
{
    uint64_t padded = last_written * stride + kernel_m1;
    return padded > padding ? padded - padding : 0;
}

static void reach_in_window(walk *w, uint32_t code, uint64_t y, uint64_t x)
{
    uint32_t stride_y = 1 + get_field(w, NPUC_ETHOS_KERNEL_STRIDE, NPUC_ETHOS_STRIDE_Y_LOW) +
                        2 * get_field(w, NPUC_ETHOS_KERNEL_STRIDE, NPUC_ETHOS_STRIDE_Y_HIGH);
    uint32_t stride_x = 1 + get_field(w, NPUC_ETHOS_KERNEL_STRIDE, NPUC_ETHOS_STRIDE_X_LOW) +
                        2 * get_field(w, NPUC_ETHOS_KERNEL_STRIDE, NPUC_ETHOS_STRIDE_X_HIGH);
    reach_in_map(w, &npuc_ethos_ifm_registers,
                 last_read(y, stride_y, get(w, NPUC_ETHOS_KERNEL_HEIGHT_M1),
                           get(w, NPUC_ETHOS_IFM_PAD_TOP) + get(w, NPUC_ETHOS_IFM_PAD_BOTTOM)),
                 last_read(x, stride_x, get(w, NPUC_ETHOS_KERNEL_WIDTH_M1),
                           get(w, NPUC_ETHOS_IFM_PAD_LEFT) + get(w, NPUC_ETHOS_IFM_PAD_RIGHT)),
                 get(w, NPUC_ETHOS_IFM_DEPTH_M1));
    if (code != NPUC_ETHOS_OP_POOL)
        extend(w, NPUC_ETHOS_WEIGHT_REGION,
               get(w, NPUC_ETHOS_WEIGHT_BASE) + get(w, NPUC_ETHOS_WEIGHT_LENGTH));
    if (!get_field(w, NPUC_ETHOS_OFM_PRECISION, NPUC_ETHOS_PRECISION_OFM_GLOBAL_SCALE))
        extend(w, NPUC_ETHOS_SCALE_REGION, get(w, NPUC_ETHOS_SCALE_BASE) + get(w, NPUC_ETHOS_SCALE_LENGTH));
}

static void reach_in_kernel(walk *w, uint32_t code, uint32_t mode)
{
    uint64_t y = get(w, NPUC_ETHOS_OFM_HEIGHT_M1), x = get(w, NPUC_ETHOS_OFM_WIDTH_M1);
    uint64_t channel = get(w, NPUC_ETHOS_OFM_DEPTH_M1);
    reach_in_map(w, &npuc_ethos_ofm_registers, y, x, channel);
    if (code != NPUC_ETHOS_OP_ELEMENTWISE) {
        reach_in_window(w, code, y, x);
        return;
    }
    reach_in_map(w, &npuc_ethos_ifm_registers, y, x, channel);
    if (mode != NPUC_ETHOS_LRELU && mode != NPUC_ETHOS_ABS && mode != NPUC_ETHOS_CLZ)
        reach_in_map(w, &npuc_ethos_ifm2_registers,
                     get_field(w, NPUC_ETHOS_IFM2_BROADCAST, NPUC_ETHOS_BROADCAST_HEIGHT) ? 0 : y,
                     get_field(w, NPUC_ETHOS_IFM2_BROADCAST, NPUC_ETHOS_BROADCAST_WIDTH) ? 0 : x,
                     get_field(w, NPUC_ETHOS_IFM2_BROADCAST, NPUC_ETHOS_BROADCAST_DEPTH) ? 0 : channel);
}

/* npuc's copies are never strided. */
static void reach_in_dma(walk *w)
{
    uint64_t length = get(w, NPUC_ETHOS_DMA0_LEN);
    extend(w, NPUC_ETHOS_DMA0_SRC_REGION, get(w, NPUC_ETHOS_DMA0_SRC) + length);
    if (!get_field(w, NPUC_ETHOS_DMA0_DST_REGION, NPUC_ETHOS_REGION_SHRAM))
        extend(w, NPUC_ETHOS_DMA0_DST_REGION, get(w, NPUC_ETHOS_DMA0_DST) + length);
}

void npuc_accel_stream_reach(npuc_bytes commands, uint64_t out_bytes[NPUC_ETHOS_REGION_COUNT])
{
    memset(out_bytes, 0, NPUC_ETHOS_REGION_COUNT * sizeof *out_bytes);
    walk w = {.reach = out_bytes};
    const uint8_t *at = commands.data, *end = commands.data + commands.size;
    for (; end - at >= 4 && (size_t)(end - at) >= command_bytes(at); at += command_bytes(at)) {
        uint32_t code = npuc_load_u16(at), parameter = npuc_load_u16(at + 2);
        uint64_t high = npuc_ethos_field_get(NPUC_ETHOS_ADDRESS_HIGH, parameter);
        if (code == NPUC_ETHOS_OP_DMA_START)
            reach_in_dma(&w);
        else if (code >= NPUC_ETHOS_OP_CONV && code <= NPUC_ETHOS_OP_ELEMENTWISE)
            reach_in_kernel(&w, code, parameter);
        else if (npuc_ethos_is_register(code))
            w.registers[npuc_ethos_register_slot((npuc_ethos_code)code)] =
                code & NPUC_ETHOS_HAS_DATA ? high << 32 | npuc_load_u32(at + 4) : parameter;
    }
}
