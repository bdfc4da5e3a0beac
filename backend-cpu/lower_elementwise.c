/* Sets up kernels/add_q8.c and kernels/quantize_q8.c. */
#include "backend-cpu/lowering.h"
#include "backend-cpu/q8.h"
#include "base/checked.h"

enum {
    CYCLES_PER_VECTOR = 8
};

npuc_status npuc_cpu_lower_add(npuc_cpu_lowering *lowering, const npuc_node *node, const npuc_node *follower,
                               size_t *out_count)
{
    (void)follower;
    npuc_add_q8_params p = {.elements = (int32_t)npuc_type_elements(&node->type)};
    if (!npuc_q8_sum_from_node(node, 0, &p.a, &p.sum))
        return NPUC_OK;

    uint32_t vectors = (uint32_t)npuc_ceil_div(p.elements, NPUC_LANES);
    npuc_cpu_step step = {.node = node,
                          .spec = {"add_q8", &p, sizeof p, vectors, 0},
                          .arg_count = 3,
                          .cost_cycles = (uint64_t)vectors * CYCLES_PER_VECTOR};
    NPUC_TRY(npuc_cpu_place_value(lowering, npuc_node_input(node, 0), &step.args[0]));
    NPUC_TRY(npuc_cpu_place_value(lowering, npuc_node_input(node, 1), &step.args[1]));
    NPUC_TRY(npuc_cpu_place_value(lowering, node, &step.args[2]));
    *out_count = 1;
    return npuc_cpu_emit(lowering, &step);
}

/* Whether the node turns [N, C, spatial...] into [N, spatial..., C]. */
static bool moves_channels_last(const npuc_node *node)
{
    const npuc_view *view = &node->attrs.view;
    int last = node->type.rank - 1;
    if (node->op != NPUC_OP_VIEW || npuc_node_has_grids(node) || last < 2 ||
        !npuc_view_is_transpose(view, &npuc_node_input(node, 0)->type))
        return false;
    for (int axis = 1; axis < last; axis++)
        if (view->perm.at[axis] != axis + 1)
            return false;
    return view->perm.at[last] == 1;
}

npuc_status npuc_cpu_lower_quantize(npuc_cpu_lowering *lowering, const npuc_node *node,
                                    const npuc_node *follower, size_t *out_count)
{
    const npuc_type *type = &npuc_node_input(node, 0)->type;
    npuc_quantize_q8_params p = {.planes = 1, .pixels = (int32_t)npuc_type_elements(type)};
    if (type->dtype != NPUC_F32 || !npuc_q8_from_grid(node->grid, &p.result))
        return NPUC_OK;
    p.scale = node->grid->scales[0];

    bool interleaves = follower != NULL && moves_channels_last(follower);
    if (interleaves) {
        p.planes = (int32_t)type->dims[1];
        p.pixels = (int32_t)npuc_type_product(type, 2, type->rank);
    }
    uint32_t items = (uint32_t)((interleaves ? type->dims[0] : 1) * npuc_ceil_div(p.pixels, NPUC_LANES));
    npuc_cpu_step step = {.node = interleaves ? follower : node,
                          .spec = {"quantize_q8", &p, sizeof p, items, NPUC_VECTOR_BYTES},
                          .arg_count = 2,
                          .cost_cycles = (uint64_t)items * p.planes * CYCLES_PER_VECTOR};
    NPUC_TRY(npuc_cpu_place_value(lowering, npuc_node_input(node, 0), &step.args[0]));
    NPUC_TRY(npuc_cpu_place_value(lowering, step.node, &step.args[1]));
    *out_count = interleaves ? 2 : 1;
    return npuc_cpu_emit(lowering, &step);
}
