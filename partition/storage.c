#include "partition/storage.h"

/* The steps of one subgraph. */
typedef struct span {
    uint32_t first_step, last_step;
    npuc_device device;
} span;

typedef struct value {
    const npuc_node *owner; /* the node whose slot this one has: itself, or what it is a reshape of */
    npuc_slot *slot;
    size_t subgraph; /* 1 for the first; 0 until its subgraph begins */
    bool is_private;
} value;

struct npuc_storage {
    npuc_arena *arena;
    const npuc_graph *graph;
    bool keep_layers;
    value *values; /* by node id */
    npuc_slot_list slots;
    span *spans; /* one for each subgraph so far */
    size_t span_count;
    uint32_t step, npu_slot_count;
};

/* Step 0 is the moment when the inputs have been written and nothing has run. */
enum {
    START_STEP = 0
};

npuc_storage *npuc_storage_create(npuc_arena *arena, const npuc_graph *graph, bool keep_layers)
{
    npuc_storage *storage = NPUC_NEW(arena, npuc_storage, 1);
    value *values = NPUC_NEW(arena, value, graph->id_limit);
    span *spans = NPUC_NEW(arena, span, graph->id_limit);
    if (storage == NULL || values == NULL || spans == NULL)
        return NULL;
    *storage = (npuc_storage){arena, graph, keep_layers, values, .spans = spans, .step = START_STEP + 1};
    NPUC_EACH_NODE (node, graph) {
        bool alias = (node->op == NPUC_OP_RESHAPE || node->op == NPUC_OP_OUTPUT) &&
                     !npuc_node_is_constant(npuc_node_input(node, 0));
        values[node->id].owner = alias ? values[npuc_node_input(node, 0)->id].owner : node;
        /* Made now, so that they exist even if no step uses them. */
        bool is_port = node->op == NPUC_OP_INPUT || node->op == NPUC_OP_OUTPUT;
        if (is_port && npuc_storage_of(storage, node) == NULL)
            return NULL;
    }
    return storage;
}

static bool read_only_here(const npuc_storage *storage, const npuc_node *node)
{
    NPUC_EACH_USE (use, node) {
        const value *reader = &storage->values[use->reader->id];
        if (reader->subgraph != storage->span_count ||
            (use->reader->op == NPUC_OP_RESHAPE && !reader->is_private))
            return false;
    }
    return true;
}

void npuc_storage_begin(npuc_storage *storage, const npuc_subgraph *subgraph)
{
    storage->spans[storage->span_count++] = (span){storage->step, storage->step, subgraph->device};
    for (size_t i = subgraph->nodes.count; i-- > 0;) {
        const npuc_node *node = subgraph->nodes.items[i];
        storage->values[node->id].subgraph = storage->span_count;
        storage->values[node->id].is_private = !storage->keep_layers && read_only_here(storage, node);
    }
}

void npuc_storage_end(npuc_storage *storage)
{
    storage->spans[storage->span_count - 1].last_step = storage->step++;
}

npuc_slot *npuc_storage_add(npuc_storage *storage, npuc_memory memory, uint64_t size_bytes)
{
    npuc_slot *slot = NPUC_NEW(storage->arena, npuc_slot, 1);
    npuc_slot **place = slot == NULL ? NULL : NPUC_PUSH(storage->arena, &storage->slots);
    if (place == NULL)
        return NULL;
    *slot = (npuc_slot){.memory = memory, .size_bytes = size_bytes, .first_step = UINT32_MAX};
    *place = slot;
    return slot;
}

npuc_slot *npuc_storage_of(npuc_storage *storage, const npuc_node *node)
{
    value *owner = &storage->values[storage->values[node->id].owner->id];
    if (owner->slot == NULL)
        owner->slot = npuc_storage_add(storage, NPUC_MEMORY_ARENA, npuc_type_bytes(&node->type));
    return owner->slot;
}

bool npuc_storage_is_private(const npuc_storage *storage, const npuc_node *node)
{
    const value *known = &storage->values[node->id];
    return known->subgraph == storage->span_count && known->is_private;
}

static void use_at(npuc_slot *slot, uint32_t step)
{
    slot->first_step = step < slot->first_step ? step : slot->first_step;
    slot->last_step = step > slot->last_step ? step : slot->last_step;
}

void npuc_storage_use(npuc_storage *storage, npuc_slot *slot)
{
    use_at(slot, storage->step);
    if (slot->npu_order == 0 && storage->spans[storage->span_count - 1].device == NPUC_DEVICE_NPU)
        slot->npu_order = ++storage->npu_slot_count;
}

void npuc_storage_next_step(npuc_storage *storage)
{
    storage->step++;
}

static void cover_cpu_span(const npuc_storage *storage, npuc_slot *slot, uint32_t step)
{
    for (size_t i = 0; i < storage->span_count; i++) {
        const span *steps = &storage->spans[i];
        if (steps->device == NPUC_DEVICE_CPU && steps->first_step <= step && step <= steps->last_step) {
            use_at(slot, steps->first_step);
            use_at(slot, steps->last_step);
        }
    }
}

npuc_slot_list npuc_storage_finish(npuc_storage *storage)
{
    NPUC_EACH_NODE (node, storage->graph) {
        npuc_slot *slot = storage->values[storage->values[node->id].owner->id].slot;
        if (slot != NULL && node->op == NPUC_OP_INPUT)
            use_at(slot, START_STEP);
        if (slot != NULL && (node->op == NPUC_OP_OUTPUT || storage->keep_layers))
            use_at(slot, storage->step);
    }
    /* The steps of a CPU subgraph depend on the CPU level, and NPU streams must not. So a slot that the NPU
     * uses lives through the whole of any CPU subgraph in which it starts or ends. */
    for (size_t i = 0; i < storage->slots.count; i++) {
        npuc_slot *slot = storage->slots.items[i];
        if (slot->npu_order != 0) {
            cover_cpu_span(storage, slot, slot->first_step);
            cover_cpu_span(storage, slot, slot->last_step);
        }
    }
    return storage->slots;
}
