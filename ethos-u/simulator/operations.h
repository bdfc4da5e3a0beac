/* ethos-u/simulator/operations.h: the arithmetic of each kernel operation, on the current patch.
 *
 * Each has two paths. Where the types, weights and scales prove that every value is narrow, it uses 32-bit
 * vectors. Otherwise it works in 64 bits, and fails on an overflow that the hardware would also meet. */
#ifndef NPUC_ETHOS_SIMULATOR_OPERATIONS_H
#define NPUC_ETHOS_SIMULATOR_OPERATIONS_H

#include "ethos-u/simulator/filter.h"
#include "ethos-u/simulator/patch.h"

NPUC_MUST_USE npuc_status npuc_ethos_convolve(npuc_ethos_patch *patch, const npuc_ethos_filter *filter,
                                              npuc_error *err);
NPUC_MUST_USE npuc_status npuc_ethos_pool(npuc_ethos_patch *patch, npuc_error *err);
NPUC_MUST_USE npuc_status npuc_ethos_elementwise(npuc_ethos_patch *patch, npuc_error *err);

/* The output stage: scale, add the zero point, clamp, look up, and store the brick at `channel`.
 * One takes `patch->values` and the other `patch->wide_values`. */
NPUC_MUST_USE npuc_status npuc_ethos_finish_narrow(npuc_ethos_patch *patch, int channel,
                                                   const npuc_ethos_lane_scales *scales, npuc_error *err);
NPUC_MUST_USE npuc_status npuc_ethos_finish_wide(npuc_ethos_patch *patch, int channel,
                                                 const npuc_ethos_lane_scales *scales, npuc_error *err);

/* Fails if `sum` does not fit the operation's accumulator. */
static inline npuc_status npuc_ethos_check_sum(const npuc_ethos_kernel *kernel, int64_t sum, npuc_error *err)
{
    int bits = kernel->accumulator == NPUC_ETHOS_ACC_INT40 ? 40 : 32;
    if (sum >> (bits - 1) == 0 || sum >> (bits - 1) == -1)
        return NPUC_OK;
    return npuc_fail(err, NPUC_UNSUPPORTED,
                     "the sum %lld overflows the %d-bit accumulator; the result is unknown without hardware",
                     (long long)sum, bits);
}

#endif
