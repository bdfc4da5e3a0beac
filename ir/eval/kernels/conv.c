/* Convolution and its transpose, as the weights times panels of the windows at neighbouring positions. */
#include "ir/eval/kernels/panel.h"

enum {
    LANES = NPUC_PANEL_LANES,
    AXES = NPUC_MAX_SPATIAL_RANK
};

/* The result coordinates of each lane. */
typedef struct positions {
    uint32_t at[AXES][LANES];
} positions;

/* Where each lane finds one tap. Padding is read from element 0 and masked, which needs no branch. */
typedef struct sources {
    uint32_t offsets[LANES], masks[LANES];
    bool is_contiguous;
} sources;

NPUC_INLINE void find_positions(const npuc_conv_params *p, uint32_t first, positions *out)
{
    uint32_t width = p->axes[2].out, height = p->axes[1].out;
    uint32_t x = first % width, y = first / width % height, z = first / width / height;
    for (int lane = 0; lane < LANES; lane++) {
        out->at[0][lane] = z;
        out->at[1][lane] = y;
        out->at[2][lane] = x;
        x = x + 1 == width ? 0 : x + 1;
        y += x == 0;
        z += y == height;
        y = y == height ? 0 : y;
    }
}

/* Arithmetic wraps, so a coordinate before the operand comes out beyond its end. */
NPUC_INLINE uint32_t source_coordinate(bool is_transposed, npuc_window_axis axis, uint32_t position,
                                       uint32_t tap)
{
    uint32_t shift = tap * axis.dilation - (uint32_t)axis.pad_before;
    if (!is_transposed)
        return position * axis.stride + shift;
    uint32_t spread = position - shift;
    return spread <= INT32_MAX && spread % axis.stride == 0 ? spread / axis.stride : UINT32_MAX;
}

NPUC_INLINE void find_sources(const npuc_conv_params *p, bool is_transposed, const positions *lanes,
                              uint32_t tap, uint32_t position_stride, sources *out)
{
    npuc_window_axis depth = p->axes[0], height = p->axes[1], width = p->axes[2];
    uint32_t tap_x = tap % width.size, tap_y = tap / width.size % height.size;
    uint32_t tap_z = tap / width.size / height.size, gaps = 0;
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t z = source_coordinate(is_transposed, depth, lanes->at[0][lane], tap_z);
        uint32_t y = source_coordinate(is_transposed, height, lanes->at[1][lane], tap_y);
        uint32_t x = source_coordinate(is_transposed, width, lanes->at[2][lane], tap_x);
        out->masks[lane] = 0 - (uint32_t)((z < depth.in) & (y < height.in) & (x < width.in));
        out->offsets[lane] = ((z * height.in + y) * width.in + x) * position_stride & out->masks[lane];
    }
    for (uint32_t lane = 0; lane < LANES; lane++)
        gaps |= (out->offsets[lane] - out->offsets[0] - lane) | ~out->masks[lane];
    out->is_contiguous = gaps == 0;
}

NPUC_INLINE void gather_lanes(npuc_word *restrict row, const npuc_word *restrict channel, const sources *from)
{
    if (from->is_contiguous) {
        npuc_move_run(sizeof *row, row, 0, channel, from->offsets[0], LANES);
        return;
    }
    for (int lane = 0; lane < LANES; lane++)
        row[lane] = channel[from->offsets[lane]] & from->masks[lane];
}

NPUC_INLINE uint32_t count_taps(const npuc_conv_params *p)
{
    return p->axes[0].size * p->axes[1].size * p->axes[2].size;
}

NPUC_INLINE size_t count_in_positions(const npuc_conv_params *p)
{
    return (size_t)p->axes[0].in * p->axes[1].in * p->axes[2].in;
}

/* Row k of the whole product is tap k % taps of channel k / taps. Going tap by tap finds each one's sources
 * once. `x` is at the group's first channel. */
NPUC_INLINE void gather_panel(const npuc_conv_params *p, const npuc_word *x, const positions *lanes,
                              uint32_t first, uint32_t depth, npuc_word *panel)
{
    uint32_t taps = count_taps(p), position_stride = p->channels_last ? p->groups * p->in_channels : 1;
    size_t channel_stride = p->channels_last ? 1 : count_in_positions(p);
    for (uint32_t start = 0; start < npuc_min_u32(taps, depth); start++) {
        sources from;
        if (p->is_transposed)
            find_sources(p, true, lanes, (first + start) % taps, position_stride, &from);
        else
            find_sources(p, false, lanes, (first + start) % taps, position_stride, &from);
        size_t channel = (first + start) / taps;
        for (size_t row = start; row < depth; row += taps, channel++)
            gather_lanes(panel + row * LANES, x + channel * channel_stride, &from);
    }
}

/* Where a group's first channel starts in a tensor with `channels` in each group. */
NPUC_INLINE size_t group_start(const npuc_conv_params *p, size_t image, size_t group, size_t channels,
                               size_t position_count)
{
    return (image * p->groups * position_count + group * (p->channels_last ? 1 : position_count)) * channels;
}

void npuc_kernel_conv(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_conv_params *p = params;
    uint32_t out_positions = p->axes[0].out * p->axes[1].out * p->axes[2].out;
    uint32_t tiles = (out_positions + LANES - 1) / LANES;
    uint32_t depth = count_in_positions(p) == 0 ? 0 : p->in_channels * count_taps(p);
    for (uint32_t item = begin; item < end; item++) {
        /* Consecutive items are neighbours in memory. */
        uint32_t group = p->channels_last ? item % p->groups : item / tiles % p->groups;
        uint32_t first = (p->channels_last ? item / p->groups : item) % tiles * LANES;
        uint32_t image = item / tiles / p->groups;
        size_t first_channel = (size_t)group * p->out_channels;

        npuc_tile tile = {args[p->has_bias ? 3 : 2], p->out_channels,
                          npuc_min_u32(out_positions - first, LANES), p->channels_last ? 1 : out_positions,
                          p->channels_last ? p->groups * p->out_channels : 1};
        tile.data += group_start(p, image, group, p->out_channels, out_positions) + first * tile.lane_stride;
        npuc_tile_start(tile, p->has_bias ? (const npuc_word *)args[2] + first_channel : NULL, 1, 0);

        positions lanes;
        find_positions(p, first, &lanes);
        size_t x_start = group_start(p, image, group, p->in_channels, count_in_positions(p));
        for (uint32_t k = 0; k < depth; k += NPUC_PANEL_DEPTH) {
            uint32_t part = npuc_min_u32(depth - k, NPUC_PANEL_DEPTH);
            gather_panel(p, (const npuc_word *)args[0] + x_start, &lanes, k, part, scratch);
            npuc_panel_multiply(p->is_float, tile, (const npuc_word *)args[1] + first_channel * depth + k,
                                depth, scratch, part);
        }
    }
}
