/* Matrix products. With a constant on either side they are 1x1 convolutions. The MAC array reads only
 * constant weights, so two activations are multiplied element by element, and their products summed along
 * channels. */
#include <math.h>

#include "backend-npu/lower/arithmetic.h"
#include "backend-npu/lower/convolution.h"
#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/filter.h"
#include "backend-npu/lower/operand.h"
#include "backend-npu/lower/pointwise.h"
#include "backend-npu/lower/scale.h"
#include "backend-npu/lower/stand_in.h"
#include "base/checked.h"

enum {
    GROUPED_PRODUCTS = 4096 /* Small matrices of a batch share an operation, up to so many products. */
};

static npuc_npu_view transposed(const npuc_npu_view *view)
{
    npuc_ints perm = npuc_ints_iota(view->rank);
    perm.at[view->rank - 2] = view->rank - 1;
    perm.at[view->rank - 1] = view->rank - 2;
    return npuc_npu_view_permute(view, &perm);
}

static bool is_vector(const npuc_npu_view *view)
{
    return view->size[view->rank - 1] == 1 || view->size[view->rank - 2] == 1;
}

static npuc_npu_view dense_transposed(npuc_npu_lowering *lowering, const npuc_npu_view *view)
{
    npuc_npu_view turned = transposed(view);
    return is_vector(view) ? npuc_npu_view_reshape(&turned, turned.rank, turned.size)
                           : npuc_npu_gather(lowering, &turned);
}

static int64_t count_matrices(const int64_t *sizes, int rank)
{
    int64_t count = 1;
    for (int axis = 0; axis < rank - 2; axis++)
        count *= sizes[axis];
    return count;
}

/* Which matrix of an operand of this shape goes into matrix `index` of the result. */
static int64_t source_matrix(const int64_t *sizes, int rank, const npuc_npu_view *result, int64_t index)
{
    int64_t source = 0, stride = 1;
    for (int axis = rank - 3; axis >= 0; axis--) {
        source += index % result->size[axis] % sizes[axis] * stride;
        index /= result->size[axis];
        stride *= sizes[axis];
    }
    return source;
}

/* `count` matrices of a dense view, as [count, rows, columns]. */
static npuc_npu_view matrices(const npuc_npu_view *view, int64_t first, int64_t count)
{
    npuc_npu_view all = NPUC_NPU_RESHAPE(view, count_matrices(view->size, view->rank),
                                         view->size[view->rank - 2], view->size[view->rank - 1]);
    return npuc_npu_view_slice(&all, 0, first, count, 1);
}

static void multiply_by_constant(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                                 const npuc_use *weights, bool by_rows, const npuc_npu_view *result)
{
    const npuc_type *type = &weights->value->type;
    if (!npuc_npu_accepts_weights(lowering, weights, type->rank - (by_rows ? 2 : 1)))
        return;
    npuc_type one = *type;
    for (int axis = 0; axis < one.rank - 2; axis++)
        one.dims[axis] = 1;
    int64_t count = count_matrices(result->size, result->rank);
    int64_t together = count_matrices(type->dims, type->rank) == 1 ? count : 1;
    for (int64_t i = 0; i < count && npuc_npu_has_room(lowering, (count - i) / together); i += together) {
        const uint8_t *data = weights->value->data;
        data += source_matrix(type->dims, type->rank, result, i) * npuc_type_elements(&one);
        npuc_node *stand_in = npuc_npu_begin_stand_in(lowering, &one, data, weights->grid);
        if (stand_in == NULL)
            return;
        stand_in->attrs.transpose_b = by_rows;
        npuc_npu_view from = matrices(input, source_matrix(input->size, input->rank, result, i), together),
                      to = matrices(result, i, together);
        npuc_npu_multiply_by_weights(lowering, &from, &to);
        npuc_npu_end_stand_in(lowering);
    }
}

/* The second operand with a row for each column of the result. */
static npuc_npu_view columns_of(npuc_npu_lowering *lowering, const npuc_npu_view *b)
{
    return lowering->node->attrs.transpose_b ? *b : dense_transposed(lowering, b);
}

/* a b = (b' a')' */
static void lower_constant_on_the_left(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    npuc_npu_view b, result;
    if (!npuc_npu_operand(lowering, 1, &b) || !npuc_npu_result(lowering, &result))
        return;
    if (node->inputs[1].grid == NULL || node->grid == NULL) {
        (void)npuc_npu_refuse_plain_integers(lowering);
        return;
    }
    b = columns_of(lowering, &b);
    if (b.rank < result.rank) {
        int64_t sizes[NPUC_MAX_RANK];
        for (int axis = 0; axis < result.rank; axis++)
            sizes[axis] = axis < result.rank - 2 ? 1 : b.size[axis - result.rank + 2];
        b = npuc_npu_view_reshape(&b, result.rank, sizes);
    }
    npuc_npu_view turned = transposed(&result);
    npuc_npu_view product = is_vector(&result) ? npuc_npu_view_reshape(&turned, turned.rank, turned.size)
                                               : npuc_npu_scratch(lowering, &turned);
    multiply_by_constant(lowering, &b, &node->inputs[0], true, &product);
    if (product.tensor != result.tensor)
        npuc_npu_copy(lowering, &product, &turned);
}

/* How the products of two activations become a result. */
typedef struct summing {
    npuc_npu_operation pool;
    int shift; /* of each product, so that no sum overflows */
} summing;

/* sums[i, j] = the sum over k of rows[i, k] * others[j, k], in each of the views' matrices. One operation
 * multiplies all of `rows` by one of the others. */
static void sum_products(npuc_npu_lowering *lowering, const summing *how, const npuc_npu_view *rows,
                         const npuc_npu_view *others, const npuc_npu_view *sums)
{
    npuc_npu_operation multiply = npuc_npu_plain_operation(NPUC_ETHOS_OP_ELEMENTWISE, NPUC_ETHOS_MUL);
    multiply.scale.shift = how->shift;
    for (int64_t j = 0; j < others->size[1] && npuc_npu_has_room(lowering, 2 * (others->size[1] - j)); j++) {
        npuc_npu_view other = npuc_npu_view_slice(others, 1, j, 1, 1);
        npuc_npu_view products = npuc_npu_plain_scratch(lowering, rows, NPUC_I32);
        npuc_npu_pointwise(lowering, &multiply, rows, &other, &products);

        npuc_npu_slide slide = {how->pool,
                                NPUC_NPU_RESHAPE(&products, 1, rows->size[0], rows->size[1], rows->size[2]),
                                NPUC_NPU_RESHAPE(sums, 1, rows->size[0], rows->size[1], 1)};
        slide.result.offset += j * sums->stride[2];
        slide.result.stride[1] = sums->stride[0];
        slide.result.stride[2] = sums->stride[1];
        npuc_npu_slide_add(lowering, &slide);
    }
}

static void sum_all_products(npuc_npu_lowering *lowering, const summing *how, const npuc_npu_view *a,
                             const npuc_npu_view *b, const npuc_npu_view *sums)
{
    int64_t count = count_matrices(sums->size, sums->rank), depth = a->size[a->rank - 1];
    int64_t height = sums->size[sums->rank - 2], width = sums->size[sums->rank - 1], together = 1;
    if (count_matrices(a->size, a->rank) == count && count_matrices(b->size, b->rank) == count)
        together = npuc_max(1, GROUPED_PRODUCTS / (npuc_max(height, width) * depth));
    for (int64_t i = 0; i < count && !npuc_npu_failed(lowering); i += together) {
        int64_t part = npuc_min(together, count - i);
        npuc_npu_view left = matrices(a, source_matrix(a->size, a->rank, sums, i), part),
                      right = matrices(b, source_matrix(b->size, b->rank, sums, i), part),
                      to = matrices(sums, i, part), turned = transposed(&to);
        if (height > width)
            sum_products(lowering, how, &left, &right, &to);
        else
            sum_products(lowering, how, &right, &left, &turned);
    }
}

static bool measure_bias(npuc_npu_lowering *lowering, double *out_largest)
{
    const npuc_node *node = lowering->node;
    *out_largest = 0;
    if (node->input_count < 3)
        return true;
    if (!npuc_node_is_constant(npuc_node_input(node, 2)))
        return npuc_npu_refuse(lowering, NPUC_RULE_BIAS, "add it in a quantized Add of its own",
                               "its bias is computed at run time; %s needs a constant",
                               lowering->target_name);
    return npuc_npu_measure_constant(
        lowering, &(npuc_npu_constant_operand){&node->inputs[2], false, INFINITY}, out_largest);
}

static npuc_npu_view add_bias(npuc_npu_lowering *lowering, const npuc_npu_view *sums, double unit)
{
    const npuc_npu_constant_operand bias = {&lowering->node->inputs[2], false, INFINITY};
    npuc_npu_view row = *sums, biased = npuc_npu_scratch(lowering, sums);
    for (int axis = 0; axis < row.rank - 1; axis++)
        row.size[axis] = 1;
    int32_t *data = npuc_npu_alloc(lowering, row.size[row.rank - 1], sizeof *data);
    for (int64_t i = 0; data != NULL && i < row.size[row.rank - 1]; i++)
        data[i] = (int32_t)llround(npuc_npu_constant_real(&bias, i) / unit);
    row = npuc_npu_constant(lowering, &row, data);
    npuc_npu_arithmetic(lowering, NPUC_ETHOS_ADD, sums, &row, 0, &biased);
    return biased;
}

static void multiply_activations(npuc_npu_lowering *lowering, npuc_npu_view a, npuc_npu_view b,
                                 const npuc_npu_view *result)
{
    double largest_bias, unit = (double)a.scale * b.scale, depth = (double)a.size[a.rank - 1];
    if (!measure_bias(lowering, &largest_bias))
        return;
    bool has_bias = lowering->node->input_count > 2;
    double largest =
        depth * (double)(npuc_npu_view_magnitude(&a) * npuc_npu_view_magnitude(&b)) + largest_bias / unit;
    summing how = {npuc_npu_plain_operation(NPUC_ETHOS_OP_POOL, NPUC_ETHOS_POOL_REDUCE_SUM)};
    while (ldexp(largest, -how.shift) + depth >= INT32_MAX && how.shift < NPUC_NPU_MAX_SHIFT)
        how.shift++;
    unit = ldexp(unit, how.shift);
    double roundings = (how.shift > 0 ? depth : 0) + has_bias;
    if (!npuc_npu_state_error(lowering, 0.5 * roundings * unit / result->scale, result,
                              "rounding its products and bias to fit 32 bits"))
        return;

    npuc_dtype dtype = a.dtype == NPUC_I16 || b.dtype == NPUC_I16 ? NPUC_I16 : NPUC_I8;
    a = npuc_npu_retype(lowering, &a, dtype);
    b = npuc_npu_retype(lowering, &b, dtype);
    b = columns_of(lowering, &b);
    if (result->dtype == NPUC_I8 && !has_bias) {
        how.pool.rounding = NPUC_ETHOS_ROUND_DOUBLE;
        how.pool.scale = npuc_npu_scale_above_for_double(lowering, unit / result->scale);
        sum_all_products(lowering, &how, &a, &b, result);
        return;
    }
    npuc_npu_view sums = npuc_npu_plain_scratch(lowering, result, NPUC_I32);
    sum_all_products(lowering, &how, &a, &b, &sums);
    if (has_bias)
        sums = add_bias(lowering, &sums, unit);
    npuc_npu_scale_words(lowering, &sums, unit / result->scale, result);
}

/* A bias lies along the columns, which for weights on the left are not the channels. */
static bool has_weights_on_the_left(const npuc_node *node)
{
    return npuc_node_is_constant(npuc_node_input(node, 0)) &&
           !npuc_node_is_constant(npuc_node_input(node, 1)) && node->input_count == 2;
}

npuc_verdict npuc_npu_check_product_speed(const npuc_target *target, const npuc_node *node)
{
    if (node->op != NPUC_OP_MATMUL || npuc_node_is_constant(npuc_node_input(node, 1)) ||
        has_weights_on_the_left(node) || target->max_activation_products == 0)
        return npuc_accept();
    const npuc_type *a = &npuc_node_input(node, 0)->type;
    int64_t products = npuc_type_elements(&node->type) * a->dims[a->rank - 1];
    if (products <= target->max_activation_products)
        return npuc_accept();
    return npuc_reject(
        NPUC_RULE_WEIGHTS,
        "to offload it anyway, extend the target with <npu max-activation-products=\"0\"/>",
        "it takes %lld products of two activations, which the MAC array cannot multiply; above "
        "%lld the CPU of %s is expected to be faster",
        (long long)products, (long long)target->max_activation_products, target->name);
}

void npuc_npu_lower_matmul(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node;
    npuc_npu_view a, b, result;
    if (has_weights_on_the_left(node)) {
        lower_constant_on_the_left(lowering);
        return;
    }
    if (!npuc_npu_quantized_ends(lowering, &a, &result))
        return;
    if (npuc_node_is_constant(npuc_node_input(node, 1)))
        multiply_by_constant(lowering, &a, &node->inputs[1], node->attrs.transpose_b, &result);
    else if (npuc_npu_operand(lowering, 1, &b) &&
             (node->inputs[1].grid != NULL || npuc_npu_refuse_plain_integers(lowering)))
        multiply_activations(lowering, a, b, &result);
}
