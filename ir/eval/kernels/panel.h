/* ir/eval/kernels/panel.h: the matrix product inside conv and matmul. Freestanding.
 *
 * A panel is up to NPUC_PANEL_DEPTH vectors, gathered from one operand; each row of the other multiplies it.
 * Every lane is a different result, so vectors of any hardware width add in the same order. Summing panel by
 * panel also keeps the rounding error of a deep product near that of a shallow one. */
#ifndef NPUC_IR_EVAL_KERNELS_PANEL_H
#define NPUC_IR_EVAL_KERNELS_PANEL_H

#include "ir/eval/kernels/element.h"

/* The bits of a float32 or of an int32, which wraps. */
typedef uint32_t npuc_word __attribute__((may_alias));
typedef uint32_t npuc_words __attribute__((vector_size(4 * NPUC_PANEL_LANES), may_alias));
typedef float npuc_floats __attribute__((vector_size(4 * NPUC_PANEL_LANES), may_alias));

/* As many rows at once as the registers have room for. */
#if defined(__AVX512F__)
#define NPUC_PANEL_ROWS 8
#elif defined(__AVX__) || defined(__aarch64__)
#define NPUC_PANEL_ROWS 4
#elif defined(__SSE2__)
#define NPUC_PANEL_ROWS 2
#else
#define NPUC_PANEL_ROWS 1
#endif

/* Element (row, lane) lies at `row * row_stride + lane * lane_stride`. */
typedef struct npuc_tile {
    npuc_word *data;
    size_t rows, lanes, row_stride, lane_stride;
} npuc_tile;

/* Sets a tile to a bias with the given strides, or to 0 if `bias` is NULL. */
NPUC_INLINE void npuc_tile_start(npuc_tile tile, const npuc_word *bias, size_t row_stride, size_t lane_stride)
{
    for (size_t row = 0; row < tile.rows; row++)
        for (size_t lane = 0; lane < tile.lanes; lane++)
            tile.data[row * tile.row_stride + lane * tile.lane_stride] =
                bias == NULL ? 0 : bias[row * row_stride + lane * lane_stride];
}

NPUC_INLINE void npuc_tile_add(bool is_float, npuc_tile tile, size_t row, const npuc_word *sums)
{
    for (size_t lane = 0; lane < tile.lanes; lane++) {
        npuc_word *at = &tile.data[row * tile.row_stride + lane * tile.lane_stride];
        *at = is_float ? npuc_float_bits(npuc_float_from_bits(*at) + npuc_float_from_bits(sums[lane]))
                       : *at + sums[lane];
    }
}

NPUC_INLINE void npuc_panel_rows(bool is_float, npuc_tile tile, size_t first, size_t count,
                                 const npuc_word *matrix, size_t matrix_stride, const npuc_words *panel,
                                 size_t depth)
{
    npuc_words sums[NPUC_PANEL_ROWS];
#pragma GCC unroll 8
    for (size_t row = 0; row < count; row++)
        sums[row] = (npuc_words){0};
    for (size_t k = 0; k < depth; k++) {
#pragma GCC unroll 8
        for (size_t row = 0; row < count; row++) {
            uint32_t factor = matrix[(first + row) * matrix_stride + k];
            if (is_float)
                sums[row] = (npuc_words)((npuc_floats)sums[row] +
                                         (npuc_floats)panel[k] * npuc_float_from_bits(factor));
            else
                sums[row] += panel[k] * factor;
        }
    }
#pragma GCC unroll 8
    for (size_t row = 0; row < count; row++) {
        npuc_words stored = sums[row]; /* Indexing `sums` by lane would keep it out of registers. */
        npuc_tile_add(is_float, tile, first + row, (const npuc_word *)&stored);
    }
}

/* tile += matrix[tile.rows, depth] * panel[depth] */
NPUC_INLINE void npuc_panel_multiply(bool is_float, npuc_tile tile, const npuc_word *matrix,
                                     size_t matrix_stride, const npuc_words *panel, size_t depth)
{
    size_t row = 0;
    for (; is_float && row + NPUC_PANEL_ROWS <= tile.rows; row += NPUC_PANEL_ROWS)
        npuc_panel_rows(true, tile, row, NPUC_PANEL_ROWS, matrix, matrix_stride, panel, depth);
    for (; row < tile.rows; row++)
        npuc_panel_rows(is_float, tile, row, 1, matrix, matrix_stride, panel, depth);
}

#endif
