/* Non-maximum suppression: takes boxes by falling score, and keeps each that overlaps none kept before it. */
#include "ir/eval/kernels/heap.h"

typedef struct interval {
    float low, high;
} interval;

/* The two corners may be any opposite ones. */
NPUC_INLINE interval side(const float *box, int axis)
{
    float a = box[axis], b = box[axis + 2];
    return a < b ? (interval){a, b} : (interval){b, a};
}

NPUC_INLINE float length(interval a)
{
    return a.high - a.low;
}

NPUC_INLINE float shared_length(interval a, interval b)
{
    return (a.high < b.high ? a.high : b.high) - (a.low > b.low ? a.low : b.low);
}

NPUC_INLINE bool overlaps(const float *a, const float *b, float threshold)
{
    float height = shared_length(side(a, 0), side(b, 0)), width = shared_length(side(a, 1), side(b, 1));
    if (height <= 0 || width <= 0)
        return false;
    float both = length(side(a, 0)) * length(side(a, 1)) + length(side(b, 0)) * length(side(b, 1));
    return height * width / (both - height * width) > threshold;
}

void npuc_kernel_suppress(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_suppress_params p = *(const npuc_suppress_params *)params;
    const float most_overlap = ((const float *)args[2])[0], score_to_beat = ((const float *)args[2])[1];
    for (uint32_t item = begin; item < end; item++) {
        const float *boxes = (const float *)args[0] + (size_t)(item / p.classes) * p.boxes * 4;
        const float *scores = (const float *)args[1] + (size_t)item * p.boxes;
        npuc_heap heap = {scratch, 0, NPUC_F32, scores, 0, 1, .descending = true};
        for (uint32_t i = 0; i < p.boxes; i++) /* A threshold of NaN is none. */
            if (!__builtin_isnan(scores[i]) && !(scores[i] <= score_to_beat))
                heap.positions[heap.count++] = i;
        npuc_heap_arrange(&heap);

        int64_t *kept = (int64_t *)args[3] + (size_t)item * p.count;
        uint32_t count = 0;
        while (heap.count > 0 && count < p.count) {
            uint32_t box = npuc_heap_pop(&heap), rival = 0;
            while (rival < count &&
                   !overlaps(boxes + (size_t)box * 4, boxes + (size_t)kept[rival] * 4, most_overlap))
                rival++;
            if (rival == count)
                kept[count++] = box;
        }
        while (count < p.count)
            kept[count++] = -1;
    }
}
