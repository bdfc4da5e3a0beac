#include "pipeline/report_calls.h"

typedef struct candidate {
    const npuc_source_node *source;
    bool is_fused; /* The node runs on the CPU without a call of its own, so in its reader's. */
} candidate;

static void choose_sources(const npuc_graph *graph, const npuc_lowering *lowering, candidate *by_id)
{
    for (size_t i = 0; i < lowering->plan.subgraphs.count; i++) {
        const npuc_subgraph *subgraph = &lowering->plan.subgraphs.items[i];
        for (size_t j = 0; j < subgraph->nodes.count; j++)
            by_id[subgraph->nodes.items[j]->id].is_fused = subgraph->device == NPUC_DEVICE_CPU;
    }
    for (size_t i = 0; i < lowering->cpu.calls.count; i++)
        by_id[lowering->cpu.calls.items[i].node->id].is_fused = false;
    NPUC_EACH_NODE (node, graph) {
        candidate *own = &by_id[node->id];
        own->source = npuc_node_main_source(graph, node);
        for (size_t i = 0; i < node->input_count; i++) {
            const candidate *operand = &by_id[npuc_node_input(node, i)->id];
            if (operand->is_fused && operand->source != NULL &&
                (own->source == NULL || npuc_source_outranks(operand->source, own->source)))
                own->source = operand->source;
        }
    }
}

void npuc_report_cpu_calls(const npuc_graph *graph, const npuc_lowering *lowering, npuc_json_place list)
{
    npuc_arena arena = {0};
    candidate *by_id = NPUC_NEW(&arena, candidate, graph->id_limit);
    if (by_id == NULL) {
        *list.failed = true;
        return;
    }
    choose_sources(graph, lowering, by_id);
    for (size_t i = 0; i < lowering->cpu.calls.count; i++) {
        const npuc_node *node = lowering->cpu.calls.items[i].node;
        const npuc_source_node *source = by_id[node->id].source;
        npuc_json_place call = npuc_json_add_object(list, NULL);
        npuc_json_add_text(call, "node", source == NULL ? "" : source->name);
        npuc_json_add_text(call, "op",
                           source == NULL ? npuc_op_function_name(node->op, &node->attrs) : source->op);
        npuc_json_add_text(call, "result", npuc_type_format(&node->type).text);
    }
    npuc_arena_release(&arena);
}
