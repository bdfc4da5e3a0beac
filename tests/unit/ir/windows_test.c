/* Convolutions, pools and matrix products of many shapes against their definitions. The operands are small
 * whole numbers, so float32 sums are exact in any order. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "ir/builder.h"
#include "unit/check.h"
#include "unit/ir/example.h"

static int64_t pick(uint32_t *seed, int64_t low, int64_t high)
{
    *seed = *seed * 1664525u + 1013904223u;
    return low + (*seed >> 8) % (high - low + 1);
}

static npuc_node *build_random(npuc_builder *builder, const npuc_type *type, uint32_t *seed)
{
    void *data = npuc_builder_alloc(builder, npuc_type_bytes(type), 1);
    for (int64_t i = 0; i < npuc_type_elements(type); i++)
        npuc_element_set_integer(data, type->dtype, i, pick(seed, -9, 9));
    return npuc_build_constant(builder, type, data);
}

static double element(const npuc_node *node, size_t operand, int64_t index)
{
    const npuc_node *value = npuc_node_input(node, operand);
    return npuc_element_real(value->data, value->type.dtype, index);
}

static npuc_ints unravel(const npuc_ints *shape, int64_t index)
{
    npuc_ints at = {shape->count};
    for (int axis = shape->count - 1; axis >= 0; index /= shape->at[axis--])
        at.at[axis] = index % shape->at[axis];
    return at;
}

/* Axes of size 1 broadcast. */
static int64_t ravel(const npuc_type *type, const npuc_ints *at)
{
    int64_t index = 0;
    for (int axis = 0; axis < type->rank; axis++)
        index = index * type->dims[axis] + (type->dims[axis] == 1 ? 0 : at->at[axis]);
    return index;
}

/* Moves `at` from a result position to the operand position that a tap pairs it with, if there is one. */
static bool follow_tap(const npuc_node *node, int64_t tap, npuc_ints *at)
{
    const npuc_window *w = &node->attrs.window;
    npuc_ints taps = unravel(&w->size, tap);
    for (int i = 0; i < w->size.count; i++) {
        int axis = npuc_window_first_axis(w) + i;
        int64_t shift = taps.at[i] * w->dilation.at[i] - w->pad_before.at[i], *position = &at->at[axis];
        if (node->op == NPUC_OP_CONV_TRANSPOSE && (*position - shift) % w->stride.at[i] != 0)
            return false;
        *position = node->op == NPUC_OP_CONV_TRANSPOSE ? (*position - shift) / w->stride.at[i]
                                                       : *position * w->stride.at[i] + shift;
        if (*position < 0 || *position >= npuc_node_input(node, 0)->type.dims[axis])
            return false;
    }
    return true;
}

static int64_t count_taps(const npuc_window *w)
{
    int64_t taps = 1;
    for (int i = 0; i < w->size.count; i++)
        taps *= w->size.at[i];
    return taps;
}

static double define_conv(const npuc_node *node, npuc_ints at)
{
    const npuc_window *w = &node->attrs.window;
    const npuc_type *x = &npuc_node_input(node, 0)->type;
    int axis = npuc_window_channel_axis(w);
    int64_t ins = x->dims[axis] / w->groups, outs = node->type.dims[axis] / w->groups, o = at.at[axis];
    double sum = node->input_count == 3 ? element(node, 2, o) : 0;
    for (int64_t tap = 0; tap < count_taps(w); tap++) {
        npuc_ints from = at;
        for (int64_t c = follow_tap(node, tap, &from) ? 0 : ins; c < ins; c++) {
            from.at[axis] = o / outs * ins + c;
            int64_t filter = node->op == NPUC_OP_CONV ? o * ins + c : from.at[axis] * outs + o % outs;
            sum += element(node, 0, ravel(x, &from)) * element(node, 1, filter * count_taps(w) + tap);
        }
    }
    return sum;
}

static double define_pool(const npuc_node *node, npuc_ints at)
{
    double sum = 0, count = 0, greatest = node->type.dtype == NPUC_F32 ? -INFINITY : (double)INT32_MIN;
    for (int64_t tap = 0; tap < count_taps(&node->attrs.window); tap++) {
        npuc_ints from = at;
        if (!follow_tap(node, tap, &from))
            continue;
        double value = element(node, 0, ravel(&npuc_node_input(node, 0)->type, &from));
        greatest = fmax(greatest, value);
        sum += value;
        count++;
    }
    return node->op == NPUC_OP_MAX_POOL ? greatest : (float)(sum / fmax(count, 1));
}

static double define_matmul(const npuc_node *node, npuc_ints at)
{
    const npuc_type *a = &npuc_node_input(node, 0)->type, *b = &npuc_node_input(node, 1)->type;
    npuc_ints a_at = at, b_at = at;
    int64_t column = at.at[a->rank - 1];
    double sum = node->input_count == 3 ? element(node, 2, column) : 0;
    for (int64_t k = 0; k < a->dims[a->rank - 1]; k++) {
        a_at.at[a->rank - 1] = k;
        b_at.at[b->rank - 2] = node->attrs.transpose_b ? column : k;
        b_at.at[b->rank - 1] = node->attrs.transpose_b ? k : column;
        sum += element(node, 0, ravel(a, &a_at)) * element(node, 1, ravel(b, &b_at));
    }
    return sum;
}

static npuc_node *build_matmul(npuc_builder *builder, npuc_op op, uint32_t *seed)
{
    static const npuc_dtype dtypes[] = {NPUC_F32, NPUC_F32, NPUC_I32, NPUC_F64, NPUC_I64};
    static const int64_t depths[] = {1, 7, 255, 256, 257, 600}, widths[] = {1, 15, 16, 17, 33};
    npuc_dtype dtype = dtypes[pick(seed, 0, 4)];
    int64_t depth = depths[pick(seed, 0, 5)], columns = widths[pick(seed, 0, 4)];
    npuc_attrs attrs = {.transpose_b = pick(seed, 0, 1)};
    npuc_type a = {dtype, (int)pick(seed, 2, 4)}, b = {dtype, pick(seed, 0, 1) ? 2 : a.rank};
    for (int axis = 0; axis < a.rank - 2; axis++) {
        a.dims[axis] = pick(seed, 1, 2);
        b.dims[axis] = pick(seed, 1, 2);
    }
    a.dims[a.rank - 2] = pick(seed, 1, 9);
    a.dims[a.rank - 1] = depth;
    b.dims[b.rank - 2] = attrs.transpose_b ? columns : depth;
    b.dims[b.rank - 1] = attrs.transpose_b ? depth : columns;
    const npuc_type types[] = {a, b, {dtype, 1, {columns}}};
    npuc_operand inputs[3] = {{0}};
    for (int i = 0; i < 3; i++)
        inputs[i].value = build_random(builder, &types[i], seed);
    return npuc_build(builder, op, &attrs, inputs, pick(seed, 2, 3), NULL);
}

static npuc_window pick_window(int rank, int64_t least_pad, uint32_t *seed)
{
    npuc_window w = {{rank}, {rank}, {rank}, {rank}, {rank}, .groups = 1, .channels_last = pick(seed, 0, 1)};
    for (int i = 0; i < rank; i++) {
        w.size.at[i] = pick(seed, 1, 3);
        w.stride.at[i] = pick(seed, 0, 1) ? 1 : pick(seed, 2, 3);
        w.dilation.at[i] = pick(seed, 1, 2);
        w.pad_before.at[i] = pick(seed, least_pad, 2);
        w.pad_after.at[i] = pick(seed, least_pad, 2);
    }
    return w;
}

static npuc_node *build_windowed(npuc_builder *builder, npuc_op op, uint32_t *seed)
{
    int rank = (int)pick(seed, 1, 3);
    bool is_pool = op == NPUC_OP_MAX_POOL || op == NPUC_OP_AVERAGE_POOL, is_plain = op == NPUC_OP_CONV;
    npuc_dtype dtype = op != NPUC_OP_AVERAGE_POOL && pick(seed, 0, 3) == 0 ? NPUC_I32 : NPUC_F32;
    npuc_window w = pick_window(rank, op == NPUC_OP_CONV_TRANSPOSE ? -1 : 0, seed);
    w.groups = is_pool ? 1 : pick(seed, 1, 3);
    int64_t ins = pick(seed, 0, 3) > 0 ? pick(seed, 1, 3) : 300 / count_taps(&w), outs = pick(seed, 1, 5);
    if (!is_pool && pick(seed, 0, 3) == 0)
        ins = outs = 1; /* depthwise */
    npuc_type x = {dtype, rank + 2, {pick(seed, 1, 2)}};
    npuc_type weights = {dtype, rank + 2, {w.groups * (is_plain ? outs : ins), is_plain ? ins : outs}};
    x.dims[npuc_window_channel_axis(&w)] = w.groups * ins;
    for (int i = 0; i < rank; i++) {
        x.dims[npuc_window_first_axis(&w) + i] = pick(seed, 5, rank == 1 ? 50 : rank == 2 && i == 1 ? 20 : 6);
        weights.dims[2 + i] = w.size.at[i];
    }
    const npuc_type types[] = {x, weights, {dtype, 1, {w.groups * outs}}};
    npuc_operand inputs[3] = {{0}};
    for (int i = 0; i < 3; i++)
        inputs[i].value = build_random(builder, &types[i], seed);
    return npuc_build(builder, op, &(npuc_attrs){.window = w}, inputs, is_pool ? 1 : pick(seed, 2, 3), NULL);
}

static void check_shapes(npuc_op op, npuc_node *(*build)(npuc_builder *, npuc_op, uint32_t *),
                         double (*define)(const npuc_node *, npuc_ints))
{
    uint32_t seed = op;
    for (int round = 0; round < 200; round++) {
        npuc_error err;
        npuc_builder builder = {.graph = npuc_graph_create(), .err = &err};
        npuc_node *node = build(&builder, op, &seed);
        assert_ok(builder.status, &err);
        node->name = "y";
        const void *result = example_evaluate(builder.graph, "y");
        npuc_ints shape = npuc_ints_of_shape(&node->type);
        for (int64_t i = 0; i < npuc_type_elements(&node->type); i++) {
            double found = npuc_element_real(result, node->type.dtype, i),
                   want = define(node, unravel(&shape, i));
            if (found != want)
                fail_msg("round %d: element %d is %g; expected %g", round, (int)i, found, want);
        }
        npuc_graph_destroy(builder.graph);
    }
}

static void convolutions_equal_their_definition(void **state)
{
    (void)state;
    check_shapes(NPUC_OP_CONV, build_windowed, define_conv);
    check_shapes(NPUC_OP_CONV_TRANSPOSE, build_windowed, define_conv);
}

static void pools_equal_their_definition(void **state)
{
    (void)state;
    check_shapes(NPUC_OP_MAX_POOL, build_windowed, define_pool);
    check_shapes(NPUC_OP_AVERAGE_POOL, build_windowed, define_pool);
}

static void matrix_products_equal_their_definition(void **state)
{
    (void)state;
    check_shapes(NPUC_OP_MATMUL, build_matmul, define_matmul);
}

/* The reference must be able to judge a 16-bit layer, even the deepest with every term of one sign. */
static void a_deep_sum_is_good_to_a_twentieth_of_a_16_bit_step(void **state)
{
    (void)state;
    npuc_graph *graph = example_parse("%x = constant random(1, 0, 1) : f32[1,512,6,6]\n"
                                      "%w = constant random(2, 0, 1) : f32[8,512,3,3]\n%y = conv %x, %w");
    const npuc_node *node = example_find(graph, "y");
    const float *result = example_evaluate(graph, "y");
    npuc_ints shape = npuc_ints_of_shape(&node->type);
    for (int64_t i = 0; i < npuc_type_elements(&node->type); i++)
        assert_true(fabs(result[i] / define_conv(node, unravel(&shape, i)) - 1) < 0.05 / 65535);
    npuc_graph_destroy(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_equal_their_definition),
        cmocka_unit_test(pools_equal_their_definition),
        cmocka_unit_test(matrix_products_equal_their_definition),
        cmocka_unit_test(a_deep_sum_is_good_to_a_twentieth_of_a_16_bit_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
