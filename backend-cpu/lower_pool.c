/* Sets up kernels/pool_q8.c, for pools and for sums and means over neighbouring axes. */
#include "backend-cpu/lowering.h"
#include "backend-cpu/q8.h"
#include "base/checked.h"

static bool always_meets_input(const npuc_q8_axis *axis)
{
    int64_t last_start = (int64_t)(axis->output - 1) * axis->stride - axis->pad_before;
    return axis->dilation == 1 && axis->pad_before < axis->window && last_start < axis->input;
}

static bool describe_window(const npuc_node *node, npuc_pool_q8_params *p)
{
    p->pooling = node->op == NPUC_OP_MAX_POOL ? NPUC_POOLING_MAX : NPUC_POOLING_MEAN;
    return npuc_q8_image_from_window(node, &p->image) && always_meets_input(&p->image.y) &&
           always_meets_input(&p->image.x);
}

/* The reduced axes become one window, those before them batches, and those after them channels. */
static bool describe_reduction(const npuc_node *node, npuc_pool_q8_params *p)
{
    const npuc_type *type = &npuc_node_input(node, 0)->type;
    const npuc_ints *axes = &node->attrs.reduce.axes;
    npuc_reduction function = node->attrs.reduce.function;
    if ((function != NPUC_REDUCE_SUM && function != NPUC_REDUCE_MEAN) || axes->count == 0)
        return false;
    int first = (int)axes->at[0], end = (int)axes->at[axes->count - 1] + 1;
    p->pooling = function == NPUC_REDUCE_SUM ? NPUC_POOLING_SUM : NPUC_POOLING_MEAN;
    p->image.batches = (int32_t)npuc_type_product(type, 0, first);
    p->image.channels = (int32_t)npuc_type_product(type, end, type->rank);
    p->image.y = p->image.x = npuc_q8_plain_axis(1);
    p->image.x.input = p->image.x.window = (int32_t)npuc_type_product(type, first, end);
    return end - first == axes->count;
}

static bool describe_numbers(const npuc_node *node, int64_t taps, npuc_pool_q8_params *p)
{
    if (p->pooling == NPUC_POOLING_MAX) {
        p->image.input.is_signed = node->type.dtype == NPUC_I8;
        return !npuc_node_has_grids(node) && (node->type.dtype == NPUC_I8 || node->type.dtype == NPUC_U8);
    }
    if (!npuc_q8_from_grid(node->inputs[0].grid, &p->image.input) ||
        !npuc_q8_from_grid(node->grid, &p->result))
        return false;
    p->multiplier = node->inputs[0].grid->scales[0] / node->grid->scales[0];
    return taps <= INT32_MAX / NPUC_Q8_SPAN && npuc_q8_can_round((double)taps * NPUC_Q8_SPAN * p->multiplier);
}

npuc_status npuc_cpu_lower_pool(npuc_cpu_lowering *lowering, const npuc_node *node, const npuc_node *follower,
                                size_t *out_count)
{
    (void)follower;
    npuc_pool_q8_params p = {0};
    const npuc_q8_image *image = &p.image;
    if (!(node->op == NPUC_OP_REDUCE ? describe_reduction(node, &p) : describe_window(node, &p)))
        return NPUC_OK;
    int64_t taps = npuc_min(image->y.window, image->y.input) * npuc_min(image->x.window, image->x.input);
    if (!describe_numbers(node, taps, &p))
        return NPUC_OK;

    int64_t pixels = (int64_t)image->batches * image->y.output * image->x.output;
    npuc_cpu_step step = {.node = node,
                          .spec = {"pool_q8", &p, sizeof p, (uint32_t)pixels, 0},
                          .arg_count = 2,
                          .cost_cycles =
                              (uint64_t)(2 * taps * pixels * npuc_ceil_div(image->channels, NPUC_LANES))};
    NPUC_TRY(npuc_cpu_place_value(lowering, npuc_node_input(node, 0), &step.args[0]));
    NPUC_TRY(npuc_cpu_place_value(lowering, node, &step.args[1]));
    *out_count = 1;
    return npuc_cpu_emit(lowering, &step);
}
