/* The maximum of a window is the maximum of the maxima of its rows: 5 + 5 comparisons in place of 25. */
#include "ir/passes/rewrite.h"

/* What it costs to make a result at all, in comparisons. */
static const double least_taps = 4, clear_gain = 0.75;

static double cost(int64_t rows, int64_t taps)
{
    return (double)rows * ((double)taps > least_taps ? (double)taps : least_taps);
}

static npuc_node *pool_along(npuc_builder *builder, const npuc_node *pool, int axis, npuc_node *x)
{
    npuc_node draft = *pool;
    npuc_window *window = &draft.attrs.window;
    int other = !axis;
    window->size.at[other] = window->stride.at[other] = window->dilation.at[other] = 1;
    window->pad_before.at[other] = window->pad_after.at[other] = 0;
    return npuc_rewrite_copy_on(builder, &draft, x);
}

static bool split_max_pool(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    const npuc_window *window = &node->attrs.window;
    if (node->op != NPUC_OP_MAX_POOL || window->size.count != 2 || !npuc_match_movement(node) ||
        !npuc_dtype_is_8_or_16_bit(node->type.dtype) || window->size.at[0] == 1 || window->size.at[1] == 1)
        return false;
    npuc_node *x = npuc_node_input(node, 0);
    int axis = npuc_window_first_axis(window);
    int64_t rows = node->type.dims[axis], height = window->size.at[0], width = window->size.at[1];
    if (cost(x->type.dims[axis], width) + cost(rows, height) >= clear_gain * cost(rows, height * width))
        return false;
    return npuc_rewrite_replace(builder, node, pool_along(builder, node, 0, pool_along(builder, node, 1, x)));
}

const npuc_pass npuc_pass_split_max_pools = {
    .name = "split-max-pools",
    .summary = "makes a large max pool one along the rows and one along the columns",
    .rewrite = split_max_pool,
};
