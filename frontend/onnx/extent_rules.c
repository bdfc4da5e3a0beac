/* What each operator of the IR does to an axis whose size depends on the data. */
#include <math.h>
#include <string.h>

#include "frontend/onnx/algebra.h"
#include "frontend/onnx/extents.h"

static const npuc_onnx_extent lost = {.is_lost = true}, none = {0};

static bool is_named(const npuc_onnx_call *call, const char *op)
{
    return strcmp(call->proto->op_type, op) == 0;
}

static npuc_onnx_extent of_operand(npuc_onnx_call *call, const npuc_node *node, size_t index)
{
    return npuc_onnx_extent_of(call->scope, npuc_node_input(node, index));
}

static npuc_onnx_extent moved(npuc_onnx_extent extent, int64_t axis)
{
    extent.axis = (int)axis;
    return extent;
}

static bool is_same(npuc_onnx_extent a, npuc_onnx_extent b)
{
    return a.count == b.count && a.capacity == b.capacity && a.axis == b.axis;
}

/* Whether each operand from `first` on has this extent or, if it `may_broadcast`, one position on that axis.
 */
static bool all_agree(npuc_onnx_call *call, const npuc_node *node, size_t first, npuc_onnx_extent extent,
                      bool may_broadcast)
{
    for (size_t i = first; i < node->input_count; i++) {
        npuc_onnx_extent own = of_operand(call, node, i);
        bool broadcasts =
            may_broadcast && own.count == NULL && dim(npuc_node_input(node, i), extent.axis) == 1;
        if (!broadcasts && !is_same(own, extent))
            return false;
    }
    return true;
}

/* The axis may take in those after it. Only a Reshape that leaves its size open may also give some up. */
static npuc_onnx_extent follow_reshape(npuc_onnx_call *call, const npuc_node *node, npuc_onnx_extent extent)
{
    const npuc_type *x = &npuc_node_input(node, 0)->type;
    int axis = 0;
    while (axis < node->type.rank && (dim(node, axis) == 1 || npuc_type_product(&node->type, 0, axis) <
                                                                  npuc_type_product(x, 0, extent.axis)))
        axis++;
    if (axis == node->type.rank ||
        npuc_type_product(&node->type, 0, axis) != npuc_type_product(x, 0, extent.axis))
        return lost;
    if (is_named(call, "Reshape")) {
        int64_t written = npuc_onnx_ints(call, "shape", call->inputs[1]).at[axis];
        return written == -1 || (written == 0 && axis == extent.axis) ? moved(extent, axis) : lost;
    }
    /* Without axes, whether it squeezes this one depends on the data. */
    if (is_named(call, "Squeeze") && npuc_onnx_ints(call, "axes", call->inputs[1]).count == 0)
        return lost;
    return dim(node, axis) % x->dims[extent.axis] == 0 ? moved(extent, axis) : lost;
}

static bool is_slice_from_front(npuc_onnx_call *call, int axis, int rank)
{
    if (!is_named(call, "Slice"))
        return false;
    npuc_ints starts = npuc_onnx_ints(call, "starts", call->inputs[1]);
    npuc_ints ends = npuc_onnx_ints(call, "ends", call->inputs[2]);
    npuc_ints axes = npuc_onnx_axes(call, npuc_onnx_ints(call, "axes", call->inputs[3]), rank);
    for (int i = 0; i < starts.count; i++)
        if ((axes.count > 0 ? axes.at[i] : i) == axis && (starts.at[i] < 0 || ends.at[i] < 0))
            return false;
    return true;
}

static npuc_onnx_extent follow_view(npuc_onnx_call *call, const npuc_node *node, npuc_onnx_extent extent)
{
    npuc_builder *b = call->builder;
    const npuc_view *view = &node->attrs.view;
    const npuc_node *x = npuc_node_input(node, 0);
    int axis = (int)npuc_ints_invert(&view->perm).at[extent.axis];
    int64_t capacity = view->shape.at[axis];
    if (view->step.at[axis] != 1)
        return lost;
    if (capacity == dim(x, extent.axis))
        return moved(extent, axis);
    if (capacity < NPUC_ONNX_LEAST_CAPACITY || !is_slice_from_front(call, extent.axis, x->type.rank))
        return lost;
    npuc_node *rest =
        plus(b, npuc_onnx_size_of_axis(call->scope, x, extent.axis), (double)-view->start.at[axis]);
    return (npuc_onnx_extent){npuc_build_unary(b, NPUC_UNARY_CLAMP, rest, 0, (double)capacity), capacity,
                              axis};
}

/* Makes the spare positions of an operand change nothing, so that the result is static. */
static npuc_onnx_extent neutralise(npuc_onnx_call *call, npuc_node *node, size_t index, double value)
{
    call->builder->before = node;
    npuc_node *filled_up = npuc_onnx_fill_spare(call->scope, npuc_node_input(node, index), value);
    call->builder->before = NULL;
    if (filled_up != NULL)
        npuc_use_set(&node->inputs[index], filled_up);
    return none;
}

static npuc_onnx_extent follow_reduce(npuc_onnx_call *call, npuc_node *node, npuc_onnx_extent extent)
{
    static const double neutral[NPUC_REDUCE_COUNT] = {[NPUC_REDUCE_MAX] = -INFINITY,
                                                      [NPUC_REDUCE_ARG_MAX] = -INFINITY,
                                                      [NPUC_REDUCE_MIN] = INFINITY,
                                                      [NPUC_REDUCE_ARG_MIN] = INFINITY,
                                                      [NPUC_REDUCE_PRODUCT] = 1};
    if (dim(node, extent.axis) > 1)
        return extent;
    npuc_reduction function = node->attrs.reduce.function;
    return function == NPUC_REDUCE_MEAN ? lost : neutralise(call, node, 0, neutral[function]);
}

/* Only Gather's importer makes negative indices count from the extent. */
static npuc_onnx_extent follow_gather(npuc_onnx_call *call, const npuc_node *node)
{
    npuc_onnx_extent data = of_operand(call, node, 0), indices = of_operand(call, node, 1);
    int64_t axis = node->attrs.axis;
    if (data.count == NULL || (data.axis == axis && is_named(call, "Gather")))
        return indices.count != NULL ? moved(indices, axis + indices.axis) : none;
    if (data.axis == axis || indices.count != NULL)
        return lost;
    return data.axis < axis ? data : moved(data, data.axis + npuc_node_input(node, 1)->type.rank - 1);
}

/* Whether an operator whose first operand alone varies treats each position along that axis by itself. */
static bool leaves_axis_alone(const npuc_node *node, int axis)
{
    const npuc_attrs *attrs = &node->attrs;
    switch (node->op) {
    case NPUC_OP_BITCAST:
    case NPUC_OP_CUMULATE: /* No position looks at those after it. */
        return true;
    case NPUC_OP_CONV:
    case NPUC_OP_CONV_TRANSPOSE:
    case NPUC_OP_MAX_POOL:
    case NPUC_OP_AVERAGE_POOL:
        return axis == 0;
    case NPUC_OP_MATMUL:
        return axis < node->type.rank - 1 && npuc_node_input(node, 1)->type.rank == 2;
    case NPUC_OP_SOFTMAX:
        return axis != attrs->axis;
    case NPUC_OP_SORT:
        return axis != attrs->sort.axis;
    case NPUC_OP_RESIZE:
        return attrs->resize.scales.at[axis] == 1;
    case NPUC_OP_PAD:
        return attrs->pad.before.at[axis] == 0 && attrs->pad.after.at[axis] == 0;
    default:
        return false;
    }
}

/* `extent` is that of the first operand that has one. */
static npuc_onnx_extent follow(npuc_onnx_call *call, npuc_node *node, npuc_onnx_extent extent)
{
    if (npuc_op_has(node->op, NPUC_OP_ELEMENTWISE))
        return all_agree(call, node, 0, extent, true) ? extent : lost;
    bool is_first_static = of_operand(call, node, 0).count == NULL;
    switch (node->op) {
    case NPUC_OP_RESHAPE:
        return follow_reshape(call, node, extent);
    case NPUC_OP_VIEW:
        return follow_view(call, node, extent);
    case NPUC_OP_REDUCE:
        return follow_reduce(call, node, extent);
    case NPUC_OP_GATHER:
        return follow_gather(call, node);
    case NPUC_OP_CONCAT:
        return node->attrs.axis != extent.axis && all_agree(call, node, 0, extent, false) ? extent : lost;
    case NPUC_OP_SCATTER:
        return is_first_static && all_agree(call, node, 1, extent, false) ? neutralise(call, node, 1, -1)
                                                                          : lost;
    case NPUC_OP_ROI_ALIGN:
        return is_first_static && all_agree(call, node, 1, extent, false) ? extent : lost;
    default:
        return all_agree(call, node, 1, none, false) && leaves_axis_alone(node, extent.axis) ? extent : lost;
    }
}

/* A node whose extent is lost may be one that no output needs, so only the outputs are judged. */
void npuc_onnx_extents_end(npuc_onnx_call *call)
{
    npuc_onnx_shared *shared = npuc_onnx_scope_shared(call->scope);
    if (shared->extents.count == 0)
        return;
    for (npuc_node *node = shared->settled->next; node != NULL && npuc_onnx_ok(call); node = node->next) {
        npuc_onnx_extent extent = none;
        for (size_t i = node->input_count; i-- > 0 && !extent.is_lost;) {
            npuc_onnx_extent own = of_operand(call, node, i);
            extent = own.count != NULL || own.is_lost ? own : extent;
        }
        npuc_onnx_set_extent(call->scope, node, extent.count != NULL ? follow(call, node, extent) : extent);
    }
    shared->settled = call->builder->graph->last;
    for (size_t i = 0; i < call->output_count; i++)
        if (npuc_onnx_wants(call, i) && npuc_onnx_extent_of(call->scope, call->outputs[i]).is_lost)
            npuc_onnx_require_extent(call, call->outputs[i], -1);
}
