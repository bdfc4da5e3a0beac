/* ir/eval/kernels/span.h: which part of a sliding window is not padding. Freestanding. */
#ifndef NPUC_IR_EVAL_KERNELS_SPAN_H
#define NPUC_IR_EVAL_KERNELS_SPAN_H

#include "ir/eval/kernels/element.h"

/* Of evenly spaced points, `count` lie in the operand, after `skipped` that do not. They start at `first`. */
typedef struct npuc_span {
    uint32_t skipped, count, first;
} npuc_span;

NPUC_INLINE npuc_span npuc_clip_points(int32_t origin, uint32_t step, uint32_t points, uint32_t size)
{
    if (origin >= (int32_t)size)
        return (npuc_span){0};
    uint32_t skipped = origin < 0 ? ((uint32_t)-origin - 1) / step + 1 : 0;
    uint32_t reached = npuc_min_u32(points, (size - 1 - (uint32_t)origin) / step + 1);
    return (npuc_span){skipped, reached > skipped ? reached - skipped : 0, (uint32_t)origin + skipped * step};
}

/* The taps of the window at one result position. */
NPUC_INLINE npuc_span npuc_clip_window(npuc_window_axis axis, uint32_t position)
{
    return npuc_clip_points((int32_t)(position * axis.stride) - axis.pad_before, axis.dilation, axis.size,
                            axis.in);
}

/* The result positions that one tap contributes to. */
NPUC_INLINE npuc_span npuc_clip_tap(npuc_window_axis axis, uint32_t tap)
{
    return npuc_clip_points((int32_t)(tap * axis.dilation) - axis.pad_before, axis.stride, axis.out, axis.in);
}

#endif
