/* Any node, by the portable plan. A call that only prepares a small constant, such as one that dequantizes a
 * bias, is made here and now: that saves a kernel and a step. */
#include "backend-cpu/lowering.h"
#include "ir/eval/portable.h"

enum {
    MAX_FOLDED_BYTES = 256 * 1024 /* Larger weights stay quantized, which keeps the artifact small. */
};

typedef struct temporary {
    void *folded; /* its contents, if they are known already */
    bool is_placed;
    npuc_cpu_place place;
} temporary;

typedef struct planned_node {
    npuc_cpu_lowering *lowering;
    const npuc_node *node;
    npuc_portable_plan plan;
    temporary *temporaries;
} planned_node;

/* The contents of an argument if they are known at compile time, or else NULL. */
static npuc_bytes known_bytes(const planned_node *planned, const npuc_place *place)
{
    if (place->kind == NPUC_PLACE_DATA)
        return (npuc_bytes){place->data, place->size_bytes};
    if (place->kind == NPUC_PLACE_TEMPORARY)
        return (npuc_bytes){planned->temporaries[place->index].folded,
                            planned->plan.temporary_bytes.items[place->index]};
    if (place->kind == NPUC_PLACE_OPERAND) {
        const npuc_node *operand = npuc_node_input(planned->node, place->index);
        if (npuc_node_is_constant(operand))
            return (npuc_bytes){operand->data, npuc_type_bytes(&operand->type)};
    }
    return (npuc_bytes){0};
}

static size_t count_writers(const npuc_portable_plan *plan, size_t temporary_index)
{
    size_t writers = 0;
    for (size_t i = 0; i < plan->calls.count; i++) {
        const npuc_place *result = &plan->calls.items[i].args[plan->calls.items[i].arg_count - 1];
        writers += result->kind == NPUC_PLACE_TEMPORARY && result->index == temporary_index;
    }
    return writers;
}

static bool can_fold(const planned_node *planned, const npuc_portable_call *call)
{
    const npuc_place *result = &call->args[call->arg_count - 1];
    if (result->kind != NPUC_PLACE_TEMPORARY || call->spec.scratch_bytes > 0 ||
        planned->plan.temporary_bytes.items[result->index] > MAX_FOLDED_BYTES)
        return false;
    for (size_t i = 0; i + 1 < call->arg_count; i++)
        if (known_bytes(planned, &call->args[i]).data == NULL)
            return false;
    return count_writers(&planned->plan, result->index) == 1;
}

static npuc_status fold_call(planned_node *planned, const npuc_portable_call *call)
{
    npuc_arena *scratch = planned->lowering->scratch;
    void *args[NPUC_KERNEL_MAX_ARGS];
    size_t last = call->arg_count - 1;
    for (size_t i = 0; i <= last; i++) {
        npuc_bytes bytes = known_bytes(planned, &call->args[i]);
        /* Operands are copied for their alignment. */
        args[i] = i < last ? npuc_arena_copy(scratch, bytes.data, bytes.size)
                           : npuc_arena_alloc(scratch, bytes.size, 1);
        if (args[i] == NULL)
            return npuc_out_of_memory(planned->lowering->err);
    }
    call->native(call->spec.params, args, NULL, 0, call->spec.work_items);
    planned->temporaries[call->args[last].index].folded = args[last];
    return NPUC_OK;
}

static npuc_status place_temporary(planned_node *planned, size_t index, npuc_cpu_place *out_place)
{
    temporary *entry = &planned->temporaries[index];
    size_t size_bytes = planned->plan.temporary_bytes.items[index];
    if (!entry->is_placed) {
        NPUC_TRY(entry->folded != NULL
                     ? npuc_cpu_place_bytes(planned->lowering, entry->folded, size_bytes, &entry->place)
                     : npuc_cpu_place_temporary(planned->lowering, size_bytes, &entry->place));
        entry->is_placed = true;
    }
    *out_place = entry->place;
    return NPUC_OK;
}

static npuc_status place_argument(planned_node *planned, const npuc_place *place, npuc_cpu_place *out_place)
{
    if (place->kind == NPUC_PLACE_TEMPORARY)
        return place_temporary(planned, place->index, out_place);
    if (place->kind == NPUC_PLACE_DATA)
        return npuc_cpu_place_bytes(planned->lowering, place->data, place->size_bytes, out_place);
    const npuc_node *value =
        place->kind == NPUC_PLACE_OPERAND ? npuc_node_input(planned->node, place->index) : planned->node;
    return npuc_cpu_place_value(planned->lowering, value, out_place);
}

static npuc_status emit_call(planned_node *planned, const npuc_portable_call *call)
{
    npuc_cpu_step step = {
        .node = planned->node, .spec = call->spec, .arg_count = call->arg_count, .cost_cycles = call->cost};
    for (size_t i = 0; i < call->arg_count; i++)
        NPUC_TRY(place_argument(planned, &call->args[i], &step.args[i]));
    return npuc_cpu_emit(planned->lowering, &step);
}

npuc_status npuc_cpu_lower_portable(npuc_cpu_lowering *lowering, const npuc_node *node)
{
    planned_node planned = {.lowering = lowering, .node = node};
    NPUC_TRY(npuc_portable_plan_node(lowering->scratch, node, &planned.plan, lowering->err));
    planned.temporaries = NPUC_NEW(lowering->scratch, temporary, planned.plan.temporary_bytes.count);
    if (planned.temporaries == NULL)
        return npuc_out_of_memory(lowering->err);

    for (size_t i = 0; i < planned.plan.calls.count; i++) {
        const npuc_portable_call *call = &planned.plan.calls.items[i];
        NPUC_TRY(can_fold(&planned, call) ? fold_call(&planned, call) : emit_call(&planned, call));
    }
    return NPUC_OK;
}
