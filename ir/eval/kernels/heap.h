/* ir/eval/kernels/heap.h: a binary heap of positions along one line of a tensor. Freestanding. */
#ifndef NPUC_IR_EVAL_KERNELS_HEAP_H
#define NPUC_IR_EVAL_KERNELS_HEAP_H

#include "ir/eval/kernels/combine.h"

typedef struct npuc_heap {
    uint32_t *positions;
    uint32_t count;
    int32_t dtype;
    const void *x;
    ptrdiff_t start, stride;
    bool descending;
    bool last_on_top; /* or else the first in the order */
} npuc_heap;

NPUC_INLINE bool npuc_heap_is_less(const npuc_heap *heap, uint32_t a, uint32_t b)
{
    ptrdiff_t a_at = heap->start + (ptrdiff_t)a * heap->stride,
              b_at = heap->start + (ptrdiff_t)b * heap->stride;
    if (!npuc_is_real(heap->dtype))
        return npuc_integer_less(heap->dtype, npuc_read_integer(heap->dtype, heap->x, a_at),
                                 npuc_read_integer(heap->dtype, heap->x, b_at));
    double x = npuc_read_real(heap->dtype, heap->x, a_at), y = npuc_read_real(heap->dtype, heap->x, b_at);
    return !__builtin_isnan(x) && !(x >= y);
}

/* A total order: of two equal elements the earlier comes first. */
NPUC_INLINE bool npuc_heap_precedes(const npuc_heap *heap, uint32_t a, uint32_t b)
{
    uint32_t early = a < b ? a : b, late = a < b ? b : a;
    bool is_swapped =
        npuc_heap_is_less(heap, heap->descending ? early : late, heap->descending ? late : early);
    return (a < b) != is_swapped;
}

/* Puts `position` in the place `at`, or as far below it as it belongs. */
NPUC_INLINE void npuc_heap_sink(const npuc_heap *heap, uint32_t at, uint32_t position)
{
    uint32_t *positions = heap->positions;
    for (uint32_t child = 2 * at + 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count &&
            npuc_heap_precedes(heap, positions[child], positions[child + 1]) == heap->last_on_top)
            child++;
        if (npuc_heap_precedes(heap, position, positions[child]) != heap->last_on_top)
            break;
        positions[at] = positions[child];
    }
    positions[at] = position;
}

NPUC_INLINE void npuc_heap_arrange(const npuc_heap *heap)
{
    for (uint32_t at = heap->count / 2; at-- > 0;)
        npuc_heap_sink(heap, at, heap->positions[at]);
}

NPUC_INLINE uint32_t npuc_heap_pop(npuc_heap *heap)
{
    uint32_t top = heap->positions[0];
    heap->count--;
    npuc_heap_sink(heap, 0, heap->positions[heap->count]);
    return top;
}

#endif
