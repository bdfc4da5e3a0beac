/* 8-bit convolution of each channel with its own window.
 *
 * Each input row is rewritten once, so that a lane holds `depth` neighbouring columns of one channel. One dot
 * then covers that many taps. The rows under the window are kept in a ring. */
#include "backend-cpu/kernels/epilogue.h"

typedef npuc_depthwise_q8_params parameters;

INLINE u32x16 interleave_columns(const parameters *p, const u8x16 columns[NPUC_DEPTH_BYTES])
{
    bool is_signed = p->image.input.is_signed;
    u8x32 first_pairs = ZIP(columns[0], columns[1]);
    if (p->dot == NPUC_DOT_WORDS)
        return BITS(u32x16,
                    is_signed ? CONVERT(i16x32, BITS(i8x32, first_pairs)) : CONVERT(i16x32, first_pairs));
    u32x16 lanes = BITS(u32x16, ZIP(BITS(i16x16, first_pairs), BITS(i16x16, ZIP(columns[2], columns[3]))));
    return npuc_q8_dot_shift(p->dot, is_signed) != 0 ? lanes ^ 0x80808080 : lanes;
}

INLINE u32x16 gather_columns(const parameters *p, const uint8_t *line, int32_t left, bool may_be_padding)
{
    const npuc_q8_image *image = &p->image;
    u8x16 columns[NPUC_DEPTH_BYTES];
    UNROLLED_FOR (int32_t i = 0; i < npuc_q8_dot_depth(p->dot); i++) {
        int32_t column = left + i * image->x.dilation;
        if (may_be_padding && !is_inside(column, image->x.input))
            columns[i] = (uint8_t)image->input.zero_point;
        else
            columns[i] = LOAD(u8x16, line + (size_t)column * image->channels);
    }
    return interleave_columns(p, columns);
}

/* `image_start` is the block's first channel in one batch, and `row` and `left` may lie in the padding. */
INLINE void gather_row(const parameters *p, u32x16 *to, const uint8_t *image_start, int32_t row, int32_t left)
{
    const npuc_q8_image *image = &p->image;
    if (!is_inside(row, image->y.input)) {
        u8x16 zero = (uint8_t)image->input.zero_point;
        u32x16 padding = interleave_columns(p, (const u8x16[NPUC_DEPTH_BYTES]){zero, zero, zero, zero});
        ROLLED_FOR (int32_t i = 0; i < p->ring_columns; i++)
            to[i] = padding;
        return;
    }
    const uint8_t *line = image_start + (size_t)row * image->x.input * image->channels;
    int32_t inner_columns = greater(image->x.input - (npuc_q8_dot_depth(p->dot) - 1) * image->x.dilation, 0);
    ROLLED_FOR (int32_t i = 0; i < p->ring_columns; i++) {
        int32_t column = left + i * p->column_step;
        if (__builtin_expect(is_inside(column, inner_columns), true))
            to[i] = gather_columns(p, line, column, false);
        else
            to[i] = gather_columns(p, line, column, true);
    }
}

/* `top` is the window's first row, counted from the patch's. */
INLINE void convolve_row(const parameters *p, const u32x16 *ring, const u32x16 *weights, u32x16 offsets,
                         const destination *to, uint32_t top, size_t first_pixel, size_t width)
{
    const npuc_q8_axis *y = &p->image.y, *x = &p->image.x;
    const u32x16 *rows[NPUC_MAX_DEPTHWISE_DOTS];
    UNROLLED_FOR (int32_t i = 0; i < y->window; i++)
        rows[i] = ring + (size_t)((top + i * y->dilation) % (uint32_t)p->ring_rows) * p->ring_columns;

    size_t pixel_step = (size_t)(x->stride / p->column_step),
           dot_step = npuc_q8_dot_depth(p->dot) * x->dilation / p->column_step;
    ROLLED_FOR (size_t pixel = 0; pixel < width; pixel++) {
        u32x16 sums = offsets;
        UNROLLED_FOR (int32_t i = 0; i < y->window; i++)
            UNROLLED_FOR (int32_t j = 0; j < p->dots; j++)
                sums =
                    dot(sums, rows[i][pixel * pixel_step + j * dot_step], weights[i * p->dots + j], p->dot);
        finish_pixel(&p->epilogue, to, first_pixel + pixel, sums);
    }
}

INLINE void convolve_patch(const parameters *p, void *const *args, u32x16 *ring, uint32_t block, size_t batch,
                           int32_t first_y, int32_t first_x)
{
    const npuc_q8_image *image = &p->image;
    const npuc_q8_axis *y = &image->y, *x = &image->x;
    const npuc_q8_channels *channels = (const npuc_q8_channels *)args[NPUC_CONV_CHANNELS] + block;
    const uint8_t *image_start = (const uint8_t *)args[NPUC_CONV_INPUT] +
                                 batch * y->input * x->input * image->channels + block * NPUC_LANES;
    destination to = make_destination(args, channels, 0, (int32_t)block * NPUC_LANES, image->channels);
    u32x16 offsets = LOAD(u32x16, channels->offsets), weights[NPUC_MAX_DEPTHWISE_DOTS];
    UNROLLED_FOR (int32_t i = 0; i < y->window * p->dots; i++)
        weights[i] = ((const u32x16 *)args[NPUC_CONV_WEIGHTS])[(size_t)block * y->window * p->dots + i];

    int32_t height = lesser(p->patch_height, y->output - first_y), gathered = 0;
    ROLLED_FOR (int32_t row = 0; row < height; row++) {
        int32_t top = row * y->stride;
        ROLLED_FOR (gathered = greater(gathered, top); gathered < top + p->ring_rows; gathered++)
            gather_row(p, ring + (size_t)((uint32_t)gathered % (uint32_t)p->ring_rows) * p->ring_columns,
                       image_start, first_y * y->stride - y->pad_before + gathered,
                       first_x * x->stride - x->pad_before);
        convolve_row(p, ring, weights, offsets, &to, (uint32_t)top,
                     (batch * y->output + first_y + row) * x->output + first_x,
                     (size_t)lesser(p->patch_width, x->output - first_x));
    }
}

npuc_kernel npuc_kernel_depthwise_q8;

void npuc_kernel_depthwise_q8(const void *params, void *const *args, void *scratch, uint32_t begin,
                              uint32_t end)
{
    const parameters *p = params;
    uint32_t blocks = count_parts(p->image.channels, NPUC_LANES);
    uint32_t across = count_parts(p->image.x.output, p->patch_width);
    uint32_t down = count_parts(p->image.y.output, p->patch_height);
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        uint32_t patch = item / blocks;
        convolve_patch(p, args, scratch, item % blocks, patch / across / down,
                       (int32_t)(patch / across % down) * p->patch_height,
                       (int32_t)(patch % across) * p->patch_width);
    }
}
