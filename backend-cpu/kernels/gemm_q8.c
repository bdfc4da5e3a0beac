/* Any 8-bit convolution or product with a constant matrix, as a matrix product.
 *
 * The windows of a few dozen pixels are gathered into the rows of a panel, padding included, which leaves no
 * edges for the inner loop. The panel stays in the cache while each block of output channels is computed. */
#include "backend-cpu/kernels/epilogue.h"
#include "backend-cpu/kernels/tile.h"

typedef npuc_gemm_q8_params parameters;

INLINE size_t element_bytes(const parameters *p)
{
    return sizeof(lane) / (size_t)p->tile.depth;
}

/* Copies `count` elements, or with `is_padding` writes zero points. It may write up to a vector too many,
 * which the next run overwrites. */
INLINE void gather_run(const parameters *p, uint8_t *to, const uint8_t *from, bool is_padding, int32_t count)
{
    const npuc_q8 *input = &p->image.input;
    uint8_t zero = (uint8_t)input->zero_point;
    if (p->tile.depth == NPUC_DEPTH_BYTES) {
        uint8_t flip = input->is_signed ? 0x80 : 0;
        for (size_t i = 0; i < (size_t)count; i += sizeof(u8x64))
            STORE(u8x64, to + i, (is_padding ? zero : LOAD(u8x64, from + i)) ^ flip);
    } else {
        for (size_t i = 0; i < (size_t)count; i += sizeof(u8x16))
            STORE(i16x16, to + 2 * i,
                  widen_to_words(is_padding ? zero : LOAD(u8x16, from + i), input->is_signed));
    }
}

/* Tap by tap, for a window that may reach into the padding. */
INLINE void gather_taps(const parameters *p, uint8_t *to, const uint8_t *image_start, int32_t top,
                        int32_t left)
{
    const npuc_q8_axis *y = &p->image.y, *x = &p->image.x;
    int32_t channels = p->image.channels / p->groups;
    ROLLED_FOR (int32_t i = 0; i < y->window; i++) {
        ROLLED_FOR (int32_t j = 0; j < x->window; j++) {
            int32_t row = top + i * y->dilation, column = left + j * x->dilation;
            if (is_inside(row, y->input) && is_inside(column, x->input))
                gather_run(p, to, image_start + ((size_t)row * x->input + column) * p->image.channels, false,
                           channels);
            else
                gather_run(p, to, image_start, true, channels);
            to += channels * element_bytes(p);
        }
    }
}

INLINE bool misses_padding(const npuc_q8_axis *axis, int32_t first)
{
    return is_inside(first, greater(axis->input - (axis->window - 1) * axis->dilation, 0));
}

INLINE void gather_window(const parameters *p, uint8_t *to, const uint8_t *image_start, int32_t top,
                          int32_t left)
{
    const npuc_q8_axis *y = &p->image.y, *x = &p->image.x;
    if (p->groups > 1 || x->dilation > 1 || !misses_padding(y, top) || !misses_padding(x, left)) {
        gather_taps(p, to, image_start, top, left);
        return;
    }
    /* Each row of the window is one run. */
    int32_t count = x->window * p->image.channels;
    const uint8_t *corner = image_start + ((size_t)top * x->input + left) * p->image.channels;
    for (size_t i = 0; i < (size_t)y->window; i++)
        gather_run(p, to + i * count * element_bytes(p),
                   corner + i * y->dilation * x->input * p->image.channels, false, count);
}

/* One row of the result at a time, which spares each pixel the divisions. */
INLINE void gather_windows(const parameters *p, uint8_t *panel, const uint8_t *input, uint32_t pixel,
                           uint32_t end)
{
    const npuc_q8_axis *y = &p->image.y, *x = &p->image.x;
    while (pixel < end) {
        uint32_t row = pixel / (uint32_t)x->output, column = pixel % (uint32_t)x->output;
        const uint8_t *image_start =
            input + (size_t)(row / (uint32_t)y->output) * y->input * x->input * p->image.channels;
        int32_t top = (int32_t)(row % (uint32_t)y->output) * y->stride - y->pad_before;
        ROLLED_FOR (; pixel < end && column < (uint32_t)x->output; pixel++, column++, panel += p->row_bytes)
            gather_window(p, panel, image_start, top, (int32_t)column * x->stride - x->pad_before);
    }
}

INLINE bool is_pointwise(const npuc_q8_axis *axis)
{
    return axis->window == 1 && axis->stride == 1 && axis->output == axis->input;
}

INLINE void prepare_panel(const parameters *p, uint8_t *scratch, const uint8_t *input, uint32_t first_pixel,
                          uint32_t rows)
{
    const npuc_q8_image *image = &p->image;
    uint8_t *panel = scratch + p->panel_at;
    int32_t channels = image->channels / p->groups;
    if (is_pointwise(&image->y) && is_pointwise(&image->x))
        ROLLED_FOR (size_t row = 0; row < rows; row++)
            gather_run(p, panel + row * p->row_bytes, input + (first_pixel + row) * image->channels, false,
                       channels);
    else
        gather_windows(p, panel, input, first_pixel, first_pixel + rows);

    if (p->tile.is_crossed)
        ROLLED_FOR (size_t row = 0; row < rows; row++)
            ((uint32_t *)(scratch + p->row_terms_at))[row] =
                settle_crossed_row(panel + row * p->row_bytes, channels * image->y.window * image->x.window);
}

INLINE tile_operands prepare_block(const parameters *p, const uint8_t *weights,
                                   const npuc_q8_channels *channels, uint8_t *scratch)
{
    size_t vectors = (size_t)p->tile.vectors, step_bytes = vectors * NPUC_LANES * p->tile.depth;
    size_t tiles = (size_t)(p->panel_rows / p->tile.rows);
    tile_operands operands = {.row_bytes = (size_t)p->row_bytes,
                              .weights = weights,
                              .steps = p->steps,
                              .widens_weights = p->tile.depth == NPUC_DEPTH_WORDS && !p->widens_ahead,
                              .upcoming = weights + p->steps * step_bytes,
                              .upcoming_step_bytes =
                                  p->prefetches_weights ? (step_bytes + tiles - 1) / tiles : 0};
    UNROLLED_FOR (size_t vector = 0; vector < vectors; vector++)
        if (p->has_weight_zero_points)
            operands.weight_zero_points[vector] = LOAD(i16x32, channels[vector].weight_zero_points);

    if (p->widens_ahead) {
        i16x32 *widened = (i16x32 *)(scratch + p->weights_at);
        ROLLED_FOR (size_t i = 0; i < p->steps * vectors; i += vectors)
            UNROLLED_FOR (size_t vector = 0; vector < vectors; vector++)
                widened[i + vector] = widen_weights(weights + (i + vector) * sizeof(i8x32),
                                                    operands.weight_zero_points[vector]);
        operands.weights = (const uint8_t *)widened;
    }
    return operands;
}

/* One block of output channels, for the pixels of one panel. */
typedef struct block_job {
    void *const *args;
    uint8_t *scratch;
    const npuc_q8_channels *channels;
    int32_t group_channel, first_channel; /* where the group starts, and the block within it */
    uint32_t first_pixel;
    tile_operands operands;
} block_job;

/* A pixel is a cache line or more from the next, which is too far apart for the hardware to foresee. */
INLINE void prefetch_residual(const parameters *p, const block_job *job, size_t first_pixel, int32_t pixels)
{
    UNROLLED_FOR (int32_t i = 0; i < pixels; i++) {
        size_t at = (first_pixel + i) * p->epilogue.channels + job->group_channel + job->first_channel;
        __builtin_prefetch((const uint8_t *)job->args[NPUC_CONV_RESIDUAL] + at);
        __builtin_prefetch((const uint8_t *)job->args[NPUC_CONV_RESULT] + at);
    }
}

/* Leaves the sums at the start of the scratch memory. */
INLINE void compute_tile(const parameters *p, block_job *job, const npuc_q8_tile *tile, size_t first_row)
{
    const uint32_t *row_terms = (const uint32_t *)(job->scratch + p->row_terms_at) + first_row;
    tile_row sums[NPUC_MAX_TILE_ROWS];
    vacate_registers();
    UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++)
        UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
            sums[row][vector] =
                LOAD(u32x16, job->channels[vector].offsets) - (tile->is_crossed ? row_terms[row] : 0);

    if (p->prefetches_residual)
        prefetch_residual(p, job, job->first_pixel + first_row, tile->rows);
    job->operands.activations = job->scratch + p->panel_at + first_row * p->row_bytes;
    multiply_tile(tile, &job->operands, sums);
    job->operands.upcoming += p->steps * job->operands.upcoming_step_bytes;

    UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++)
        UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
            ((u32x16 *)job->scratch)[(first_row + row) * tile->vectors + vector] = sums[row][vector];
}

/* After all the tiles: one long loop hides the latency of these operations, and short ones do not. */
INLINE void finish_block(const parameters *p, const block_job *job, size_t rows)
{
    int32_t total = p->epilogue.channels / p->groups;
    const u32x16 *sums = (const u32x16 *)job->scratch;
    for (int32_t vector = 0; vector < p->tile.vectors; vector++) {
        int32_t first = job->first_channel + vector * NPUC_LANES;
        if (vector > 0 && first >= total)
            break;
        destination to =
            make_destination(job->args, &job->channels[vector], job->group_channel, first, total);
        ROLLED_FOR (size_t row = 0; row < rows; row++)
            finish_pixel(&p->epilogue, &to, job->first_pixel + row, sums[row * p->tile.vectors + vector]);
    }
}

/* A tile may reach past the last pixel. Those rows hold whatever the scratch memory did, and are dropped. */
INLINE void multiply_block(const parameters *p, void *const *args, uint8_t *scratch, uint32_t group,
                           uint32_t block, uint32_t first_pixel, uint32_t rows)
{
    size_t first_vector = ((size_t)group * p->blocks + block) * p->tile.vectors;
    const npuc_q8_channels *channels = (const npuc_q8_channels *)args[NPUC_CONV_CHANNELS] + first_vector;
    const uint8_t *weights =
        (const uint8_t *)args[NPUC_CONV_WEIGHTS] + first_vector * p->steps * NPUC_LANES * p->tile.depth;
    block_job job = {.args = args,
                     .scratch = scratch,
                     .channels = channels,
                     .group_channel = (int32_t)group * (p->epilogue.channels / p->groups),
                     .first_channel = (int32_t)block * p->tile.vectors * NPUC_LANES,
                     .first_pixel = first_pixel,
                     .operands = prepare_block(p, weights, channels, scratch)};
    npuc_q8_tile last_tile = p->tile;
    last_tile.rows = p->last_tile_rows;

    ROLLED_FOR (size_t row = 0; row < rows; row += (size_t)p->tile.rows) {
        if (last_tile.rows > 0 && rows - row == (size_t)last_tile.rows)
            compute_tile(p, &job, &last_tile, row);
        else
            compute_tile(p, &job, &p->tile, row);
    }
    finish_block(p, &job, rows);
}

npuc_kernel npuc_kernel_gemm_q8;

void npuc_kernel_gemm_q8(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const parameters *p = params;
    int32_t pixels = p->image.batches * p->image.y.output * p->image.x.output;
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        uint32_t block = item % (uint32_t)p->blocks, panel = item / (uint32_t)p->blocks;
        uint32_t group = panel % (uint32_t)p->groups;
        uint32_t first_pixel = panel / (uint32_t)p->groups * (uint32_t)p->panel_rows;
        uint32_t rows = (uint32_t)lesser(p->panel_rows, pixels - (int32_t)first_pixel);
        if (item == begin || block == 0) {
            const uint8_t *input = args[NPUC_CONV_INPUT];
            prepare_panel(p, scratch, input + group * (p->image.channels / p->groups), first_pixel, rows);
        }
        multiply_block(p, args, scratch, group, block, first_pixel, rows);
    }
}
