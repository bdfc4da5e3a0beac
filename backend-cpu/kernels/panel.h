/* backend-cpu/kernels/panel.h: gathers the windows of some pixels into rows of bytes, padding included, which
 * leaves no edges for the inner loop of gemm_q8.c. */
#ifndef NPUC_BACKEND_CPU_KERNELS_PANEL_H
#define NPUC_BACKEND_CPU_KERNELS_PANEL_H

#include "backend-cpu/kernels/vector.h"

typedef npuc_gemm_q8_params parameters;

/* Rows of activations, each with the elements of one filter. */
typedef struct panel {
    const uint8_t *bytes;
    size_t row_bytes;
    uint32_t rows;
    bool is_signed;
    int32_t zero_point;
} panel;

/* The input of one group, and what its bytes are to be in a panel. */
typedef struct source {
    const uint8_t *bytes;
    uint8_t zero_point;
    uint8_t flip; /* 128 changes the signedness */
} source;

INLINE int32_t filter_elements(const parameters *p)
{
    return p->group_inputs * p->image.y.window * p->image.x.window;
}

/* Copies `count` elements, of at most `longest`, or with `is_padding` writes zero points. It may write up to
 * 32 too many, which the next run overwrites. */
INLINE void gather_run(const source *input, uint8_t *to, const uint8_t *from, bool is_padding, size_t count,
                       size_t longest)
{
    if (longest <= sizeof(u8x16)) {
        STORE(u8x16, to, (is_padding ? input->zero_point : LOAD(u8x16, from)) ^ input->flip);
        return;
    }
    size_t at = 0;
    do {
        STORE(u8x32, to + at, (is_padding ? input->zero_point : LOAD(u8x32, from + at)) ^ input->flip);
        at += sizeof(u8x32);
    } while (longest > sizeof(u8x32) && at < count);
}

/* Tap by tap, for a window whose taps are not neighbours in memory. */
INLINE void gather_taps(const parameters *p, const source *input, uint8_t *to, const uint8_t *line,
                        int32_t left)
{
    const npuc_q8_axis *x = &p->image.x;
    size_t count = (size_t)p->group_inputs;
    ROLLED_FOR (int32_t tap = 0; tap < x->window; tap++, to += count) {
        int32_t column = left + tap * x->dilation;
        if (is_inside(column, x->input))
            gather_run(input, to, line + (size_t)column * p->image.channels, false, count, count);
        else
            gather_run(input, to, line, true, count, count);
    }
}

INLINE bool has_adjacent_taps(const parameters *p)
{
    return p->image.x.window == 1 || (p->image.channels == p->group_inputs && p->image.x.dilation == 1);
}

/* The padding to the left, what lies inside, and the padding to the right. Each may be empty. */
INLINE void gather_clipped(const parameters *p, const source *input, uint8_t *to, const uint8_t *line,
                           int32_t left)
{
    const npuc_q8_axis *x = &p->image.x;
    size_t channels = (size_t)p->group_inputs, whole = x->window * channels;
    size_t first = (size_t)lesser(greater(-left, 0), x->window) * channels;
    size_t end = (size_t)lesser(greater(x->input - left, 0), x->window) * channels;
    size_t column = (size_t)lesser(greater(left, 0), x->input - 1);
    gather_run(input, to, line, true, first, whole);
    gather_run(input, to + first, line + column * p->image.channels, false, end - first, whole);
    gather_run(input, to + end, line, true, whole - end, whole);
}

INLINE void gather_at_edge(const parameters *p, const source *input, uint8_t *to, const uint8_t *image_start,
                           int32_t top, int32_t left)
{
    const npuc_q8_axis *y = &p->image.y, *x = &p->image.x;
    size_t count = (size_t)x->window * p->group_inputs;
    ROLLED_FOR (int32_t i = 0; i < y->window; i++, to += count) {
        int32_t row = top + i * y->dilation;
        if (!is_inside(row, y->input)) {
            gather_run(input, to, image_start, true, count, count);
            continue;
        }
        const uint8_t *line = image_start + (size_t)row * x->input * p->image.channels;
        if (has_adjacent_taps(p))
            gather_clipped(p, input, to, line, left);
        else
            gather_taps(p, input, to, line, left);
    }
}

INLINE bool misses_padding(const npuc_q8_axis *axis, int32_t first)
{
    int32_t room = greater(axis->input - (axis->window - 1) * axis->dilation, 0);
    return (axis->pad_before == 0 && (axis->output - 1) * axis->stride < room) || is_inside(first, room);
}

INLINE void gather_window(const parameters *p, const source *input, uint8_t *to, const uint8_t *image_start,
                          int32_t top, int32_t left)
{
    const npuc_q8_axis *y = &p->image.y, *x = &p->image.x;
    if (!has_adjacent_taps(p) || !misses_padding(y, top) || !misses_padding(x, left)) {
        gather_at_edge(p, input, to, image_start, top, left);
        return;
    }
    size_t count = (size_t)x->window * p->group_inputs;
    const uint8_t *corner = image_start + ((size_t)top * x->input + left) * p->image.channels;
    for (size_t i = 0; i < (size_t)y->window; i++)
        gather_run(input, to + i * count, corner + i * y->dilation * x->input * p->image.channels, false,
                   count, count);
}

/* One row of the result at a time, which spares each pixel the divisions. */
INLINE void gather_windows(const parameters *p, const source *input, uint8_t *to, uint32_t pixel,
                           uint32_t end)
{
    const npuc_q8_axis *y = &p->image.y, *x = &p->image.x;
    while (pixel < end) {
        uint32_t row = pixel / (uint32_t)x->output, column = pixel % (uint32_t)x->output;
        const uint8_t *image_start =
            input->bytes + (size_t)(row / (uint32_t)y->output) * y->input * x->input * p->image.channels;
        int32_t top = (int32_t)(row % (uint32_t)y->output) * y->stride - y->pad_before;
        ROLLED_FOR (; pixel < end && column < (uint32_t)x->output; pixel++, column++, to += p->row_bytes)
            gather_window(p, input, to, image_start, top, (int32_t)column * x->stride - x->pad_before);
    }
}

INLINE bool is_pointwise(const npuc_q8_axis *axis)
{
    return axis->window == 1 && axis->stride == 1 && axis->output == axis->input;
}

/* Gathers rows at `to`, in the signedness of the tile's dot. Short sums make their own copy, so for them the
 * pixels of a pointwise layer stay where they are. */
INLINE panel gather_panel(const parameters *p, const uint8_t *bytes, int32_t zero_point, uint8_t *to,
                          uint32_t first_pixel, uint32_t rows)
{
    const npuc_q8_image *image = &p->image;
    bool is_signed = image->input.is_signed, is_short = p->tile.dot == NPUC_DOT_SHORT;
    int32_t shift = is_short ? 0 : npuc_q8_dot_shift(p->tile.dot, is_signed);
    source input = {bytes, (uint8_t)zero_point, (uint8_t)shift};
    size_t pixel_bytes = (size_t)image->channels, count = (size_t)p->group_inputs;

    if (!is_pointwise(&image->y) || !is_pointwise(&image->x))
        gather_windows(p, &input, to, first_pixel, first_pixel + rows);
    else if (is_short)
        return (panel){bytes + first_pixel * pixel_bytes, pixel_bytes, rows, is_signed, zero_point};
    else
        ROLLED_FOR (size_t row = 0; row < rows; row++)
            gather_run(&input, to + row * p->row_bytes, bytes + (first_pixel + row) * pixel_bytes, false,
                       count, count);
    return (panel){to, (size_t)p->row_bytes, rows, is_signed != (shift != 0), zero_point + shift};
}

/* The sum of each row, less its zero points. That is what a zero point of the weights is multiplied by. */
INLINE void sum_rows(const parameters *p, const panel *rows, uint32_t *out_sums)
{
    const u8x32 positions = {EVERY_16(0, 1), EVERY_16(16, 1)};
    size_t count = (size_t)filter_elements(p), whole = count / sizeof(u8x32), rest = count % sizeof(u8x32);
    uint8_t flip = rows->is_signed ? 128 : 0;
    ROLLED_FOR (size_t row = 0; row < rows->rows; row++) {
        const u8x32 *from = (const u8x32 *)(rows->bytes + row * rows->row_bytes);
        u32x8 sums = 0;
        ROLLED_FOR (size_t i = 0; i < whole; i++)
            sums += sum_bytes(from[i] ^ flip);
        if (rest > 0)
            sums += sum_bytes((from[whole] ^ flip) & BITS(u8x32, positions < (uint8_t)rest));
        out_sums[row] = __builtin_reduce_add(sums) - (uint32_t)count * (uint32_t)(rows->zero_point + flip);
    }
}

#endif
