/* ir/passes/layout.h: chooses the order in which each value's axes are to be stored, so that convolutions and
 * pools have their channels last and few transposes remain. It does not change the graph. */
#ifndef NPUC_IR_PASSES_LAYOUT_H
#define NPUC_IR_PASSES_LAYOUT_H

#include "ir/graph.h"

/* If `is_chosen`, the node is to compute its result transposed by `result`, from operands transposed by
 * `operands`. */
typedef struct npuc_layout {
    bool is_chosen;
    npuc_ints result, operands;
} npuc_layout;

/* How many of a node's operands, from the first, take its layout. Weights, fills and indices do not. */
size_t npuc_layout_operand_count(const npuc_node *node);

/* A layout for each node id, in `arena`. NULL when memory runs out. */
const npuc_layout *npuc_layouts_choose(npuc_arena *arena, const npuc_graph *graph);

#endif
