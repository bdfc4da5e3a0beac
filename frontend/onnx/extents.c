#include "frontend/onnx/extents.h"

#include "frontend/onnx/algebra.h"

npuc_onnx_extent npuc_onnx_extent_of(npuc_onnx_scope *scope, const npuc_node *x)
{
    const npuc_onnx_shared *shared = npuc_onnx_scope_shared(scope);
    return x != NULL && x->id < shared->extents.count ? shared->extents.items[x->id] : (npuc_onnx_extent){0};
}

void npuc_onnx_set_extent(npuc_onnx_scope *scope, const npuc_node *x, npuc_onnx_extent extent)
{
    npuc_onnx_shared *shared = npuc_onnx_scope_shared(scope);
    if (x == NULL)
        return;
    while (shared->extents.count <= x->id) {
        const npuc_onnx_extent *added = NPUC_PUSH(scope->scratch, &shared->extents);
        if (added == NULL) {
            scope->builder->status = npuc_out_of_memory(scope->builder->err);
            return;
        }
    }
    shared->extents.items[x->id] = extent;
}

npuc_node *npuc_onnx_size_of_axis(npuc_onnx_scope *scope, const npuc_node *x, int axis)
{
    npuc_builder *b = scope->builder;
    npuc_onnx_extent extent = npuc_onnx_extent_of(scope, x);
    if (extent.count == NULL || extent.axis != axis)
        return npuc_build_scalar(b, NPUC_I64, 0, (double)dim(x, axis));
    if (dim(x, axis) == extent.capacity)
        return extent.count;
    return npuc_compose_with(b, NPUC_BINARY_DIV, times(b, extent.count, (double)dim(x, axis)),
                             (double)extent.capacity);
}

npuc_node *npuc_onnx_fill_spare(npuc_onnx_scope *scope, npuc_node *x, double value)
{
    npuc_builder *b = scope->builder;
    npuc_onnx_extent extent = npuc_onnx_extent_of(scope, x);
    if (x == NULL || extent.count == NULL)
        return x;
    npuc_node *positions = npuc_compose_iota(b, dim(x, extent.axis), extent.axis, x->type.rank);
    return or_else(b, less(b, positions, npuc_onnx_size_of_axis(scope, x, extent.axis)), x, value);
}

bool npuc_onnx_require_extent(npuc_onnx_call *call, const npuc_node *x, int axis)
{
    npuc_onnx_extent extent = npuc_onnx_extent_of(call->scope, x);
    if (npuc_onnx_ok(call) && (extent.is_lost || (extent.count != NULL && extent.axis != axis))) {
        npuc_onnx_unsupported(
            call, "the size of an input depends on the data, and this use of it is not supported");
        npuc_error_hint(call->builder->err,
                        "docs/models.md lists what may read such a tensor; cut the model before "
                        "this node, or run it through the ONNX Runtime provider");
    }
    return npuc_onnx_ok(call);
}

npuc_node *npuc_onnx_vary(npuc_onnx_call *call, npuc_node *x, int axis, npuc_node *count)
{
    npuc_builder *b = call->builder;
    count = npuc_compose_folded(b, count);
    if (count == NULL || x == NULL)
        return NULL;
    if (npuc_node_is_constant(count))
        x = slice(b, x, axis, 0, npuc_element_integer(count->data, NPUC_I64, 0));
    else
        npuc_onnx_set_extent(call->scope, x, (npuc_onnx_extent){count, dim(x, axis), axis});
    npuc_onnx_scope_shared(call->scope)->settled = b->graph->last;
    return x;
}

void npuc_onnx_extents_begin(npuc_onnx_call *call, uint32_t source)
{
    npuc_graph *graph = call->builder->graph;
    npuc_onnx_scope_shared(call->scope)->settled = graph->last;
    for (size_t i = 0; i < call->input_count && source != NPUC_NO_SOURCE; i++)
        if (npuc_onnx_extent_of(call->scope, call->inputs[i]).count != NULL)
            graph->source_nodes.items[source].reads_extent = true;
}

/* Closes the gaps that the spare positions leave between the blocks of results. */
static npuc_node *pack(npuc_onnx_scope *scope, npuc_node *x, npuc_onnx_extent extent)
{
    npuc_builder *b = scope->builder;
    int64_t blocks = npuc_type_product(&x->type, 0, extent.axis), capacity = dim(x, extent.axis);
    if (blocks <= 1 || elements(x) == 0)
        return x;
    npuc_node *size = npuc_onnx_size_of_axis(scope, x, extent.axis);
    npuc_node *place = npuc_compose_iota(b, blocks * capacity, 0, 1);
    npuc_node *start = times(b, divide(b, place, size), (double)capacity);
    npuc_node *from = add(b, start, modulo(b, place, size));
    npuc_node *rows = reshape(b, x, INTS(blocks * capacity, elements(x) / (blocks * capacity)));
    npuc_node *packed = reshape(b, gather(b, rows, from, 0), shape_of(x));
    npuc_onnx_set_extent(scope, packed, extent);
    return packed;
}

npuc_node *npuc_onnx_pack_output(npuc_onnx_scope *scope, const npuc_onnx_value *value, size_t index)
{
    npuc_builder *b = scope->builder;
    npuc_onnx_extent extent = npuc_onnx_extent_of(scope, value->node);
    if (extent.count == NULL)
        return value->node;
    npuc_extent *listed = NPUC_PUSH(&b->graph->arena, &b->graph->extents);
    if (listed == NULL) {
        b->status = npuc_out_of_memory(b->err);
        return NULL;
    }
    *listed = (npuc_extent){index, extent.axis};
    b->sources = value->node->sources;
    return pack(scope, value->node, extent);
}

void npuc_onnx_output_extents(npuc_onnx_scope *scope)
{
    npuc_builder *b = scope->builder;
    for (size_t i = 0; i < b->graph->extents.count && b->status == NPUC_OK; i++) {
        npuc_extent listed = b->graph->extents.items[i];
        const npuc_node *output = b->graph->outputs.items[listed.output], *value = npuc_node_input(output, 0);
        const char *name = npuc_arena_printf(scope->scratch, "%s/extent", output->name);
        b->sources = value->sources;
        if (name != NULL)
            npuc_build_output(b, name, npuc_onnx_size_of_axis(scope, value, listed.axis));
        else
            b->status = npuc_out_of_memory(b->err);
    }
}
