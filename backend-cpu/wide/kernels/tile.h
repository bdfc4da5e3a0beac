/* backend-cpu/wide/kernels/tile.h: the inner loop of the wide matrix products. Each sum takes its terms in
 * order, so the shape of a tile changes no bit. */
#ifndef NPUC_BACKEND_CPU_WIDE_KERNELS_TILE_H
#define NPUC_BACKEND_CPU_WIDE_KERNELS_TILE_H

#include "backend-cpu/kernels/tile.h"
#include "backend-cpu/wide/kernels/reals.h"

/* Integer sums are kept in the same bits. */
typedef f32x16 wide_row[NPUC_WIDE_MAX_TILE_VECTORS];

typedef struct wide_operands {
    const uint8_t *activations; /* for each row, four bytes for each step */
    ptrdiff_t row_bytes;
    const uint8_t *weights; /* for each step, the tile's vectors */

    /* Memory that is needed soon, of which each step prefetches `upcoming_step_bytes` more. */
    const uint8_t *upcoming;
    size_t upcoming_step_bytes;
} wide_operands;

INLINE size_t tile_first_row(const npuc_wide_tiling *tiling, uint32_t tile)
{
    if (tiling->tall_count == tiling->count)
        return (size_t)tile * tiling->rows;
    return (size_t)tile * (tiling->rows - 1) + lesser((int32_t)tile, tiling->tall_count);
}

INLINE bool is_tall_tile(const npuc_wide_tiling *tiling, uint32_t tile)
{
    return tiling->tall_count == tiling->count || tile < (uint32_t)tiling->tall_count;
}

/* The tiles and rows of one panel. */
typedef struct panel {
    uint32_t first_tile, end_tile;
    size_t first_row, rows;
} panel;

INLINE panel find_panel(const npuc_wide_tiling *tiling, uint32_t index)
{
    uint32_t first = index * tiling->panel_tiles,
             end = lesser((int32_t)first + tiling->panel_tiles, tiling->count);
    size_t first_row = tile_first_row(tiling, first);
    return (panel){first, end, first_row, tile_first_row(tiling, end) - first_row};
}

INLINE f32x16 add_products(int32_t arithmetic, f32x16 sums, f32x16 activations, f32x16 weights)
{
    if (arithmetic == NPUC_WIDE_INTEGERS)
        return BITS(f32x16, dot_words(BITS(u32x16, sums), BITS(u32x16, activations), BITS(u32x16, weights)));
    return arithmetic == NPUC_WIDE_FUSED ? multiply_add(activations, weights, sums)
                                         : activations * weights + sums;
}

INLINE void multiply_wide_tile(int32_t arithmetic, int32_t rows, int32_t vectors,
                               const wide_operands *operands, size_t steps, wide_row *sums)
{
    ROLLED_FOR (size_t step = 0; step < steps; step++) {
        if (operands->upcoming_step_bytes > 0)
            __builtin_prefetch(operands->upcoming + step * operands->upcoming_step_bytes, 0, 2);
        wide_row weights;
        UNROLLED_FOR (int32_t vector = 0; vector < vectors; vector++)
            weights[vector] = LOAD(f32x16, operands->weights + (step * vectors + vector) * sizeof(f32x16));
        UNROLLED_FOR (int32_t row = 0; row < rows; row++) {
            f32x16 activations =
                *(const float *)(operands->activations + row * operands->row_bytes + step * 4);
            UNROLLED_FOR (int32_t vector = 0; vector < vectors; vector++)
                sums[row][vector] = add_products(arithmetic, sums[row][vector], activations, weights[vector]);
        }
    }
}

#endif
