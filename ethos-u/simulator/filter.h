/* ethos-u/simulator/filter.h: the weights and scale records of a CONV or DEPTHWISE, taken out of the
 * hardware's order and packed for the simulator's routines. */
#ifndef NPUC_ETHOS_SIMULATOR_FILTER_H
#define NPUC_ETHOS_SIMULATOR_FILTER_H

#include "base/arena.h"
#include "ethos-u/simulator/scaling.h"

typedef struct npuc_ethos_filter_source {
    npuc_bytes weights[NPUC_ETHOS_MAX_CORES], scales[NPUC_ETHOS_MAX_CORES];
} npuc_ethos_filter_source;

/* Inputs are multiplied as they are stored, and padding holds the zero point. Each bias takes out what the
 * zero point adds that way. */
typedef struct npuc_ethos_filter {
    const int16_t *weights;               /* [brick][term / 2][lane][term % 2] */
    const npuc_ethos_lane_scales *scales; /* [brick] */
    const int64_t *zero_point_sums;       /* [channel]: what was taken out of the bias */
    bool is_narrow;                       /* No input can overflow 32 bits. */
} npuc_ethos_filter;

/* Terms run over the window's rows, its columns, and then this many channels. */
static inline int npuc_ethos_terms_per_tap(const npuc_ethos_kernel *kernel)
{
    return kernel->code == NPUC_ETHOS_OP_CONV ? (kernel->ifm.depth + 1) & ~1 : 1;
}

/* Rounded up to even; the extra term has no weight. */
static inline int npuc_ethos_term_count(const npuc_ethos_kernel *kernel)
{
    return (kernel->window.height * kernel->window.width * npuc_ethos_terms_per_tap(kernel) + 1) & ~1;
}

/* `kernel` must have passed npuc_ethos_admit_kernel; `source` may hold any bytes. The filter lives in
 * `arena`. */
NPUC_MUST_USE npuc_status npuc_ethos_filter_build(npuc_arena *arena, const npuc_ethos_config *config,
                                                  const npuc_ethos_kernel *kernel,
                                                  const npuc_ethos_filter_source *source,
                                                  npuc_ethos_filter *out_filter, npuc_error *err);

/* Whether the same source gives the same filter for both. */
bool npuc_ethos_filter_fits_both(const npuc_ethos_kernel *a, const npuc_ethos_kernel *b);

#endif
