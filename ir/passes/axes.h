/* ir/passes/axes.h: follows axes, and orders of axes, through reshapes and views. */
#ifndef NPUC_IR_PASSES_AXES_H
#define NPUC_IR_PASSES_AXES_H

#include "ir/graph.h"

/* The result axis that walks the operand's `axis` and no other. -1 if there is none, or if the node is
 * neither a reshape nor a view. */
int npuc_axis_after(const npuc_node *node, int axis);

/* Finds q with transpose(reshape(x), q) = reshape(transpose(x, perm)), for x of type `from` reshaped to `to`.
 * There is one if `perm` keeps together and in order the axes that the reshape merges or splits. */
bool npuc_perm_through_reshape(const npuc_type *from, const npuc_ints *perm, const npuc_type *to,
                               npuc_ints *out_perm);

bool npuc_perm_is_identity(const npuc_ints *perm);

#endif
