#include "pipeline/dump_table.h"

#include <stdio.h>
#include <string.h>

#include "runtime/core/checksum.h"

typedef struct holder {
    const npuc_origin *origin; /* NULL if the value was fused away */
    const npuc_node *node;
    size_t layer;
} holder;

/* By id in the imported graph. Of several nodes that hold one value, the first computed it. */
static const holder *find_holders(npuc_arena *arena, const npuc_job *job, const npuc_artifact_tensor *layers,
                                  size_t layer_count)
{
    size_t *numbers = NPUC_NEW(arena, size_t, job->graph->id_limit); /* from 1 */
    holder *holders = NPUC_NEW(arena, holder, job->imported->id_limit);
    if (numbers == NULL || holders == NULL)
        return NULL;
    for (size_t i = 0; i < layer_count; i++)
        numbers[layers[i].tag & ~NPUC_LAYER_ON_NPU] = i + 1;
    NPUC_EACH_NODE (node, job->graph)
        for (const npuc_origin *origin = node->origins; origin != NULL; origin = origin->next)
            if (numbers[node->id] != 0 && holders[origin->node->id].origin == NULL &&
                npuc_node_is_work(origin->node) && origin->node->name != NULL)
                holders[origin->node->id] = (holder){origin, node, numbers[node->id] - 1};
    return holders;
}

static size_t channel_count(const npuc_origin *origin)
{
    return origin->selection == NULL ? 1 : (size_t)origin->selection->count;
}

static size_t record_bytes(const npuc_origin *origin)
{
    return origin == NULL ? 0 : sizeof(npuc_stored_dump) + channel_count(origin) * sizeof(int64_t);
}

static void describe(const npuc_job *job, const holder *held, npuc_stored_dump *stored)
{
    const npuc_origin *origin = held->origin;
    const npuc_type *type = &origin->node->type;
    *stored = (npuc_stored_dump){.layer = (uint32_t)held->layer,
                                 .dtype = type->dtype,
                                 .rank = (uint32_t)type->rank,
                                 .view_rank = (uint32_t)origin->shape.count,
                                 .channel_count = channel_count(origin)};
    const npuc_source_node *source = npuc_node_main_source(job->graph, held->node);
    source = source != NULL ? source : npuc_node_main_source(job->imported, origin->node);
    snprintf(stored->name, sizeof stored->name, "%s", origin->node->name);
    snprintf(stored->node, sizeof stored->node, "%s", source != NULL ? source->name : origin->node->name);
    snprintf(stored->op, sizeof stored->op, "%s", source != NULL ? source->op : "");
    for (int axis = 0; axis < type->rank; axis++)
        stored->dims[axis] = type->dims[axis];

    npuc_ints strides = npuc_ints_filled(origin->shape.count, 1);
    for (int axis = strides.count - 1; axis > 0; axis--)
        strides.at[axis - 1] = strides.at[axis] * origin->shape.at[axis];
    for (int axis = 0; axis < strides.count; axis++) {
        stored->shape[axis] = origin->shape.at[origin->order.at[axis]];
        stored->strides[axis] = strides.at[origin->order.at[axis]];
    }
    const npuc_selection *selection = origin->selection;
    int64_t *channels = (void *)(stored + 1);
    for (size_t i = 0; i < stored->channel_count; i++)
        channels[i] = selection == NULL || selection->is_held[i] ? NPUC_CHANNEL_HELD
                      : selection->values[i] == NPUC_VARIES      ? NPUC_CHANNEL_LOST
                                                                 : selection->values[i];
}

/* The CPU's constants are packed for each level, so they cannot tell a retrained model from the board's. */
static uint64_t source_checksum(const npuc_job *job)
{
    const char *weights = job->identity.facts[NPUC_FACT_WEIGHTS],
               *graph = job->identity.facts[NPUC_FACT_GRAPH];
    const npuc_bytes parts[] = {{(const uint8_t *)weights, strlen(weights)},
                                {(const uint8_t *)graph, strlen(graph)}};
    return npuc_checksum(parts, NPUC_COUNT(parts));
}

npuc_bytes npuc_dump_table_make(npuc_arena *arena, const npuc_job *job, const npuc_artifact_tensor *layers,
                                size_t layer_count)
{
    const holder *holders = find_holders(arena, job, layers, layer_count);
    if (holders == NULL)
        return (npuc_bytes){0};
    size_t size = sizeof(uint64_t);
    NPUC_EACH_NODE (node, job->imported)
        size += record_bytes(holders[node->id].origin);
    uint8_t *table = npuc_arena_alloc(arena, size + 1, 1);
    if (table == NULL)
        return (npuc_bytes){0};
    npuc_store_u64(table, source_checksum(job));
    uint8_t *next = table + sizeof(uint64_t);
    NPUC_EACH_NODE (node, job->imported) {
        if (holders[node->id].origin == NULL)
            continue;
        describe(job, &holders[node->id], (void *)next);
        next += record_bytes(holders[node->id].origin);
    }
    return (npuc_bytes){table, size};
}
