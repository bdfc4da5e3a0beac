/* Plans for the elementwise operators. */
#include "ir/eval/kernels/convert.h"
#include "ir/eval/planner.h"

enum {
    TRANSCENDENTAL_COST = 40
};

void npuc_plan_cast(npuc_planner *planner, const npuc_task *task)
{
    npuc_cast_params params = {task->inputs[0].type.dtype, task->result.type.dtype};
    int64_t elements = npuc_type_elements(&task->result.type);
    npuc_planner_add(planner, NPUC_CALL(cast, &params, elements), task, elements);
}

void npuc_plan_table(npuc_planner *planner, const npuc_task *task)
{
    npuc_dtype dtype = task->inputs[0].type.dtype;
    npuc_table_params params = {dtype, (uint32_t)npuc_dtype_size(task->result.type.dtype),
                                (int32_t)npuc_dtype_describe(dtype)->min};
    int64_t elements = npuc_type_elements(&task->result.type);
    npuc_planner_add(planner, NPUC_CALL(table, &params, elements), task, 4 * elements);
}

void npuc_plan_unary(npuc_planner *planner, const npuc_task *task)
{
    npuc_dtype dtype = task->result.type.dtype;
    npuc_unary function = task->attrs->unary.function;
    double alpha = task->attrs->unary.alpha, beta = task->attrs->unary.beta;
    npuc_unary_params params = {.dtype = dtype, .function = function};
    if (npuc_dtype_is_float(dtype)) {
        params.alpha = dtype == NPUC_F64 ? alpha : (float)alpha;
        params.beta = dtype == NPUC_F64 ? beta : (float)beta;
    } else {
        params.low = npuc_real_to_integer(dtype, dtype == NPUC_BOOL ? alpha > 0 : -npuc_real_floor(-alpha));
        params.high = npuc_real_to_integer(dtype, dtype == NPUC_BOOL ? beta >= 1 : npuc_real_floor(beta));
    }
    bool is_costly =
        function == NPUC_UNARY_ELU || (function >= NPUC_UNARY_SIGMOID && function <= NPUC_UNARY_ATANH);
    int64_t elements = npuc_type_elements(&task->result.type);
    npuc_planner_add(planner, NPUC_CALL(unary, &params, elements), task,
                     elements * (is_costly ? TRANSCENDENTAL_COST : 2));
}

static npuc_walk walk_operands(const npuc_task *task)
{
    npuc_nest nest = {.shape = npuc_ints_of_shape(&task->result.type)};
    for (size_t i = 0; i < task->input_count; i++)
        npuc_nest_set_dense(&nest, (int)i, &task->inputs[i].type);
    return npuc_nest_collapse(&nest, false);
}

void npuc_plan_binary(npuc_planner *planner, const npuc_task *task)
{
    npuc_binary_params params = {walk_operands(task), task->inputs[0].type.dtype, task->attrs->binary};
    int64_t cost = params.function == NPUC_BINARY_POW ? TRANSCENDENTAL_COST : 1;
    npuc_planner_add(planner, NPUC_CALL(binary, &params, npuc_walk_count_rows(&params.walk)), task,
                     cost * npuc_type_elements(&task->result.type));
}

void npuc_plan_select(npuc_planner *planner, const npuc_task *task)
{
    npuc_select_params params = {walk_operands(task), (uint32_t)npuc_dtype_size(task->result.type.dtype)};
    npuc_planner_add(planner, NPUC_CALL(select, &params, npuc_walk_count_rows(&params.walk)), task,
                     npuc_type_elements(&task->result.type));
}
