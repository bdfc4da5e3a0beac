#include "frontend/onnx/scope.h"

#include "frontend/onnx/tensor.h"

void *npuc_onnx_scope_alloc(npuc_onnx_scope *scope, size_t count, size_t item_size)
{
    if (scope->builder->status != NPUC_OK)
        return NULL;
    void *memory = npuc_arena_alloc(scope->scratch, count, item_size);
    if (memory == NULL)
        scope->builder->status = npuc_out_of_memory(scope->builder->err);
    return memory;
}

npuc_onnx_shared *npuc_onnx_scope_shared(npuc_onnx_scope *scope)
{
    while (scope->outer != NULL)
        scope = scope->outer;
    return &scope->shared;
}

bool npuc_onnx_scope_bind(npuc_onnx_scope *scope, const char *name, npuc_onnx_value *value)
{
    npuc_builder *builder = scope->builder;
    if (value == NULL)
        return false;
    value->is_model_output |= npuc_name_table_find(&scope->model_outputs, name) != NULL;

    size_t count_before = scope->values.count;
    if (!npuc_name_table_put(scope->scratch, &scope->values, name, value))
        builder->status = npuc_out_of_memory(builder->err);
    else if (scope->values.count == count_before)
        builder->status = npuc_fail(builder->err, NPUC_BAD_MODEL,
                                    "tensor '%s' is defined twice; ONNX requires unique names", name);
    return builder->status == NPUC_OK;
}

npuc_onnx_value *npuc_onnx_scope_define(npuc_onnx_scope *scope, const char *name)
{
    npuc_onnx_value *value = npuc_onnx_scope_alloc(scope, 1, sizeof *value);
    if (value != NULL)
        value->source = value->last_reader = NPUC_NO_SOURCE;
    return npuc_onnx_scope_bind(scope, name, value) ? value : NULL;
}

void npuc_onnx_scope_define_initializers(npuc_onnx_scope *scope, const Onnx__GraphProto *graph)
{
    for (size_t i = 0; i < graph->n_initializer; i++) {
        /* Some exporters write a shared weight once for each reader. As in ONNX Runtime, the last one counts.
         */
        const char *name = npuc_onnx_text(graph->initializer[i]->name);
        npuc_onnx_value *value = npuc_name_table_find(&scope->values, name);
        if (value == NULL || value->initializer == NULL)
            value = npuc_onnx_scope_define(scope, name);
        if (value != NULL)
            value->initializer = graph->initializer[i];
    }
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        const Onnx__SparseTensorProto *sparse = graph->sparse_initializer[i];
        npuc_onnx_value *value = npuc_onnx_scope_define(
            scope, npuc_onnx_text(sparse->values != NULL ? sparse->values->name : NULL));
        if (value != NULL)
            value->sparse_initializer = sparse;
    }
}

static void build_initializer(npuc_onnx_scope *scope, npuc_onnx_value *value, const char *name)
{
    npuc_builder builder = {.graph = scope->builder->graph, .err = scope->builder->err};
    value->node = value->initializer != NULL
                      ? npuc_onnx_build_tensor(&builder, scope->model, value->initializer)
                      : npuc_onnx_build_sparse_tensor(&builder, scope->model, value->sparse_initializer);
    if (value->node != NULL)
        value->node->name = name;
    else
        scope->builder->status = npuc_error_prefix(builder.err, "tensor '%s'", name);
}

npuc_onnx_value *npuc_onnx_scope_find(const npuc_onnx_scope *scope, const char *name)
{
    npuc_onnx_value *value = NULL;
    for (; scope != NULL && value == NULL; scope = scope->frame != NULL ? NULL : scope->outer)
        value = npuc_name_table_find(&scope->values, name);
    return value;
}

npuc_onnx_value *npuc_onnx_scope_read(npuc_onnx_scope *scope, const char *name)
{
    npuc_builder *builder = scope->builder;
    if (builder->status != NPUC_OK)
        return NULL;
    npuc_onnx_value *value = npuc_onnx_scope_find(scope, name);
    if (value == NULL)
        builder->status =
            npuc_fail(builder->err, NPUC_BAD_MODEL,
                      "tensor '%s' is not an input, an initializer or the output of a node", name);
    else if (value->node == NULL && value->producer != NULL)
        builder->status = npuc_fail(builder->err, NPUC_UNSUPPORTED,
                                    "tensor '%s' is an optional output of %s, which is not supported", name,
                                    value->producer->op_type);
    else if (value->node == NULL)
        build_initializer(scope, value, name);
    return builder->status == NPUC_OK ? value : NULL;
}
