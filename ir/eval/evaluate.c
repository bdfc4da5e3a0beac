#include "ir/eval/evaluate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "ir/eval/portable.h"

enum {
    SCRATCH_ALIGNMENT = 64,
    MIN_SHARED_COST = 1 << 18, /* below which waking threads takes longer than the work */
};

/* Bounds on folding, so that a few bytes of model cannot ask for all memory or hours. */
#define MAX_FOLDED_BYTES (UINT64_C(1) << 30)
#define MAX_FOLDED_TOTAL_BYTES (UINT64_C(1) << 32)
#define MAX_FOLDED_COST (UINT64_C(1) << 36)

/* Where the places of a plan are. */
typedef struct places {
    const void **operands;
    void **temporaries;
    void *result;
} places;

static void *locate(const places *where, const npuc_place *place)
{
    switch (place->kind) {
    case NPUC_PLACE_OPERAND:
        return (void *)where->operands[place->index];
    case NPUC_PLACE_TEMPORARY:
        return where->temporaries[place->index];
    case NPUC_PLACE_DATA:
        return (void *)place->data;
    default:
        return where->result;
    }
}

typedef struct bound_call {
    const npuc_portable_call *call;
    void *args[NPUC_KERNEL_MAX_ARGS];
    unsigned char *scratch;
    size_t scratch_stride; /* from one thread's to the next */
} bound_call;

static void run_items(void *user, unsigned thread, uint32_t begin, uint32_t end)
{
    const bound_call *bound = user;
    bound->call->native(bound->call->spec.params, bound->args,
                        bound->scratch + thread * bound->scratch_stride, begin, end);
}

static npuc_status run_call(npuc_arena *arena, const npuc_portable_call *call, const places *where,
                            const npuc_workers *workers, npuc_error *err)
{
    bool is_shared = workers != NULL && call->cost >= MIN_SHARED_COST;
    bound_call bound = {call, .scratch_stride = npuc_round_up(call->spec.scratch_bytes, SCRATCH_ALIGNMENT)};
    bound.scratch =
        npuc_arena_alloc(arena, is_shared ? workers->count : 1, bound.scratch_stride + SCRATCH_ALIGNMENT);
    if (bound.scratch == NULL)
        return npuc_out_of_memory(err);
    bound.scratch += -(uintptr_t)bound.scratch % SCRATCH_ALIGNMENT;
    for (size_t i = 0; i < call->arg_count; i++)
        bound.args[i] = locate(where, &call->args[i]);
    if (is_shared)
        workers->share(workers->pool, run_items, &bound, call->spec.work_items);
    else
        run_items(&bound, 0, 0, call->spec.work_items);
    return NPUC_OK;
}

/* NULL when memory runs out. */
static const void *align_operand(npuc_arena *arena, const npuc_type *type, const void *data)
{
    if (npuc_type_elements(type) == 0)
        return npuc_arena_alloc(arena, 1, 1);
    return (uintptr_t)data % npuc_dtype_size(type->dtype) == 0
               ? data
               : npuc_arena_copy(arena, data, npuc_type_bytes(type));
}

static npuc_status run_plan(npuc_arena *arena, const npuc_node *node, const npuc_portable_plan *plan,
                            const void *const *inputs, void *result, const npuc_workers *workers,
                            npuc_error *err)
{
    places where = {NPUC_NEW(arena, const void *, node->input_count),
                    NPUC_NEW(arena, void *, plan->temporary_bytes.count), result};
    if (where.operands == NULL || where.temporaries == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < node->input_count; i++) {
        where.operands[i] = align_operand(arena, &npuc_node_input(node, i)->type, inputs[i]);
        if (where.operands[i] == NULL)
            return npuc_out_of_memory(err);
    }
    for (size_t i = 0; i < plan->temporary_bytes.count; i++) {
        where.temporaries[i] = npuc_arena_alloc(arena, plan->temporary_bytes.items[i], 1);
        if (where.temporaries[i] == NULL)
            return npuc_out_of_memory(err);
    }
    for (size_t i = 0; i < plan->calls.count; i++)
        NPUC_TRY(run_call(arena, &plan->calls.items[i], &where, workers, err));
    return NPUC_OK;
}

static npuc_status run_node(const npuc_node *node, const void *const *inputs, void *result,
                            const npuc_workers *workers, npuc_error *err)
{
    npuc_arena arena = {0};
    npuc_portable_plan plan;
    npuc_status status = npuc_portable_plan_node(&arena, node, &plan, err);
    if (status == NPUC_OK)
        status = run_plan(&arena, node, &plan, inputs, result, workers, err);
    npuc_arena_release(&arena);
    return status;
}

npuc_status npuc_evaluate_node(const npuc_node *node, const void *const *inputs, void *result,
                               npuc_error *err)
{
    return run_node(node, inputs, result, NULL, err);
}

/* One node's value during a run. */
typedef struct value {
    const void *given; /* a model input's elements */
    void *computed;    /* on the heap */
    size_t reads_left;
} value;

/* Nodes to compute, in order, and a value for each node id. */
typedef struct run {
    const npuc_graph *graph;
    const npuc_observer *observer;
    npuc_arena arena;
    NPUC_LIST(const npuc_node *) order;
    value *values;
} run;

static npuc_status start_run(run *r, npuc_error *err)
{
    r->values = calloc((size_t)r->graph->id_limit + 1, sizeof *r->values);
    return r->values == NULL ? npuc_out_of_memory(err) : NPUC_OK;
}

static void end_run(run *r)
{
    for (size_t i = 0; i < r->order.count; i++)
        free(r->values[r->order.items[i]->id].computed);
    free(r->values);
    npuc_arena_release(&r->arena);
}

static npuc_status schedule(run *r, const npuc_node *node, npuc_error *err)
{
    const npuc_node **place = NPUC_PUSH(&r->arena, &r->order);
    if (place == NULL)
        return npuc_out_of_memory(err);
    *place = node;
    return NPUC_OK;
}

static const void *elements_of(const run *r, const npuc_node *node)
{
    const value *v = &r->values[node->id];
    return npuc_node_is_constant(node) ? node->data : node->op == NPUC_OP_INPUT ? v->given : v->computed;
}

static void forget_if_unread(value *v)
{
    if (v->reads_left == 0) {
        free(v->computed);
        v->computed = NULL;
    }
}

static npuc_status compute(run *r, const npuc_node *node, npuc_error *err)
{
    enum {
        RESULT_ALIGNMENT = 16
    };
    const void **inputs = NPUC_NEW(&r->arena, const void *, node->input_count);
    value *result = &r->values[node->id];
    result->computed =
        aligned_alloc(RESULT_ALIGNMENT, npuc_round_up(npuc_type_bytes(&node->type) + 1, RESULT_ALIGNMENT));
    if (inputs == NULL || result->computed == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = elements_of(r, npuc_node_input(node, i));
    const npuc_workers *workers = r->observer != NULL ? r->observer->workers : NULL;
    if (run_node(node, inputs, result->computed, workers, err) != NPUC_OK)
        return npuc_node_blame(r->graph, node, err);
    if (r->observer != NULL)
        NPUC_TRY(r->observer->visit(r->observer->user, node, result->computed, err));
    for (size_t i = 0; i < node->input_count; i++) {
        value *operand = &r->values[npuc_node_input(node, i)->id];
        operand->reads_left--;
        forget_if_unread(operand);
    }
    forget_if_unread(result);
    return NPUC_OK;
}

static npuc_status compute_all(run *r, npuc_error *err)
{
    for (size_t i = 0; i < r->order.count; i++)
        NPUC_TRY(compute(r, r->order.items[i], err));
    return NPUC_OK;
}

static void copy_out(const run *r, const npuc_node *node, void *to)
{
    if (to != NULL && npuc_type_elements(&node->type) > 0)
        memcpy(to, elements_of(r, node), npuc_type_bytes(&node->type));
}

static npuc_status run_graph(run *r, const void *const *inputs, void *const *outputs, npuc_error *err)
{
    const npuc_graph *graph = r->graph;
    NPUC_TRY(start_run(r, err));
    for (size_t i = 0; i < graph->inputs.count; i++)
        r->values[graph->inputs.items[i]->id].given = inputs[i];
    /* An output is a read that never happens, which keeps its value to the end. */
    NPUC_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++)
            r->values[npuc_node_input(node, i)->id].reads_left++;
        if (npuc_node_is_work(node))
            NPUC_TRY(schedule(r, node, err));
    }
    NPUC_TRY(compute_all(r, err));
    for (size_t i = 0; outputs != NULL && i < graph->outputs.count; i++)
        copy_out(r, npuc_node_input(graph->outputs.items[i], 0), outputs[i]);
    return NPUC_OK;
}

npuc_status npuc_evaluate_graph(const npuc_graph *graph, const void *const *inputs, void *const *outputs,
                                const npuc_observer *observer, npuc_error *err)
{
    run r = {.graph = graph, .observer = observer};
    npuc_status status = run_graph(&r, inputs, outputs, err);
    end_run(&r);
    return status;
}

/* Schedules what `root` depends on, each node once and after its operands, unless that includes an input. The
 * stack is explicit because a chain can be as long as the model. */
static npuc_status schedule_ancestors(run *r, const npuc_node *root, bool *out_is_constant, npuc_error *err)
{
    NPUC_LIST(struct frame {
        const npuc_node *node;
        size_t next_operand;
    })
    stack = {0};
    const npuc_node *next = root;
    *out_is_constant = false;
    do {
        if (next != NULL && next->op == NPUC_OP_INPUT)
            return NPUC_OK;
        if (next != NULL && r->values[next->id].reads_left++ == 0 && npuc_node_is_work(next)) {
            struct frame *pushed = NPUC_PUSH(&r->arena, &stack);
            if (pushed == NULL)
                return npuc_out_of_memory(err);
            pushed->node = next;
        }
        struct frame *top = &stack.items[stack.count - 1];
        next = top->next_operand < top->node->input_count ? npuc_node_input(top->node, top->next_operand++)
                                                          : NULL;
        if (next == NULL)
            NPUC_TRY(schedule(r, stack.items[--stack.count].node, err));
    } while (stack.count > 0);
    *out_is_constant = true;
    return NPUC_OK;
}

static npuc_status check_size(const npuc_node *node, npuc_error *err)
{
    if (npuc_type_bytes(&node->type) > MAX_FOLDED_BYTES)
        return npuc_fail(err, NPUC_UNSUPPORTED,
                         "the constant %s would take %zu bytes; at most %" PRIu64 " are supported",
                         npuc_type_format(&node->type).text, npuc_type_bytes(&node->type), MAX_FOLDED_BYTES);
    npuc_arena arena = {0};
    npuc_portable_plan plan;
    npuc_status status = npuc_portable_plan_node(&arena, node, &plan, err);
    for (size_t i = 0; status == NPUC_OK && i < plan.calls.count; i++)
        if (plan.calls.items[i].cost > MAX_FOLDED_COST)
            status = npuc_fail(err, NPUC_UNSUPPORTED,
                               "the constant %s would take about %" PRIu64
                               " operations to compute; at most %" PRIu64 " are supported",
                               npuc_type_format(&node->type).text, plan.calls.items[i].cost, MAX_FOLDED_COST);
    npuc_arena_release(&arena);
    return status;
}

static npuc_status run_ancestors(run *r, const npuc_node *node, bool *out_is_constant, npuc_error *err)
{
    NPUC_TRY(start_run(r, err));
    NPUC_TRY(schedule_ancestors(r, node, out_is_constant, err));
    if (!*out_is_constant)
        return NPUC_OK;
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < r->order.count; i++) {
        NPUC_TRY(check_size(r->order.items[i], err));
        total_bytes += npuc_type_bytes(&r->order.items[i]->type);
    }
    if (total_bytes > MAX_FOLDED_TOTAL_BYTES)
        return npuc_fail(err, NPUC_UNSUPPORTED,
                         "the steps to a constant would take %" PRIu64 " bytes in all; at most %" PRIu64
                         " are supported",
                         total_bytes, MAX_FOLDED_TOTAL_BYTES);
    return compute_all(r, err);
}

npuc_node *npuc_build_evaluated(npuc_builder *builder, npuc_node *node)
{
    if (node == NULL || builder->status != NPUC_OK || !npuc_node_is_work(node))
        return builder->status == NPUC_OK && node != NULL && npuc_node_is_constant(node) ? node : NULL;
    run r = {.graph = builder->graph};
    bool is_constant = false;
    npuc_node *constant = NULL;
    if (npuc_builder_check(builder, run_ancestors(&r, node, &is_constant, builder->err)) && is_constant) {
        void *data = npuc_builder_alloc(builder, npuc_type_bytes(&node->type), 1);
        copy_out(&r, node, data);
        constant = npuc_build_constant(builder, &node->type, data);
    }
    end_run(&r);
    if (constant != NULL)
        constant->sources = (npuc_sources){0};
    return constant;
}
