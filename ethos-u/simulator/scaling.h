/* ethos-u/simulator/scaling.h: the hardware's fixed-point multiplication, which ends every operation. */
#ifndef NPUC_ETHOS_SIMULATOR_SCALING_H
#define NPUC_ETHOS_SIMULATOR_SCALING_H

#include "ethos-u/decode.h"

/* The simulator works on one brick of channels at a time, one channel to a lane. */
enum {
    NPUC_ETHOS_LANES = NPUC_ETHOS_BRICK_DEPTH
};

/* What is added to each lane's value, and what the sum is then multiplied by. */
typedef struct npuc_ethos_lane_scales {
    int64_t bias[NPUC_ETHOS_LANES];
    uint32_t multiplier[NPUC_ETHOS_LANES], shift[NPUC_ETHOS_LANES];
} npuc_ethos_lane_scales;

static inline npuc_ethos_lane_scales npuc_ethos_uniform_scales(int64_t bias, npuc_ethos_scale scale)
{
    npuc_ethos_lane_scales lanes;
    for (int lane = 0; lane < NPUC_ETHOS_LANES; lane++) {
        lanes.bias[lane] = bias;
        lanes.multiplier[lane] = scale.multiplier;
        lanes.shift[lane] = (uint32_t)scale.shift;
    }
    return lanes;
}

/* The definition: value * multiplier / 2^shift, rounded and saturated. DOUBLE first rounds at bit 31, which
 * is the same as moving the product 2^30 away from zero. */
static inline int32_t npuc_ethos_scale_value(int64_t value, npuc_ethos_scale scale,
                                             npuc_ethos_rounding rounding)
{
    __int128 product = (__int128)value * scale.multiplier;
    if (rounding == NPUC_ETHOS_ROUND_DOUBLE && scale.shift > 31)
        product += product < 0 ? -(1 << 30) : 1 << 30;
    if (scale.shift > 0)
        product = (product + ((__int128)1 << (scale.shift - 1))) >> scale.shift;
    return product < INT32_MIN ? INT32_MIN : product > INT32_MAX ? INT32_MAX : (int32_t)product;
}

/* Whether every value up to this magnitude is narrow: it fits 32 bits before and after scaling, so that the
 * vector routines can scale it. */
static inline bool npuc_ethos_is_narrow(int64_t magnitude, npuc_ethos_scale scale)
{
    return magnitude <= INT32_MAX && scale.shift < 64 &&
           npuc_ethos_scale_value(magnitude, scale, NPUC_ETHOS_ROUND_DOUBLE) < INT32_MAX;
}

static inline bool npuc_ethos_scale_is_one(npuc_ethos_scale scale)
{
    return scale.multiplier == (uint64_t)1 << scale.shift;
}

static inline bool npuc_ethos_scale_is_shift(npuc_ethos_scale scale)
{
    return __builtin_popcount(scale.multiplier) == 1;
}

static inline int64_t npuc_ethos_type_min(int bytes, bool is_signed)
{
    return is_signed ? -((int64_t)1 << (8 * bytes - 1)) : 0;
}

static inline int64_t npuc_ethos_type_max(int bytes, bool is_signed)
{
    return ((int64_t)1 << (8 * bytes - is_signed)) - 1;
}

/* How far an element can lie from the map's zero point. */
static inline int64_t npuc_ethos_largest_input(const npuc_ethos_feature_map *map)
{
    int64_t below = map->zero_point - npuc_ethos_type_min(map->element_bytes, map->is_signed);
    int64_t above = npuc_ethos_type_max(map->element_bytes, map->is_signed) - map->zero_point;
    return below > above ? below : above;
}

#endif
