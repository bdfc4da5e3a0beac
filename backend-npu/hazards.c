#include "backend-npu/hazards.h"

#include "base/checked.h"

enum {
    MAX_BLOCK_DEPENDENCY = 3
};

typedef struct interval {
    int64_t begin, end;
} interval;

typedef struct box {
    interval y, x, channels;
} box;

/* A superset of the bytes in a box: those within `span` whose address modulo `period` is within `phase`. */
typedef struct extent {
    int region;
    interval span, phase;
    int64_t period; /* 0 if nothing but the span is known */
} extent;

static bool intersect(interval a, interval b)
{
    return npuc_max(a.begin, b.begin) < npuc_min(a.end, b.end);
}

static box whole(const npuc_ethos_feature_map *map)
{
    return (box){{0, map->height}, {0, map->width}, {0, map->depth}};
}

/* Widens `span` from one element to `count` of them, `stride` bytes apart. */
static interval repeat(interval span, int64_t count, int64_t stride)
{
    int64_t distance = (count - 1) * stride;
    return (interval){span.begin + npuc_min(distance, 0), span.end + npuc_max(distance, 0)};
}

static extent extent_of(const npuc_ethos_feature_map *map, box part)
{
    int y = (int)part.y.begin, x = (int)part.x.begin;
    interval pixel = {npuc_ethos_address(map, y, x, (int)part.channels.begin),
                      npuc_ethos_address(map, y, x, (int)part.channels.end - 1) + map->element_bytes};
    interval row = repeat(pixel, part.x.end - part.x.begin, map->stride_x);
    extent result = {.region = map->region, .span = repeat(row, part.y.end - part.y.begin, map->stride_y)};
    if (map->layout == NPUC_ETHOS_NHCWB16) {
        result.period = map->stride_y;
        result.phase = row;
    } else if (map->stride_x > 0 && map->stride_y % map->stride_x == 0) {
        result.period = map->stride_x;
        result.phase = pixel;
    }
    return result;
}

static bool overlap(extent a, extent b)
{
    if (a.region != b.region || !intersect(a.span, b.span))
        return false;
    if (a.period == 0 || a.period != b.period)
        return true;
    int64_t ahead = ((b.phase.begin - a.phase.begin) % a.period + a.period) % a.period;
    return ahead < a.phase.end - a.phase.begin || ahead + b.phase.end - b.phase.begin > a.period;
}

static extent range_extent(const npuc_ethos_range *range)
{
    return (extent){.region = range->region, .span = {range->offset, range->offset + range->size}};
}

static bool has_table(const npuc_ethos_kernel *kernel)
{
    return kernel->activation.function == NPUC_ETHOS_FUNCTION_TABLE;
}

static bool reads(const npuc_ethos_kernel *kernel, extent bytes)
{
    return overlap(extent_of(&kernel->ifm, whole(&kernel->ifm)), bytes) ||
           (kernel->reads_ifm2 && overlap(extent_of(&kernel->ifm2, whole(&kernel->ifm2)), bytes));
}

bool npuc_npu_conflicts(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel,
                        const npuc_ethos_dma *dma)
{
    extent written = range_extent(&dma->destination);
    if (dma->to_shram) {
        int64_t table = kernel->activation.table_address;
        return has_table(kernel)
                   ? intersect(written.span, (interval){table, table + kernel->activation.table_bytes})
                   : npuc_ethos_shares_table_banks(config);
    }
    for (int core = 0; core < kernel->cores; core++)
        if (overlap(range_extent(&kernel->weights[core]), written) ||
            overlap(range_extent(&kernel->scales[core]), written))
            return true;
    return reads(kernel, written) || overlap(extent_of(&kernel->ofm, whole(&kernel->ofm)), written);
}

static int64_t block_count(const npuc_ethos_kernel *kernel)
{
    return npuc_ceil_div(kernel->ofm.height, kernel->block.height) *
           npuc_ceil_div(kernel->ofm.width, kernel->block.width) *
           npuc_ceil_div(kernel->ofm.depth, kernel->block.depth);
}

/* The piece of an axis that the low digit of `*index` numbers. */
static interval take_piece(int64_t *index, int64_t size, int64_t piece_size)
{
    int64_t pieces = npuc_ceil_div(size, piece_size), begin = *index % pieces * piece_size;
    *index /= pieces;
    return (interval){begin, npuc_min(begin + piece_size, size)};
}

/* Blocks run through the depth first, then the width, then the height. */
static box output_block(const npuc_ethos_kernel *kernel, int64_t index)
{
    box block;
    block.channels = take_piece(&index, kernel->ofm.depth, kernel->block.depth);
    block.x = take_piece(&index, kernel->ofm.width, kernel->block.width);
    block.y = take_piece(&index, kernel->ofm.height, kernel->block.height);
    return block;
}

static interval clip(interval span, int64_t size)
{
    int64_t begin = npuc_clamp(span.begin, 0, size - 1);
    return (interval){begin, npuc_clamp(span.end, begin + 1, size)};
}

static interval input_interval(interval outputs, int stride, int reach, int pad, bool upscales)
{
    interval span = {outputs.begin * stride - pad, (outputs.end - 1) * stride + reach - pad};
    return upscales ? (interval){span.begin / 2, (span.end + 1) / 2} : span;
}

/* Clipping also takes care of a broadcast axis. */
static extent clipped_extent(const npuc_ethos_feature_map *map, box part)
{
    return extent_of(
        map, (box){clip(part.y, map->height), clip(part.x, map->width), clip(part.channels, map->depth)});
}

/* A job makes an output block or, if the operation sums over channels, adds one slice of those to it.
 * Assuming the widest slices, and counting from the first job again after the last, can only add caution. */
static bool job_reads(const npuc_ethos_kernel *kernel, int64_t job, extent bytes)
{
    const npuc_ethos_window *window = &kernel->window;
    bool sums = kernel->code == NPUC_ETHOS_OP_CONV ||
                (kernel->code == NPUC_ETHOS_OP_POOL && kernel->mode == NPUC_ETHOS_POOL_REDUCE_SUM);
    bool upscales = window->upscale != NPUC_ETHOS_UPSCALE_NONE;
    interval slice = take_piece(&job, sums ? kernel->ifm.depth : 1, kernel->ifm.element_bytes == 2 ? 16 : 32);
    box output = output_block(kernel, job);
    box input = {
        input_interval(output.y, window->stride_y, (window->height - 1) * window->dilation_y + 1,
                       window->pad_top, upscales),
        input_interval(output.x, window->stride_x, (window->width - 1) * window->dilation_x + 1,
                       window->pad_left, upscales),
        sums ? slice : output.channels,
    };
    return overlap(clipped_extent(&kernel->ifm, input), bytes) ||
           (kernel->reads_ifm2 && overlap(clipped_extent(&kernel->ifm2, output), bytes));
}

int npuc_npu_block_dependency(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel,
                              const npuc_ethos_kernel *previous, const npuc_ethos_kernel *earlier)
{
    if (previous == NULL ||
        (npuc_ethos_shares_table_banks(config) && has_table(previous) && !has_table(kernel)))
        return 0;
    int64_t blocks = block_count(previous), allowed = MAX_BLOCK_DEPENDENCY;
    /* Behind a very short operation, the one before it might still be writing. */
    if (earlier != NULL && reads(kernel, extent_of(&earlier->ofm, whole(&earlier->ofm))))
        allowed = npuc_min(allowed, blocks);
    for (int64_t back = 0; back < npuc_min(allowed, blocks); back++) {
        extent written = extent_of(&previous->ofm, output_block(previous, blocks - 1 - back));
        for (int64_t job = 0; back + job < allowed; job++)
            if (job_reads(kernel, job, written))
                allowed = back + job;
    }
    return (int)allowed;
}
