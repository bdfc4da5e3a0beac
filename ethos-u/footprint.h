/* ethos-u/footprint.h: exactly which bytes an access touches, and sets of such bytes.
 * Bounding ranges would not do: the slices of a concatenation and the rows of a rolling buffer interleave. */
#ifndef NPUC_ETHOS_FOOTPRINT_H
#define NPUC_ETHOS_FOOTPRINT_H

#include "ethos-u/blocks.h"

enum {
    NPUC_ETHOS_PATTERN_AXES = 3,
    /* In each of four tiles: the end of a first brick, whole bricks, and the start of a last one. */
    NPUC_ETHOS_MAX_PATTERNS = 4 * 3,
};

/* `length` bytes at `base`, repeated along each axis. No stride is negative. */
typedef struct npuc_ethos_pattern {
    int64_t base, length;
    int64_t counts[NPUC_ETHOS_PATTERN_AXES], strides[NPUC_ETHOS_PATTERN_AXES];
} npuc_ethos_pattern;

typedef struct npuc_ethos_footprint {
    int region;
    int64_t begin, end; /* the bounds of all patterns; equal if there are none */
    int64_t work;       /* about how many steps one of the set operations below takes */
    int pattern_count;
    npuc_ethos_pattern patterns[NPUC_ETHOS_MAX_PATTERNS];
} npuc_ethos_footprint;

void npuc_ethos_footprint_of_range(npuc_ethos_range range, npuc_ethos_footprint *out_footprint);
/* The part of `box` that lies within the map. */
void npuc_ethos_footprint_of_box(const npuc_ethos_feature_map *map, npuc_ethos_box box,
                                 npuc_ethos_footprint *out_footprint);
void npuc_ethos_footprint_of_map(const npuc_ethos_feature_map *map, npuc_ethos_footprint *out_footprint);

/* Whether two footprints share a byte, by arithmetic alone. Exact, except that it says yes once a thousand
 * steps have not settled the question, which takes large maps that interleave with unlike strides. */
bool npuc_ethos_footprints_overlap(const npuc_ethos_footprint *a, const npuc_ethos_footprint *b);

/* A set has one bit for each byte of a region, and the footprint must lie within that region. */
void npuc_ethos_set_assign(uint64_t *set, const npuc_ethos_footprint *footprint, bool value);
/* The offset of some byte of the footprint whose bit equals `value`, or -1. */
int64_t npuc_ethos_set_find(const uint64_t *set, const npuc_ethos_footprint *footprint, bool value);

#endif
