#include "frontend/onnx/sources.h"

#include <string.h>

#include "frontend/onnx/order.h"

static uint32_t add_source(npuc_builder *builder, npuc_source_node source)
{
    npuc_source_list *list = &builder->graph->source_nodes;
    npuc_source_node *place = source.name != NULL ? NPUC_PUSH(&builder->graph->arena, list) : NULL;
    if (place == NULL) {
        builder->status = npuc_out_of_memory(builder->err);
        return NPUC_NO_SOURCE;
    }
    *place = source;
    return (uint32_t)(list->count - 1);
}

uint32_t npuc_onnx_source_begin(npuc_builder *builder, const Onnx__NodeProto *node, const char *form)
{
    builder->sources = (npuc_sources){0};
    if (strcmp(node->op_type, "Constant") == 0)
        return NPUC_NO_SOURCE;
    npuc_arena *arena = &builder->graph->arena;
    uint32_t index = add_source(builder, (npuc_source_node){.name = npuc_onnx_node_name(arena, node),
                                                            .op = node->op_type,
                                                            .domain = npuc_onnx_domain(node->domain),
                                                            .follows = NPUC_NO_SOURCE,
                                                            .form = form});
    if (index != NPUC_NO_SOURCE && !npuc_sources_single(arena, index, &builder->sources))
        builder->status = npuc_out_of_memory(builder->err);
    return index;
}

/* The DequantizeLinear's own entry goes to the model's output or else the first reader; others get a copy. */
static void follow_reader(npuc_builder *builder, npuc_onnx_value *value, uint32_t reader)
{
    npuc_source_node *first = &builder->graph->source_nodes.items[value->source];
    if (value->last_reader == NPUC_NO_SOURCE && !value->is_model_output) {
        first->follows = reader;
    } else if (value->last_reader != reader) {
        npuc_source_node copy = *first;
        copy.follows = reader;
        add_source(builder, copy);
    }
    value->last_reader = reader;
}

void npuc_onnx_source_read(npuc_builder *builder, uint32_t reader, size_t index, npuc_onnx_value *value)
{
    npuc_source_node *sources = builder->graph->source_nodes.items;
    if (reader == NPUC_NO_SOURCE || value->source == NPUC_NO_SOURCE)
        return;
    if (npuc_source_is(&sources[value->source], "DequantizeLinear"))
        follow_reader(builder, value, reader);
    else if (index == 0 && npuc_source_is(&sources[reader], "QuantizeLinear"))
        sources[reader].follows = value->source;
}

static const npuc_source_tensor *list_tensors(npuc_onnx_call *call, char *const *names, size_t count)
{
    npuc_source_tensor *tensors = npuc_builder_alloc(call->builder, count, sizeof *tensors);
    for (size_t i = 0; tensors != NULL && i < count; i++) {
        const npuc_onnx_value *value = *names[i] != '\0' ? npuc_onnx_scope_find(call->scope, names[i]) : NULL;
        tensors[i] = value == NULL
                         ? (npuc_source_tensor){"", .producer = NPUC_NO_SOURCE}
                         : (npuc_source_tensor){names[i], value->node, value->source, value->is_model_output};
    }
    return tensors;
}

void npuc_onnx_source_end(npuc_onnx_call *call, uint32_t source)
{
    if (!npuc_onnx_ok(call) || source == NPUC_NO_SOURCE)
        return;
    npuc_source_node *entry = &call->builder->graph->source_nodes.items[source];
    entry->input_count = call->proto->n_input;
    entry->output_count = call->proto->n_output;
    entry->inputs = list_tensors(call, call->proto->input, entry->input_count);
    entry->outputs = list_tensors(call, call->proto->output, entry->output_count);
    npuc_onnx_count_ops(call, entry);
}
