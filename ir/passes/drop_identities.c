/* f(x) = x for a reshape, view, pad, concat, cast, requantize or table that changes nothing; for x + 0, x -
 * 0, x * 1 and x / 1; and for a select that always takes x. Exporters leave these around every attention that
 * has no mask. The only bit that can change is the sign of a zero, which adding 0 would clear. */
#include <math.h>

#include "ir/passes/rewrite.h"

static bool is_identity_requantize(const npuc_node *node)
{
    const npuc_grid *grid = node->grid, *earlier = npuc_node_input(node, 0)->grid;
    if (!npuc_requantize_only_clamps(node))
        return false;
    return npuc_grid_spans_type(grid) ||
           (earlier != NULL && grid->min <= earlier->min && grid->max >= earlier->max);
}

static bool is_identity_table(const npuc_node *node)
{
    const npuc_node *entries = npuc_node_input(node, 1);
    int64_t least = npuc_dtype_describe(npuc_node_input(node, 0)->type.dtype)->min;
    for (int64_t i = 0, count = npuc_type_elements(&entries->type); i < count; i++)
        if (npuc_element_real(entries->data, entries->type.dtype, i) != (double)(least + i))
            return false;
    return true;
}

static bool is_all(const npuc_node *node, double value)
{
    double found;
    return npuc_match_uniform(node, &found) && found == value;
}

static npuc_node *beside_neutral_element(const npuc_node *node)
{
    bool adds = npuc_match_binary(node, NPUC_BINARY_ADD), scales = npuc_match_binary(node, NPUC_BINARY_MUL);
    npuc_node *a = npuc_node_input(node, 0), *b = npuc_node_input(node, 1);
    if (adds || scales)
        return is_all(b, scales) ? a : is_all(a, scales) ? b : NULL;
    if (npuc_match_binary(node, NPUC_BINARY_SUB))
        return is_all(b, 0) ? a : NULL;
    return npuc_match_binary(node, NPUC_BINARY_DIV) && is_all(b, 1) ? a : NULL;
}

/* Dequantized values are finite unless the scale is huge, and so is their softmax. */
static bool is_finite(const npuc_node *node)
{
    if (node->op == NPUC_OP_SOFTMAX && !npuc_node_has_grids(node))
        node = npuc_node_input(node, 0);
    const npuc_grid *grid = node->op == NPUC_OP_DEQUANTIZE ? node->inputs[0].grid : NULL;
    return grid != NULL && grid->count == 1 && isfinite(grid->scales[0] * 0x1p33f);
}

/* IsNaN is imported as not(x == x). */
static bool is_futile_test_for_nan(const npuc_node *node)
{
    const npuc_node *equal = npuc_match_unary(node, NPUC_UNARY_NOT) ? npuc_node_input(node, 0) : NULL;
    return equal != NULL && npuc_match_binary(equal, NPUC_BINARY_EQUAL) &&
           npuc_node_input(equal, 0) == npuc_node_input(equal, 1) && is_finite(npuc_node_input(equal, 0));
}

static npuc_node *always_selected(const npuc_node *node)
{
    const npuc_node *condition = npuc_node_input(node, 0);
    if (is_all(condition, 0) || is_futile_test_for_nan(condition))
        return npuc_node_input(node, 2);
    return is_all(condition, 1) ? npuc_node_input(node, 1) : NULL;
}

/* The operand that the node equals if their types are equal; or NULL. */
static npuc_node *unchanged_operand(const npuc_node *node)
{
    npuc_node *first = npuc_node_input(node, 0);
    switch (node->op) {
    case NPUC_OP_RESHAPE:
    case NPUC_OP_PAD:
    case NPUC_OP_CONCAT:
    case NPUC_OP_CAST:
        return first;
    case NPUC_OP_VIEW:
        return npuc_match_still_view(node) ? first : NULL;
    case NPUC_OP_REQUANTIZE:
        return is_identity_requantize(node) ? first : NULL;
    case NPUC_OP_TABLE:
        return is_identity_table(node) ? first : NULL;
    case NPUC_OP_BINARY:
        return beside_neutral_element(node);
    case NPUC_OP_SELECT:
        return always_selected(node);
    default:
        return NULL;
    }
}

static bool drop_identity(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    npuc_node *x = unchanged_operand(node);
    if (x == NULL || !npuc_type_equal(&node->type, &x->type))
        return false;
    const npuc_node *first = npuc_node_input(node, 0);
    if (node->op == NPUC_OP_SELECT && is_futile_test_for_nan(first)) {
        npuc_rewrite_absorb(builder, node, first);
        npuc_rewrite_absorb(builder, node, npuc_node_input(first, 0));
    }
    return npuc_rewrite_bypass(builder, node, x);
}

const npuc_pass npuc_pass_drop_identities = {
    .name = "drop-identities",
    .summary = "removes each movement, conversion, table, select, sum and product that changes nothing",
    .rewrite = drop_identity,
};
