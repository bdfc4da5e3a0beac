/* pipeline/similarity.h: how near one result is to another, by the four measures of AMD Quark's evaluator.
 * docs/quark.md has the formulas. Elements are rounded to float32 as there, but sums are in double. */
#ifndef NPUC_PIPELINE_SIMILARITY_H
#define NPUC_PIPELINE_SIMILARITY_H

#include "formats/npy.h"

typedef enum npuc_measure {
    NPUC_MEASURE_COSINE, /* NaN if either array is all zeros */
    NPUC_MEASURE_L2,
    NPUC_MEASURE_PSNR,
    NPUC_MEASURE_SSIM,
    NPUC_MEASURE_COUNT
} npuc_measure;

/* The arrays have one shape, with at least one element, and any element types. Fails only without memory. */
NPUC_MUST_USE npuc_status npuc_similarity_measure(const npuc_array *baseline, const npuc_array *other,
                                                  double out_values[NPUC_MEASURE_COUNT], npuc_error *err);

/* How many of the `count` scores from element `first` on come before that of `label`, best first. Of equal
 * scores the earlier is the better, as for argmax. A label whose score is NaN gets INT64_MAX. */
int64_t npuc_label_rank(const npuc_array *scores, int64_t first, int64_t count, int64_t label);

#endif
