/* move(dequantize(q), ...) = dequantize(move(q, ...)), if all that is moved lies on one grid. A per-channel
 * grid passes a view, or a reshape that keeps its axis whole. */
#include "ir/passes/axes.h"
#include "ir/passes/rewrite.h"

static float real_at(const npuc_node *constant, int64_t index)
{
    return (float)npuc_element_real(constant->data, NPUC_F32, index);
}

static bool lies_on_grid(const npuc_node *node, const npuc_grid *grid)
{
    if (node->op == NPUC_OP_DEQUANTIZE)
        return npuc_grid_same_meaning(node->inputs[0].grid, grid);
    if (!npuc_node_is_constant(node))
        return false;
    for (int64_t i = 0, count = npuc_type_elements(&node->type); i < count; i++)
        if (npuc_grid_dequantize(grid, 0, npuc_grid_quantize(grid, 0, real_at(node, i))) != real_at(node, i))
            return false;
    return true;
}

static const npuc_grid *common_grid(const npuc_node *node)
{
    const npuc_grid *grid = NULL;
    for (size_t i = 0; grid == NULL && i < npuc_moved_operand_count(node); i++)
        if (npuc_node_input(node, i)->op == NPUC_OP_DEQUANTIZE)
            grid = npuc_node_input(node, i)->inputs[0].grid;
    if (grid == NULL || (grid->count != 1 && npuc_axis_after(node, grid->axis) < 0))
        return NULL;
    for (size_t i = 0; i < npuc_moved_operand_count(node); i++)
        if (!lies_on_grid(npuc_node_input(node, i), grid))
            return NULL;
    return grid;
}

/* Parts that are requantized one by one can be written straight into the joined tensor. */
static bool is_joined_onto_other_grid(const npuc_node *node, const npuc_grid *grid)
{
    const npuc_node *reader = node->op == NPUC_OP_CONCAT ? npuc_node_sole_reader(node) : NULL;
    return reader != NULL && reader->op == NPUC_OP_QUANTIZE && reader->grid->count == 1 &&
           !npuc_grid_same_meaning(reader->grid, grid);
}

static npuc_node *integers_of(npuc_builder *builder, const npuc_node *node, const npuc_grid *grid)
{
    if (node->op == NPUC_OP_DEQUANTIZE)
        return npuc_node_input(node, 0);
    npuc_type type = node->type;
    type.dtype = grid->dtype;
    void *data = npuc_builder_alloc(builder, npuc_type_bytes(&type), 1);
    for (int64_t i = 0, count = npuc_type_elements(&type); data != NULL && i < count; i++)
        npuc_element_set_integer(data, type.dtype, i, npuc_grid_quantize(grid, 0, real_at(node, i)));
    return npuc_build_constant(builder, &type, data);
}

static const npuc_grid *grid_after(npuc_builder *builder, const npuc_node *node, const npuc_grid *grid)
{
    if (grid->count == 1)
        return grid;
    int axis = npuc_axis_after(node, grid->axis);
    if (node->op == NPUC_OP_RESHAPE)
        return npuc_grid_with_axis(&builder->graph->arena, grid, axis);
    int64_t count = node->type.dims[axis];
    float *scales = npuc_builder_alloc(builder, (size_t)count, sizeof *scales);
    int32_t *zero_points = npuc_builder_alloc(builder, (size_t)count, sizeof *zero_points);
    if (scales == NULL || zero_points == NULL)
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        int64_t channel = node->attrs.view.start.at[axis] + i * node->attrs.view.step.at[axis];
        scales[i] = grid->scales[channel];
        zero_points[i] = grid->zero_points[channel];
    }
    return npuc_grid_per_channel(&builder->graph->arena, grid->dtype, axis, count, scales, zero_points);
}

static bool sink_dequantize(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    const npuc_grid *grid = npuc_match_movement(node) ? common_grid(node) : NULL;
    if (grid == NULL || is_joined_onto_other_grid(node, grid))
        return false;
    npuc_operand *operands = npuc_rewrite_operands(builder, node);
    if (operands == NULL)
        return false;
    builder->sources = (npuc_sources){0};
    for (size_t i = 0; i < npuc_moved_operand_count(node); i++)
        operands[i].value = integers_of(builder, operands[i].value, grid);

    npuc_node *moved = npuc_rewrite_copy(builder, node, operands);
    npuc_node *sunk = npuc_build_dequantize(builder, moved, grid_after(builder, node, grid));
    for (size_t i = 0; i < npuc_moved_operand_count(node); i++)
        if (npuc_node_input(node, i)->op == NPUC_OP_DEQUANTIZE)
            npuc_rewrite_absorb(builder, sunk, npuc_node_input(node, i));
    return npuc_rewrite_replace(builder, node, sunk);
}

const npuc_pass npuc_pass_sink_dequantize = {
    .name = "sink-dequantize",
    .summary = "moves a dequantize behind the data movement that reads it",
    .rewrite = sink_dequantize,
};
