/* ir/passes/match.h: the questions that several passes ask about a node. Nothing here changes a graph. */
#ifndef NPUC_IR_PASSES_MATCH_H
#define NPUC_IR_PASSES_MATCH_H

#include "ir/graph.h"

/* Whether the node is this function and has no grids. */
bool npuc_match_unary(const npuc_node *node, npuc_unary function);
bool npuc_match_binary(const npuc_node *node, npuc_binary function);

/* Whether it is a convolution or a pool. */
bool npuc_match_window(const npuc_node *node);

/* The axis of a convolution's or matmul's result along which its bias lies. */
int npuc_product_channel_axis(const npuc_node *node);

/* Whether it is a view that only transposes, and whether it is one that leaves every byte in place. */
bool npuc_match_transpose(const npuc_node *node);
bool npuc_match_still_view(const npuc_node *node);

/* Whether each result element is one of the operands' elements, chosen by position or by rank in size. Such a
 * node commutes with every non-decreasing function, and so with quantize, dequantize and clamp. */
bool npuc_match_movement(const npuc_node *node);

/* How many of such a node's operands, from the first, hold the elements that it moves. */
size_t npuc_moved_operand_count(const npuc_node *node);

/* The constant that the node is, perhaps behind a few reshapes, views and a dequantize; or NULL. */
const npuc_node *npuc_match_stored(const npuc_node *node);

/* Whether the node is such a constant whose elements are all equal, or that has one; and that value if so. */
bool npuc_match_uniform(const npuc_node *node, double *out_value);
bool npuc_match_scalar(const npuc_node *node, double *out_value);

/* For a binary node with such a scalar on the right, or on either side of add and mul: the other operand. */
npuc_node *npuc_match_with_scalar(const npuc_node *node, npuc_binary function, double *out_scalar);

/* Whether the node would work on integers if a quantize read it: its operands are dequantized or constant. */
bool npuc_match_fusable(const npuc_node *node);

/* Whether a requantize gives back every integer within its limits unchanged. */
bool npuc_requantize_only_clamps(const npuc_node *requantize);

/* Whether the node has an origin that `verify` needs, because the rounding before it has none of its own. */
bool npuc_holds_needed_origin(const npuc_node *node);

/* Whether `verify` can check the node's value even if its readers lose their origins. */
bool npuc_match_checked(const npuc_node *node);

/* Whether it is a table or a requantize that every device computes exactly: per tensor, from 8 bits to 8. */
bool npuc_match_byte_function(const npuc_node *node);

static inline bool npuc_dtype_is_8_or_16_bit(npuc_dtype dtype)
{
    return dtype >= NPUC_I8 && dtype <= NPUC_U16;
}

#endif
