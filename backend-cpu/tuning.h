/* backend-cpu/tuning.h: how each CPU level cuts an 8-bit convolution into tiles and panels. No choice made
 * from this table changes a result. */
#ifndef NPUC_BACKEND_CPU_TUNING_H
#define NPUC_BACKEND_CPU_TUNING_H

#include "backend-cpu/kernels/parameters.h"
#include "runtime/cpu_level.h"

/* One way to multiply matrices. */
typedef struct npuc_cpu_tiling {
    npuc_q8_dot dot;
    int32_t min_rows, max_rows, vectors;
    int32_t run_steps;      /* where the number of steps allows */
    int32_t macs_per_cycle; /* roughly; 0 if this way is never used */
} npuc_cpu_tiling;

typedef struct npuc_cpu_tuning {
    npuc_cpu_tiling bytes, words; /* for gemm_q8 and for winograd_q8 */
    npuc_q8_dot depthwise_dot;
    int32_t depthwise_pixels; /* whose sums stay in registers */

    /* Scratch memory that stays in the first level of cache, and in the second. Without a second, nothing is
     * prefetched, and scratch memory is kept small. */
    int32_t near_bytes, far_bytes;
} npuc_cpu_tuning;

const npuc_cpu_tuning *npuc_cpu_tuning_of(npuc_cpu_level level);

/* The height of tile that computes `total_rows` with few surplus rows. */
int32_t npuc_cpu_choose_tile_rows(const npuc_cpu_tiling *tiling, int64_t total_rows);

typedef struct npuc_cpu_panels {
    int32_t rows; /* of each: a multiple of the tile's, which the last panel need not fill */
    int32_t count;
} npuc_cpu_panels;

/* Cuts `total_rows` into panels of about `wanted_rows` at most. */
npuc_cpu_panels npuc_cpu_cut_panels(int64_t total_rows, int64_t tile_rows, int64_t wanted_rows);

/* A distance of at least `size_bytes` between runs of memory that are used together, such that they do not
 * all compete for one set of the cache. */
int32_t npuc_cpu_spread(int64_t size_bytes);

#endif
