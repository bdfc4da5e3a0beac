/* backend-cpu/matrices.h: a product of two 8-bit activations, or of batches of matrices, as in attention. The
 * right operand is packed at run time, and gemm_q8 does the rest. Private to this folder. */
#ifndef NPUC_BACKEND_CPU_MATRICES_H
#define NPUC_BACKEND_CPU_MATRICES_H

#include "backend-cpu/convolution.h"

typedef struct npuc_cpu_matrices {
    npuc_cpu_convolution conv; /* without filters; a group is one matrix */
    const npuc_node *right;
    npuc_q8 right_integers;
    float multiplier;
    const npuc_node *late_right_zero_point; /* as the convolution's */
    npuc_pack_q8_params pack;               /* but for what depends on the level */
} npuc_cpu_matrices;

/* Describes a matmul without a bias, as npuc_cpu_convolution_describe does. False if it has not this form. */
bool npuc_cpu_matrices_describe(const npuc_node *node, npuc_cpu_matrices *out_matrices);

/* Each tries to do without a transpose, by reading or writing with other strides. The transpose's result and
 * the product's operand, or the other way round, have the same bytes and the same last two axes. On success
 * the transpose's operand or result takes the place of the product's. */
bool npuc_cpu_matrices_read_through(npuc_cpu_matrices *matrices, const npuc_node *node, size_t operand,
                                    const npuc_node *transpose);
bool npuc_cpu_matrices_write_through(npuc_cpu_matrices *matrices, const npuc_node *transpose);

NPUC_MUST_USE npuc_status npuc_cpu_matrices_lower(npuc_cpu_lowering *lowering,
                                                  const npuc_cpu_matrices *matrices);

#endif
