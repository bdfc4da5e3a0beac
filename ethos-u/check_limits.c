/* The rules on single registers: the hardware's limits, and alignment. */
#include "base/checked.h"
#include "ethos-u/checker.h"

enum {
    ALIGNMENT = 16,
    MAX_STRIDE = 3,
    MAX_PAD_BEFORE = 127,
    MAX_PAD_AFTER = 128,
    MAX_CONV_HEIGHT = 64,
    MAX_CONV_AREA = 64 * 64,
    MAX_POOL_HEIGHT = 256,
    MAX_POOL_AREA = 256 * 256,
    MAX_PADDED_AVERAGE_SIDE = 8,
    MAX_SCALE_BYTES = (1 << 20) - 1,
};

static void at_most(checker *c, const char *what, int64_t value, int64_t limit)
{
    if (value > limit)
        checker_report(c, NPUC_ETHOS_RULE_LIMIT, "%s is %lld; the limit is %lld", what, (long long)value,
                       (long long)limit);
}

static void require(checker *c, bool condition, const char *rule)
{
    if (!condition)
        checker_report(c, NPUC_ETHOS_RULE_LIMIT, "%s", rule);
}

static void aligned(checker *c, const char *owner, const char *what, int64_t value, int alignment)
{
    if (value % alignment != 0)
        checker_report(c, NPUC_ETHOS_RULE_ALIGNMENT, "the %s %s is %lld; it must be a multiple of %d", owner,
                       what, (long long)value, alignment);
}

static bool is_pool(const npuc_ethos_kernel *kernel, npuc_ethos_pool_mode mode)
{
    return kernel->code == NPUC_ETHOS_OP_POOL && kernel->mode == (int)mode;
}

static bool is_elementwise(const npuc_ethos_kernel *kernel, npuc_ethos_elementwise_mode mode)
{
    return kernel->code == NPUC_ETHOS_OP_ELEMENTWISE && kernel->mode == (int)mode;
}

static void check_window(checker *c, const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_window *window = &kernel->window;
    int64_t height = npuc_ethos_row_axis(kernel).span, width = npuc_ethos_column_axis(kernel).span;
    int64_t pad_before = npuc_max(window->pad_top, window->pad_left);
    int64_t pad_after = npuc_max(window->pad_bottom, window->pad_right);
    bool has_weights = npuc_ethos_has_weights(kernel->code);
    at_most(c, "the stride", npuc_max(window->stride_y, window->stride_x), MAX_STRIDE);
    at_most(c, "the top or left padding", pad_before, MAX_PAD_BEFORE);
    at_most(c, "the bottom or right padding", pad_after, MAX_PAD_AFTER);
    at_most(c, "the dilated kernel height", height, has_weights ? MAX_CONV_HEIGHT : MAX_POOL_HEIGHT);
    at_most(c, "the dilated kernel area", height * width, has_weights ? MAX_CONV_AREA : MAX_POOL_AREA);
    if (is_pool(kernel, NPUC_ETHOS_POOL_AVERAGE) && pad_before + pad_after > 0)
        at_most(c, "the side of a padded average", npuc_max(height, width), MAX_PADDED_AVERAGE_SIDE);
}

static void check_types(checker *c, const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_feature_map *ifm = &kernel->ifm, *ifm2 = &kernel->ifm2;
    bool is_wide = ifm->element_bytes == 4, is_sum = is_pool(kernel, NPUC_ETHOS_POOL_REDUCE_SUM);
    if (is_wide) {
        require(c, is_sum || kernel->code == NPUC_ETHOS_OP_ELEMENTWISE,
                "only elementwise operations and REDUCE_SUM take a 32-bit IFM");
        require(c, ifm->zero_point == 0, "a 32-bit IFM must have the zero point 0");
    }
    if (kernel->operands.is_binary)
        require(c, ifm->element_bytes == ifm2->element_bytes && ifm->is_signed == ifm2->is_signed,
                "the IFM and IFM2 must have the same type");
    if (is_elementwise(kernel, NPUC_ETHOS_CLZ) || is_elementwise(kernel, NPUC_ETHOS_SHL))
        require(c, is_wide && kernel->ofm.element_bytes == 4, "CLZ and SHL take and give only 32-bit data");
    if (is_sum) {
        require(c, kernel->ofm.depth == 1, "REDUCE_SUM gives one channel");
        require(c, !is_wide || ifm->layout == NPUC_ETHOS_NHWC, "REDUCE_SUM of 32-bit data needs an NHWC IFM");
        require(c, !is_wide || kernel->accumulator == NPUC_ETHOS_ACC_INT32,
                "REDUCE_SUM of 32-bit data needs the 32-bit accumulator");
    }
}

/* A stride along an axis of one element is never applied. */
static void check_map_alignment(checker *c, const char *name, const npuc_ethos_feature_map *map)
{
    int alignment = map->layout == NPUC_ETHOS_NHCWB16 ? ALIGNMENT : map->element_bytes;
    for (size_t tile = 0; tile < NPUC_COUNT(map->base); tile++)
        aligned(c, name, "base", map->base[tile], alignment);
    if (map->height > 1)
        aligned(c, name, "row stride", map->stride_y, alignment);
    if (map->width > 1)
        aligned(c, name, "column stride", map->stride_x, alignment);
    if (map->depth > NPUC_ETHOS_BRICK_DEPTH)
        aligned(c, name, "brick stride", map->stride_c, alignment);
}

/* The cores take output channels in turn. */
static void check_weights(checker *c, const npuc_ethos_kernel *kernel, int core)
{
    const npuc_ethos_range *weights = &kernel->weights[core], *scales = &kernel->scales[core];
    int channels = (kernel->ofm.depth + kernel->cores - 1 - core) / kernel->cores;
    if (channels == 0)
        return;
    aligned(c, "weight", "base", weights->offset, ALIGNMENT);
    aligned(c, "weight", "length", weights->size, ALIGNMENT);
    aligned(c, "scale", "length", scales->size, ALIGNMENT);
    require(c, weights->size > 0, "a core with output channels has no weights");
    at_most(c, "the scale length", scales->size, MAX_SCALE_BYTES);
    if (!kernel->has_global_scale && scales->size < channels * NPUC_ETHOS_SCALE_RECORD_BYTES)
        checker_report(c, NPUC_ETHOS_RULE_LIMIT, "the scale length is %lld; %d channels need %d",
                       (long long)scales->size, channels, channels * NPUC_ETHOS_SCALE_RECORD_BYTES);
}

void checker_check_kernel_limits(checker *c, const npuc_ethos_kernel *kernel)
{
    check_window(c, kernel);
    check_types(c, kernel);
    at_most(c, "BLOCKDEP", kernel->block_dependency, NPUC_ETHOS_MAX_BLOCKDEP);
    check_map_alignment(c, "IFM", &kernel->ifm);
    if (kernel->reads_ifm2)
        check_map_alignment(c, "IFM2", &kernel->ifm2);
    check_map_alignment(c, "OFM", &kernel->ofm);
    for (int core = 0; core < kernel->cores && npuc_ethos_has_weights(kernel->code); core++)
        check_weights(c, kernel, core);
    if (npuc_ethos_uses_table(kernel))
        aligned(c, "table", "offset", kernel->activation.table_slot * NPUC_ETHOS_TABLE_SLOT_BYTES,
                kernel->activation.table_bytes);
}

void checker_check_dma_limits(checker *c, const npuc_ethos_dma *dma)
{
    bool is_u55 = c->config->product == NPUC_ETHOS_U55;
    require(c, !dma->is_strided, "2D and 3D DMA cannot be checked");
    require(c, dma->source.size > 0, "the DMA has no length");
    if (is_u55)
        aligned(c, "DMA", "source", dma->source.offset, ALIGNMENT);
    if (is_u55 || dma->to_shram) {
        aligned(c, "DMA", "destination", dma->destination.offset, ALIGNMENT);
        aligned(c, "DMA", "length", dma->destination.size, ALIGNMENT);
    }
    if (!dma->to_shram)
        return;
    int all_cores = (1 << c->config->cores) - 1, table_address = npuc_ethos_table_address(c->config);
    if (dma->destination.offset < table_address)
        checker_report(c, NPUC_ETHOS_RULE_TABLE, "the DMA writes %s, below the tables at %d",
                       checker_place(CHECKER_SHRAM, dma->destination.offset).text, table_address);
    if ((dma->destination.region & all_cores) != all_cores)
        checker_report(c, NPUC_ETHOS_RULE_TABLE, "the DMA's core mask is %d; every core needs the table",
                       dma->destination.region);
}
