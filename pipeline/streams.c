#include "pipeline/streams.h"

#include "ethos-u/check.h"

typedef NPUC_LIST(npuc_ethos_range) range_list;

/* The values that the subgraph reads and does not make. `made_in` holds, by node id, the subgraph that does.
 */
static bool list_inputs(npuc_lowering *lowering, const npuc_subgraph *subgraph, const npuc_subgraph **made_in,
                        range_list *ranges)
{
    for (size_t i = 0; i < subgraph->nodes.count; i++) {
        const npuc_node *node = subgraph->nodes.items[i];
        made_in[node->id] = subgraph;
        for (size_t j = 0; j < node->input_count; j++) {
            const npuc_node *operand = npuc_node_input(node, j);
            if (made_in[operand->id] == subgraph || npuc_node_is_constant(operand))
                continue;
            const npuc_slot *slot = npuc_storage_of(lowering->storage, operand);
            npuc_ethos_range *range = slot == NULL ? NULL : NPUC_PUSH(&lowering->arena, ranges);
            if (range == NULL)
                return false;
            *range = (npuc_ethos_range){NPUC_REGION_ARENA, (int64_t)slot->offset, (int64_t)slot->size_bytes};
        }
    }
    return true;
}

static npuc_status check(npuc_lowering *lowering, const npuc_ethos_stream *stream, const range_list *inputs,
                         npuc_error *err)
{
    npuc_ethos_memory memory = {.defined = inputs->items, .defined_count = inputs->count};
    memory.region_bytes[NPUC_REGION_CONSTANTS] = lowering->npu_constants.size;
    memory.region_bytes[NPUC_REGION_ARENA] = lowering->memory_bytes[NPUC_MEMORY_ARENA];
    memory.region_bytes[NPUC_REGION_FAST] = lowering->memory_bytes[NPUC_MEMORY_FAST];
    npuc_ethos_violations violations = {0};
    NPUC_TRY(npuc_ethos_check(&lowering->arena, stream, &memory, &violations, err));
    if (violations.count == 0)
        return NPUC_OK;
    const npuc_ethos_violation *first = &violations.items[0];
    npuc_error_set(err, NPUC_INTERNAL,
                   "the static checker found %zu violation(s), the first at word %zu: %s: %s",
                   violations.count, first->word, npuc_ethos_rule_name(first->rule), first->message);
    return npuc_error_hint(err, "this is a fault in npuc; please report it. --on-cpu may avoid it meanwhile");
}

static npuc_status check_subgraph(npuc_lowering *lowering, const npuc_subgraph *subgraph,
                                  const npuc_subgraph **made_in, npuc_bytes payload, npuc_error *err)
{
    npuc_ethos_stream stream;
    NPUC_TRY(npuc_ethos_payload_parse(payload, &stream, err));
    range_list inputs = {0};
    if (!list_inputs(lowering, subgraph, made_in, &inputs))
        return npuc_out_of_memory(err);
    return check(lowering, &stream, &inputs, err);
}

npuc_status npuc_streams_check(const npuc_job *job, npuc_lowering *lowering, npuc_npu_stream **out_streams,
                               npuc_error *err)
{
    npuc_npu_stream *streams = NPUC_NEW(&lowering->arena, npuc_npu_stream, lowering->plan.subgraphs.count);
    const npuc_subgraph **made_in = NPUC_NEW(&lowering->arena, const npuc_subgraph *, job->graph->id_limit);
    if (streams == NULL || made_in == NULL)
        return npuc_out_of_memory(err);
    const npuc_npu_stream *next = lowering->npu.streams;
    for (size_t i = 0; i < lowering->plan.subgraphs.count; i++) {
        const npuc_subgraph *subgraph = &lowering->plan.subgraphs.items[i];
        if (subgraph->device != NPUC_DEVICE_NPU)
            continue;
        streams[i] = *next++;
        if (check_subgraph(lowering, subgraph, made_in, streams[i].payload, err) != NPUC_OK)
            return npuc_error_prefix(err, "subgraph %s", subgraph->name);
    }
    *out_streams = streams;
    return NPUC_OK;
}
