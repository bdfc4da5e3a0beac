/* Operators that write elements to places that the data choose. */
#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/families.h"

static npuc_node *write_rows(npuc_onnx_call *call, npuc_node *positions, int indexed_axes, npuc_node *updates)
{
    static const char *const reductions[] = {
        [NPUC_SCATTER_REPLACE] = "none", [NPUC_SCATTER_ADD] = "add", [NPUC_SCATTER_MUL] = "mul",
        [NPUC_SCATTER_MIN] = "min",      [NPUC_SCATTER_MAX] = "max", NULL};
    npuc_builder *b = call->builder;
    const npuc_type *type = &call->inputs[0]->type;
    npuc_scatter_mode mode = (npuc_scatter_mode)npuc_onnx_choice(call, "reduction", reductions);
    npuc_node *rows = reshape(
        b, call->inputs[0],
        INTS(npuc_type_product(type, 0, indexed_axes), npuc_type_product(type, indexed_axes, type->rank)));
    return reshape(b, scatter(b, mode, rows, positions, updates), npuc_ints_of_shape(type));
}

npuc_node *npuc_onnx_scatter_elements(npuc_onnx_call *call)
{
    const npuc_type *x = &call->inputs[0]->type;
    int axis = npuc_onnx_axis(call, npuc_onnx_int(call, "axis", 0), x->rank);
    npuc_onnx_require_shape(call, "updates", call->inputs[2], shape_of(call->inputs[1]));
    return write_rows(call, npuc_onnx_element_positions(call, x, call->inputs[1], axis), x->rank,
                      call->inputs[2]);
}

npuc_node *npuc_onnx_scatter_nd(npuc_onnx_call *call)
{
    npuc_node *positions = npuc_onnx_tuple_positions(call, &call->inputs[0]->type, call->inputs[1], 0);
    return positions != NULL ? write_rows(call, positions, (int)dim(call->inputs[1], -1), call->inputs[2])
                             : NULL;
}

npuc_node *npuc_onnx_write_steps(npuc_builder *b, npuc_node *cache, int axis, npuc_node *steps,
                                 npuc_node *update)
{
    if (cache == NULL)
        return NULL;
    const npuc_type *type = &cache->type;
    int64_t lines = npuc_type_product(type, 0, axis), size = dim(cache, axis);
    npuc_node *line = reshape(b, npuc_compose_iota(b, lines, 0, 1),
                              INTS(dim(cache, 0), npuc_type_product(type, 1, axis), 1));
    npuc_node *positions = add(b, times(b, line, (double)size), steps);
    positions = or_else(b, is_within(b, steps, size), positions, -1);
    npuc_node *rows = reshape(b, cache, INTS(lines * size, npuc_type_product(type, axis + 1, type->rank)));
    return reshape(b, scatter(b, NPUC_SCATTER_REPLACE, rows, positions, update), shape_of(cache));
}

/* Writes each sample's new steps into a cache of keys or values, from that sample's own position on. */
npuc_node *npuc_onnx_tensor_scatter(npuc_onnx_call *call)
{
    static const char *const modes[] = {"linear", "circular", NULL};
    npuc_builder *b = call->builder;
    npuc_node *cache = call->inputs[0], *update = call->inputs[1], *starts = call->inputs[2];
    int axis = npuc_onnx_axis(call, npuc_onnx_int(call, "axis", -2), cache->type.rank);
    if (axis == 0)
        return npuc_onnx_invalid(call, "the sequence cannot lie along the batch axis");
    npuc_ints wanted = shape_of(cache);
    wanted.at[axis] = -1;
    if (!npuc_onnx_require_shape(call, "update", update, wanted) ||
        !npuc_onnx_require_shape(call, "write_indices", starts, INTS(dim(cache, 0))))
        return NULL;

    int64_t size = dim(cache, axis);
    npuc_node *step = npuc_compose_iota(b, dim(update, axis), 2, 3);
    if (starts != NULL)
        step = add(b, step, npuc_compose_along(b, cast(b, starts, NPUC_I64), 0, 3));
    if (npuc_onnx_choice(call, "mode", modes) == 1)
        step = npuc_compose_with(b, NPUC_BINARY_MOD, step, (double)size);
    return npuc_onnx_write_steps(b, cache, axis, step, update);
}
