/* backend-cpu/kernels/tile.h: the inner loop of every matrix product. */
#ifndef NPUC_BACKEND_CPU_KERNELS_TILE_H
#define NPUC_BACKEND_CPU_KERNELS_TILE_H

#include "backend-cpu/kernels/vector.h"

typedef uint32_t __attribute__((aligned(1), may_alias)) lane;

typedef struct tile_operands {
    const uint8_t *activations; /* for each row, one lane for each step */
    size_t row_bytes;
    const uint8_t *weights; /* for each step, the tile's vectors */
    int32_t steps;

    /* If set, the weights are int8 and half as long, and become int16 as they are read. */
    bool widens_weights;
    i16x32 weight_zero_points[NPUC_MAX_TILE_VECTORS];

    /* Memory that is needed soon, of which each step prefetches `upcoming_step_bytes` more. */
    const uint8_t *upcoming;
    size_t upcoming_step_bytes;
} tile_operands;

typedef struct tile_sums {
    u32x16 at[NPUC_MAX_TILE_ROWS][NPUC_MAX_TILE_VECTORS];
} tile_sums;

INLINE i16x32 widen_weights(const uint8_t *from, i16x32 zero_points)
{
    return CONVERT(i16x32, LOAD(i8x32, from)) - zero_points;
}

INLINE u32x16 load_weights(const tile_operands *operands, size_t index, int32_t vector)
{
    if (!operands->widens_weights)
        return LOAD(u32x16, operands->weights + index * sizeof(u32x16));
    return BITS(u32x16, widen_weights(operands->weights + index * sizeof(i8x32),
                                      operands->weight_zero_points[vector]));
}

INLINE void multiply_step(const npuc_q8_tile *tile, const tile_operands *operands, size_t step,
                          tile_sums *sums)
{
    u32x16 weights[NPUC_MAX_TILE_VECTORS];
    UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
        weights[vector] = load_weights(operands, step * tile->vectors + vector, vector);
    UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++) {
        u32x16 activations =
            LOAD(lane, operands->activations + row * operands->row_bytes + step * sizeof(lane));
        UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
            sums->at[row][vector] = dot(sums->at[row][vector], activations, weights[vector], tile->depth);
    }
}

/* Writes `out_sums[rows][vectors]`. Each starts from initial[row * initial_row_bytes + vector *
 * initial_vector_bytes]. */
INLINE void multiply_tile(const npuc_q8_tile *tile, const tile_operands *operands, const uint8_t *initial,
                          size_t initial_row_bytes, size_t initial_vector_bytes, u32x16 *out_sums)
{
    tile_sums sums;
    UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++)
        UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
            sums.at[row][vector] =
                LOAD(u32x16, initial + row * initial_row_bytes + vector * initial_vector_bytes);

    ROLLED_FOR (size_t step = 0; step < (size_t)operands->steps; step++) {
        if (operands->upcoming_step_bytes > 0)
            __builtin_prefetch(operands->upcoming + step * operands->upcoming_step_bytes, 0, 2);
        multiply_step(tile, operands, step, &sums);
    }

    UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++)
        UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
            out_sums[row * tile->vectors + vector] = sums.at[row][vector];
}

#endif
