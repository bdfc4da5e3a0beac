#include "ethos-u/footprint.h"

#include <limits.h>

#include "base/checked.h"

enum {
    WORD_BITS = 64,
    OVERLAP_STEPS = 1000,
    BRICK = NPUC_ETHOS_BRICK_DEPTH
};

/* Folds axes whose repeats touch or overlap into the length, so that a dense map becomes one span. */
static void simplify(npuc_ethos_pattern *pattern)
{
    for (int axis = 0; axis < NPUC_ETHOS_PATTERN_AXES; axis++) {
        if (pattern->strides[axis] < 0) {
            pattern->base += (pattern->counts[axis] - 1) * pattern->strides[axis];
            pattern->strides[axis] = -pattern->strides[axis];
        }
    }
    for (int pass = 0; pass < NPUC_ETHOS_PATTERN_AXES; pass++) {
        for (int axis = 0; axis < NPUC_ETHOS_PATTERN_AXES; axis++) {
            if (pattern->strides[axis] <= pattern->length) {
                pattern->length += (pattern->counts[axis] - 1) * pattern->strides[axis];
                pattern->counts[axis] = 1;
            }
        }
    }
}

static int64_t pattern_end(const npuc_ethos_pattern *pattern)
{
    int64_t end = pattern->base + pattern->length;
    for (int axis = 0; axis < NPUC_ETHOS_PATTERN_AXES; axis++)
        end += (pattern->counts[axis] - 1) * pattern->strides[axis];
    return end;
}

static void add_pattern(npuc_ethos_footprint *footprint, npuc_ethos_pattern pattern)
{
    simplify(&pattern);
    int64_t end = pattern_end(&pattern);
    double work = 1 + (double)pattern.length / WORD_BITS;
    for (int axis = 0; axis < NPUC_ETHOS_PATTERN_AXES; axis++)
        work *= (double)pattern.counts[axis];
    bool is_first = footprint->pattern_count == 0;
    footprint->begin = is_first ? pattern.base : npuc_min(footprint->begin, pattern.base);
    footprint->end = is_first ? end : npuc_max(footprint->end, end);
    footprint->work += (int64_t)(work < 0x1p50 ? work : 0x1p50);
    footprint->patterns[footprint->pattern_count++] = pattern;
}

static void start(npuc_ethos_footprint *footprint, int region)
{
    footprint->region = region;
    footprint->begin = footprint->end = footprint->work = 0;
    footprint->pattern_count = 0;
}

void npuc_ethos_footprint_of_range(npuc_ethos_range range, npuc_ethos_footprint *out_footprint)
{
    start(out_footprint, range.region);
    if (range.size > 0)
        add_pattern(out_footprint, (npuc_ethos_pattern){range.offset, range.size, .counts = {1, 1, 1}});
}

static npuc_ethos_interval clip(npuc_ethos_interval interval, int begin, int size)
{
    return (npuc_ethos_interval){(int)npuc_max(interval.begin, begin),
                                 (int)npuc_min(interval.end, begin + size)};
}

/* `box` lies within one tile. */
static void add_box(npuc_ethos_footprint *footprint, const npuc_ethos_feature_map *map, npuc_ethos_box box)
{
    for (int channel = box.channels.begin; channel < box.channels.end;) {
        int left = box.channels.end - channel, depth = (int)npuc_min(left, BRICK - channel % BRICK);
        int bricks = depth == BRICK ? left / BRICK : 1;
        if (map->layout == NPUC_ETHOS_NHWC) {
            depth = left;
            bricks = 1;
        }
        add_pattern(
            footprint,
            (npuc_ethos_pattern){
                .base = npuc_ethos_address(map, box.rows.begin, box.columns.begin, channel),
                .length = (int64_t)depth * map->element_bytes,
                .counts = {box.rows.end - box.rows.begin, bricks, box.columns.end - box.columns.begin},
                .strides = {map->stride_y, map->stride_c, map->stride_x},
            });
        channel += bricks * depth;
    }
}

void npuc_ethos_footprint_of_box(const npuc_ethos_feature_map *map, npuc_ethos_box box,
                                 npuc_ethos_footprint *out_footprint)
{
    start(out_footprint, map->region);
    npuc_ethos_tile tiles[4];
    int tile_count = npuc_ethos_tiles(map, tiles);
    for (int i = 0; i < tile_count; i++) {
        npuc_ethos_box part = {clip(box.rows, tiles[i].y, tiles[i].height),
                               clip(box.columns, tiles[i].x, tiles[i].width),
                               clip(box.channels, 0, map->depth)};
        if (part.rows.begin < part.rows.end && part.columns.begin < part.columns.end)
            add_box(out_footprint, map, part);
    }
}

void npuc_ethos_footprint_of_map(const npuc_ethos_feature_map *map, npuc_ethos_footprint *out_footprint)
{
    npuc_ethos_footprint_of_box(map, (npuc_ethos_box){{0, INT_MAX}, {0, INT_MAX}, {0, INT_MAX}},
                                out_footprint);
}

/* The longest stride along which the pattern repeats, or 0. */
static int64_t outer_stride(const npuc_ethos_pattern *pattern)
{
    int64_t stride = 0;
    for (int axis = 0; axis < NPUC_ETHOS_PATTERN_AXES; axis++)
        stride = npuc_max(stride, pattern->counts[axis] > 1 ? pattern->strides[axis] : 0);
    return stride;
}

/* Leaves only the first repeat along the axis of this stride. Returns how many came after it. */
static int64_t take_repeats(npuc_ethos_pattern *pattern, int64_t stride)
{
    for (int axis = 0; axis < NPUC_ETHOS_PATTERN_AXES; axis++) {
        int64_t others = pattern->counts[axis] - 1;
        if (others > 0 && pattern->strides[axis] == stride) {
            pattern->counts[axis] = 1;
            return others;
        }
    }
    return 0;
}

/* Along the longest stride only the difference between a repeat of `a` and one of `b` matters, and few
 * differences bring them near each other. Each call takes an axis away, so it goes at most six deep. */
static bool patterns_overlap(npuc_ethos_pattern a, npuc_ethos_pattern b, int *steps_left)
{
    if (a.base >= pattern_end(&b) || b.base >= pattern_end(&a))
        return false;
    int64_t stride = npuc_max(outer_stride(&a), outer_stride(&b));
    if (stride == 0 || --*steps_left < 0)
        return true;
    int64_t last = take_repeats(&a, stride), first = -take_repeats(&b, stride);
    first = npuc_max(first, (b.base - pattern_end(&a)) / stride);
    last = npuc_min(last, (pattern_end(&b) - a.base) / stride);
    for (a.base += first * stride; first <= last; first++, a.base += stride) {
        if (patterns_overlap(a, b, steps_left))
            return true;
    }
    return false;
}

bool npuc_ethos_footprints_overlap(const npuc_ethos_footprint *a, const npuc_ethos_footprint *b)
{
    if (a->region != b->region || a->begin >= b->end || b->begin >= a->end)
        return false;
    int steps_left = OVERLAP_STEPS;
    for (int i = 0; i < a->pattern_count; i++) {
        for (int j = 0; j < b->pattern_count; j++) {
            if (patterns_overlap(a->patterns[i], b->patterns[j], &steps_left))
                return true;
        }
    }
    return false;
}

/* Walks the contiguous spans of a footprint. */
typedef struct span_walk {
    const npuc_ethos_pattern *pattern, *patterns_end;
    int64_t steps[NPUC_ETHOS_PATTERN_AXES];
    uint64_t begin, end;
} span_walk;

static span_walk start_walk(const npuc_ethos_footprint *footprint)
{
    return (span_walk){footprint->patterns, footprint->patterns + footprint->pattern_count};
}

static inline bool next_span(span_walk *walk)
{
    const npuc_ethos_pattern *pattern = walk->pattern;
    if (pattern == walk->patterns_end)
        return false;
    int64_t begin = pattern->base;
    for (int axis = 0; axis < NPUC_ETHOS_PATTERN_AXES; axis++)
        begin += walk->steps[axis] * pattern->strides[axis];
    walk->begin = (uint64_t)begin;
    walk->end = (uint64_t)(begin + pattern->length);

    int axis = NPUC_ETHOS_PATTERN_AXES - 1;
    for (; axis >= 0 && ++walk->steps[axis] == pattern->counts[axis]; axis--)
        walk->steps[axis] = 0;
    walk->pattern += axis < 0;
    return true;
}

/* The bits of one word of a set that the current span covers. */
static inline uint64_t span_mask(const span_walk *walk, uint64_t word)
{
    uint64_t from_begin = word == walk->begin / WORD_BITS ? ~0ull << walk->begin % WORD_BITS : ~0ull;
    uint64_t from_end = word == walk->end / WORD_BITS ? ~0ull << walk->end % WORD_BITS : 0;
    return from_begin & ~from_end;
}

void npuc_ethos_set_assign(uint64_t *set, const npuc_ethos_footprint *footprint, bool value)
{
    for (span_walk walk = start_walk(footprint); next_span(&walk);) {
        for (uint64_t word = walk.begin / WORD_BITS; word * WORD_BITS < walk.end; word++) {
            uint64_t mask = span_mask(&walk, word);
            set[word] = value ? set[word] | mask : set[word] & ~mask;
        }
    }
}

int64_t npuc_ethos_set_find(const uint64_t *set, const npuc_ethos_footprint *footprint, bool value)
{
    for (span_walk walk = start_walk(footprint); next_span(&walk);) {
        for (uint64_t word = walk.begin / WORD_BITS; word * WORD_BITS < walk.end; word++) {
            uint64_t found = (value ? set[word] : ~set[word]) & span_mask(&walk, word);
            if (found != 0)
                return (int64_t)(word * WORD_BITS) + __builtin_ctzll(found);
        }
    }
    return -1;
}
