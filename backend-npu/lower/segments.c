#include "backend-npu/lower/segments.h"

#include <math.h>
#include <stdlib.h>

#include "base/checked.h"

static int32_t rise(int32_t slope, int32_t position)
{
    return (slope * position + NPUC_NPU_SEGMENT_LENGTH / 2) >> 7;
}

/* The best base for a slope, over the inputs `first` to `last` of the segment that begins at `start`.
 * Returns the worst error, and in `out_total` the sum of all errors, which breaks ties. */
static int32_t fit_base(const npuc_npu_curve *function, int32_t start, int32_t first, int32_t last,
                        npuc_npu_segment *segment, int64_t *out_total)
{
    int32_t least = INT32_MAX, most = INT32_MIN;
    int64_t sum = 0;
    for (int32_t x = first; x <= last; x++) {
        int32_t base = npuc_npu_curve_at(function, x) - rise(segment->slope, x - start);
        least = base < least ? base : least;
        most = base > most ? base : most;
        sum += base;
    }
    /* Of the bases with the least worst error, the one nearest to the mean leaves the least bias. */
    int32_t spread = (most - least + 1) / 2, full_rise = rise(segment->slope, last - start);
    int64_t base = npuc_clamp(llround((double)sum / (last - first + 1)), most - spread, least + spread);
    /* Saturated inputs pile up at the ends, where an error would be a bias. An end that stands for all the
     * inputs beyond it is made exact at any price. */
    if (first == function->low || last == function->high) {
        bool at_first = first == function->low && (first > INT16_MIN || last != function->high);
        int32_t end = at_first ? first : last, slack = (int32_t)npuc_max(spread, 1);
        base = npuc_npu_curve_at(function, end) - rise(segment->slope, end - start);
        if (end == INT16_MIN || end == INT16_MAX)
            base = npuc_clamp(base, most - slack, least + slack);
    }
    /* What the hardware makes of a result beyond int16 is unknown. */
    base = npuc_clamp(base, INT16_MIN - npuc_min(full_rise, 0), INT16_MAX - npuc_max(full_rise, 0));
    segment->base = (int16_t)base;
    *out_total = llabs(sum - base * (last - first + 1));
    return (int32_t)npuc_max(most - base, base - least);
}

static int32_t fit_segment(const npuc_npu_curve *function, int32_t start, npuc_npu_segment *out_segment)
{
    int32_t first = (int32_t)npuc_max(start, function->low);
    int32_t last = (int32_t)npuc_min(start + NPUC_NPU_SEGMENT_LENGTH - 1, function->high);
    if (first > last)
        return 0;
    double chord = (double)(npuc_npu_curve_at(function, last) - npuc_npu_curve_at(function, first)) /
                   (double)npuc_max(last - first, 1);
    int64_t guess = llround(chord * NPUC_NPU_SEGMENT_LENGTH), best_total = 0;
    int32_t best = INT32_MAX;
    for (int64_t slope = guess - 1; slope <= guess + 1; slope++) {
        npuc_npu_segment segment = {.slope = (int16_t)npuc_clamp(slope, INT16_MIN, INT16_MAX)};
        int64_t total;
        int32_t error = fit_base(function, start, first, last, &segment, &total);
        if (error < best || (error == best && total < best_total)) {
            best = error;
            best_total = total;
            *out_segment = segment;
        }
    }
    return best;
}

/* Fits segments for the index x + offset, and returns the worst error. */
static int32_t fit_segments(const npuc_npu_curve *function, int32_t offset, npuc_npu_segment *segments)
{
    int32_t worst = 0;
    for (int i = 0; i < NPUC_NPU_SEGMENTS; i++) {
        int32_t error = fit_segment(function, INT16_MIN + i * NPUC_NPU_SEGMENT_LENGTH - offset, &segments[i]);
        worst = error > worst ? error : worst;
    }
    return worst;
}

/* The clamp in front of the table takes care of flat ends, and of the corners at which they begin. */
static npuc_npu_curve trim(npuc_npu_curve function)
{
    while (function.low < function.high &&
           npuc_npu_curve_at(&function, function.low + 1) == npuc_npu_curve_at(&function, function.low))
        function.low++;
    while (function.high > function.low &&
           npuc_npu_curve_at(&function, function.high - 1) == npuc_npu_curve_at(&function, function.high))
        function.high--;
    return function;
}

/* The offset that puts the first input at the start of a segment. There is always room to move it down. */
static int32_t aligning_offset(const npuc_npu_curve *function)
{
    return -((function->low - INT16_MIN) % NPUC_NPU_SEGMENT_LENGTH);
}

int32_t npuc_npu_fitted_at(const npuc_npu_fit *part, int32_t x)
{
    int32_t index =
        (int32_t)npuc_clamp(x, part->function.low, part->function.high) + part->offset - INT16_MIN;
    const npuc_npu_segment *segment = &part->segments[index / NPUC_NPU_SEGMENT_LENGTH];
    return segment->base + rise(segment->slope, index % NPUC_NPU_SEGMENT_LENGTH);
}

/* The worst error counts most, and then whether the ends are exact. */
static int64_t badness(const npuc_npu_fit *part)
{
    const npuc_npu_curve *function = &part->function;
    return 2 * (int64_t)part->error +
           (npuc_npu_fitted_at(part, function->low) != npuc_npu_curve_at(function, function->low) ||
            npuc_npu_fitted_at(part, function->high) != npuc_npu_curve_at(function, function->high));
}

npuc_npu_fit npuc_npu_fit_at(npuc_npu_lowering *lowering, npuc_npu_curve function, int32_t offset)
{
    npuc_npu_segment *segments = npuc_npu_alloc(lowering, NPUC_NPU_SEGMENTS, sizeof *segments);
    return (npuc_npu_fit){function, segments, offset,
                          segments == NULL ? 0 : fit_segments(&function, offset, segments)};
}

/* Segments either keep the integer 0 on a boundary, which suits a corner there, or begin with the function,
 * which suits a saturated end. */
npuc_npu_fit npuc_npu_fit_curve(npuc_npu_lowering *lowering, npuc_npu_curve function)
{
    function = trim(function);
    npuc_npu_fit plain = npuc_npu_fit_at(lowering, function, 0);
    if (aligning_offset(&function) == 0)
        return plain;
    npuc_npu_fit aligned = npuc_npu_fit_at(lowering, function, aligning_offset(&function));
    return plain.segments != NULL && aligned.segments != NULL && badness(&aligned) < badness(&plain) ? aligned
                                                                                                     : plain;
}
