/* ir/passes/fold.h: turning a node into a constant, for the two passes that differ in when they do it. */
#ifndef NPUC_IR_PASSES_FOLD_H
#define NPUC_IR_PASSES_FOLD_H

#include "ir/passes/passes.h"

extern const npuc_pass_option npuc_fold_options[];

/* Replaces the node by its value, if every operand is a constant or a dequantized constant and the value is
 * not too much larger than they are. Returns whether it did. */
bool npuc_fold_node(npuc_builder *builder, npuc_node *node, const int64_t *options);

#endif
