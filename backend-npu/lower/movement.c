/* Operators that move or convert elements and compute nothing new. */
#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"

void npuc_npu_lower_requantize(npuc_npu_lowering *lowering)
{
    npuc_npu_view input, result;
    if (npuc_npu_operand(lowering, 0, &input) && npuc_npu_result(lowering, &result))
        npuc_npu_copy(lowering, &input, &result);
}

void npuc_npu_lower_reshape(npuc_npu_lowering *lowering)
{
    const npuc_node *operand = npuc_node_input(lowering->node, 0);
    npuc_npu_view input, result;
    /* Unless its operand is a constant, the result is that operand's tensor. */
    if (!npuc_npu_accepts(lowering, &operand->type, NULL, "input") || !npuc_node_is_constant(operand))
        return;
    if (!npuc_npu_operand(lowering, 0, &input) || !npuc_npu_result(lowering, &result))
        return;
    input = npuc_npu_view_reshape(&input, result.rank, result.size);
    npuc_npu_copy(lowering, &input, &result);
}

void npuc_npu_lower_view(npuc_npu_lowering *lowering)
{
    const npuc_view *view = &lowering->node->attrs.view;
    npuc_npu_view input, result;
    if (!npuc_npu_operand(lowering, 0, &input) || !npuc_npu_result(lowering, &result))
        return;
    input = npuc_npu_view_permute(&input, &view->perm);
    for (int axis = 0; axis < result.rank; axis++)
        input =
            npuc_npu_view_slice(&input, axis, view->start.at[axis], result.size[axis], view->step.at[axis]);
    npuc_npu_copy(lowering, &input, &result);
}

void npuc_npu_lower_concat(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    int axis = (int)node->attrs.axis;
    npuc_npu_view input, result;
    if (!npuc_npu_accepts(lowering, &node->type, NULL, "input") || !npuc_npu_result(lowering, &result))
        return;
    int64_t start = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        if (npuc_node_input(node, i)->type.dims[axis] == 0)
            continue;
        if (!npuc_npu_operand(lowering, i, &input))
            return;
        npuc_npu_view part = npuc_npu_view_slice(&result, axis, start, input.size[axis], 1);
        npuc_npu_copy(lowering, &input, &part);
        start += input.size[axis];
    }
}

static bool accepts_pad(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    if (!npuc_node_is_constant(npuc_node_input(node, 1)))
        return npuc_npu_refuse(lowering, NPUC_RULE_PADDING, "pad with a constant",
                               "the value that it pads with is computed at run time; %s needs a constant",
                               lowering->target_name);
    return true;
}

void npuc_npu_lower_pad(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node, *fill = npuc_node_input(node, 1);
    npuc_npu_view input, result;
    if (!npuc_npu_operand(lowering, 0, &input) || !npuc_npu_result(lowering, &result) ||
        !accepts_pad(lowering))
        return;
    int64_t value =
        npuc_element_integer(fill->data, fill->type.dtype, 0) - npuc_npu_type_offset(fill->type.dtype);
    npuc_npu_copy_padded(lowering, &input, node->attrs.pad.before.at, (int32_t)value, &result);
}
