/* Mainline Linux's check of a command stream, with the overestimates of its releases. It also refuses what is
 * under review there: any operation but compute, DMA, the waits and one last stop, and any register that is
 * read before it is written. */
#include <string.h>

#include "ethos-u/registers.h"
#include "fake_kernel.h"

#define R(name) value_of(w, NPUC_ETHOS_##name)

typedef struct walker {
    fake_kind kind;
    fake_object *stream;
    bool is_refused, is_written[NPUC_ETHOS_REGISTER_SLOTS];
    int64_t values[NPUC_ETHOS_REGISTER_SLOTS];
} walker;

static int64_t value_of(walker *w, npuc_ethos_code code)
{
    w->is_refused |= !w->is_written[npuc_ethos_register_slot(code)];
    return w->values[npuc_ethos_register_slot(code)];
}

static void touch(walker *w, int64_t region, int64_t end, bool is_write)
{
    if ((uint64_t)end > w->stream->reach[region & 7])
        w->stream->reach[region & 7] = (uint64_t)end;
    w->stream->writes[region & 7] |= is_write;
}

static void touch_map(walker *w, const npuc_ethos_map_registers *map, int64_t x, int64_t y, int64_t c)
{
    int64_t precision = value_of(w, map->precision),
            storage = w->kind == FAKE_ACCEL_FIXED ? 0 : precision >> 14;
    int64_t width0 = value_of(w, map->width0_m1) + 1;
    int64_t heights[] = {value_of(w, map->height0_m1) + 1, value_of(w, map->height1_m1) + 1};
    int tile = 0;
    if (storage == 0) {
        tile = x >= width0;
        x -= tile * width0;
        if (y >= heights[tile]) {
            y -= heights[tile];
            tile += 2;
        }
    } else if (storage == 1 && (y >= heights[1] || y >= heights[0])) {
        tile = y >= heights[1] ? 2 : 1;
        y -= heights[tile - 1];
    }
    int64_t last = value_of(w, map->base0 + tile) + y * value_of(w, map->stride_y);
    if ((precision >> 6 & 3) == 0)
        last += x * value_of(w, map->stride_x) + c;
    else
        last += c / 16 * value_of(w, map->stride_c) + (16 * x + c % 16) * (1 << (precision >> 1 & 3));
    touch(w, value_of(w, map->region), last + 1, map == &npuc_ethos_ofm_registers);
}

static void walk_window(walker *w, bool has_weights)
{
    int64_t stride = R(KERNEL_STRIDE);
    int64_t y = R(OFM_HEIGHT_M1) * ((stride >> 8 & 2) + (stride >> 1 & 1) + 1) + R(KERNEL_HEIGHT_M1) -
                R(IFM_PAD_TOP) - R(IFM_PAD_BOTTOM);
    int64_t x = R(OFM_WIDTH_M1) * ((stride >> 5 & 2) + (stride & 1) + 1) + R(KERNEL_WIDTH_M1) -
                R(IFM_PAD_LEFT) - R(IFM_PAD_RIGHT);
    w->is_refused |= x < 0 || y < 0;
    touch_map(w, &npuc_ethos_ifm_registers, x, y, R(IFM_DEPTH_M1));
    if (has_weights)
        touch(w, R(WEIGHT_REGION), R(WEIGHT_BASE) + R(WEIGHT_LENGTH), false);
    if ((R(OFM_PRECISION) & 0x100) == 0)
        touch(w, R(SCALE_REGION), R(SCALE_BASE) + R(SCALE_LENGTH), false);
}

static void walk_elementwise(walker *w, uint32_t mode)
{
    int64_t x = R(OFM_WIDTH_M1), y = R(OFM_HEIGHT_M1), c = R(OFM_DEPTH_M1);
    touch_map(w, &npuc_ethos_ifm_registers, x, y, c);
    if (mode >= 5 && mode <= 7)
        return;
    int64_t broadcast = R(IFM2_BROADCAST);
    if (w->kind == FAKE_ACCEL_FIRST || (broadcast & 0x80) == 0)
        touch_map(w, &npuc_ethos_ifm2_registers, broadcast & 2 ? 0 : x, broadcast & 1 ? 0 : y,
                  broadcast & 4 ? 0 : c);
}

static void walk_dma(walker *w)
{
    w->is_refused |= R(DMA0_SRC_REGION) >> 8 != 0; /* The simulator has no strided copies. */
    touch(w, R(DMA0_SRC_REGION), R(DMA0_SRC) + R(DMA0_LEN), false);
    if ((R(DMA0_DST_REGION) & 0x100) == 0)
        touch(w, R(DMA0_DST_REGION), R(DMA0_DST) + R(DMA0_LEN), true);
}

bool fake_accel_walk(fake_kind kind, fake_object *stream)
{
    walker state = {kind, stream}, *w = &state;
    size_t count = stream->size / 4;
    for (size_t i = 0; i < count && !w->is_refused; i++) {
        uint32_t word = npuc_load_u32(stream->for_npu + 4 * i), code = word & 0xFFFF;
        int64_t value = word >> 16;
        if (code == NPUC_ETHOS_OP_STOP || ((code & 0x4000) && ++i == count))
            return code == NPUC_ETHOS_OP_STOP && i + 1 == count;
        if (code & 0x4000)
            value = (value & 0xFF) << 32 | npuc_load_u32(stream->for_npu + 4 * i);
        if (code >= 0x100) {
            w->values[npuc_ethos_register_slot((npuc_ethos_code)code)] = value;
            w->is_written[npuc_ethos_register_slot((npuc_ethos_code)code)] = true;
        } else if (code == NPUC_ETHOS_OP_DMA_START) {
            walk_dma(w);
        } else if (code >= NPUC_ETHOS_OP_CONV && code <= NPUC_ETHOS_OP_ELEMENTWISE) {
            if (code == NPUC_ETHOS_OP_ELEMENTWISE)
                walk_elementwise(w, word >> 16);
            else
                walk_window(w, code != NPUC_ETHOS_OP_POOL);
            touch_map(w, &npuc_ethos_ofm_registers, R(OFM_WIDTH_M1), R(OFM_HEIGHT_M1), R(OFM_DEPTH_M1));
        } else {
            w->is_refused = code != NPUC_ETHOS_OP_DMA_WAIT && code != NPUC_ETHOS_OP_KERNEL_WAIT;
        }
    }
    return false;
}
