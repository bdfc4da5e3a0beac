/* table(resize(x)) = resize(table(x)) for a resize that repeats elements, and likewise a requantize. There
 * are fewer elements to look up before it, and the node that makes them can usually do that on the way. */
#include "ir/passes/rewrite.h"

static bool raise_table(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    const npuc_node *resize = npuc_node_input(node, 0);
    if (!npuc_match_byte_function(node) || resize->op != NPUC_OP_RESIZE || !npuc_match_movement(resize) ||
        npuc_node_sole_reader(resize) == NULL)
        return false;
    npuc_node *x = npuc_node_input(resize, 0);
    if (npuc_type_elements(&x->type) >= npuc_type_elements(&resize->type) || !npuc_match_checked(x))
        return false;
    return npuc_rewrite_replace(
        builder, node, npuc_rewrite_copy_on(builder, resize, npuc_rewrite_copy_on(builder, node, x)));
}

const npuc_pass npuc_pass_raise_tables = {
    .name = "raise-tables",
    .summary = "moves an 8-bit table or requantize in front of a resize that enlarges its operand",
    .rewrite = raise_table,
};
