/* backend-cpu/kernels/tile.h: the inner loop of a matrix product whose sums stay in registers. */
#ifndef NPUC_BACKEND_CPU_KERNELS_TILE_H
#define NPUC_BACKEND_CPU_KERNELS_TILE_H

#include "backend-cpu/kernels/vector.h"

typedef struct tile_operands {
    const uint8_t *activations; /* for each row, the elements of each step */
    size_t row_bytes;
    const uint8_t *weights; /* for each step, the tile's vectors */
    int32_t steps;          /* a whole number of runs */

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

INLINE void prefetch_run(const uint8_t *from, size_t size_bytes)
{
    UNROLLED_FOR (size_t at = 0; at < size_bytes; at += NPUC_VECTOR_BYTES)
        __builtin_prefetch(from + at, 0, 2);
}

INLINE void multiply_run(const npuc_q8_tile *tile, const tile_operands *operands, size_t first,
                         tile_row *sums)
{
    UNROLLED_FOR (size_t step = 0; step < (size_t)tile->run_steps; step++) {
        tile_row weights;
        UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
            weights[vector] = load_operand(
                (const u32x16 *)operands->weights + (first + step) * tile->vectors + vector, tile->dot);
        UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++) {
            u32x16 activations =
                broadcast_operand(operands->activations + row * operands->row_bytes + first * sizeof(lane),
                                  (size_t)tile->run_steps, step, tile->dot);
            UNROLLED_FOR (int32_t vector = 0; vector < tile->vectors; vector++)
                sums[row][vector] = dot(sums[row][vector], activations, weights[vector], tile->dot);
            /* Or the products of all rows would come first, and outgrow the registers. */
            if (tile->dot >= NPUC_DOT_SIGNED && tile->run_steps == 1)
                sums[row][0] = pin(sums[row][0]);
        }
    }
}

/* Adds the products to `sums`, which has the tile's rows. */
INLINE void multiply_tile(const npuc_q8_tile *tile, const tile_operands *operands, tile_row *sums)
{
    ROLLED_FOR (size_t step = 0; step < (size_t)operands->steps; step += (size_t)tile->run_steps) {
        prefetch_run(operands->upcoming + step * operands->upcoming_step_bytes,
                     tile->run_steps * operands->upcoming_step_bytes);
        multiply_run(tile, operands, step, sums);
    }
}

enum {
    LONG_TILE_LANES = 2 /* A long dot sums into a scalar register, and Helium can use eight of those. */
};

/* For long dots, and a tile of one vector. Stores `offsets` and the products in `out_sums[rows][16]`. */
INLINE void multiply_long_tile(const npuc_q8_tile *tile, const tile_operands *operands,
                               const uint32_t *offsets, uint32_t *out_sums)
{
    ROLLED_FOR (size_t first = 0; first < NPUC_LANES; first += LONG_TILE_LANES) {
        uint32_t sums[NPUC_MAX_TILE_ROWS][LONG_TILE_LANES];
        UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++)
            UNROLLED_FOR (size_t i = 0; i < LONG_TILE_LANES; i++)
                sums[row][i] = offsets[first + i];

        const i8x16 *weights = __builtin_assume_aligned((const i8x16 *)operands->weights + first, 16);
        ROLLED_FOR (size_t step = 0; step < (size_t)operands->steps; step++) {
            UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++) {
                i8x16 activations =
                    ((const i8x16 *)(operands->activations + row * operands->row_bytes))[step];
                UNROLLED_FOR (size_t i = 0; i < LONG_TILE_LANES; i++)
                    sums[row][i] = dot_long(sums[row][i], activations, weights[step * NPUC_LANES + i]);
            }
        }
        UNROLLED_FOR (int32_t row = 0; row < tile->rows; row++)
            UNROLLED_FOR (size_t i = 0; i < LONG_TILE_LANES; i++)
                out_sums[row * NPUC_LANES + first + i] = sums[row][i];
    }
}

#endif
