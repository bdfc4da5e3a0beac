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
        ROLLED_FOR (size_t i = 0; i < (size_t)count; i += sizeof(u8x64))
            STORE(u8x64, to + i, (is_padding ? zero : LOAD(u8x64, from + i)) ^ flip);
    } else {
        ROLLED_FOR (size_t i = 0; i < (size_t)count; i += sizeof(u8x16))
            STORE(i16x16, to + 2 * i,
                  widen_to_words(is_padding ? zero : LOAD(u8x16, from + i), input->is_signed));
    }
}

INLINE void gather_window_row(const parameters *p, uint8_t *to, const uint8_t *line, int32_t left)
{
    const npuc_q8_image *image = &p->image;
    const npuc_q8_axis *x = &image->x;
    int32_t channels = image->channels / p->groups;
    bool is_one_run = p->groups == 1 && x->dilation == 1;
    if (is_one_run && left >= 0 && left <= x->input - x->window) {
        gather_run(p, to, line + (size_t)left * channels, false, x->window * channels);
        return;
    }
    ROLLED_FOR (int32_t tap = 0; tap < x->window; tap++) {
        int32_t column = left + tap * x->dilation;
        uint8_t *run = to + (size_t)tap * channels * element_bytes(p);
        if (is_inside(column, x->input))
            gather_run(p, run, line + (size_t)column * image->channels, false, channels);
        else
            gather_run(p, run, line, true, channels);
    }
}

INLINE void gather_window(const parameters *p, uint8_t *to, const uint8_t *input, uint32_t pixel)
{
    const npuc_q8_image *image = &p->image;
    const npuc_q8_axis *y = &image->y, *x = &image->x;
    uint32_t result_row = pixel / (uint32_t)x->output, batch = result_row / (uint32_t)y->output;
    int32_t left = (int32_t)(pixel % (uint32_t)x->output) * x->stride - x->pad_before;
    int32_t top = (int32_t)(result_row % (uint32_t)y->output) * y->stride - y->pad_before;
    int32_t row_elements = x->window * (image->channels / p->groups);

    ROLLED_FOR (int32_t tap = 0; tap < y->window; tap++) {
        int32_t row = top + tap * y->dilation;
        uint8_t *run = to + (size_t)tap * row_elements * element_bytes(p);
        if (is_inside(row, y->input))
            gather_window_row(p, run, input + ((size_t)batch * y->input + row) * x->input * image->channels,
                              left);
        else
            gather_run(p, run, input, true, row_elements);
    }
}

INLINE bool is_pointwise(const npuc_q8_axis *axis)
{
    return axis->window == 1 && axis->stride == 1 && axis->output == axis->input;
}

INLINE void gather_panel(const parameters *p, uint8_t *panel, const uint8_t *input, uint32_t first_pixel,
                         uint32_t rows)
{
    const npuc_q8_image *image = &p->image;
    ROLLED_FOR (uint32_t row = 0; row < rows; row++) {
        uint8_t *to = panel + (size_t)row * p->row_bytes;
        if (is_pointwise(&image->y) && is_pointwise(&image->x))
            gather_run(p, to, input + (size_t)(first_pixel + row) * image->channels, false,
                       image->channels / p->groups);
        else
            gather_window(p, to, input, first_pixel + row);
    }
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
                              .upcoming_step_bytes = p->prefetches ? (step_bytes + tiles - 1) / tiles : 0};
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

/* Rows past the last pixel hold whatever the scratch memory did. They are computed, and dropped. */
INLINE void multiply_block(const parameters *p, void *const *args, uint8_t *scratch, uint32_t group,
                           uint32_t block, uint32_t first_pixel, uint32_t rows)
{
    const npuc_q8_tile *tile = &p->tile;
    size_t first_vector = ((size_t)group * p->blocks + block) * tile->vectors;
    const npuc_q8_channels *channels = (const npuc_q8_channels *)args[NPUC_CONV_CHANNELS] + first_vector;
    const uint8_t *weights =
        (const uint8_t *)args[NPUC_CONV_WEIGHTS] + first_vector * p->steps * NPUC_LANES * tile->depth;
    int32_t total = p->epilogue.channels / p->groups;
    tile_operands operands = prepare_block(p, weights, channels, scratch);
    u32x16 *sums = (u32x16 *)scratch;

    ROLLED_FOR (uint32_t row = 0; row < rows; row += (uint32_t)tile->rows) {
        operands.activations = scratch + p->panel_at + (size_t)row * p->row_bytes;
        multiply_tile(tile, &operands, (const uint8_t *)channels->offsets, 0, sizeof *channels, sums);
        operands.upcoming += p->steps * operands.upcoming_step_bytes;

        size_t count = (size_t)lesser(tile->rows, (int32_t)(rows - row));
        ROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++) {
            int32_t first = ((int32_t)block * tile->vectors + vector) * NPUC_LANES;
            if (tile->vectors > 1 && first >= total)
                break;
            destination to = make_destination(args, &channels[vector], (int32_t)group * total, first, total);
            ROLLED_FOR (size_t i = 0; i < count; i++)
                finish_pixel(&p->epilogue, &to, first_pixel + row + i, sums[i * tile->vectors + vector]);
        }
    }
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
            gather_panel(p, (uint8_t *)scratch + p->panel_at, input + group * (p->image.channels / p->groups),
                         first_pixel, rows);
        }
        multiply_block(p, args, scratch, group, block, first_pixel, rows);
    }
}
