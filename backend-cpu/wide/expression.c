#include "backend-cpu/wide/expression.h"

enum {
    MAX_FOLDED_ELEMENTS = 4096 /* A larger constant is stored once, as it is, for all its readers. */
};

/* Added to a float of magnitude under 2^22, it rounds it to an integer, ties to even. */
static const float INTEGER_BIAS = 0x1.8p23f;

bool npuc_fits_float(npuc_dtype dtype)
{
    return dtype == NPUC_F32 || dtype == NPUC_BOOL || (dtype >= NPUC_F16 && dtype <= NPUC_U16);
}

int npuc_expression_refuse(npuc_expression *e)
{
    e->is_refused = true;
    return 0;
}

static int add_value(npuc_expression *e, npuc_value value)
{
    if (e->value_count == NPUC_FORMULA_MAX_VALUES)
        return npuc_expression_refuse(e);
    e->values[e->value_count] = value;
    return e->value_count++;
}

int npuc_expression_scalar(npuc_expression *e, float scalar)
{
    return add_value(e, (npuc_value){NPUC_FORMULA_SCALAR, .scalar = scalar});
}

int npuc_expression_unary(npuc_expression *e, npuc_formula_op op, int a)
{
    return add_value(e, (npuc_value){op, 1, {a}});
}

int npuc_expression_binary(npuc_expression *e, npuc_formula_op op, int a, int b)
{
    return add_value(e, (npuc_value){op, 2, {a, b}});
}

int npuc_expression_with_scalar(npuc_expression *e, npuc_formula_op op, int a, float b)
{
    return npuc_expression_binary(e, op, a, npuc_expression_scalar(e, b));
}

int npuc_expression_select(npuc_expression *e, int condition, int a, int b)
{
    return add_value(e, (npuc_value){NPUC_FORMULA_SELECT, 3, {condition, a, b}});
}

int npuc_expression_reduce(npuc_expression *e, npuc_formula_ending ending, int a)
{
    return add_value(e, (npuc_value){NPUC_FORMULA_GIVEN, 1, {a}, .ending = ending});
}

/* A tensor of lower rank, such as a bias, lies along the domain's last axes. */
static int add_tensor(npuc_expression *e, const npuc_strided *at, const float *reals)
{
    npuc_dtype dtype = at->type.dtype;
    int shift = e->domain.rank - at->type.rank;
    if (e->tensor_count == NPUC_FORMULA_MAX_TENSORS || shift < 0 ||
        !(npuc_fits_float(dtype) || dtype == NPUC_I32))
        return npuc_expression_refuse(e);
    npuc_expression_tensor *tensor = &e->tensors[e->tensor_count];
    *tensor = (npuc_expression_tensor){{at->stored, at->type, at->start}, reals};
    for (int axis = 0; axis < at->type.rank; axis++)
        tensor->at.strides[axis + shift] = at->strides[axis];
    return add_value(e, (npuc_value){NPUC_FORMULA_LOAD, .tensor = e->tensor_count++});
}

int npuc_expression_load(npuc_expression *e, const npuc_strided *tensor)
{
    return add_tensor(e, tensor, NULL);
}

static float *new_reals(npuc_expression *e, int64_t count)
{
    float *reals = NPUC_NEW(e->arena, float, (size_t)count);
    e->is_out_of_memory |= reals == NULL;
    return reals;
}

static int add_reals(npuc_expression *e, npuc_type type, const float *reals)
{
    if (reals == NULL)
        return npuc_expression_refuse(e);
    if (npuc_type_elements(&type) == 1)
        return npuc_expression_scalar(e, reals[0]);
    type.dtype = NPUC_F32;
    npuc_strided at = npuc_strided_dense(NULL, &type);
    return add_tensor(e, &at, reals);
}

static npuc_type shape_along(const npuc_expression *e, int axis, int64_t count)
{
    npuc_type type = {.rank = e->domain.rank};
    for (int i = 0; i < type.rank; i++)
        type.dims[i] = i == axis ? count : 1;
    return type;
}

int npuc_expression_along(npuc_expression *e, int axis, const float *reals, int64_t count, float factor)
{
    float *scaled = new_reals(e, count);
    for (int64_t i = 0; scaled != NULL && i < count; i++)
        scaled[i] = reals[i] * factor;
    return add_reals(e, shape_along(e, axis, count), scaled);
}

static bool zero_points_agree(const npuc_grid *grid)
{
    for (int64_t i = 1; i < grid->count; i++)
        if (grid->zero_points[i] != grid->zero_points[0])
            return false;
    return true;
}

static bool has_zero_point(const npuc_grid *grid)
{
    return grid->zero_points[0] != 0 || !zero_points_agree(grid);
}

/* `base` plus `sign` times the zero points. */
static int add_zero_points(npuc_expression *e, const npuc_grid *grid, int axis, float base, float sign)
{
    int64_t count = zero_points_agree(grid) ? 1 : grid->count;
    float *reals = new_reals(e, count);
    for (int64_t i = 0; reals != NULL && i < count; i++)
        reals[i] = base + sign * (float)grid->zero_points[i];
    return add_reals(e, shape_along(e, axis, count), reals);
}

static int dequantize(npuc_expression *e, const npuc_grid *grid, int rank, int x)
{
    int axis = grid->axis + e->domain.rank - rank;
    if (has_zero_point(grid)) {
        if (grid->dtype == NPUC_I32) /* The integers would be rounded before the subtraction. */
            return npuc_expression_refuse(e);
        x = npuc_expression_binary(e, NPUC_FORMULA_SUB, x, add_zero_points(e, grid, axis, 0, 1));
    }
    return npuc_expression_binary(e, NPUC_FORMULA_MUL, x,
                                  npuc_expression_along(e, axis, grid->scales, grid->count, 1));
}

/* Gives the integers less their zero points, plus INTEGER_BIAS. The limits are whole numbers, so clamping
 * first changes nothing. NaN gives the lower one. */
static int round_steps(npuc_expression *e, const npuc_grid *grid, int x)
{
    x = npuc_expression_binary(e, NPUC_FORMULA_RAISE,
                               add_zero_points(e, grid, grid->axis, (float)grid->min, -1), x);
    x = npuc_expression_binary(e, NPUC_FORMULA_LOWER, x,
                               add_zero_points(e, grid, grid->axis, (float)grid->max, -1));
    return npuc_expression_with_scalar(e, NPUC_FORMULA_ADD, x, INTEGER_BIAS);
}

int npuc_expression_constant(npuc_expression *e, const npuc_use *use, float divisor)
{
    const npuc_type *type = &use->value->type;
    const npuc_grid *grid = use->grid;
    int64_t count = npuc_type_elements(type);
    int64_t inner = grid != NULL && grid->count > 1 ? npuc_type_product(type, grid->axis + 1, type->rank) : 1;
    float *reals = new_reals(e, count);
    for (int64_t i = 0; reals != NULL && i < count; i++) {
        double element = npuc_element_real(use->value->data, type->dtype, i);
        reals[i] = grid == NULL ? (float)element
                                : npuc_grid_dequantize(grid, i / inner % grid->count, (int32_t)element);
        reals[i] /= divisor;
    }
    return add_reals(e, *type, reals);
}

static int remember(npuc_expression *e, const npuc_node *node, int value)
{
    if ((size_t)e->known_count == NPUC_COUNT(e->known))
        return npuc_expression_refuse(e);
    e->known[e->known_count].node = node;
    return e->known[e->known_count++].value = value;
}

static int find_or_load(npuc_expression *e, const npuc_node *node)
{
    for (int i = 0; i < e->known_count; i++)
        if (e->known[i].node == node)
            return e->known[i].value;
    npuc_strided tensor = npuc_strided_dense(node, &node->type);
    return remember(e, node, npuc_expression_load(e, &tensor));
}

int npuc_expression_operand(npuc_expression *e, const npuc_use *use)
{
    const npuc_node *node = use->value;
    int64_t elements = npuc_type_elements(&node->type);
    if (elements == 0)
        return npuc_expression_refuse(e);
    if (npuc_node_is_constant(node) && elements <= MAX_FOLDED_ELEMENTS)
        return npuc_expression_constant(e, use, 1);
    int x = find_or_load(e, node);
    return use->grid != NULL ? dequantize(e, use->grid, node->type.rank, x) : x;
}

void npuc_expression_define_steps(npuc_expression *e, const npuc_node *node, int steps)
{
    const npuc_grid *grid = node->grid;
    e->is_refused |= !npuc_fits_float(node->type.dtype);
    int biased = round_steps(e, grid, steps);
    if (node != e->root)
        remember(e, node,
                 npuc_expression_binary(e, NPUC_FORMULA_SUB, biased,
                                        add_zero_points(e, grid, grid->axis, INTEGER_BIAS, -1)));
    else if (has_zero_point(grid))
        e->result =
            npuc_expression_binary(e, NPUC_FORMULA_ADD, biased, add_zero_points(e, grid, grid->axis, 0, 1));
    else
        e->result = biased;
}

void npuc_expression_define(npuc_expression *e, const npuc_node *node, int reals)
{
    const npuc_grid *grid = node->grid;
    npuc_dtype dtype = node->type.dtype;
    e->is_refused |= !npuc_fits_float(dtype);
    if (grid != NULL) {
        int scales = npuc_expression_along(e, grid->axis, grid->scales, grid->count, 1);
        npuc_expression_define_steps(e, node, npuc_expression_binary(e, NPUC_FORMULA_DIV, reals, scales));
    } else if (node == e->root) { /* Storing a 16-bit float rounds it. */
        e->result = npuc_dtype_is_float(dtype)
                        ? reals
                        : npuc_expression_with_scalar(e, NPUC_FORMULA_ADD, reals, INTEGER_BIAS);
    } else if (dtype == NPUC_F16 || dtype == NPUC_BF16) {
        remember(
            e, node,
            npuc_expression_unary(e, dtype == NPUC_F16 ? NPUC_FORMULA_TO_F16 : NPUC_FORMULA_TO_BF16, reals));
    } else {
        remember(e, node, reals);
    }
}
