#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "ethos-u/simulator/operations.h"

enum {
    LANES = NPUC_ETHOS_LANES
};

static const npuc_ethos_scale unscaled = {1, 0};

static int window_area(const npuc_ethos_patch *patch)
{
    return patch->kernel->window.height * patch->kernel->window.width;
}

static npuc_status pool_maxima(npuc_ethos_patch *patch, int channel, npuc_error *err)
{
    int area = window_area(patch);
    npuc_ethos_patch_load_windows(patch, channel, INT16_MIN);
    for (int pixel = 0; pixel < patch->pixel_count; pixel++) {
        const int16_t *window = patch->input + patch->pixels[pixel];
        int16_t best[LANES];
        memcpy(best, window, sizeof best);
        for (int tap = 1; tap < area; tap++) {
            const int16_t *lanes = window + patch->terms[tap];
            for (int lane = 0; lane < LANES; lane++)
                best[lane] = (int16_t)(lanes[lane] > best[lane] ? lanes[lane] : best[lane]);
        }
        for (int lane = 0; lane < LANES; lane++)
            patch->values[pixel * LANES + lane] = best[lane];
    }
    npuc_ethos_lane_scales scales = npuc_ethos_uniform_scales(-patch->kernel->ifm.zero_point, unscaled);
    return npuc_ethos_finish_narrow(patch, channel, &scales, err);
}

/* The largest window has 2^16 elements, so their sum as stored fits 32 bits. */
static void sum_windows(npuc_ethos_patch *patch, int channel)
{
    int area = window_area(patch);
    npuc_ethos_patch_load_windows(patch, channel, (int16_t)patch->kernel->ifm.zero_point);
    for (int pixel = 0; pixel < patch->pixel_count; pixel++) {
        const int16_t *window = patch->input + patch->pixels[pixel];
        int32_t sums[LANES] = {0};
        for (int tap = 0; tap < area; tap++) {
            const int16_t *lanes = window + patch->terms[tap];
            for (int lane = 0; lane < LANES; lane++)
                sums[lane] += lanes[lane];
        }
        memcpy(patch->values + pixel * LANES, sums, sizeof sums);
    }
}

/* Without padding the hardware does not divide: the scale holds the reciprocal of the area. */
static npuc_status pool_scaled_sums(npuc_ethos_patch *patch, int channel, npuc_error *err)
{
    const npuc_ethos_kernel *kernel = patch->kernel;
    int64_t area = window_area(patch), bias = -area * kernel->ifm.zero_point;
    npuc_ethos_lane_scales scales = npuc_ethos_uniform_scales(bias, kernel->global_scale);
    sum_windows(patch, channel);
    if (npuc_ethos_is_narrow(area * npuc_ethos_largest_input(&kernel->ifm), kernel->global_scale))
        return npuc_ethos_finish_narrow(patch, channel, &scales, err);

    for (int lane = 0; lane < npuc_ethos_live_lanes(&kernel->ofm, channel); lane++)
        for (int at = lane; at < patch->pixel_count * LANES; at += LANES) {
            patch->wide_values[at] = patch->values[at];
            NPUC_TRY(npuc_ethos_check_sum(kernel, patch->values[at] + bias, err));
        }
    return npuc_ethos_finish_wide(patch, channel, &scales, err);
}

/* With padding it divides by the number of real elements, and rounds ties away from zero. */
static npuc_status pool_means(npuc_ethos_patch *patch, int channel, npuc_error *err)
{
    int area = window_area(patch), excess = area * patch->kernel->ifm.zero_point;
    sum_windows(patch, channel);
    for (int pixel = 0; pixel < patch->pixel_count; pixel++) {
        int count = 0;
        for (int tap = 0; tap < area; tap++)
            count += patch->ifm_addresses[(patch->pixels[pixel] + patch->terms[tap]) / LANES] !=
                     NPUC_ETHOS_PADDING;
        assert(count > 0);
        int32_t *values = patch->values + pixel * LANES;
        for (int lane = 0; lane < LANES; lane++) {
            int sum = values[lane] - excess;
            /* Exact, as both are far below 2^53; unlike an integer division it has a vector form. */
            int mean = (int)((abs(sum) + (count >> 1)) / (double)count);
            values[lane] = sum < 0 ? -mean : mean;
        }
    }
    npuc_ethos_lane_scales scales = npuc_ethos_uniform_scales(0, unscaled);
    return npuc_ethos_finish_narrow(patch, channel, &scales, err);
}

static npuc_status reduce_sum(npuc_ethos_patch *patch, npuc_error *err)
{
    const npuc_ethos_kernel *kernel = patch->kernel;
    for (int pixel = 0; pixel < patch->pixel_count; pixel++)
        patch->wide_values[pixel * LANES] = 0;
    for (int channel = 0; channel < kernel->ifm.depth; channel += LANES) {
        int live_lanes = npuc_ethos_live_lanes(&kernel->ifm, channel);
        npuc_ethos_patch_load_values(patch, &kernel->ifm, patch->ifm_addresses, channel, patch->values);
        for (int pixel = 0; pixel < patch->pixel_count; pixel++)
            for (int lane = 0; lane < live_lanes; lane++)
                patch->wide_values[pixel * LANES] += patch->values[pixel * LANES + lane];
    }
    for (int pixel = 0; pixel < patch->pixel_count; pixel++)
        NPUC_TRY(npuc_ethos_check_sum(kernel, patch->wide_values[pixel * LANES], err));
    npuc_ethos_lane_scales scales = npuc_ethos_uniform_scales(0, kernel->global_scale);
    return npuc_ethos_finish_wide(patch, 0, &scales, err);
}

npuc_status npuc_ethos_pool(npuc_ethos_patch *patch, npuc_error *err)
{
    const npuc_ethos_kernel *kernel = patch->kernel;
    if (kernel->mode == NPUC_ETHOS_POOL_REDUCE_SUM)
        return reduce_sum(patch, err);
    for (int channel = 0; channel < kernel->ofm.depth; channel += LANES) {
        if (kernel->mode == NPUC_ETHOS_POOL_MAX)
            NPUC_TRY(pool_maxima(patch, channel, err));
        else if (npuc_ethos_is_padded(&kernel->window))
            NPUC_TRY(pool_means(patch, channel, err));
        else
            NPUC_TRY(pool_scaled_sums(patch, channel, err));
    }
    return NPUC_OK;
}
