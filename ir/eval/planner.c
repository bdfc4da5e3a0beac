#include "ir/eval/planner.h"

static bool allocated(npuc_planner *planner, const void *memory)
{
    if (memory == NULL && planner->status == NPUC_OK)
        planner->status = npuc_out_of_memory(planner->err);
    return memory != NULL && planner->status == NPUC_OK;
}

void *npuc_planner_alloc(npuc_planner *planner, size_t count, size_t item_size)
{
    void *memory = npuc_arena_alloc(planner->arena, count, item_size);
    return allocated(planner, memory) ? memory : NULL;
}

npuc_slot npuc_planner_temporary(npuc_planner *planner, const npuc_type *shape, npuc_dtype dtype)
{
    npuc_slot slot = {{NPUC_PLACE_TEMPORARY, planner->plan.temporary_bytes.count}, *shape};
    slot.type.dtype = dtype;
    size_t *size_bytes = NPUC_PUSH(planner->arena, &planner->plan.temporary_bytes);
    if (allocated(planner, size_bytes))
        *size_bytes = npuc_type_bytes(&slot.type);
    return slot;
}

npuc_place npuc_place_data(const void *data, size_t size_bytes)
{
    return (npuc_place){.kind = NPUC_PLACE_DATA, .data = data, .size_bytes = size_bytes};
}

void npuc_planner_add(npuc_planner *planner, npuc_portable_call call, const npuc_task *task, uint64_t cost)
{
    if (call.spec.work_items == 0)
        return;
    for (size_t i = 0; i < task->input_count; i++)
        call.args[call.arg_count++] = task->inputs[i].place;
    call.args[call.arg_count++] = task->result.place;
    call.cost = cost;
    call.spec.params = npuc_arena_copy(planner->arena, call.spec.params, call.spec.params_size);
    npuc_portable_call *added =
        call.spec.params == NULL ? NULL : NPUC_PUSH(planner->arena, &planner->plan.calls);
    if (allocated(planner, added))
        *added = call;
}

void npuc_nest_set_dense(npuc_nest *nest, int tensor, const npuc_type *type)
{
    npuc_type_strides(type, nest->strides[tensor]);
    for (int axis = 0; axis < type->rank; axis++)
        if (type->dims[axis] == 1)
            nest->strides[tensor][axis] = 0;
}

/* Whether a step along `axis` is, in every tensor, a step past the end of the walk's outermost axis. */
static bool continues(const npuc_walk *walk, const npuc_nest *nest, int axis)
{
    uint32_t last = walk->rank - 1;
    for (int tensor = 0; tensor < NPUC_WALK_TENSORS; tensor++)
        if (nest->strides[tensor][axis] != (int64_t)walk->strides[tensor][last] * walk->dims[last])
            return false;
    return true;
}

/* The axes that `walk` already has are not joined to any other. */
static npuc_walk add_axes(npuc_walk walk, const npuc_nest *nest)
{
    uint32_t kept = walk.rank;
    for (int axis = nest->shape.count - 1; axis >= 0; axis--) {
        uint32_t size = (uint32_t)nest->shape.at[axis];
        if (size == 1)
            continue;
        if (walk.rank > kept && continues(&walk, nest, axis)) {
            walk.dims[walk.rank - 1] *= size;
            continue;
        }
        for (int tensor = 0; tensor < NPUC_WALK_TENSORS; tensor++)
            walk.strides[tensor][walk.rank] = (int32_t)nest->strides[tensor][axis];
        walk.dims[walk.rank++] = size;
    }
    return walk;
}

npuc_walk npuc_nest_collapse(const npuc_nest *nest, bool single_elements)
{
    npuc_walk walk = add_axes((npuc_walk){0}, nest);
    if (single_elements || walk.rank < 2)
        walk = add_axes((npuc_walk){.rank = 1, .dims = {1}}, nest);
    if (walk.rank < 2)
        walk.dims[walk.rank++] = 1;
    for (int tensor = 0; tensor < NPUC_WALK_TENSORS; tensor++)
        walk.starts[tensor] = (int32_t)nest->starts[tensor];
    return walk;
}

uint32_t npuc_walk_count_rows(const npuc_walk *walk)
{
    uint32_t rows = 1;
    for (uint32_t axis = 1; axis < walk->rank; axis++)
        rows *= walk->dims[axis];
    return rows;
}
