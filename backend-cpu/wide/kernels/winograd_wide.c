/* A 3x3 convolution of floats by Winograd's F(4x4, 3x3), which takes 36 products for 16 results in place of
 * 144.
 *
 * Rows and filters are polynomials, evaluated at 0, +-NEAR, +-FAR and infinity. Those points lose less
 * precision than the customary +-1 and +-2. Weights are transformed here, because stored they would take four
 * times the room, and longer to fetch than to compute. */
#include "backend-cpu/wide/kernels/formula.h"
#include "backend-cpu/wide/kernels/tile.h"

typedef npuc_winograd_wide_params parameters;

#define NEAR 0.625f
#define FAR 1.5f
#define NEAR2 (NEAR * NEAR)
#define FAR2 (FAR * FAR)

/* For each point, one over the product of its distances from the others. */
#define ZERO_WEIGHT (1 / (NEAR2 * FAR2))
#define NEAR_WEIGHT (1 / (2 * NEAR2 * (NEAR2 - FAR2)))
#define FAR_WEIGHT (1 / (2 * FAR2 * (FAR2 - NEAR2)))

enum {
    SPAN = NPUC_WIDE_SPAN,
    PATCH = NPUC_WIDE_PATCH,
    TAPS = 3
};

#define AT(base, index, stride_bytes) (*(f32x16 *)((uint8_t *)(base) + (index) * (size_t)(stride_bytes)))

/* Multiplies six values by the polynomials that vanish at all points but one. */
INLINE void transform_inputs(const f32x16 *d, void *to, size_t stride_bytes)
{
    AT(to, 0, stride_bytes) = multiply_add(NEAR2 * FAR2, d[0], multiply_add(-NEAR2 - FAR2, d[2], d[4]));
    AT(to, 5, stride_bytes) = multiply_add(NEAR2 * FAR2, d[1], multiply_add(-NEAR2 - FAR2, d[3], d[5]));
    f32x16 even = multiply_add(-FAR2, d[2], d[4]), odd = multiply_add(-FAR2, d[1], d[3]);
    AT(to, 1, stride_bytes) = multiply_add(NEAR, odd, even);
    AT(to, 2, stride_bytes) = multiply_add(-NEAR, odd, even);
    even = multiply_add(-NEAR2, d[2], d[4]), odd = multiply_add(-NEAR2, d[1], d[3]);
    AT(to, 3, stride_bytes) = multiply_add(FAR, odd, even);
    AT(to, 4, stride_bytes) = multiply_add(-FAR, odd, even);
}

INLINE float find_point(int32_t index)
{
    return (index <= 2 ? NEAR : FAR) * (index % 2 == 1 ? 1.0f : -1.0f);
}

INLINE f32x16 evaluate_filter(float point, const f32x16 *g)
{
    return multiply_add(point, g[1], multiply_add(point * point, g[2], g[0]));
}

INLINE void transform_sums(const void *m, size_t from_bytes, f32x16 *to, size_t to_stride)
{
    f32x16 near_sum = AT(m, 1, from_bytes) + AT(m, 2, from_bytes),
           far_sum = AT(m, 3, from_bytes) + AT(m, 4, from_bytes);
    f32x16 near_gap = AT(m, 1, from_bytes) - AT(m, 2, from_bytes),
           far_gap = AT(m, 3, from_bytes) - AT(m, 4, from_bytes);
    to[0] = multiply_add(NEAR_WEIGHT, near_sum,
                         multiply_add(FAR_WEIGHT, far_sum, ZERO_WEIGHT * AT(m, 0, from_bytes)));
    to[2 * to_stride] = multiply_add(NEAR2 * NEAR_WEIGHT, near_sum, FAR2 * FAR_WEIGHT * far_sum);
    to[to_stride] = multiply_add(NEAR * NEAR_WEIGHT, near_gap, FAR * FAR_WEIGHT * far_gap);
    to[3 * to_stride] = multiply_add(NEAR2 * NEAR * NEAR_WEIGHT, near_gap,
                                     multiply_add(FAR2 * FAR * FAR_WEIGHT, far_gap, AT(m, 5, from_bytes)));
}

typedef struct patch {
    uint32_t batch;
    int32_t top, left; /* in the result */
} patch;

INLINE patch find_patch(const parameters *p, uint32_t index)
{
    uint32_t across = count_parts(p->x.output, PATCH), down = count_parts(p->y.output, PATCH);
    return (patch){index / across / down, (int32_t)(index / across % down) * PATCH,
                   (int32_t)(index % across) * PATCH};
}

LATE void load_if(bool is_present, int32_t dtype, const uint8_t *from, f32x16 *out)
{
    *out = is_present ? load_reals(dtype, from, false) : 0;
}

/* 16 channels of one patch. */
INLINE void transform_patch(const parameters *p, const uint8_t *image, patch at, f32x16 *half_done,
                            uint8_t *to)
{
    ptrdiff_t pixel_bytes = p->inputs * (ptrdiff_t)dtype_bytes(p->input_dtype);
    int32_t top = at.top - p->y.pad_before, left = at.left - p->x.pad_before;
    ROLLED_FOR (int32_t i = 0; i < SPAN; i++) {
        const uint8_t *row = image + ((ptrdiff_t)(top + i) * p->x.input + left) * pixel_bytes;
        int32_t width = is_inside(top + i, p->y.input) ? p->x.input : 0;
        f32x16 d[SPAN];
        UNROLLED_FOR (int32_t j = 0; j < SPAN; j++)
            load_if(is_inside(left + j, width), p->input_dtype, row + j * pixel_bytes, &d[j]);
        transform_inputs(d, half_done + i, SPAN * sizeof(f32x16));
    }
    ROLLED_FOR (size_t j = 0; j < SPAN; j++)
        transform_inputs(half_done + j * SPAN, to + j * p->panel_point_bytes,
                         SPAN * (size_t)p->panel_point_bytes);
}

INLINE void transform_panel(const parameters *p, const uint8_t *input, uint8_t *scratch, const panel *rows)
{
    size_t element_bytes = dtype_bytes(p->input_dtype), chunk = (size_t)p->chunk_inputs;
    ROLLED_FOR (size_t row = 0; row < rows->rows; row++) {
        patch at = find_patch(p, (uint32_t)(rows->first_row + row));
        const uint8_t *image = input + (size_t)at.batch * p->y.input * p->x.input * p->inputs * element_bytes;
        ROLLED_FOR (size_t channel = 0; channel < (size_t)p->inputs; channel += NPUC_LANES)
            transform_patch(p, image + channel * element_bytes, at, (f32x16 *)scratch,
                            scratch + p->panel_at +
                                channel / chunk * NPUC_WIDE_POINTS * p->panel_point_bytes +
                                (row * chunk + channel % chunk) * sizeof(float));
    }
}

/* One row of points at a time, so that the results stay in the first level of cache until they are used. At 0
 * and infinity a column of the filter is worth its first or last tap. */
INLINE void transform_weights(const parameters *p, const uint8_t *from, int32_t inputs, bool is_one_tap,
                              float point, uint8_t *to)
{
    size_t vector_bytes = NPUC_LANES * dtype_bytes(p->weight_dtype);
    ROLLED_FOR (int32_t input = 0; input < inputs;
                input++, from += TAPS * TAPS * vector_bytes, to += sizeof(f32x16)) {
        f32x16 row[TAPS];
        UNROLLED_FOR (int32_t j = 0; j < TAPS; j++) {
            f32x16 column[TAPS];
            UNROLLED_FOR (int32_t i = 0; i < TAPS; i++)
                load_if(i == 0 || !is_one_tap, p->weight_dtype, from + (i * TAPS + j) * vector_bytes,
                        &column[i]);
            row[j] = is_one_tap ? column[0] : evaluate_filter(point, column);
        }
        AT(to, 0, p->weight_point_bytes) = row[0];
        UNROLLED_FOR (int32_t j = 1; j < SPAN - 1; j++)
            AT(to, j, p->weight_point_bytes) = evaluate_filter(find_point(j), row);
        AT(to, SPAN - 1, p->weight_point_bytes) = row[TAPS - 1];
    }
}

INLINE void multiply_rows(const wide_operands *operands, int32_t rows, int32_t steps, bool is_first,
                          f32x16 *totals)
{
    wide_row sums[NPUC_WIDE_MAX_TILE_ROWS];
    vacate_registers();
    UNROLLED_FOR (int32_t row = 0; row < rows; row++)
        sums[row][0] = 0;
    multiply_wide_tile(NPUC_WIDE_FUSED, rows, 1, operands, (size_t)steps, sums);
    if (!is_first)
        UNROLLED_FOR (int32_t row = 0; row < rows; row++)
            sums[row][0] += totals[row];
    UNROLLED_FOR (int32_t row = 0; row < rows; row++)
        totals[row] = sums[row][0];
}

INLINE void multiply_point(const parameters *p, wide_operands *operands, const panel *rows, int32_t steps,
                           bool is_first, f32x16 *totals)
{
    ROLLED_FOR (uint32_t tile = rows->first_tile; tile < rows->end_tile; tile++) {
        int32_t height = p->tiling.rows - !is_tall_tile(&p->tiling, tile);
        if (is_tall_tile(&p->tiling, tile))
            multiply_rows(operands, p->tiling.rows, steps, is_first, totals);
        else
            multiply_rows(operands, p->tiling.rows - 1, steps, is_first, totals);
        totals += height;
        operands->activations += height * operands->row_bytes;
        operands->upcoming += steps * operands->upcoming_step_bytes;
    }
}

INLINE void multiply_chunk(const parameters *p, const uint8_t *weights, int32_t first_input, uint8_t *scratch,
                           const panel *rows)
{
    int32_t steps =
        p->inputs % p->chunk_inputs == 0 ? p->chunk_inputs : lesser(p->chunk_inputs, p->inputs - first_input);
    int32_t filter_bytes = TAPS * TAPS * NPUC_LANES * (int32_t)dtype_bytes(p->weight_dtype);
    weights += (size_t)first_input * filter_bytes;
    const uint8_t *inputs = scratch + p->panel_at +
                            (size_t)(first_input / p->chunk_inputs) * NPUC_WIDE_POINTS * p->panel_point_bytes;
    wide_operands operands = {.row_bytes = p->chunk_inputs * (ptrdiff_t)sizeof(float),
                              .upcoming = weights + steps * filter_bytes,
                              .upcoming_step_bytes =
                                  count_parts(filter_bytes, NPUC_WIDE_POINTS * p->tiling.panel_tiles)};
    ROLLED_FOR (int32_t i = 0; i < SPAN; i++) {
        uint8_t *transformed = scratch + p->weights_at;
        if (i == 0 || i == SPAN - 1)
            transform_weights(p, weights + (i == 0 ? 0 : filter_bytes / TAPS * (TAPS - 1)), steps, true, 0,
                              transformed);
        else
            transform_weights(p, weights, steps, false, find_point(i), transformed);
        ROLLED_FOR (size_t j = 0; j < SPAN; j++) {
            size_t point = (size_t)i * SPAN + j;
            operands.activations = inputs + point * p->panel_point_bytes;
            operands.weights = transformed + j * p->weight_point_bytes;
            multiply_point(p, &operands, rows, steps, first_input == 0,
                           &AT(scratch + p->sums_at, point, p->sum_point_bytes));
        }
    }
}

INLINE void finish_patch(const parameters *p, position at, patch where, const f32x16 *sums, f32x16 *half_done)
{
    f32x16 *done = half_done + PATCH * SPAN;
    ROLLED_FOR (size_t j = 0; j < SPAN; j++)
        transform_sums(&AT(sums, j, p->sum_point_bytes), SPAN * (size_t)p->sum_point_bytes, half_done + j,
                       SPAN);
    int32_t height = lesser(PATCH, p->y.output - where.top), width = lesser(PATCH, p->x.output - where.left);
    ROLLED_FOR (int32_t i = 0; i < height; i++) {
        transform_sums(half_done + i * SPAN, sizeof(f32x16), done, 1);
        at.line = (where.batch * p->y.output + where.top + i) * p->x.output + where.left;
        ROLLED_FOR (int32_t j = 0; j < width; j++, at.line++)
            finish_sums(&p->formula, &at, done[j], at.column, (size_t)p->outputs);
    }
}

npuc_kernel npuc_kernel_winograd_wide;

void npuc_kernel_winograd_wide(const void *params, void *const *args, void *scratch, uint32_t begin,
                               uint32_t end)
{
    const parameters *p = params;
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        panel rows = find_panel(&p->tiling, item / (uint32_t)p->blocks);
        position at = {.args = args, .column = item % (uint32_t)p->blocks * NPUC_LANES};
        if (item == begin || at.column == 0)
            transform_panel(p, args[NPUC_WIDE_INPUT], scratch, &rows);

        const uint8_t *weights = (const uint8_t *)args[NPUC_WIDE_WEIGHTS] +
                                 at.column * p->inputs * TAPS * TAPS * dtype_bytes(p->weight_dtype);
        ROLLED_FOR (int32_t first = 0; first < p->inputs; first += p->chunk_inputs)
            multiply_chunk(p, weights, first, scratch, &rows);
        const f32x16 *sums = (const f32x16 *)((uint8_t *)scratch + p->sums_at);
        ROLLED_FOR (size_t row = 0; row < rows.rows; row++)
            finish_patch(p, at, find_patch(p, (uint32_t)(rows.first_row + row)), sums + row, scratch);
    }
}
