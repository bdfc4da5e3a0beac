#include "frontend/onnx/functions.h"

#include <string.h>

#include "frontend/onnx/operators.h"
#include "frontend/onnx/order.h"

/* A few lines of functions that each call the next twice would otherwise ask for all memory. */
enum {
    MAX_DEPTH = 64,
    MAX_NODES = 1 << 17
};

/* One call whose body is being imported. */
typedef struct npuc_onnx_frame {
    const npuc_onnx_function *function;
    const Onnx__NodeProto *node;
    const char *name;
    npuc_name_table left_out; /* the function's inputs that the call does not give */
    int depth;
} npuc_onnx_frame;

bool npuc_onnx_is_known(const npuc_onnx *model, const Onnx__NodeProto *node)
{
    return npuc_onnx_find_operator(node->domain, node->op_type) != NULL ||
           npuc_onnx_find_function(model, node) != NULL;
}

static const npuc_onnx_frame *innermost_frame(const npuc_onnx_scope *scope)
{
    while (scope->frame == NULL && scope->outer != NULL)
        scope = scope->outer;
    return scope->frame;
}

static const Onnx__AttributeProto *find_named(Onnx__AttributeProto *const *attributes, size_t count,
                                              const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(npuc_onnx_text(attributes[i]->name), name) == 0)
            return attributes[i];
    return NULL;
}

/* NULL if it refers to one that neither the call nor the function gives, which leaves the operator's default.
 */
static Onnx__AttributeProto *resolve_attribute(npuc_builder *builder, const npuc_onnx_frame *frame,
                                               Onnx__AttributeProto *attribute)
{
    const char *reference = npuc_onnx_text(attribute->ref_attr_name);
    if (*reference == '\0')
        return attribute;
    const Onnx__AttributeProto *given =
        find_named(frame->node->attribute, frame->node->n_attribute, reference);
    if (given == NULL)
        given = find_named(frame->function->defaults.items, frame->function->defaults.count, reference);
    if (given != NULL && given->g != NULL && builder->status == NPUC_OK)
        builder->status =
            npuc_fail(builder->err, NPUC_UNSUPPORTED,
                      "attribute '%s' passes a graph to a function, which is not supported", reference);
    Onnx__AttributeProto *copy = given != NULL ? npuc_builder_alloc(builder, 1, sizeof *copy) : NULL;
    if (copy != NULL) {
        *copy = *given;
        copy->name = attribute->name;
    }
    return copy;
}

/* The copy lies in the graph's arena, because the graph borrows names and constants from it. */
const Onnx__NodeProto *npuc_onnx_resolve_node(npuc_onnx_scope *scope, const Onnx__NodeProto *node)
{
    npuc_builder *builder = scope->builder;
    const npuc_onnx_frame *frame = innermost_frame(scope);
    if (frame == NULL)
        return node;
    if (++npuc_onnx_scope_shared(scope)->function_nodes > MAX_NODES)
        builder->status = npuc_fail(builder->err, NPUC_UNSUPPORTED,
                                    "the model's functions expand to more than %d nodes", MAX_NODES);
    Onnx__NodeProto *copy = npuc_builder_alloc(builder, 1, sizeof *copy);
    char **inputs = npuc_builder_alloc(builder, node->n_input, sizeof *inputs);
    Onnx__AttributeProto **attributes =
        npuc_builder_alloc(builder, node->n_attribute, sizeof(Onnx__AttributeProto *));
    if (copy == NULL || inputs == NULL || attributes == NULL)
        return NULL;
    *copy = *node;
    copy->input = inputs;
    copy->attribute = attributes;
    copy->n_attribute = 0;
    for (size_t i = 0; i < node->n_input; i++)
        inputs[i] = npuc_name_table_find(&frame->left_out, node->input[i]) != NULL ? "" : node->input[i];
    for (size_t i = 0; i < node->n_attribute; i++) {
        attributes[copy->n_attribute] = resolve_attribute(builder, frame, node->attribute[i]);
        copy->n_attribute += attributes[copy->n_attribute] != NULL;
    }
    const char *own_name = npuc_onnx_text(npuc_onnx_node_name(scope->scratch, node));
    copy->name = npuc_arena_printf(&builder->graph->arena, "%.400s/%s", frame->name, own_name);
    if (copy->name == NULL)
        builder->status = npuc_out_of_memory(builder->err);
    return builder->status == NPUC_OK ? copy : NULL;
}

static npuc_status check_call(const npuc_onnx_frame *frame, npuc_error *err)
{
    const Onnx__FunctionProto *function = frame->function->proto;
    if (frame->depth > MAX_DEPTH)
        return npuc_fail(err, NPUC_BAD_MODEL, "functions call each other more than %d deep, or in a circle",
                         MAX_DEPTH);
    if (frame->node->n_input > function->n_input || frame->node->n_output > function->n_output)
        return npuc_fail(err, NPUC_BAD_MODEL,
                         "has %zu inputs and %zu outputs, but its function has %zu and %zu",
                         frame->node->n_input, frame->node->n_output, function->n_input, function->n_output);
    return NPUC_OK;
}

static void bind_inputs(npuc_onnx_scope *body, npuc_onnx_frame *frame)
{
    const Onnx__FunctionProto *function = frame->function->proto;
    for (size_t i = 0; i < function->n_input && body->builder->status == NPUC_OK; i++) {
        const char *given = i < frame->node->n_input ? frame->node->input[i] : "";
        if (*given != '\0')
            npuc_onnx_scope_bind(body, function->input[i], npuc_onnx_scope_read(body->outer, given));
        else if (!npuc_name_table_put(body->scratch, &frame->left_out, function->input[i], frame))
            body->builder->status = npuc_out_of_memory(body->builder->err);
    }
}

static void import_body(npuc_onnx_scope *body, const Onnx__FunctionProto *function)
{
    Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
    graph.n_node = function->n_node;
    graph.node = function->node;
    npuc_onnx_import_nodes(body, &graph);
}

void npuc_onnx_call_function(npuc_onnx_scope *scope, const Onnx__NodeProto *node)
{
    const npuc_onnx_frame *caller = innermost_frame(scope);
    npuc_onnx_frame frame = {npuc_onnx_find_function(scope->model, node), node,
                             npuc_onnx_text(npuc_onnx_node_name(scope->scratch, node)),
                             .depth = caller != NULL ? caller->depth + 1 : 1};
    const Onnx__FunctionProto *function = frame.function->proto;
    if (!npuc_builder_check(scope->builder, check_call(&frame, scope->builder->err)))
        return;
    npuc_onnx model = *scope->model;
    for (size_t i = 0; i < function->n_opset_import; i++)
        if (*npuc_onnx_domain(function->opset_import[i]->domain) == '\0')
            model.opset = function->opset_import[i]->version;

    npuc_onnx_scope body = {scope->builder, &model, scope->scratch, scope, .frame = &frame};
    bind_inputs(&body, &frame);
    import_body(&body, function);
    for (size_t i = 0; i < node->n_output; i++)
        if (*node->output[i] != '\0')
            npuc_onnx_scope_bind(scope, node->output[i], npuc_onnx_scope_read(&body, function->output[i]));
}
