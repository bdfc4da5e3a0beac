/* What makes a node and a graph well formed. The builder checks each new node by the same rules. */
#include <stdlib.h>

#include "ir/graph.h"

static npuc_status check_form(const npuc_node *node, npuc_error *err)
{
    const npuc_op_info *info = npuc_op_describe(node->op);
    if (node->input_count < info->min_inputs || node->input_count > info->max_inputs)
        return npuc_fail(err, NPUC_BAD_MODEL, "%s cannot take %zu operand(s)", info->name, node->input_count);
    if (npuc_node_has_grids(node) && !npuc_op_has(node->op, NPUC_OP_TAKES_GRIDS))
        return npuc_fail(err, NPUC_BAD_MODEL, "%s takes no grids", info->name);
    if (node->op < NPUC_OP_QUANTIZE || node->op > NPUC_OP_REQUANTIZE)
        return NPUC_OK;
    bool on_operand = node->op != NPUC_OP_QUANTIZE, on_result = node->op != NPUC_OP_DEQUANTIZE;
    if ((node->inputs[0].grid != NULL) != on_operand || (node->grid != NULL) != on_result)
        return npuc_fail(err, NPUC_BAD_MODEL, "%s needs %s grid on its operand and %s on its result",
                         info->name, on_operand ? "a" : "no", on_result ? "one" : "none");
    return NPUC_OK;
}

static npuc_status operand_type(const npuc_use *use, npuc_type *out_type, npuc_error *err)
{
    *out_type = use->value->type;
    if (use->grid == NULL)
        return NPUC_OK;
    if (use->grid->dtype != out_type->dtype)
        return npuc_fail(err, NPUC_BAD_MODEL, "cannot dequantize %s as %s", npuc_type_format(out_type).text,
                         npuc_dtype_name(use->grid->dtype));
    NPUC_TRY(npuc_grid_check(use->grid, out_type, err));
    out_type->dtype = NPUC_F32;
    return NPUC_OK;
}

static npuc_status infer_with(const npuc_node *node, npuc_type *inputs, npuc_type *out_type, npuc_error *err)
{
    for (size_t i = 0; i < node->input_count; i++)
        NPUC_TRY(operand_type(&node->inputs[i], &inputs[i], err));
    NPUC_TRY(npuc_op_describe(node->op)->infer_type(&node->attrs, inputs, node->input_count, out_type, err));
    if (node->grid == NULL)
        return NPUC_OK;
    if (out_type->dtype != NPUC_F32)
        return npuc_fail(err, NPUC_BAD_MODEL, "only float32 can be quantized, but found %s",
                         npuc_dtype_name(out_type->dtype));
    out_type->dtype = node->grid->dtype;
    return npuc_grid_check(node->grid, out_type, err);
}

npuc_status npuc_node_infer_type(const npuc_node *node, npuc_type *out_type, npuc_error *err)
{
    NPUC_TRY(check_form(node, err));
    npuc_type type = node->type;
    if (node->input_count > 0) {
        npuc_type few[4];
        npuc_type *inputs =
            node->input_count <= NPUC_COUNT(few) ? few : calloc(node->input_count, sizeof *few);
        npuc_status status = inputs == NULL ? npuc_out_of_memory(err) : infer_with(node, inputs, &type, err);
        if (inputs != few)
            free(inputs);
        NPUC_TRY(status);
    }
    if (!npuc_type_is_valid(&type))
        return npuc_fail(err, NPUC_BAD_MODEL, "a tensor would have a negative size, or more than %d elements",
                         NPUC_MAX_ELEMENTS);
    *out_type = type;
    return NPUC_OK;
}

/* `seen` holds, by id, the nodes that come before this one. */
static npuc_status check_links(const npuc_graph *graph, const npuc_node *node, const npuc_node *const *seen,
                               npuc_error *err)
{
    if (node->id >= graph->id_limit || seen[node->id] != NULL)
        return npuc_fail(err, NPUC_INTERNAL, "its id is not unique");
    for (size_t i = 0; i < node->input_count; i++) {
        const npuc_use *use = &node->inputs[i];
        if (use->value == NULL || use->value->id >= graph->id_limit || seen[use->value->id] != use->value)
            return npuc_fail(err, NPUC_INTERNAL, "operand %zu is not defined before it", i);
        if (use->reader != node || *use->link != use || use->value->op == NPUC_OP_OUTPUT)
            return npuc_fail(err, NPUC_INTERNAL, "operand %zu is not a listed use of a value", i);
    }
    NPUC_EACH_USE (use, node)
        if (use->value != node)
            return npuc_fail(err, NPUC_INTERNAL, "it lists a use of another value");
    return NPUC_OK;
}

static npuc_status check_node(const npuc_node *node, npuc_error *err)
{
    npuc_type type;
    NPUC_TRY(npuc_node_infer_type(node, &type, err));
    if (!npuc_type_equal(&type, &node->type))
        return npuc_fail(err, NPUC_INTERNAL, "it is typed %s, but computes %s",
                         npuc_type_format(&node->type).text, npuc_type_format(&type).text);
    if (npuc_node_is_constant(node) != (node->data != NULL))
        return npuc_fail(err, NPUC_INTERNAL, "constants, and only they, have data");
    if (node->op == NPUC_OP_TABLE && !npuc_node_is_constant(npuc_node_input(node, 1)))
        return npuc_fail(err, NPUC_INTERNAL, "its entries are not constant");
    return NPUC_OK;
}

npuc_status npuc_graph_verify(const npuc_graph *graph, npuc_error *err)
{
    const npuc_node **seen = calloc((size_t)graph->id_limit + 1, sizeof *seen);
    if (seen == NULL)
        return npuc_out_of_memory(err);
    const npuc_node *node = graph->first;
    while (node != NULL && check_links(graph, node, seen, err) == NPUC_OK &&
           check_node(node, err) == NPUC_OK) {
        seen[node->id] = node;
        node = node->next;
    }
    free(seen);
    if (node == NULL)
        return NPUC_OK;
    npuc_node_blame(graph, node, err);
    err->status = NPUC_INTERNAL;
    return npuc_error_prefix(err, "the graph is malformed");
}
