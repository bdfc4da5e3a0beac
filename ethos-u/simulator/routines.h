/* ethos-u/simulator/routines.h: the inner loops, in plain C and with AVX2. Both sets give the same bits.
 * Values are stored pixel by pixel, NPUC_ETHOS_LANES to each. Sums wrap at 32 bits. */
#ifndef NPUC_ETHOS_SIMULATOR_ROUTINES_H
#define NPUC_ETHOS_SIMULATOR_ROUTINES_H

#include "ethos-u/simulator/scaling.h"

/* Term `k` of pixel `p` lies at input[pixels[p] + terms[k]]. Terms are weighted two at a time, so their
 * number is even and the weights are ordered [k / 2][lane][k % 2]. */
typedef struct npuc_ethos_products {
    const int16_t *input, *weights;
    const int32_t *pixels, *terms;
    int pixel_count, term_count;
} npuc_ethos_products;

/* After scaling, a value is clamped to [min, max] and then gets the zero point. */
typedef struct npuc_ethos_output_stage {
    npuc_ethos_rounding rounding;
    int32_t min, max, zero_point;
} npuc_ethos_output_stage;

typedef struct npuc_ethos_routines {
    /* Every lane weights the same element. The two terms of a pair must be neighbours in the input. */
    void (*convolve)(const npuc_ethos_products *products, int32_t *out_sums);
    /* Lane `n` weights the element `n` places further on. */
    void (*convolve_depthwise)(const npuc_ethos_products *products, int32_t *out_sums);
    /* Adds the bias, wrapping, and scales in place. Each sum must be narrow. */
    void (*scale)(int32_t *values, int pixel_count, const npuc_ethos_lane_scales *scales,
                  const npuc_ethos_output_stage *stage);
} npuc_ethos_routines;

extern const npuc_ethos_routines npuc_ethos_portable_routines;

/* The fastest set that this CPU can run. */
const npuc_ethos_routines *npuc_ethos_host_routines(void);

#endif
