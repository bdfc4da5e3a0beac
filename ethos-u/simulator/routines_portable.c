#include <string.h>

#include "base/checked.h"
#include "ethos-u/simulator/routines.h"

enum {
    LANES = NPUC_ETHOS_LANES
};

static inline void sum_products(const npuc_ethos_products *products, int lane_step, int32_t *out_sums)
{
    for (int pixel = 0; pixel < products->pixel_count; pixel++) {
        const int16_t *input = products->input + products->pixels[pixel];
        uint32_t sums[LANES] = {0};
        for (int k = 0; k < products->term_count; k += 2) {
            const int16_t *first = input + products->terms[k], *second = input + products->terms[k + 1];
            const int16_t *weights = products->weights + (size_t)k * LANES;
            for (int lane = 0; lane < LANES; lane++)
                sums[lane] += (uint32_t)(first[lane * lane_step] * weights[2 * lane] +
                                         second[lane * lane_step] * weights[2 * lane + 1]);
        }
        memcpy(out_sums + pixel * LANES, sums, sizeof sums);
    }
}

static void convolve(const npuc_ethos_products *products, int32_t *out_sums)
{
    sum_products(products, 0, out_sums);
}

static void convolve_depthwise(const npuc_ethos_products *products, int32_t *out_sums)
{
    sum_products(products, 1, out_sums);
}

static void scale(int32_t *values, int pixel_count, const npuc_ethos_lane_scales *scales,
                  const npuc_ethos_output_stage *stage)
{
    for (int lane = 0; lane < LANES; lane++) {
        npuc_ethos_scale lane_scale = {scales->multiplier[lane], (int)scales->shift[lane]};
        for (int pixel = 0; pixel < pixel_count; pixel++) {
            int32_t *value = &values[pixel * LANES + lane];
            int32_t biased = (int32_t)(uint32_t)(*value + scales->bias[lane]);
            int32_t scaled = npuc_ethos_scale_value(biased, lane_scale, stage->rounding);
            *value = (int32_t)npuc_clamp(scaled, stage->min, stage->max) + stage->zero_point;
        }
    }
}

const npuc_ethos_routines npuc_ethos_portable_routines = {convolve, convolve_depthwise, scale};
