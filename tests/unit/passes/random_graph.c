/* Each step proposes nodes without much care, and is dropped if the builder refuses one of them. */
#include "unit/passes/random_graph.h"

#include <math.h>
#include <stdlib.h>

#include "unit/check.h"
#include "unit/passes/equivalence.h"

enum {
    MAX_VALUES = 24,
    MAX_ELEMENTS = 600
};

typedef struct generator {
    npuc_builder builder;
    uint64_t state;
    npuc_node *values[MAX_VALUES]; /* all float32 */
    int count;
    const npuc_grid *grids[4]; /* few, so that neighbours often agree */
} generator;

static int pick(generator *g, int64_t count)
{
    return (int)random_below(&g->state, count);
}

static npuc_node *earlier_value(generator *g)
{
    return g->values[pick(g, g->count)];
}

static const npuc_grid *new_grid(generator *g, const npuc_type *type, int axis)
{
    static const npuc_dtype dtypes[] = {NPUC_I8, NPUC_I8, NPUC_I8, NPUC_U8,
                                        NPUC_U8, NPUC_U8, NPUC_I4, NPUC_I16};
    npuc_dtype dtype = dtypes[pick(g, NPUC_COUNT(dtypes))];
    const npuc_dtype_info *info = npuc_dtype_describe(dtype);
    float scales[MAX_ELEMENTS];
    int32_t zero_points[MAX_ELEMENTS];
    int64_t count = axis < 0 ? 1 : type->dims[axis];
    for (int64_t i = 0; i < count; i++) {
        scales[i] = (float)((4 + 2 * random_real(&g->state)) / (double)(info->max - info->min));
        zero_points[i] = (int32_t)((info->min + info->max) / 2 + pick(g, 7) - 3);
    }
    return npuc_grid_per_channel(&g->builder.graph->arena, dtype, axis, count, scales, zero_points);
}

static npuc_node *stored(generator *g, const npuc_type *type)
{
    void *data = npuc_builder_alloc(&g->builder, npuc_type_bytes(type), 1);
    if (data != NULL)
        fill_randomly(&g->state, type, data);
    return npuc_build_constant(&g->builder, type, data);
}

/* Floats, quantized integers, or floats behind a quantize. */
static npuc_node *constant(generator *g, npuc_type type)
{
    type.dtype = NPUC_F32;
    int form = pick(g, 4);
    if (form == 0)
        return stored(g, &type);
    const npuc_grid *grid = new_grid(g, &type, pick(g, 2) ? -1 : pick(g, type.rank));
    if (form == 1)
        return npuc_build_dequantize(&g->builder, npuc_build_quantize(&g->builder, stored(g, &type), grid),
                                     grid);
    type.dtype = grid->dtype;
    return npuc_build_dequantize(&g->builder, stored(g, &type), grid);
}

static npuc_node *build(generator *g, npuc_op op, const npuc_attrs *attrs, size_t count,
                        npuc_node *const *values)
{
    npuc_operand operands[3] = {0};
    for (size_t i = 0; i < count; i++)
        operands[i].value = values[i];
    return npuc_build(&g->builder, op, attrs, operands, count, NULL);
}

static npuc_node *quantize_pair(generator *g, npuc_node *x)
{
    const npuc_grid *grid =
        pick(g, 16) ? g->grids[pick(g, 1 + pick(g, 4))] : new_grid(g, &x->type, pick(g, x->type.rank));
    npuc_node *q = npuc_build_quantize(&g->builder, x, grid);
    if (pick(g, 8) == 0)
        q = npuc_build_unary(&g->builder, NPUC_UNARY_CLAMP, q, grid->min + 1 + pick(g, 3),
                             grid->max - pick(g, 4));
    if (pick(g, 12) > 0 || grid->count > 1)
        return npuc_build_dequantize(&g->builder, q, grid);
    npuc_node *zero_point =
        npuc_build_scalar(&g->builder, NPUC_F32, 0, grid->zero_points[0] + 0.25 * pick(g, 2));
    npuc_node *centred = npuc_build_binary(&g->builder, NPUC_BINARY_SUB,
                                           npuc_build_cast(&g->builder, q, NPUC_F32), zero_point);
    return npuc_build_binary(&g->builder, NPUC_BINARY_MUL, centred,
                             npuc_build_scalar(&g->builder, NPUC_F32, 0, grid->scales[0]));
}

static npuc_node *window(generator *g, npuc_node *x)
{
    static const npuc_op ops[] = {NPUC_OP_CONV,           NPUC_OP_CONV,     NPUC_OP_CONV,
                                  NPUC_OP_CONV_TRANSPOSE, NPUC_OP_MAX_POOL, NPUC_OP_MAX_POOL,
                                  NPUC_OP_AVERAGE_POOL};
    npuc_op op = ops[pick(g, NPUC_COUNT(ops))];
    int spatial = x->type.rank - 2;
    if (spatial < 1)
        return NULL;
    npuc_ints ones = npuc_ints_filled(spatial, 1);
    npuc_attrs attrs = {.window = {ones, ones, ones, ones, ones, 1, false}};
    npuc_type weights = x->type, bias = {NPUC_F32, 1, {pick(g, 2) ? x->type.dims[1] : 1 + pick(g, 4)}};
    weights.dims[0] = op == NPUC_OP_CONV ? bias.dims[0] : x->type.dims[1];
    weights.dims[1] = op == NPUC_OP_CONV ? x->type.dims[1] : bias.dims[0];
    for (int i = 0; i < spatial; i++) {
        int size = 1 + pick(g, 3);
        weights.dims[2 + i] = attrs.window.size.at[i] = size;
        attrs.window.pad_before.at[i] = pick(g, 2) ? size / 2 : pick(g, size);
        attrs.window.pad_after.at[i] = size - 1 - attrs.window.pad_before.at[i];
        attrs.window.stride.at[i] += pick(g, 6) == 0;
    }
    if (op == NPUC_OP_MAX_POOL || op == NPUC_OP_AVERAGE_POOL)
        return build(g, op, &attrs, 1, &x);
    npuc_node *operands[3] = {x, constant(g, weights)};
    operands[2] = constant(g, bias);
    return build(g, op, &attrs, 2 + (size_t)pick(g, 2), operands);
}

static npuc_node *matmul(generator *g, npuc_node *x)
{
    npuc_ints flat = {2, {npuc_type_product(&x->type, 0, pick(g, x->type.rank))}};
    flat.at[1] = npuc_type_elements(&x->type) / flat.at[0];
    npuc_node *operands[2] = {npuc_build_reshape(&g->builder, x, &flat)};
    if (pick(g, 2))
        operands[0] = quantize_pair(g, operands[0]);
    npuc_attrs attrs = {.transpose_b = pick(g, 2)};
    npuc_type weights = {NPUC_F32, 2, {3, 3}};
    weights.dims[attrs.transpose_b] = flat.at[1];
    operands[1] = constant(g, weights);
    return build(g, NPUC_OP_MATMUL, &attrs, 2, operands);
}

/* As MatMulInteger is imported, with the cast and the scale that follow it. */
static npuc_node *integer_matmul(generator *g, npuc_node *x)
{
    npuc_builder *builder = &g->builder;
    const npuc_grid *grid = g->grids[pick(g, 4)];
    npuc_node *operands[2] = {npuc_build_cast(builder, npuc_build_quantize(builder, x, grid), NPUC_I32)};
    operands[0] = npuc_build_binary(builder, NPUC_BINARY_SUB, operands[0],
                                    npuc_build_scalar(builder, NPUC_I32, 0, grid->zero_points[0]));
    npuc_type weights = {pick(g, 2) ? NPUC_I8 : NPUC_U8, 2, {x->type.dims[x->type.rank - 1], 3}};
    operands[1] = npuc_build_cast(builder, stored(g, &weights), NPUC_I32);
    npuc_node *sums = npuc_build_cast(builder, build(g, NPUC_OP_MATMUL, NULL, 2, operands), NPUC_F32);
    return npuc_build_binary(builder, NPUC_BINARY_MUL, sums,
                             npuc_build_scalar(builder, NPUC_F32, 0, grid->scales[0] / 200));
}

static npuc_node *normalize(generator *g, npuc_node *x)
{
    npuc_type channels = {NPUC_F32, x->type.rank};
    for (int axis = 0; axis < channels.rank; axis++)
        channels.dims[axis] = axis == 1 ? x->type.dims[1] : 1;
    npuc_node *scaled = npuc_build_binary(&g->builder, NPUC_BINARY_MUL, x, stored(g, &channels));
    return npuc_build_binary(&g->builder, NPUC_BINARY_ADD, scaled, stored(g, &channels));
}

static npuc_node *clamp(generator *g, npuc_node *x)
{
    double low = pick(g, 2) ? 0 : random_real(&g->state);
    return npuc_build_unary(&g->builder, NPUC_UNARY_CLAMP, x, low, pick(g, 2) ? INFINITY : 0.8);
}

static npuc_node *unary(generator *g, npuc_node *x)
{
    static const npuc_unary functions[] = {NPUC_UNARY_SIGMOID, NPUC_UNARY_LEAKY_RELU, NPUC_UNARY_NEG};
    return npuc_build_unary(&g->builder, functions[pick(g, NPUC_COUNT(functions))], x, 0.1, 0);
}

static npuc_node *binary(generator *g, npuc_node *x)
{
    static const npuc_binary functions[] = {NPUC_BINARY_ADD, NPUC_BINARY_ADD, NPUC_BINARY_MUL,
                                            NPUC_BINARY_MUL, NPUC_BINARY_SUB, NPUC_BINARY_MAX};
    npuc_binary function = functions[pick(g, NPUC_COUNT(functions))];
    npuc_type shape = x->type;
    int kept = pick(g, 2) ? 1 : pick(g, shape.rank + 3);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == kept ? shape.dims[axis] : 1;
    npuc_node *other = pick(g, 2) ? constant(g, shape) : earlier_value(g);
    return pick(g, 4) ? npuc_build_binary(&g->builder, function, x, other)
                      : npuc_build_binary(&g->builder, function, other, x);
}

static npuc_node *view(generator *g, npuc_node *x)
{
    npuc_ints perm = npuc_ints_iota(x->type.rank);
    bool transposes = pick(g, 3) > 0;
    for (int i = 1; transposes && i < perm.count; i++) {
        int j = pick(g, i + 1);
        perm.at[i] = perm.at[j];
        perm.at[j] = i;
    }
    npuc_view walk = npuc_view_transposing(&x->type, &perm);
    if (!transposes || pick(g, 5) == 0) {
        int axis = pick(g, perm.count), size = (int)walk.shape.at[axis], step = pick(g, 4) - 1;
        walk.step.at[axis] = step;
        walk.start.at[axis] = pick(g, size);
        walk.shape.at[axis] = 1 + pick(g, size + (step == 0));
    }
    return npuc_build_view(&g->builder, x, &walk);
}

/* Merges two axes, splits one, or both. */
static npuc_node *reshape(generator *g, npuc_node *x)
{
    npuc_ints shape = {0};
    int merged = pick(g, x->type.rank + 1), split = pick(g, x->type.rank + 1), factor = 1 + pick(g, 3);
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (axis == merged && axis > 0)
            shape.at[shape.count - 1] *= x->type.dims[axis];
        else
            shape.at[shape.count++] = x->type.dims[axis];
        if (axis == split && shape.at[shape.count - 1] % factor == 0 && x->type.rank < 5) {
            shape.at[shape.count - 1] /= factor;
            shape.at[shape.count++] = factor;
        }
    }
    return npuc_build_reshape(&g->builder, x, &shape);
}

static npuc_node *concat(generator *g, npuc_node *x)
{
    npuc_node *operands[3] = {x, pick(g, 6) ? earlier_value(g) : constant(g, x->type), x};
    npuc_attrs attrs = {.axis = pick(g, x->type.rank)};
    return build(g, NPUC_OP_CONCAT, &attrs, pick(g, 2) ? 2 : 1 + 2 * (pick(g, 2) > 0), operands);
}

static npuc_node *pad(generator *g, npuc_node *x)
{
    npuc_ints zeros = npuc_ints_filled(x->type.rank, 0);
    npuc_attrs attrs = {.pad = {zeros, zeros, pick(g, 4) ? NPUC_PAD_CONSTANT : NPUC_PAD_EDGE}};
    attrs.pad.before.at[x->type.rank - 1] = pick(g, 3);
    attrs.pad.after.at[pick(g, x->type.rank)] = 1;
    npuc_node *operands[] = {x, npuc_build_scalar(&g->builder, NPUC_F32, 0, pick(g, 4) ? 0 : 0.3)};
    return build(g, NPUC_OP_PAD, &attrs, 2, operands);
}

static npuc_node *along_axis(generator *g, npuc_node *x)
{
    npuc_attrs attrs = {.axis = pick(g, x->type.rank)};
    npuc_ints axes = {1 + pick(g, 2), {attrs.axis, x->type.rank - 1}};
    npuc_node *operands[] = {x, stored(g, &(npuc_type){NPUC_I64, pick(g, 2), {2}})};
    switch (pick(g, 4)) {
    case 0:
        return build(g, NPUC_OP_SOFTMAX, &attrs, 1, operands);
    case 1:
        return build(g, NPUC_OP_GATHER, &attrs, 2, operands);
    default:
        return npuc_build_reduce(&g->builder, (npuc_reduction)pick(g, NPUC_REDUCE_PRODUCT), x, &axes);
    }
}

static npuc_node *resize(generator *g, npuc_node *x)
{
    npuc_attrs attrs = {.resize = {npuc_ints_of_shape(&x->type),
                                   {x->type.rank, {1, 1, 1, 1, 1}},
                                   pick(g, 2) ? NPUC_RESIZE_LINEAR : NPUC_RESIZE_FLOOR,
                                   NPUC_RESIZE_HALF_PIXEL}};
    int axis = pick(g, x->type.rank);
    attrs.resize.shape.at[axis] *= 2;
    attrs.resize.scales.at[axis] = 2;
    return build(g, NPUC_OP_RESIZE, &attrs, 1, &x);
}

static void start_source(generator *g)
{
    npuc_graph *graph = g->builder.graph;
    uint32_t index = (uint32_t)graph->source_nodes.count;
    npuc_source_node *source = NPUC_PUSH(&graph->arena, &graph->source_nodes);
    if (source == NULL)
        abort();
    *source =
        (npuc_source_node){npuc_arena_printf(&graph->arena, "step%u", index), "Step", "", 1, NPUC_NO_SOURCE};
    assert_true(npuc_sources_single(&graph->arena, index, &g->builder.sources));
}

static void try_step(generator *g)
{
    static npuc_node *(*const steps[])(generator *, npuc_node *) = {
        quantize_pair, window, window,     window, matmul,         clamp,    clamp,   unary,
        binary,        binary, binary,     view,   view,           reshape,  reshape, concat,
        concat,        pad,    along_axis, resize, integer_matmul, normalize};
    start_source(g);
    npuc_node *x = pick(g, 6) ? g->values[g->count - 1] : earlier_value(g);
    npuc_node *y = steps[pick(g, NPUC_COUNT(steps))](g, x);
    if (y != NULL && y->type.rank > 0 && npuc_type_elements(&y->type) <= MAX_ELEMENTS) {
        y = pick(g, 2) ? quantize_pair(g, y) : y;
        if (y != NULL)
            g->values[g->count++] = y;
    }
    g->builder.status = NPUC_OK;
}

npuc_graph *random_graph(uint64_t seed)
{
    npuc_error err = {0};
    generator g = {.builder = {.graph = npuc_graph_create(), .err = &err}, .state = seed};
    assert_non_null(g.builder.graph);
    for (size_t i = 0; i < NPUC_COUNT(g.grids); i++)
        g.grids[i] = new_grid(&g, NULL, -1);
    npuc_type type = {NPUC_F32, 3 + (pick(&g, 4) > 0), {1 + (pick(&g, 4) == 0)}};
    for (int axis = 1; axis < type.rank; axis++)
        type.dims[axis] = 1 + pick(&g, 4);
    g.values[g.count++] = npuc_build_input(&g.builder, "x", &type);
    for (int wanted = 4 + pick(&g, MAX_VALUES - 4); g.count < wanted;)
        try_step(&g);
    npuc_build_output(&g.builder, "y", g.values[g.count - 1]);
    if (pick(&g, 2))
        npuc_build_output(&g.builder, "z", earlier_value(&g));
    assert_ok(g.builder.status, &err);
    npuc_graph_remove_dead(g.builder.graph);
    return g.builder.graph;
}
