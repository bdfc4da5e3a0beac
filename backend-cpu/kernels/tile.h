/* backend-cpu/kernels/tile.h: the inner loop of every matrix product.
 *
 * A crossed tile uses Winograd's inner product. For two steps with activations a, b and weights v, w,
 *
 *     a v + b w = (a + w) (b + v) - a b - v w.
 *
 * The last two terms belong to a row and to a channel, so the caller takes them off beforehand. This trades
 * half of the multiplications for additions, for which AVX2 cores have more ports. */
#ifndef NPUC_BACKEND_CPU_KERNELS_TILE_H
#define NPUC_BACKEND_CPU_KERNELS_TILE_H

#include "backend-cpu/kernels/vector.h"

typedef uint32_t __attribute__((aligned(1), may_alias)) lane;

typedef struct tile_operands {
    const uint8_t *activations; /* for each row, one lane for each step */
    size_t row_bytes;
    const uint8_t *weights; /* for each step, the tile's vectors */
    int32_t steps;          /* even if the tile is crossed */

    /* If set, the weights are int8 and half as long, and become int16 as they are read. */
    bool widens_weights;
    i16x32 weight_zero_points[NPUC_MAX_TILE_VECTORS];

    /* Memory that is needed soon, of which each step prefetches `upcoming_step_bytes` more. */
    const uint8_t *upcoming;
    size_t upcoming_step_bytes;
} tile_operands;

typedef u32x16 tile_row[NPUC_MAX_TILE_VECTORS];

#define TEN_REGISTERS(start)                                                                           \
    start "0", start "1", start "2", start "3", start "4", start "5", start "6", start "7", start "8", \
        start "9"

/* To be called before a tile's sums are set. Otherwise some constant may keep its register all through the
 * loop, and push a sum out to the stack. */
INLINE void vacate_registers(void)
{
#if defined(__AVX512F__)
    __asm__ volatile(""
                     :
                     :
                     : TEN_REGISTERS("xmm"), TEN_REGISTERS("xmm1"), TEN_REGISTERS("xmm2"), "xmm30", "xmm31");
#elif defined(__x86_64__)
    __asm__ volatile("" : : : TEN_REGISTERS("xmm"), "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#endif
}

INLINE i16x32 widen_weights(const uint8_t *from, i16x32 zero_points)
{
    return CONVERT(i16x32, LOAD(i8x32, from)) - zero_points;
}

INLINE void load_weights(const npuc_q8_tile *tile, const tile_operands *operands, size_t step,
                         tile_row out_weights)
{
    UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++) {
        size_t index = step * tile->vectors + vector;
        if (operands->widens_weights)
            out_weights[vector] = BITS(u32x16, widen_weights(operands->weights + index * sizeof(i8x32),
                                                             operands->weight_zero_points[vector]));
        else
            out_weights[vector] = LOAD(u32x16, operands->weights + index * sizeof(u32x16));
    }
}

INLINE u32x16 broadcast_activations(const tile_operands *operands, int32_t row, size_t step)
{
    return LOAD(lane, operands->activations + row * operands->row_bytes + step * sizeof(lane));
}

INLINE void multiply_step(const npuc_q8_tile *tile, const tile_operands *operands, size_t step,
                          tile_row *sums)
{
    tile_row weights;
    load_weights(tile, operands, step, weights);
    UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++) {
        u32x16 activations = broadcast_activations(operands, row, step);
        UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
            sums[row][vector] = dot(sums[row][vector], activations, weights[vector], tile->depth);
    }
}

INLINE u32x16 add_words(u32x16 a, u32x16 b)
{
    return BITS(u32x16, BITS(i16x32, a) + BITS(i16x32, b));
}

INLINE void multiply_crossed_steps(const npuc_q8_tile *tile, const tile_operands *operands, size_t step,
                                   tile_row *sums)
{
    tile_row v, w;
    load_weights(tile, operands, step, v);
    load_weights(tile, operands, step + 1, w);
    UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++) {
        u32x16 a = broadcast_activations(operands, row, step),
               b = broadcast_activations(operands, row, step + 1);
        UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
            sums[row][vector] =
                dot_words(sums[row][vector], add_words(a, w[vector]), add_words(b, v[vector]));
    }
}

/* Adds the products to `sums`, which has the tile's rows. */
INLINE void multiply_tile(const npuc_q8_tile *tile, const tile_operands *operands, tile_row *sums)
{
    ROLLED_FOR (size_t step = 0; step < (size_t)operands->steps; step += tile->is_crossed ? 2 : 1) {
        if (operands->upcoming_step_bytes > 0)
            __builtin_prefetch(operands->upcoming + step * operands->upcoming_step_bytes, 0, 2);
        if (tile->is_crossed)
            multiply_crossed_steps(tile, operands, step, sums);
        else
            multiply_step(tile, operands, step, sums);
    }
}

/* Returns the term a b of a row of `count` int16, after it has filled the row's last vector with zeros. */
INLINE uint32_t settle_crossed_row(uint8_t *activations, int32_t count)
{
    const i16x32 positions = {EVERY_16(0, 1), EVERY_16(16, 1)};
    size_t whole = (size_t)count / 32, rest = (size_t)count % 32;
    u32x16 *vectors = (u32x16 *)activations, sums = 0;
    if (rest > 0)
        vectors[whole] &= BITS(u32x16, positions < (int16_t)rest);
    for (size_t i = 0; i < whole + (rest > 0); i++)
        sums = dot_words(sums, vectors[i], BITS(u32x16, BITS(u64x8, vectors[i]) >> 32));
    return __builtin_reduce_add(sums);
}

#endif
