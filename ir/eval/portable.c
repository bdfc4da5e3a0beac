/* Brings a node to a form that has a kernel: without grids, and in an element type that the kernel knows. */
#include "ir/eval/planner.h"

/* Dequantizes if `to` is float32, and otherwise quantizes. */
static void plan_regrid(npuc_planner *planner, const npuc_grid *grid, npuc_slot from, npuc_slot to)
{
    npuc_grid_params params = {
        .dtype = grid->dtype, .channels = (uint32_t)grid->count, .min = grid->min, .max = grid->max};
    npuc_slot inputs[3] = {from};
    npuc_task task = {.inputs = inputs, .input_count = 1, .result = to};
    if (grid->count == 1) {
        params.scale = grid->scales[0];
        params.zero_point = grid->zero_points[0];
    } else {
        params.inner = (uint32_t)npuc_type_product(&to.type, grid->axis + 1, to.type.rank);
        inputs[1].place = npuc_place_data(grid->scales, params.channels * sizeof *grid->scales);
        inputs[2].place = npuc_place_data(grid->zero_points, params.channels * sizeof *grid->zero_points);
        task.input_count = 3;
    }
    int64_t elements = npuc_type_elements(&to.type);
    if (to.type.dtype == NPUC_F32)
        npuc_planner_add(planner, NPUC_CALL(dequantize, &params, elements), &task, 2 * elements);
    else
        npuc_planner_add(planner, NPUC_CALL(quantize, &params, elements), &task, 4 * elements);
}

/* Makes `to` hold the numbers of `from`. A grid belongs to whichever is not float32. */
static void plan_conversion(npuc_planner *planner, const npuc_grid *grid, npuc_slot from, npuc_slot to)
{
    if (grid != NULL)
        plan_regrid(planner, grid, from, to);
    else
        npuc_plan_cast(planner, &(npuc_task){.inputs = &from, .input_count = 1, .result = to});
}

static npuc_slot converted(npuc_planner *planner, const npuc_grid *grid, npuc_slot x, npuc_dtype dtype)
{
    if (x.type.dtype == dtype)
        return x;
    npuc_slot result = npuc_planner_temporary(planner, &x.type, dtype);
    plan_conversion(planner, grid, x, result);
    return result;
}

/* The element type in which an operator's kernel computes operands of type `dtype`. */
static npuc_dtype working_dtype(const npuc_task *task, npuc_dtype dtype)
{
    bool is_float = npuc_dtype_is_float(dtype), is_wide = npuc_dtype_size(dtype) == 8;
    switch (task->op) {
    case NPUC_OP_CONV:
    case NPUC_OP_CONV_TRANSPOSE:
        return is_float ? NPUC_F32 : NPUC_I32;
    case NPUC_OP_MATMUL:
    case NPUC_OP_SOFTMAX:
        return is_wide ? dtype : is_float ? NPUC_F32 : NPUC_I32;
    case NPUC_OP_RESIZE:
        return task->attrs->resize.mode == NPUC_RESIZE_LINEAR ? NPUC_F32 : dtype;
    default:
        return dtype;
    }
}

static npuc_task_planner *const planners[NPUC_OP_COUNT] = {
    [NPUC_OP_CAST] = npuc_plan_cast,
    [NPUC_OP_TABLE] = npuc_plan_table,
    [NPUC_OP_UNARY] = npuc_plan_unary,
    [NPUC_OP_BINARY] = npuc_plan_binary,
    [NPUC_OP_SELECT] = npuc_plan_select,
    [NPUC_OP_CONV] = npuc_plan_conv,
    [NPUC_OP_CONV_TRANSPOSE] = npuc_plan_conv,
    [NPUC_OP_MAX_POOL] = npuc_plan_pool,
    [NPUC_OP_AVERAGE_POOL] = npuc_plan_pool,
    [NPUC_OP_MATMUL] = npuc_plan_matmul,
    [NPUC_OP_REDUCE] = npuc_plan_reduce,
    [NPUC_OP_SOFTMAX] = npuc_plan_softmax,
    [NPUC_OP_RESIZE] = npuc_plan_resize,
    [NPUC_OP_RESHAPE] = npuc_plan_reshape,
    [NPUC_OP_VIEW] = npuc_plan_view,
    [NPUC_OP_CONCAT] = npuc_plan_concat,
    [NPUC_OP_PAD] = npuc_plan_pad,
    [NPUC_OP_GATHER] = npuc_plan_gather,
    [NPUC_OP_BITCAST] = npuc_plan_reshape,
    [NPUC_OP_CUMULATE] = npuc_plan_cumulate,
    [NPUC_OP_SORT] = npuc_plan_sort,
    [NPUC_OP_SCATTER] = npuc_plan_scatter,
    [NPUC_OP_SUPPRESS] = npuc_plan_suppress,
    [NPUC_OP_ROI_ALIGN] = npuc_plan_roi_align,
};

static void plan_without_grids(npuc_planner *planner, npuc_task task)
{
    npuc_slot result = task.result;
    npuc_dtype dtype = task.inputs[0].type.dtype, working = working_dtype(&task, dtype);
    if (working != dtype) {
        for (size_t i = 0; i < task.input_count; i++)
            task.inputs[i] = converted(planner, NULL, task.inputs[i], working);
        task.result = npuc_planner_temporary(planner, &result.type, working);
    }
    planners[task.op](planner, &task);
    if (working != dtype)
        plan_conversion(planner, NULL, task.result, result);
}

static void plan_with_grids(npuc_planner *planner, const npuc_node *node, npuc_task task)
{
    npuc_slot result = task.result;
    if (node->op == NPUC_OP_DEQUANTIZE) {
        plan_regrid(planner, node->inputs[0].grid, task.inputs[0], result);
        return;
    }
    for (size_t i = 0; i < task.input_count; i++)
        if (node->inputs[i].grid != NULL)
            task.inputs[i] = converted(planner, node->inputs[i].grid, task.inputs[i], NPUC_F32);
    if (node->op == NPUC_OP_QUANTIZE || node->op == NPUC_OP_REQUANTIZE) {
        plan_regrid(planner, node->grid, converted(planner, NULL, task.inputs[0], NPUC_F32), result);
        return;
    }
    if (node->grid != NULL)
        task.result = npuc_planner_temporary(planner, &result.type, NPUC_F32);
    plan_without_grids(planner, task);
    if (node->grid != NULL)
        plan_regrid(planner, node->grid, task.result, result);
}

npuc_status npuc_portable_plan_node(npuc_arena *arena, const npuc_node *node, npuc_portable_plan *out_plan,
                                    npuc_error *err)
{
    if (!npuc_node_is_work(node))
        return npuc_fail(err, NPUC_INTERNAL, "%s has no kernel", npuc_op_describe(node->op)->name);
    npuc_slot *inputs = NPUC_NEW(arena, npuc_slot, node->input_count);
    if (inputs == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = (npuc_slot){{NPUC_PLACE_OPERAND, i}, npuc_node_input(node, i)->type};

    npuc_planner planner = {.arena = arena, .err = err};
    npuc_task task = {node->op, &node->attrs, inputs, node->input_count, {{NPUC_PLACE_RESULT}, node->type}};
    if (npuc_type_elements(&node->type) > 0)
        plan_with_grids(&planner, node, task);
    if (planner.status == NPUC_OK)
        *out_plan = planner.plan;
    return planner.status;
}
