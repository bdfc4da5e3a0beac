#include "frontend/onnx_context.h"

#include <string.h>

#include "frontend/onnx/write.h"

/* The first to have every element type of the IR. */
enum {
    IR_VERSION = 10,
    OPSET = 21
};

typedef struct ports {
    npuc_onnx_ports infos;
    char **names;
} ports;

static bool make_ports(npuc_arena *arena, const npuc_bound_inputs *tensors, ports *out)
{
    out->names = NPUC_NEW(arena, char *, tensors->count);
    bool ok = out->names != NULL;
    for (size_t i = 0; ok && i < tensors->count; i++) {
        out->names[i] = (char *)tensors->items[i].name;
        ok = npuc_onnx_add_port(arena, &out->infos, out->names[i], &tensors->items[i].type);
    }
    return ok;
}

static Onnx__AttributeProto text_attribute(char *name, npuc_bytes text)
{
    Onnx__AttributeProto attribute = ONNX__ATTRIBUTE_PROTO__INIT;
    attribute.name = name;
    attribute.has_type = attribute.has_s = true;
    attribute.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING;
    attribute.s = (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
    return attribute;
}

static Onnx__OperatorSetIdProto operator_set(char *domain, int64_t version)
{
    Onnx__OperatorSetIdProto set = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    set.domain = domain;
    set.has_version = true;
    set.version = version;
    return set;
}

static npuc_status write_model(Onnx__NodeProto *node, const ports *inputs, const ports *outputs,
                               npuc_buffer *out, npuc_error *err)
{
    Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
    graph.name = node->name;
    graph.n_node = 1;
    graph.node = &node;
    graph.n_input = node->n_input = inputs->infos.count;
    graph.input = inputs->infos.items;
    node->input = inputs->names;
    graph.n_output = node->n_output = outputs->infos.count;
    graph.output = outputs->infos.items;
    node->output = outputs->names;

    Onnx__OperatorSetIdProto standard = operator_set("", OPSET), microsoft = operator_set(node->domain, 1);
    Onnx__OperatorSetIdProto *sets[] = {&standard, &microsoft};
    Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.producer_name = "npuc";
    model.n_opset_import = NPUC_COUNT(sets);
    model.opset_import = sets;
    model.graph = &graph;
    return npuc_onnx_serialize(&model, NULL, out, err);
}

npuc_status npuc_onnx_write_context(const char *source, npuc_bytes contents, const npuc_bound_inputs *inputs,
                                    const npuc_bound_inputs *outputs, npuc_buffer *out, npuc_error *err)
{
    Onnx__AttributeProto embedded = ONNX__ATTRIBUTE_PROTO__INIT;
    embedded.name = "embed_mode";
    embedded.has_type = embedded.has_i = true;
    embedded.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT;
    embedded.i = 1;
    Onnx__AttributeProto owner =
                             text_attribute("source", (npuc_bytes){(const uint8_t *)source, strlen(source)}),
                         context = text_attribute("ep_cache_context", contents);
    Onnx__AttributeProto *attributes[] = {&embedded, &owner, &context};

    Onnx__NodeProto node = ONNX__NODE_PROTO__INIT;
    node.name = "npuc";
    node.op_type = "EPContext";
    node.domain = "com.microsoft";
    node.n_attribute = NPUC_COUNT(attributes);
    node.attribute = attributes;

    npuc_arena arena = {0};
    ports input_ports = {0}, output_ports = {0};
    npuc_status status =
        make_ports(&arena, inputs, &input_ports) && make_ports(&arena, outputs, &output_ports)
            ? write_model(&node, &input_ports, &output_ports, out, err)
            : npuc_out_of_memory(err);
    npuc_arena_release(&arena);
    return status;
}
