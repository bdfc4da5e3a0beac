#include <string.h>

#include "base/checked.h"
#include "ethos-u/simulator/operations.h"

enum {
    LANES = NPUC_ETHOS_LANES,
    TERMS_IN_32_BITS = 256, /* of 16-bit inputs times 9-bit weights */
};

static void sum_products(npuc_ethos_patch *patch, const int16_t *weights, int first_term, int term_count)
{
    npuc_ethos_products products = {
        .input = patch->input,
        .weights = weights + (size_t)first_term * LANES,
        .pixels = patch->pixels,
        .terms = patch->terms + first_term,
        .pixel_count = patch->pixel_count,
        .term_count = term_count,
    };
    if (patch->kernel->code == NPUC_ETHOS_OP_CONV)
        patch->routines->convolve(&products, patch->values);
    else
        patch->routines->convolve_depthwise(&products, patch->values);
}

static void sum_wide_products(npuc_ethos_patch *patch, const int16_t *weights, int term_count)
{
    memset(patch->wide_values, 0, sizeof *patch->wide_values * LANES * patch->pixel_count);
    for (int term = 0; term < term_count; term += TERMS_IN_32_BITS) {
        sum_products(patch, weights, term, (int)npuc_min(TERMS_IN_32_BITS, term_count - term));
        for (int i = 0; i < patch->pixel_count * LANES; i++)
            patch->wide_values[i] += patch->values[i];
    }
}

static npuc_status check_sums(const npuc_ethos_patch *patch, const npuc_ethos_filter *filter, int channel,
                              npuc_error *err)
{
    for (int lane = 0; lane < npuc_ethos_live_lanes(&patch->kernel->ofm, channel); lane++) {
        int64_t excess = filter->zero_point_sums[channel + lane];
        for (int at = lane; at < patch->pixel_count * LANES; at += LANES)
            NPUC_TRY(npuc_ethos_check_sum(patch->kernel, patch->wide_values[at] - excess, err));
    }
    return NPUC_OK;
}

npuc_status npuc_ethos_convolve(npuc_ethos_patch *patch, const npuc_ethos_filter *filter, npuc_error *err)
{
    const npuc_ethos_kernel *kernel = patch->kernel;
    int term_count = npuc_ethos_term_count(kernel);
    if (kernel->code == NPUC_ETHOS_OP_CONV)
        npuc_ethos_patch_load_all_channels(patch);

    for (int channel = 0; channel < kernel->ofm.depth; channel += LANES) {
        const int16_t *weights = filter->weights + (size_t)channel * term_count;
        const npuc_ethos_lane_scales *scales = &filter->scales[channel / LANES];
        if (kernel->code == NPUC_ETHOS_OP_DEPTHWISE)
            npuc_ethos_patch_load_windows(patch, channel, (int16_t)kernel->ifm.zero_point);
        if (filter->is_narrow) {
            sum_products(patch, weights, 0, term_count);
            NPUC_TRY(npuc_ethos_finish_narrow(patch, channel, scales, err));
        } else {
            sum_wide_products(patch, weights, term_count);
            NPUC_TRY(check_sums(patch, filter, channel, err));
            NPUC_TRY(npuc_ethos_finish_wide(patch, channel, scales, err));
        }
    }
    return NPUC_OK;
}
