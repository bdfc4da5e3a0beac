/* Depthwise convolutions and pools of floats or 16-bit integers. Taps in the padding are left out, and the
 * others are taken in order. */
#include "backend-cpu/wide/kernels/formula.h"
#include "backend-cpu/wide/kernels/tile.h"

typedef npuc_window_wide_params parameters;

typedef struct taps {
    int32_t start;      /* the position of tap 0, which may lie in the padding */
    int32_t first, end; /* those that do not */
} taps;

INLINE taps clip_window(const npuc_q8_axis *axis, int32_t position)
{
    int32_t start = position * axis->stride - axis->pad_before;
    return (taps){
        start, (int32_t)count_parts(greater(-start, 0), axis->dilation),
        lesser(axis->window, (int32_t)count_parts(greater(axis->input - start, 0), axis->dilation))};
}

/* Integers are kept in the bits of floats. */
LATE void load_weights_of_tap(const parameters *p, const uint8_t *from, f32x16 *out_weights)
{
    if (p->arithmetic == NPUC_WIDE_INTEGERS)
        *out_weights = BITS(f32x16, load_integers(p->weight_dtype, from, false));
    else if (p->arithmetic < NPUC_WIDE_INTEGERS)
        *out_weights = load_reals(p->weight_dtype, from, false);
}

LATE void add_tap(const parameters *p, f32x16 *sums, const uint8_t *from, const f32x16 *weights)
{
    if (p->arithmetic == NPUC_WIDE_INTEGERS) {
        i32x16 centred = load_integers(p->input.dtype, from, false) - p->input.zero_point;
        *sums = BITS(f32x16, BITS(i32x16, *sums) + centred * BITS(i32x16, *weights));
        return;
    }
    f32x16 reals = load_source(&p->input, from);
    if (p->arithmetic == NPUC_WIDE_MAXIMUM)
        *sums = MAXIMUM(*sums, reals);
    else if (p->arithmetic == NPUC_WIDE_AVERAGE)
        *sums += reals;
    else
        *sums = add_products(p->arithmetic, *sums, reals, *weights);
}

/* 16 channels of neighbouring pixels, which have the same taps. */
INLINE void compute_pixels(const parameters *p, position at, const uint8_t *image, taps y, taps x,
                           int32_t pixels)
{
    ptrdiff_t element_bytes = (ptrdiff_t)dtype_bytes(p->input.dtype),
              pixel_bytes = p->channels * element_bytes;
    size_t weight_bytes = dtype_bytes(p->weight_dtype), tap_bytes = NPUC_LANES * weight_bytes;
    const uint8_t *weights =
        (const uint8_t *)at.args[NPUC_WIDE_WEIGHTS] + at.column * p->y.window * p->x.window * weight_bytes;
    f32x16 sums[NPUC_WIDE_MAX_TILE_ROWS];
    UNROLLED_FOR (int32_t pixel = 0; pixel < pixels; pixel++)
        sums[pixel] = p->arithmetic == NPUC_WIDE_MAXIMUM ? -INFINITE : 0;

    ROLLED_FOR (ptrdiff_t i = y.first; i < y.end; i++) {
        const uint8_t *row = image + ((y.start + i * p->y.dilation) * p->x.input + x.start) * pixel_bytes +
                             at.column * element_bytes;
        ROLLED_FOR (ptrdiff_t j = x.first; j < x.end; j++) {
            f32x16 tap;
            load_weights_of_tap(p, weights + (i * p->x.window + j) * tap_bytes, &tap);
            UNROLLED_FOR (int32_t pixel = 0; pixel < pixels; pixel++)
                add_tap(p, &sums[pixel], row + (j * p->x.dilation + pixel * p->x.stride) * pixel_bytes, &tap);
        }
    }
    UNROLLED_FOR (int32_t pixel = 0; pixel < pixels; pixel++, at.line++) {
        if (p->arithmetic == NPUC_WIDE_INTEGERS)
            sums[pixel] = CONVERT(f32x16, BITS(i32x16, sums[pixel]));
        else if (p->arithmetic == NPUC_WIDE_AVERAGE)
            sums[pixel] /= (float)((y.end - y.first) * (x.end - x.first));
        finish_sums(&p->formula, &at, sums[pixel], at.column, (size_t)p->channels);
    }
}

INLINE void compute_channels(const parameters *p, position at, const uint8_t *image, taps y, taps x,
                             int32_t pixels)
{
    ROLLED_FOR (at.column = 0; at.column < (size_t)p->channels; at.column += NPUC_LANES)
        compute_pixels(p, at, image, y, x, pixels);
}

npuc_kernel npuc_kernel_window_wide;

void npuc_kernel_window_wide(const void *params, void *const *args, void *scratch, uint32_t begin,
                             uint32_t end)
{
    (void)scratch;
    const parameters *p = params;
    size_t image_bytes = (size_t)p->y.input * p->x.input * p->channels * dtype_bytes(p->input.dtype);
    ROLLED_FOR (uint32_t row = begin; row < end; row++) {
        const uint8_t *image =
            (const uint8_t *)args[NPUC_WIDE_INPUT] + row / (uint32_t)p->y.output * image_bytes;
        taps y = clip_window(&p->y, (int32_t)(row % (uint32_t)p->y.output));
        ROLLED_FOR (int32_t column = 0; column < p->x.output;) {
            position at = {.args = args, .line = row * p->x.output};
            if (p->tile_pixels > 1 && column >= p->inner_first && column < p->inner_end) {
                column = lesser(column, p->inner_end - p->tile_pixels); /* The last tile overlaps. */
                at.line += column;
                taps x = {column * p->x.stride - p->x.pad_before, 0, p->x.window};
                compute_channels(p, at, image, y, x, p->tile_pixels);
                column += p->tile_pixels;
            } else {
                at.line += column;
                compute_channels(p, at, image, y, clip_window(&p->x, column++), 1);
            }
        }
    }
}
