/* backend-npu/lower/arithmetic.h: sums, products and choices of real numbers on any grids. Ties go away from
 * zero: scales that are powers of two make them common, and rounding them all upward would bias every
 * residual connection. */
#ifndef NPUC_BACKEND_NPU_LOWER_ARITHMETIC_H
#define NPUC_BACKEND_NPU_LOWER_ARITHMETIC_H

#include "backend-npu/lower/lowering.h"

static inline bool npuc_npu_is_sum(npuc_ethos_elementwise_mode mode)
{
    return mode == NPUC_ETHOS_ADD || mode == NPUC_ETHOS_SUB;
}

static inline bool npuc_npu_is_choice(npuc_ethos_elementwise_mode mode)
{
    return mode == NPUC_ETHOS_MIN || mode == NPUC_ETHOS_MAX;
}

/* The grid that gives the numbers of `view` to a type that is at least as wide, without loss. */
npuc_npu_view npuc_npu_retyped_grid(const npuc_npu_view *view, npuc_dtype dtype);

/* The same numbers in such a type: the view itself, or a copy. */
npuc_npu_view npuc_npu_retype(npuc_npu_lowering *lowering, const npuc_npu_view *view, npuc_dtype dtype);

/* A new tensor on the grid of `like` that takes every integer of its type. */
npuc_npu_view npuc_npu_unclamped_scratch(npuc_npu_lowering *lowering, const npuc_npu_view *like);

/* What an operation on operands of this type can write for `result`: that view, or a new tensor for the same
 * numbers, which the caller then copies to it. */
npuc_npu_view npuc_npu_combined_view(npuc_npu_lowering *lowering, npuc_dtype operands,
                                     const npuc_npu_view *result);

/* result = operands[0] <mode> operands[1], rounded once, for ADD, SUB, MUL, MIN or MAX. They broadcast. */
void npuc_npu_combine(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                      const npuc_npu_view operands[2], const npuc_npu_view *result);

/* Gives `result` the 32-bit integers times a factor. */
void npuc_npu_scale_words(npuc_npu_lowering *lowering, const npuc_npu_view *words, double factor,
                          const npuc_npu_view *result);

#endif
