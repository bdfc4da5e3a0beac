/* Batched matrix products: a times panels of the columns of b. */
#include "ir/eval/kernels/combine.h"
#include "ir/eval/kernels/panel.h"
#include "ir/eval/kernels/walk.h"

enum {
    LANES = NPUC_PANEL_LANES
};

/* One item: `lanes` columns from `column` on, and where they start in each tensor. */
typedef struct strip {
    size_t column, lanes;
    size_t a, b, result;
    size_t b_row_stride, b_column_stride;
} strip;

NPUC_INLINE strip find_strip(const npuc_matmul_params *p, uint32_t item)
{
    uint32_t strips = (p->columns + LANES - 1) / LANES, batch = item / strips, column = item % strips * LANES;
    size_t column_stride = p->transpose_b ? p->depth : 1;
    return (strip){
        .column = column,
        .lanes = npuc_min_u32(p->columns - column, LANES),
        .a = npuc_walk_rows(&p->batches, 0, batch).start,
        .b = npuc_walk_rows(&p->batches, 1, batch).start + column * column_stride,
        .result = (size_t)batch * p->rows * p->columns + column,
        .b_row_stride = p->transpose_b ? 1 : p->columns,
        .b_column_stride = column_stride,
    };
}

NPUC_INLINE void gather_panel(npuc_word *restrict panel, const npuc_word *restrict b, strip s, size_t depth)
{
    if (s.b_column_stride != 1) { /* Read b in its own order. */
        for (size_t lane = 0; lane < LANES; lane++)
            for (size_t k = 0; k < depth; k++)
                panel[k * LANES + lane] = lane < s.lanes ? b[lane * s.b_column_stride + k] : 0;
        return;
    }
    for (size_t k = 0; k < depth; k++) {
        if (s.lanes == LANES) {
            npuc_move_run(sizeof *b, panel, k * LANES, b, k * s.b_row_stride, LANES);
            continue;
        }
        for (size_t lane = 0; lane < LANES; lane++)
            panel[k * LANES + lane] = lane < s.lanes ? b[k * s.b_row_stride + lane] : 0;
    }
}

NPUC_INLINE void multiply_words(const npuc_matmul_params *p, void *const *args, void *scratch, strip s)
{
    npuc_tile tile = {(npuc_word *)args[p->has_bias ? 3 : 2] + s.result, p->rows, s.lanes, p->columns, 1};
    npuc_tile_start(tile, p->has_bias ? (const npuc_word *)args[2] + s.column : NULL, 0, 1);
    for (uint32_t k = 0; k < p->depth; k += NPUC_PANEL_DEPTH) {
        uint32_t part = npuc_min_u32(p->depth - k, NPUC_PANEL_DEPTH);
        gather_panel(scratch, (const npuc_word *)args[1] + s.b + k * s.b_row_stride, s, part);
        npuc_panel_multiply(p->dtype == NPUC_F32, tile, (const npuc_word *)args[0] + s.a + k, p->depth,
                            scratch, part);
    }
}

/* The 64-bit types are too rare to deserve more than the definition. */
NPUC_INLINE void multiply_wide(const npuc_matmul_params *p, void *const *args, strip s, size_t row,
                               size_t lane)
{
    int32_t dtype = p->dtype == NPUC_F64 ? NPUC_F64 : NPUC_I64;
    union {
        int64_t integer;
        double real;
    } sum = {0}, product;
    if (p->has_bias)
        npuc_move(sizeof sum, &sum, 0, args[2], s.column + lane);
    for (size_t k = 0; k < p->depth; k++) {
        npuc_combine(NPUC_BINARY_MUL, dtype, &product, 0, args[0], s.a + row * p->depth + k, args[1],
                     s.b + k * s.b_row_stride + lane * s.b_column_stride);
        npuc_combine(NPUC_BINARY_ADD, dtype, &sum, 0, &sum, 0, &product, 0);
    }
    npuc_move(sizeof sum, args[p->has_bias ? 3 : 2], s.result + row * p->columns + lane, &sum, 0);
}

void npuc_kernel_matmul(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_matmul_params *p = params;
    for (uint32_t item = begin; item < end; item++) {
        strip s = find_strip(p, item);
        if (npuc_width_bits(p->dtype) == 32) {
            multiply_words(p, args, scratch, s);
            continue;
        }
        for (size_t row = 0; row < p->rows; row++)
            for (size_t lane = 0; lane < s.lanes; lane++)
                multiply_wide(p, args, s, row, lane);
    }
}
