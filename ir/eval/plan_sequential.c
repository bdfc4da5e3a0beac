/* Plans for the operators whose order of work, or whose places, depend on the data. */
#include "base/checked.h"
#include "ir/eval/planner.h"

enum {
    COMPARISON_COST = 4,
    SAMPLE_COST = 30
};

void npuc_plan_cumulate(npuc_planner *planner, const npuc_task *task)
{
    const npuc_type *type = &task->result.type;
    int axis = (int)task->attrs->cumulate.axis;
    npuc_axis_params params = {
        type->dtype, task->attrs->cumulate.multiplies ? NPUC_BINARY_MUL : NPUC_BINARY_ADD,
        (uint32_t)type->dims[axis], (uint32_t)npuc_type_product(type, axis + 1, type->rank)};
    npuc_planner_add(planner, NPUC_CALL(cumulate, &params, npuc_type_elements(type) / params.size), task,
                     4 * npuc_type_elements(type));
}

void npuc_plan_sort(npuc_planner *planner, const npuc_task *task)
{
    const npuc_type *x = &task->inputs[0].type;
    int axis = (int)task->attrs->sort.axis;
    npuc_sort_params params = {x->dtype, task->attrs->sort.descending, (uint32_t)x->dims[axis],
                               (uint32_t)task->attrs->sort.count,
                               (uint32_t)npuc_type_product(x, axis + 1, x->rank)};
    npuc_portable_call call = NPUC_CALL(sort, &params, npuc_type_elements(x) / params.size);
    call.spec.scratch_bytes = params.count * (uint32_t)sizeof(uint32_t);
    int64_t depth = 32 - __builtin_clz(params.count);
    npuc_planner_add(planner, call, task,
                     COMPARISON_COST *
                         (npuc_type_elements(x) + 4 * depth * npuc_type_elements(&task->result.type)));
}

void npuc_plan_scatter(npuc_planner *planner, const npuc_task *task)
{
    const npuc_type *type = &task->result.type;
    npuc_scatter_params params = {type->dtype, task->attrs->scatter, (uint32_t)type->dims[0],
                                  (uint32_t)task->inputs[1].type.dims[0], (uint32_t)type->dims[1]};
    npuc_plan_reshape(planner, task);
    npuc_planner_add(planner, NPUC_CALL(scatter, &params, params.count > 0 ? params.columns : 0),
                     &(npuc_task){.inputs = task->inputs + 1, .input_count = 2, .result = task->result},
                     npuc_type_elements(&task->inputs[2].type));
}

void npuc_plan_suppress(npuc_planner *planner, const npuc_task *task)
{
    const npuc_type *scores = &task->inputs[1].type;
    npuc_suppress_params params = {(uint32_t)scores->dims[1], (uint32_t)scores->dims[2],
                                   (uint32_t)task->attrs->count};
    npuc_portable_call call = NPUC_CALL(suppress, &params, npuc_type_product(scores, 0, 2));
    call.spec.scratch_bytes = params.boxes * (uint32_t)sizeof(uint32_t);
    npuc_planner_add(planner, call, task,
                     (uint64_t)npuc_type_elements(scores) * (COMPARISON_COST + params.count));
}

void npuc_plan_roi_align(npuc_planner *planner, const npuc_task *task)
{
    const int64_t *in = task->inputs[0].type.dims, *out = task->result.type.dims;
    npuc_roi_params params = {(uint32_t)in[0],
                              (uint32_t)in[1],
                              {(uint32_t)in[2], (uint32_t)in[3]},
                              {(uint32_t)out[2], (uint32_t)out[3]},
                              (uint32_t)task->attrs->roi.samples,
                              task->attrs->roi.takes_max};
    int64_t samples = npuc_max(params.samples, 2);
    npuc_planner_add(planner, NPUC_CALL(roi_align, &params, out[0] * out[1]), task,
                     SAMPLE_COST * samples * samples * npuc_type_elements(&task->result.type));
}
