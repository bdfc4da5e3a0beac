/* backend-cpu/wide/kernels/gather.h: brings the operands of gemm_wide.c into the form that a tile takes:
 * float32, or int16 for integers. Padding is gathered too, which leaves no edges for the inner loop. */
#ifndef NPUC_BACKEND_CPU_WIDE_KERNELS_GATHER_H
#define NPUC_BACKEND_CPU_WIDE_KERNELS_GATHER_H

#include "backend-cpu/wide/kernels/tile.h"

typedef npuc_gemm_wide_params parameters;

INLINE size_t gathered_bytes(const parameters *p)
{
    return p->arithmetic == NPUC_WIDE_INTEGERS ? sizeof(int16_t) : sizeof(float);
}

/* Integers keep their zero point, but uint16 is lowered by 32768. */
LATE void gather_vector(const parameters *p, uint8_t *to, const uint8_t *from, bool is_padding)
{
    const npuc_wide_source *input = &p->input;
    if (p->arithmetic != NPUC_WIDE_INTEGERS) {
        STORE(f32x16, to, is_padding ? 0 : load_source(input, from));
        return;
    }
    i32x16 integers = is_padding ? input->zero_point : load_integers(input->dtype, from, false);
    STORE(halves16, to, CONVERT(halves16, integers) ^ (uint16_t)(input->dtype == NPUC_U16 ? 0x8000 : 0));
}

/* May write up to a vector too many, which the next run overwrites. */
INLINE void gather_run(const parameters *p, uint8_t *to, const uint8_t *from, bool is_padding, int32_t count)
{
    for (size_t i = 0; i < (size_t)count; i += NPUC_LANES)
        gather_vector(p, to + i * gathered_bytes(p), from + i * dtype_bytes(p->input.dtype), is_padding);
}

INLINE const uint8_t *find_pixel(const parameters *p, const uint8_t *image, int32_t row, int32_t column)
{
    return image +
           ((ptrdiff_t)row * p->x.input + column) * p->pixel_stride * (ptrdiff_t)dtype_bytes(p->input.dtype);
}

INLINE void gather_window(const parameters *p, uint8_t *to, const uint8_t *image, int32_t top, int32_t left)
{
    const npuc_q8_axis *y = &p->y, *x = &p->x;
    bool rows_are_runs =
        p->pixel_stride == p->inputs && x->dilation == 1 && left >= 0 && left + x->window <= x->input;
    size_t tap_bytes = p->inputs * gathered_bytes(p);
    if (rows_are_runs && top >= 0 && top + (y->window - 1) * y->dilation < y->input) {
        for (int32_t i = 0; i < y->window; i++, to += x->window * tap_bytes)
            gather_run(p, to, find_pixel(p, image, top + i * y->dilation, left), false,
                       x->window * p->inputs);
        return;
    }
    ROLLED_FOR (int32_t i = 0; i < y->window; i++) {
        ROLLED_FOR (int32_t j = 0; j < x->window; j++, to += tap_bytes) {
            int32_t row = top + i * y->dilation, column = left + j * x->dilation;
            if (is_inside(row, y->input) && is_inside(column, x->input))
                gather_run(p, to, find_pixel(p, image, row, column), false, p->inputs);
            else
                gather_run(p, to, image, true, p->inputs);
        }
    }
}

/* One row of the result at a time, which spares each pixel the divisions. */
INLINE void gather_windows(const parameters *p, uint8_t *to, const uint8_t *input, uint32_t pixel,
                           uint32_t end)
{
    const npuc_q8_axis *y = &p->y, *x = &p->x;
    while (pixel < end) {
        uint32_t row = pixel / (uint32_t)x->output, column = pixel % (uint32_t)x->output;
        const uint8_t *image = find_pixel(p, input, (int32_t)(row / (uint32_t)y->output) * y->input, 0);
        int32_t top = (int32_t)(row % (uint32_t)y->output) * y->stride - y->pad_before;
        ROLLED_FOR (; pixel < end && column < (uint32_t)x->output; pixel++, column++, to += p->row_bytes)
            gather_window(p, to, image, top, (int32_t)column * x->stride - x->pad_before);
    }
}

INLINE const uint8_t *find_row(const parameters *p, const uint8_t *input, size_t row)
{
    return input + map_index(&p->input_rows, (uint32_t)row) * (ptrdiff_t)dtype_bytes(p->input.dtype);
}

INLINE void gather_panel(const parameters *p, uint8_t *to, const uint8_t *input, const panel *rows)
{
    if (p->has_windows)
        gather_windows(p, to, input, (uint32_t)rows->first_row, (uint32_t)(rows->first_row + rows->rows));
    else
        ROLLED_FOR (size_t row = 0; row < rows->rows; row++)
            gather_run(p, to + row * p->row_bytes, find_row(p, input, rows->first_row + row), false,
                       p->inputs);
}

/* Lanes past the last column become 0, because what lies there could be subnormal, which is slow. */
LATE void stage_vector(const parameters *p, f32x16 *to, const uint8_t *from, int32_t columns_left)
{
    if (p->arithmetic == NPUC_WIDE_INTEGERS)
        STORE(i16x32, to, CONVERT(i16x32, LOAD(i8x32, from)));
    else if (p->outputs % NPUC_LANES == 0)
        *to = load_source(&p->weights, from);
    else
        *to = LANE_NUMBERS < columns_left ? load_source(&p->weights, from) : 0;
}

INLINE void stage_weights(const parameters *p, f32x16 *to, const uint8_t *from, int32_t first_column)
{
    ptrdiff_t element_bytes = (ptrdiff_t)dtype_bytes(p->weights.dtype);
    ptrdiff_t vector_bytes = (ptrdiff_t)(sizeof(f32x16) / gathered_bytes(p)) * element_bytes;
    ROLLED_FOR (int32_t step = 0; step < p->steps; step++, from += p->weight_step_stride * element_bytes) {
        UNROLLED_FOR (int32_t vector = 0; vector < p->tiling.vectors; vector++) {
            int32_t columns_left = p->outputs - first_column - vector * NPUC_LANES;
            stage_vector(p, to++, vector == 0 || columns_left > 0 ? from + vector * vector_bytes : from,
                         columns_left);
        }
    }
}

#endif
