/* conv(pad(x, real 0)) = conv(x) with more padding of its own, if only spatial axes are padded. Likewise a
 * max pool, if no element of x can be below the fill, as with real 0 after a Relu. */
#include "ir/passes/rewrite.h"

static bool fills_with_zero(const npuc_node *pad, const npuc_grid *grid)
{
    double fill = 0;
    if (pad->attrs.pad.mode != NPUC_PAD_CONSTANT || !npuc_match_scalar(npuc_node_input(pad, 1), &fill))
        return false;
    return grid == NULL ? fill == 0 : grid->count == 1 && fill == grid->zero_points[0];
}

static bool fills_with_least(const npuc_node *pad)
{
    const npuc_grid *limits = npuc_node_input(pad, 0)->grid;
    double fill = 0;
    return npuc_dtype_is_8_or_16_bit(pad->type.dtype) && pad->attrs.pad.mode == NPUC_PAD_CONSTANT &&
           npuc_match_scalar(npuc_node_input(pad, 1), &fill) &&
           fill <= (double)(limits != NULL ? limits->min : npuc_dtype_describe(pad->type.dtype)->min);
}

static bool add_padding(npuc_window *window, const npuc_node *pad)
{
    for (int axis = 0; axis < pad->type.rank; axis++) {
        int64_t before = pad->attrs.pad.before.at[axis], after = pad->attrs.pad.after.at[axis];
        int i = axis - npuc_window_first_axis(window);
        if (i >= 0 && i < window->size.count) {
            window->pad_before.at[i] += before;
            window->pad_after.at[i] += after;
        } else if (before + after > 0) {
            return false;
        }
    }
    return true;
}

static bool fold_into_max_pool(npuc_builder *builder, npuc_node *pool)
{
    npuc_node *pad = npuc_node_input(pool, 0), draft = *pool;
    if (pad->op != NPUC_OP_PAD || !fills_with_least(pad) || npuc_holds_needed_origin(pad) ||
        !add_padding(&draft.attrs.window, pad))
        return false;
    draft.inputs = pad->inputs;
    if (npuc_node_has_grids(pool) || !npuc_match_movement(&draft))
        return false;
    npuc_node *padding = npuc_rewrite_copy(builder, &draft, npuc_rewrite_operands(builder, &draft));
    npuc_rewrite_absorb(builder, padding, pad);
    return npuc_rewrite_replace(builder, pool, padding);
}

static bool fold_pad(npuc_builder *builder, npuc_node *conv, const int64_t *options)
{
    (void)options;
    if (conv->op != NPUC_OP_CONV)
        return conv->op == NPUC_OP_MAX_POOL && fold_into_max_pool(builder, conv);
    /* A convolution that stays in float reads the padded integers through a dequantize. */
    npuc_node *x = npuc_node_input(conv, 0);
    const npuc_use *read = x->op == NPUC_OP_DEQUANTIZE ? &x->inputs[0] : &conv->inputs[0];
    npuc_node *pad = read->value, draft = *conv;
    if (pad->op != NPUC_OP_PAD || !fills_with_zero(pad, read->grid) || npuc_holds_needed_origin(pad) ||
        !add_padding(&draft.attrs.window, pad))
        return false;

    npuc_node *unpadded = npuc_node_input(pad, 0);
    if (x != pad)
        unpadded = npuc_rewrite_copy_on(builder, x, unpadded);
    npuc_node *padding = npuc_rewrite_copy_on(builder, &draft, unpadded);
    npuc_rewrite_absorb(builder, padding, pad);
    return npuc_rewrite_replace(builder, conv, padding);
}

const npuc_pass npuc_pass_fold_pads = {
    .name = "fold-pads",
    .summary = "makes a pad before a convolution or max pool part of its padding",
    .rewrite = fold_pad,
};
