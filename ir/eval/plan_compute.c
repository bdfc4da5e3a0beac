/* Plans for the operators that combine many elements into one. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/checked.h"
#include "ir/eval/planner.h"

static void describe_axes(const npuc_task *task, npuc_window_axis out_axes[NPUC_MAX_SPATIAL_RANK])
{
    const npuc_window *window = &task->attrs->window;
    int missing = NPUC_MAX_SPATIAL_RANK - window->size.count;
    for (int i = 0; i < missing; i++)
        out_axes[i] = (npuc_window_axis){.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1};
    for (int i = 0; i < window->size.count; i++) {
        int axis = npuc_window_first_axis(window) + i;
        out_axes[missing + i] = (npuc_window_axis){(uint32_t)task->inputs[0].type.dims[axis],
                                                   (uint32_t)task->result.type.dims[axis],
                                                   (uint32_t)window->size.at[i],
                                                   (uint32_t)window->stride.at[i],
                                                   (uint32_t)window->dilation.at[i],
                                                   (int32_t)window->pad_before.at[i]};
    }
}

static uint32_t panel_bytes(int64_t depth)
{
    return (uint32_t)(npuc_min(depth, NPUC_PANEL_DEPTH) * NPUC_PANEL_LANES * sizeof(float));
}

/* The type rules bound a convolution's coordinates, but not those of a transposed one before cropping. */
static npuc_status check_reach(const npuc_window_axis *axes, npuc_error *err)
{
    for (int i = 0; i < NPUC_MAX_SPATIAL_RANK; i++) {
        int64_t reach = axes[i].out + llabs(axes[i].pad_before) + (int64_t)axes[i].size * axes[i].dilation;
        if (reach > INT32_MAX)
            return npuc_fail(err, NPUC_UNSUPPORTED,
                             "the result, its padding and the window span %" PRId64
                             " positions; at most %d are supported",
                             reach, INT32_MAX);
    }
    return NPUC_OK;
}

/* A transposed convolution's weights, from [C, O / groups, window...] to the order of a plain one's. */
static npuc_slot regroup_weights(npuc_planner *planner, npuc_slot weights, int64_t groups)
{
    const npuc_type *type = &weights.type;
    weights.type =
        (npuc_type){type->dtype,
                    4,
                    {groups, type->dims[0] / groups, type->dims[1], npuc_type_product(type, 2, type->rank)}};
    return npuc_plan_transposed(planner, weights, &(npuc_ints){4, {0, 2, 1, 3}});
}

static void plan_depthwise(npuc_planner *planner, const npuc_task *task)
{
    const npuc_window *window = &task->attrs->window;
    npuc_slot *weights = &task->inputs[1];
    int64_t taps = npuc_type_product(&weights->type, 2, weights->type.rank);
    npuc_depthwise_params params = {
        .planes = window->channels_last ? 1 : (uint32_t)window->groups,
        .inner = window->channels_last ? (uint32_t)window->groups : 1,
        .has_bias = task->input_count == 3,
    };
    describe_axes(task, params.axes);
    if (params.inner > 1) {
        weights->type = (npuc_type){NPUC_F32, 2, {window->groups, taps}};
        *weights = npuc_plan_transposed(planner, *weights, &(npuc_ints){2, {1, 0}});
    }
    int64_t elements = npuc_type_elements(&task->result.type);
    int64_t rows = elements / params.inner / params.axes[NPUC_MAX_SPATIAL_RANK - 1].out;
    npuc_planner_add(planner, NPUC_CALL(depthwise, &params, rows), task, 2 * (uint64_t)(elements * taps));
}

static void plan_by_panels(npuc_planner *planner, const npuc_task *task)
{
    const npuc_window *window = &task->attrs->window;
    const npuc_type *result = &task->result.type, *weights = &task->inputs[1].type;
    int channel_axis = npuc_window_channel_axis(window), first_axis = npuc_window_first_axis(window);
    npuc_conv_params params = {
        .groups = (uint32_t)window->groups,
        .in_channels = (uint32_t)(task->inputs[0].type.dims[channel_axis] / window->groups),
        .out_channels = (uint32_t)(result->dims[channel_axis] / window->groups),
        .is_float = result->dtype == NPUC_F32,
        .has_bias = task->input_count == 3,
        .channels_last = window->channels_last,
        .is_transposed = task->op == NPUC_OP_CONV_TRANSPOSE,
    };
    describe_axes(task, params.axes);
    int64_t depth = params.in_channels * npuc_type_product(weights, 2, weights->rank);
    if (params.is_transposed && planner->status == NPUC_OK) {
        planner->status = check_reach(params.axes, planner->err);
        task->inputs[1] = regroup_weights(planner, task->inputs[1], window->groups);
    }
    int64_t positions = npuc_type_product(result, first_axis, first_axis + window->size.count);
    npuc_portable_call call = NPUC_CALL(
        conv, &params, result->dims[0] * window->groups * npuc_ceil_div(positions, NPUC_PANEL_LANES));
    call.spec.scratch_bytes = panel_bytes(depth);
    npuc_planner_add(planner, call, task, 2 * (uint64_t)(npuc_type_elements(result) * depth));
}

void npuc_plan_conv(npuc_planner *planner, const npuc_task *task)
{
    const npuc_type *weights = &task->inputs[1].type;
    bool is_depthwise = weights->dims[0] == task->attrs->window.groups && weights->dims[1] == 1;
    if (task->op == NPUC_OP_CONV && weights->dtype == NPUC_F32 && is_depthwise)
        plan_depthwise(planner, task);
    else
        plan_by_panels(planner, task);
}

void npuc_plan_pool(npuc_planner *planner, const npuc_task *task)
{
    const npuc_type *result = &task->result.type;
    npuc_pool_params params = {
        .dtype = result->dtype,
        .is_average = task->op == NPUC_OP_AVERAGE_POOL,
        .inner = task->attrs->window.channels_last ? (uint32_t)result->dims[result->rank - 1] : 1,
    };
    describe_axes(task, params.axes);
    uint64_t cost = npuc_type_elements(result);
    for (int i = 0; i < NPUC_MAX_SPATIAL_RANK; i++)
        cost *= npuc_min(params.axes[i].size, params.axes[i].in);
    npuc_portable_call call = NPUC_CALL(pool, &params, npuc_type_elements(result) / params.inner);
    if (params.is_average && !npuc_checked_mul(params.inner, sizeof(double), &call.spec.scratch_bytes))
        planner->status = npuc_fail(planner->err, NPUC_UNSUPPORTED,
                                    "%" PRIu32 " channels are too many to average", params.inner);
    npuc_planner_add(planner, call, task, cost);
}

void npuc_plan_matmul(npuc_planner *planner, const npuc_task *task)
{
    const npuc_type *a = &task->inputs[0].type, *b = &task->inputs[1].type, *result = &task->result.type;
    /* One b for every matrix of a is one product, with all their rows. */
    int batch_axes = b->rank - 2;
    npuc_nest nest = {npuc_ints_of_shape(result)};
    nest.shape.count = batch_axes;
    npuc_nest_set_dense(&nest, 0, a);
    npuc_nest_set_dense(&nest, 1, b);
    npuc_matmul_params params = {
        .batches = npuc_nest_collapse(&nest, true),
        .rows = (uint32_t)npuc_type_product(result, batch_axes, result->rank - 1),
        .depth = (uint32_t)a->dims[a->rank - 1],
        .columns = (uint32_t)result->dims[result->rank - 1],
        .dtype = result->dtype,
        .has_bias = task->input_count == 3,
        .transpose_b = task->attrs->transpose_b,
    };
    npuc_portable_call call =
        NPUC_CALL(matmul, &params,
                  npuc_walk_count_rows(&params.batches) * npuc_ceil_div(params.columns, NPUC_PANEL_LANES));
    call.spec.scratch_bytes = panel_bytes(params.depth);
    npuc_planner_add(planner, call, task, 2 * (uint64_t)npuc_type_elements(result) * params.depth);
}

/* The permutation that moves `axes` to the end. */
static npuc_ints move_last(const npuc_ints *axes, int rank)
{
    npuc_ints perm = {0};
    for (int axis = 0, next = 0; axis < rank; axis++) {
        if (next < axes->count && axes->at[next] == axis)
            perm.at[rank - axes->count + next++] = axis;
        else
            perm.at[perm.count++] = axis;
    }
    perm.count = rank;
    return perm;
}

void npuc_plan_reduce(npuc_planner *planner, const npuc_task *task)
{
    const npuc_ints *axes = &task->attrs->reduce.axes;
    npuc_slot *x = &task->inputs[0];
    int rank = x->type.rank, first = axes->count == 0 ? rank : (int)axes->at[0];
    if (axes->count > 0 && axes->at[axes->count - 1] - first >= axes->count) { /* not neighbours */
        npuc_ints perm = move_last(axes, rank);
        *x = npuc_plan_transposed(planner, *x, &perm);
        first = rank - axes->count;
    }
    npuc_axis_params params = {x->type.dtype, task->attrs->reduce.function,
                               (uint32_t)npuc_type_product(&x->type, first, first + axes->count),
                               (uint32_t)npuc_type_product(&x->type, first + axes->count, rank)};
    npuc_planner_add(planner, NPUC_CALL(reduce, &params, npuc_type_elements(&task->result.type)), task,
                     4 * npuc_type_elements(&x->type));
}

void npuc_plan_softmax(npuc_planner *planner, const npuc_task *task)
{
    const npuc_type *type = &task->result.type;
    int axis = (int)task->attrs->axis;
    npuc_axis_params params = {.dtype = type->dtype,
                               .size = (uint32_t)type->dims[axis],
                               .inner = (uint32_t)npuc_type_product(type, axis + 1, type->rank)};
    npuc_planner_add(planner, NPUC_CALL(softmax, &params, npuc_type_elements(type) / params.size), task,
                     50 * npuc_type_elements(type));
}
