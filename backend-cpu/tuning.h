/* backend-cpu/tuning.h: how each CPU level cuts a convolution into tiles and panels. No choice made from this
 * table changes a result. */
#ifndef NPUC_BACKEND_CPU_TUNING_H
#define NPUC_BACKEND_CPU_TUNING_H

#include "backend-cpu/kernels/parameters.h"
#include "runtime/cpu_level.h"

typedef struct npuc_cpu_tuning {
    int32_t depth; /* of the fastest exact dot product */
    int32_t min_tile_rows, max_tile_rows, tile_vectors;
    int32_t crossed_tile_rows; /* 0 where crossed tiles are no faster */
    int32_t macs_per_cycle;    /* roughly */

    /* Scratch memory that stays in the first level of cache, and in the second. Without a second, nothing is
     * prefetched, and no scratch memory is spent on saving arithmetic. */
    int32_t near_bytes, far_bytes;
} npuc_cpu_tuning;

const npuc_cpu_tuning *npuc_cpu_tuning_of(npuc_cpu_level level);

/* The height of tile that computes `total_rows` with few surplus rows. */
int32_t npuc_cpu_choose_tile_rows(const npuc_cpu_tuning *tuning, int64_t total_rows);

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
