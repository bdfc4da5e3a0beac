/* 8-bit convolution of each channel with its own window.
 *
 * Each input row is rewritten once, so that a lane holds neighbouring columns of one channel. One dot then
 * covers that many taps. The rows under the window are kept in a ring. */
#include "backend-cpu/kernels/epilogue.h"

typedef npuc_depthwise_q8_params parameters;

INLINE u32x16 interleave_columns(const parameters *p, const u8x16 columns[NPUC_DEPTH_BYTES])
{
    bool is_signed = p->image.input.is_signed;
    if (p->dot != NPUC_DOT_WORDS)
        return interleave_bytes(columns) ^ (npuc_q8_dot_shift(p->dot, is_signed) != 0 ? 0x80808080 : 0);
    u8x32 pairs = ZIP(columns[0], columns[1]);
    return BITS(u32x16, is_signed ? CONVERT(i16x32, BITS(i8x32, pairs)) : CONVERT(i16x32, pairs));
}

INLINE u32x16 gather_columns(const parameters *p, const uint8_t *line, int32_t left, bool may_be_padding,
                             uint8_t zero_point)
{
    const npuc_q8_image *image = &p->image;
    u8x16 columns[NPUC_DEPTH_BYTES];
    UNROLLED_FOR (int32_t i = 0; i < npuc_q8_dot_depth(p->dot); i++) {
        ptrdiff_t column = (ptrdiff_t)left + i * image->x.dilation;
        if (may_be_padding && !is_inside((int32_t)column, image->x.input))
            columns[i] = zero_point;
        else
            columns[i] = LOAD(u8x16, line + column * image->channels);
    }
    return interleave_columns(p, columns);
}

/* `image_start` is the block's first channel in one batch, and `row` and `left` may lie in the padding. */
INLINE void gather_row(const parameters *p, u32x16 *to, const uint8_t *image_start, int32_t row, int32_t left,
                       uint8_t zero_point)
{
    const npuc_q8_image *image = &p->image;
    if (!is_inside(row, image->y.input)) {
        u8x16 zero = zero_point;
        u32x16 padding = interleave_columns(p, (const u8x16[NPUC_DEPTH_BYTES]){zero, zero, zero, zero});
        ROLLED_FOR (int32_t i = 0; i < p->ring_columns; i++)
            to[i] = padding;
        return;
    }
    const uint8_t *line = image_start + (size_t)row * image->x.input * image->channels;
    int32_t inner_end = p->ring_columns - p->edges_after;
    ROLLED_FOR (int32_t i = 0; i < p->edges_before; i++)
        to[i] = gather_columns(p, line, left + i * p->column_step, true, zero_point);
    ROLLED_FOR (ptrdiff_t i = p->edges_before; i < inner_end; i++)
        to[i] = gather_columns(p, line + i * p->column_step * image->channels, left, false, zero_point);
    ROLLED_FOR (int32_t i = inner_end; i < p->ring_columns; i++)
        to[i] = gather_columns(p, line, left + i * p->column_step, true, zero_point);
}

/* One row of the result, for one block of channels. */
typedef struct row_job {
    const u32x16 *rows[NPUC_MAX_DEPTHWISE_DOTS]; /* under the window */
    const u32x16 *weights;
    u32x16 offsets;
    destination to;
    size_t first_pixel;
} row_job;

/* Several pixels share each load of a weight. */
INLINE void convolve_pixels(const parameters *p, const row_job *job, size_t first, size_t count)
{
    const npuc_q8_axis *y = &p->image.y, *x = &p->image.x;
    size_t pixel_step = (size_t)(x->stride / p->column_step);
    size_t dot_step = (size_t)(npuc_q8_dot_depth(p->dot) * x->dilation / p->column_step);
    u32x16 sums[NPUC_MAX_TILE_ROWS];
    UNROLLED_FOR (size_t pixel = 0; pixel < count; pixel++)
        sums[pixel] = job->offsets;
    UNROLLED_FOR (int32_t i = 0; i < y->window; i++) {
        UNROLLED_FOR (int32_t j = 0; j < p->dots; j++) {
            forget_loads();
            u32x16 weights = load_operand(&job->weights[i * p->dots + j], p->dot);
            UNROLLED_FOR (size_t pixel = 0; pixel < count; pixel++) {
                u32x16 columns =
                    load_operand(&job->rows[i][(first + pixel) * pixel_step + j * dot_step], p->dot);
                sums[pixel] = pin(dot(sums[pixel], columns, weights, p->dot));
            }
        }
    }
    finish_pixels(&p->epilogue, &job->to, job->first_pixel + first, sums, count);
}

INLINE void convolve_patch(const parameters *p, void *const *args, u32x16 *ring, uint32_t block, size_t batch,
                           int32_t first_y, int32_t first_x)
{
    const npuc_q8_image *image = &p->image;
    const npuc_q8_axis *y = &image->y, *x = &image->x;
    const npuc_q8_channels *channels = (const npuc_q8_channels *)args[NPUC_CONV_CHANNELS] + block;
    const uint8_t *image_start = (const uint8_t *)args[NPUC_CONV_INPUT] +
                                 batch * y->input * x->input * image->channels + block * NPUC_LANES;
    uint8_t zero_point = (uint8_t)input_zero_point(image, args);
    row_job job;
    job.weights = (const u32x16 *)args[NPUC_CONV_WEIGHTS] + (size_t)block * y->window * p->dots;
    job.offsets = load_offsets(image, p->dot, args, channels);
    job.to = make_destination(&p->epilogue, args, channels, 0, (int32_t)block * NPUC_LANES, image->channels);

    int32_t height = lesser(p->patch_height, y->output - first_y), gathered = 0;
    size_t rest = (size_t)(p->patch_width % p->tile_width), whole = (size_t)p->patch_width - rest;
    ROLLED_FOR (int32_t row = 0; row < height; row++) {
        int32_t top = row * y->stride;
        ROLLED_FOR (gathered = greater(gathered, top); gathered < top + p->ring_rows; gathered++)
            gather_row(p, ring + (size_t)((uint32_t)gathered % (uint32_t)p->ring_rows) * p->ring_columns,
                       image_start, first_y * y->stride - y->pad_before + gathered,
                       first_x * x->stride - x->pad_before, zero_point);
        UNROLLED_FOR (int32_t i = 0; i < y->window; i++)
            job.rows[i] =
                ring + (size_t)((uint32_t)(top + i * y->dilation) % (uint32_t)p->ring_rows) * p->ring_columns;
        job.first_pixel = (batch * y->output + first_y + row) * x->output + first_x;
        ROLLED_FOR (size_t first = 0; first < whole; first += (size_t)p->tile_width)
            convolve_pixels(p, &job, first, (size_t)p->tile_width);
        if (rest > 0)
            convolve_pixels(p, &job, whole, rest);
    }
}

npuc_kernel npuc_kernel_depthwise_q8;

/* All patches are equally wide, so the last of a row may overlap the one before. They are one item. */
void npuc_kernel_depthwise_q8(const void *params, void *const *args, void *scratch, uint32_t begin,
                              uint32_t end)
{
    const parameters *p = params;
    uint32_t blocks = count_parts(p->image.channels, NPUC_LANES);
    uint32_t down = count_parts(p->image.y.output, p->patch_height);
    int32_t width = p->image.x.output;
    ROLLED_FOR (uint32_t item = begin; item < end; item++)
        ROLLED_FOR (int32_t x = 0; x < width; x += p->patch_width)
            convolve_patch(p, args, scratch, item % blocks, item / blocks / down,
                           (int32_t)(item / blocks % down) * p->patch_height,
                           width == p->patch_width ? 0 : lesser(x, width - p->patch_width));
}
