/* What each operator is in the operations of a formula. Whatever is not named here is refused. */
#include <math.h>

#include "backend-cpu/wide/expression.h"

/* Functions that are one operation. The rest have NPUC_FORMULA_GIVEN, which is 0. */
static const npuc_formula_op unary_ops[NPUC_UNARY_COUNT] = {
    [NPUC_UNARY_SIGMOID] = NPUC_FORMULA_SIGMOID,   [NPUC_UNARY_TANH] = NPUC_FORMULA_TANH,
    [NPUC_UNARY_SOFTPLUS] = NPUC_FORMULA_SOFTPLUS, [NPUC_UNARY_ERF] = NPUC_FORMULA_ERF,
    [NPUC_UNARY_EXP] = NPUC_FORMULA_EXP,           [NPUC_UNARY_LOG] = NPUC_FORMULA_LOG,
    [NPUC_UNARY_SQRT] = NPUC_FORMULA_SQRT,         [NPUC_UNARY_NEG] = NPUC_FORMULA_NEG,
    [NPUC_UNARY_ABS] = NPUC_FORMULA_ABS,           [NPUC_UNARY_ROUND] = NPUC_FORMULA_ROUND,
};

static const npuc_formula_op binary_ops[NPUC_BINARY_COUNT] = {
    [NPUC_BINARY_ADD] = NPUC_FORMULA_ADD,
    [NPUC_BINARY_SUB] = NPUC_FORMULA_SUB,
    [NPUC_BINARY_MUL] = NPUC_FORMULA_MUL,
    [NPUC_BINARY_DIV] = NPUC_FORMULA_DIV,
    [NPUC_BINARY_MIN] = NPUC_FORMULA_MIN,
    [NPUC_BINARY_MAX] = NPUC_FORMULA_MAX,
    [NPUC_BINARY_EQUAL] = NPUC_FORMULA_EQUAL,
    [NPUC_BINARY_LESS] = NPUC_FORMULA_LESS,
    [NPUC_BINARY_LESS_EQUAL] = NPUC_FORMULA_LESS_EQUAL,
};

static bool is_real(const npuc_use *use)
{
    return use->grid != NULL || npuc_dtype_is_float(use->value->type.dtype);
}

static int clamp(npuc_expression *e, int x, float low, float high)
{
    if (low != -INFINITY)
        x = npuc_expression_with_scalar(e, NPUC_FORMULA_RAISE, x, low);
    return high == INFINITY ? x : npuc_expression_with_scalar(e, NPUC_FORMULA_LOWER, x, high);
}

static int if_negative(npuc_expression *e, int x, int replacement)
{
    return npuc_expression_select(e, npuc_expression_with_scalar(e, NPUC_FORMULA_LESS, x, 0), replacement, x);
}

static int negate(npuc_expression *e, int x)
{
    return npuc_expression_unary(e, NPUC_FORMULA_NEG, x);
}

static int round_down(npuc_expression *e, int x)
{
    int nearest = npuc_expression_unary(e, NPUC_FORMULA_ROUND, x);
    return npuc_expression_binary(e, NPUC_FORMULA_SUB, nearest,
                                  npuc_expression_binary(e, NPUC_FORMULA_LESS, x, nearest));
}

static int express_unary(npuc_expression *e, const npuc_node *node, int x)
{
    npuc_unary function = node->attrs.unary.function;
    float alpha = (float)node->attrs.unary.alpha, beta = (float)node->attrs.unary.beta;
    if (function == NPUC_UNARY_NOT && node->type.dtype == NPUC_BOOL)
        return npuc_expression_with_scalar(e, NPUC_FORMULA_EQUAL, x, 0);
    if (!is_real(&node->inputs[0]))
        return npuc_expression_refuse(e);
    if (unary_ops[function] != NPUC_FORMULA_GIVEN)
        return npuc_expression_unary(e, unary_ops[function], x);
    switch (function) {
    case NPUC_UNARY_CLAMP:
        return clamp(e, x, alpha, beta);
    case NPUC_UNARY_LEAKY_RELU:
        return if_negative(e, x, npuc_expression_with_scalar(e, NPUC_FORMULA_MUL, x, alpha));
    case NPUC_UNARY_ELU:
        return if_negative(e, x,
                           npuc_expression_with_scalar(
                               e, NPUC_FORMULA_MUL, npuc_expression_unary(e, NPUC_FORMULA_EXPM1, x), alpha));
    case NPUC_UNARY_HARD_SIGMOID:
        x = npuc_expression_with_scalar(e, NPUC_FORMULA_MUL, x, alpha);
        return clamp(e, npuc_expression_with_scalar(e, NPUC_FORMULA_ADD, x, beta), 0, 1);
    case NPUC_UNARY_RECIPROCAL:
        return npuc_expression_binary(e, NPUC_FORMULA_DIV, npuc_expression_scalar(e, 1), x);
    case NPUC_UNARY_FLOOR:
        return round_down(e, x);
    case NPUC_UNARY_CEIL:
        return negate(e, round_down(e, negate(e, x)));
    default:
        return npuc_expression_refuse(e);
    }
}

/* Only squares and cubes, as normalisations and GELU have them. */
static int express_power(npuc_expression *e, int base, const npuc_value *exponent)
{
    if (exponent->op != NPUC_FORMULA_SCALAR || (exponent->scalar != 2 && exponent->scalar != 3))
        return npuc_expression_refuse(e);
    int square = npuc_expression_binary(e, NPUC_FORMULA_MUL, base, base);
    return exponent->scalar == 2 ? square : npuc_expression_binary(e, NPUC_FORMULA_MUL, square, base);
}

static int express_logic(npuc_expression *e, npuc_binary function, int a, int b)
{
    if (function == NPUC_BINARY_XOR)
        return npuc_expression_unary(e, NPUC_FORMULA_ABS, npuc_expression_binary(e, NPUC_FORMULA_SUB, a, b));
    return npuc_expression_binary(e, function == NPUC_BINARY_AND ? NPUC_FORMULA_LOWER : NPUC_FORMULA_RAISE, a,
                                  b);
}

static int express_binary(npuc_expression *e, const npuc_node *node, int a, int b)
{
    npuc_binary function = node->attrs.binary;
    npuc_formula_op op = binary_ops[function];
    if (node->type.dtype == NPUC_BOOL && function >= NPUC_BINARY_AND && function <= NPUC_BINARY_XOR)
        return express_logic(e, function, a, b);
    if (!is_real(&node->inputs[0]) && op < NPUC_FORMULA_MIN) /* Integer arithmetic wraps. */
        return npuc_expression_refuse(e);
    if (function == NPUC_BINARY_POW)
        return express_power(e, a, &e->values[b]);
    if (function == NPUC_BINARY_PRELU)
        return if_negative(e, a, npuc_expression_binary(e, NPUC_FORMULA_MUL, a, b));
    return op == NPUC_FORMULA_GIVEN ? npuc_expression_refuse(e) : npuc_expression_binary(e, op, a, b);
}

static int express_cast(npuc_expression *e, const npuc_node *node, int x)
{
    const npuc_dtype_info *from = npuc_dtype_describe(npuc_node_input(node, 0)->type.dtype);
    const npuc_dtype_info *to = npuc_dtype_describe(node->type.dtype);
    if (to->is_float)
        return x;
    if (node->type.dtype == NPUC_BOOL)
        return npuc_expression_with_scalar(e, NPUC_FORMULA_EQUAL,
                                           npuc_expression_with_scalar(e, NPUC_FORMULA_EQUAL, x, 0), 0);
    if (!from->is_float)
        return from->min >= to->min && from->max <= to->max ? x : npuc_expression_refuse(e);
    if (to->is_signed) {
        int is_number = npuc_expression_binary(e, NPUC_FORMULA_EQUAL, x, x);
        x = npuc_expression_select(e, is_number, x, is_number);
    }
    x = npuc_expression_binary(e, NPUC_FORMULA_RAISE, npuc_expression_scalar(e, (float)to->min),
                               x); /* or NaN */
    return npuc_expression_unary(e, NPUC_FORMULA_TRUNCATE, clamp(e, x, -INFINITY, (float)to->max));
}

unsigned npuc_reduced_axes(const npuc_node *node)
{
    unsigned axes = node->op == NPUC_OP_SOFTMAX ? 1u << node->attrs.axis : 0;
    for (int i = 0; node->op == NPUC_OP_REDUCE && i < node->attrs.reduce.axes.count; i++)
        axes |= 1u << node->attrs.reduce.axes.at[i];
    for (int axis = 0; axes >> axis != 0; axis++)
        if (npuc_node_input(node, 0)->type.dims[axis] == 1)
            axes &= ~(1u << axis);
    return axes;
}

static int reduce(npuc_expression *e, const npuc_node *node, npuc_formula_ending ending, int x)
{
    return npuc_reduced_axes(node) == 0 ? x : npuc_expression_reduce(e, ending, x);
}

static int express_reduction(npuc_expression *e, const npuc_node *node, int x)
{
    npuc_reduction function = node->attrs.reduce.function;
    if (function == NPUC_REDUCE_MAX || function == NPUC_REDUCE_MIN)
        return reduce(e, node, function == NPUC_REDUCE_MAX ? NPUC_ENDING_MAX : NPUC_ENDING_MIN, x);
    if ((function == NPUC_REDUCE_SUM || function == NPUC_REDUCE_MEAN) && is_real(&node->inputs[0]))
        return reduce(e, node, function == NPUC_REDUCE_SUM ? NPUC_ENDING_SUM : NPUC_ENDING_MEAN, x);
    return npuc_expression_refuse(e);
}

static int express_softmax(npuc_expression *e, const npuc_node *node, int x)
{
    x = npuc_expression_binary(e, NPUC_FORMULA_SUB, x, reduce(e, node, NPUC_ENDING_PEAK, x));
    x = npuc_expression_unary(e, NPUC_FORMULA_DECAY, x);
    int sum = reduce(e, node, NPUC_ENDING_POSITIVE_SUM, x);
    return npuc_expression_binary(
        e, NPUC_FORMULA_MUL, x,
        npuc_expression_binary(e, NPUC_FORMULA_DIV, npuc_expression_scalar(e, 1), sum));
}

static int express(npuc_expression *e, const npuc_node *node, const int *x)
{
    switch (node->op) {
    case NPUC_OP_QUANTIZE:
    case NPUC_OP_DEQUANTIZE:
    case NPUC_OP_REQUANTIZE:
        return x[0];
    case NPUC_OP_CAST:
        return express_cast(e, node, x[0]);
    case NPUC_OP_UNARY:
        return express_unary(e, node, x[0]);
    case NPUC_OP_BINARY:
        return express_binary(e, node, x[0], x[1]);
    case NPUC_OP_SELECT:
        return npuc_expression_select(e, x[0], x[1], x[2]);
    case NPUC_OP_REDUCE:
        return express_reduction(e, node, x[0]);
    case NPUC_OP_SOFTMAX:
        return express_softmax(e, node, x[0]);
    default:
        return npuc_expression_refuse(e);
    }
}

/* An int32 is rounded as it is loaded, which is only right on its way to a float. */
static bool can_read(const npuc_node *node, const npuc_use *use)
{
    npuc_dtype dtype = use->value->type.dtype;
    bool becomes_float =
        use->grid != NULL || (node->op == NPUC_OP_CAST && npuc_dtype_is_float(node->type.dtype));
    return npuc_fits_float(dtype) || (dtype == NPUC_I32 && becomes_float);
}

void npuc_expression_add_node(npuc_expression *e, const npuc_node *node)
{
    if (node->op == NPUC_OP_VIEW) {
        npuc_strided tensor = npuc_strided_view(node);
        npuc_expression_define(e, node, npuc_expression_load(e, &tensor));
        return;
    }
    int operands[3] = {0};
    for (size_t i = 0; i < node->input_count && !e->is_refused; i++) {
        bool is_readable = i < NPUC_COUNT(operands) && can_read(node, &node->inputs[i]);
        operands[i % NPUC_COUNT(operands)] =
            is_readable ? npuc_expression_operand(e, &node->inputs[i]) : npuc_expression_refuse(e);
    }
    if (!e->is_refused)
        npuc_expression_define(e, node, express(e, node, operands));
}
