/* Plain integers of 32 and 64 bits, and casts. The hardware moves them as 16-bit parts. */
#include <math.h>

#include "backend-npu/lower/arithmetic.h"
#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/wrapping.h"

enum {
    MAX_DEPTH = 6 /* how far upstream a bound on a value is looked for */
};

static bool is_whole_bytes(npuc_dtype dtype)
{
    return dtype >= NPUC_I8 && dtype <= NPUC_U64;
}

bool npuc_npu_yields_wide_integers(const npuc_node *node)
{
    return is_whole_bytes(node->type.dtype) && npuc_dtype_size(node->type.dtype) > 2 &&
           !npuc_node_has_grids(node);
}

/* A cast wraps, so it keeps the low parts. */
static void narrow(npuc_npu_lowering *lowering)
{
    npuc_dtype part = npuc_dtype_size(lowering->node->type.dtype) == 1 ? NPUC_I8 : NPUC_I16;
    npuc_npu_view from, to;
    if (!npuc_npu_operand_bits(lowering, 0, part, &from) || !npuc_npu_result_bits(lowering, part, &to))
        return;
    from = npuc_npu_view_slice(&from, from.rank - 1, 0, to.size[to.rank - 1], 1);
    npuc_npu_copy(lowering, &from, &to);
}

static void widen(npuc_npu_lowering *lowering, npuc_dtype dtype)
{
    npuc_npu_view from, to;
    if (!npuc_npu_operand(lowering, 0, &from) || !npuc_npu_result_bits(lowering, dtype, &to))
        return;
    to.rank--;
    if (dtype == NPUC_I16) {
        npuc_npu_copy(lowering, &from, &to);
        return;
    }
    from = npuc_npu_retype(lowering, &from, from.dtype == NPUC_U8 ? NPUC_I8 : from.dtype);
    npuc_npu_view zero = npuc_npu_scalar(lowering, &from, 0);
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_ADD, &from, &zero, 0, &to);
}

void npuc_npu_lower_cast(npuc_npu_lowering *lowering)
{
    npuc_dtype from = npuc_node_input(lowering->node, 0)->type.dtype, to = lowering->node->type.dtype;
    size_t to_bytes = npuc_dtype_size(to);
    bool widens = to_bytes > npuc_dtype_size(from);
    if (!is_whole_bytes(from) || !is_whole_bytes(to) || (widens && to_bytes > 4))
        npuc_npu_set_verdict(
            lowering,
            npuc_reject(NPUC_RULE_DATA_TYPE, "change types with DequantizeLinear and QuantizeLinear",
                        "it casts %s to %s; %s casts only between integers, and widens them to at "
                        "most 32 bits",
                        npuc_dtype_name(from), npuc_dtype_name(to), lowering->target_name));
    else if (widens)
        widen(lowering, to_bytes == 2 ? NPUC_I16 : NPUC_I32);
    else
        narrow(lowering);
}

void npuc_npu_lower_wide_move(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    npuc_npu_view from, to;
    if (!npuc_npu_operand_bits(lowering, 0, NPUC_I16, &from))
        return;
    /* Unless its operand is a constant, the result of a reshape is that operand's tensor. */
    if ((node->op == NPUC_OP_RESHAPE && !npuc_node_is_constant(npuc_node_input(node, 0))) ||
        !npuc_npu_result_bits(lowering, NPUC_I16, &to))
        return;
    if (node->op == NPUC_OP_RESHAPE) {
        from = npuc_npu_view_reshape(&from, to.rank, to.size);
    } else {
        const npuc_view *view = &node->attrs.view;
        from = npuc_npu_view_permute(&from, &view->perm);
        for (int axis = 0; axis < node->type.rank; axis++)
            from = npuc_npu_view_slice(&from, axis, view->start.at[axis], to.size[axis], view->step.at[axis]);
    }
    npuc_npu_copy(lowering, &from, &to);
}

/* A bound on the magnitude of an integer value, as if nothing wrapped. */
static double largest_magnitude(const npuc_node *node, int depth)
{
    double largest = 0;
    if (npuc_node_is_constant(node)) {
        for (int64_t i = 0, count = npuc_type_elements(&node->type); i < count; i++)
            largest = fmax(largest, fabs(npuc_element_real(node->data, node->type.dtype, i)));
        return largest;
    }
    largest = (double)npuc_dtype_describe(node->type.dtype)->max + 1;
    if (depth == 0 || node->type.dtype != NPUC_I32 || npuc_node_has_grids(node) || node->input_count == 0)
        return largest;
    const npuc_node *first = npuc_node_input(node, 0);
    if (node->op == NPUC_OP_RESHAPE || node->op == NPUC_OP_VIEW ||
        (node->op == NPUC_OP_CAST && is_whole_bytes(first->type.dtype)))
        return largest_magnitude(first, depth - 1);
    if (node->op != NPUC_OP_BINARY || node->attrs.binary > NPUC_BINARY_MUL)
        return largest;
    double a = largest_magnitude(first, depth - 1),
           b = largest_magnitude(npuc_node_input(node, 1), depth - 1);
    return node->attrs.binary == NPUC_BINARY_MUL ? a * b : a + b;
}

void npuc_npu_lower_wide_binary(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    npuc_ethos_elementwise_mode mode;
    if (node->type.dtype != NPUC_I32 || !npuc_npu_binary_mode(node->attrs.binary, &mode) ||
        npuc_npu_is_choice(mode)) {
        npuc_npu_set_verdict(
            lowering,
            npuc_reject(NPUC_RULE_DATA_TYPE, "move it to an end of the model",
                        "it is '%s' on %s; beyond 16 bits, %s only adds, subtracts and multiplies int32",
                        npuc_op_function_name(node->op, &node->attrs), npuc_dtype_name(node->type.dtype),
                        lowering->target_name));
        return;
    }
    npuc_npu_view a, b, result;
    if (!npuc_npu_operand_bits(lowering, 0, NPUC_I32, &a) ||
        !npuc_npu_operand_bits(lowering, 1, NPUC_I32, &b) ||
        !npuc_npu_result_bits(lowering, NPUC_I32, &result))
        return;
    if (largest_magnitude(node, MAX_DEPTH) > INT32_MAX)
        npuc_npu_wrapping(lowering, mode, &a, &b, &result);
    else
        npuc_npu_unwrapped(lowering, mode, &a, &b, &result);
}
