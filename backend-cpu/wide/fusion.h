/* backend-cpu/wide/fusion.h: the way into the wide kernels, which compute floats and 16-bit integers, and
 * whatever else is cheap to compute as floats. A node gives the same bits alone as in any group. */
#ifndef NPUC_BACKEND_CPU_WIDE_FUSION_H
#define NPUC_BACKEND_CPU_WIDE_FUSION_H

#include "backend-cpu/lowering.h"

/* Claims the node with as much as one kernel can compute of what only it needs. To be offered the last node
 * first. */
npuc_cpu_claimant npuc_cpu_claim_wide;

/* Computes one node, if a wide kernel can. */
NPUC_MUST_USE npuc_status npuc_cpu_lower_wide(npuc_cpu_lowering *lowering, const npuc_node *node,
                                              bool *out_is_done);

#endif
