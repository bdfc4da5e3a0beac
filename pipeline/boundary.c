#include "pipeline/boundary.h"

#include "ir/builder.h"
#include "pipeline/channel_axis.h"

enum {
    MAX_MOVES = 64, /* between a port and its grid */
    IMAGE_RANK = 4
};

static const struct {
    const char *name;
    npuc_dtype dtype;
} io_types[NPUC_IO_TYPE_COUNT] = {
    [NPUC_IO_SOURCE] = {"source"},
    [NPUC_IO_INTEGER] = {"integer"},
    [NPUC_IO_INT8] = {"int8", NPUC_I8},
    [NPUC_IO_UINT8] = {"uint8", NPUC_U8},
    [NPUC_IO_INT16] = {"int16", NPUC_I16},
    [NPUC_IO_UINT16] = {"uint16", NPUC_U16},
    [NPUC_IO_FLOAT32] = {"float32", NPUC_F32},
};

const char *npuc_io_type_name(npuc_io_type type)
{
    return io_types[type].name;
}

/* Whether the node passes this operand's elements on unchanged. */
static bool passes_on(const npuc_node *node, const npuc_use *use)
{
    return npuc_op_has(node->op, NPUC_OP_SELECTS) && !npuc_node_has_grids(node) &&
           (use == &node->inputs[0] || node->op == NPUC_OP_CONCAT);
}

static bool agrees(const npuc_grid **common, const npuc_grid *grid)
{
    bool same =
        grid != NULL && grid->count == 1 && (*common == NULL || npuc_grid_same_meaning(grid, *common));
    *common = grid;
    return same;
}

/* The grid that every reader quantizes a real value to, or reads an integer one on. */
static const npuc_grid *readers_grid(const npuc_node *node, int *moves)
{
    const npuc_grid *common = NULL;
    NPUC_EACH_USE (use, node) {
        const npuc_node *reader = use->reader;
        const npuc_grid *grid = reader->op == NPUC_OP_QUANTIZE ? reader->grid : use->grid;
        if (passes_on(reader, use) && ++*moves < MAX_MOVES)
            grid = readers_grid(reader, moves);
        if (!agrees(&common, grid))
            return NULL;
    }
    return common;
}

/* The grid that every element of a value lies on. A real pad's fill may lie on none. */
static const npuc_grid *writers_grid(const npuc_node *node, int *moves)
{
    const npuc_grid *common = NULL;
    if (node->grid != NULL || node->op == NPUC_OP_DEQUANTIZE)
        return agrees(&common, node->grid != NULL ? node->grid : node->inputs[0].grid) ? common : NULL;
    if (++*moves >= MAX_MOVES || (node->op == NPUC_OP_PAD && npuc_dtype_is_float(node->type.dtype)))
        return NULL;
    for (size_t i = 0; i < node->input_count; i++)
        if (passes_on(node, &node->inputs[i]) &&
            !agrees(&common, writers_grid(npuc_node_input(node, i), moves)))
            return NULL;
    return common;
}

static const npuc_grid *grid_behind(const npuc_node *port)
{
    int moves = 0;
    return port->op == NPUC_OP_INPUT ? readers_grid(port, &moves)
                                     : writers_grid(npuc_node_input(port, 0), &moves);
}

const npuc_grid *npuc_boundary_grid(const npuc_node *port)
{
    return npuc_dtype_is_float(port->type.dtype) ? NULL : grid_behind(port);
}

/* How one port differs from the source model's. */
typedef struct change {
    npuc_ints perm;                    /* from the source's order to the port's; empty if it stays */
    npuc_dtype dtype;                  /* the port's */
    const npuc_grid *inside, *outside; /* NULL for real numbers */
} change;

typedef struct adapter {
    npuc_boundary boundary;
    npuc_builder builder;
    const npuc_log *log;
} adapter;

static void warn(const adapter *a, const npuc_node *port, const char *option, const char *cause)
{
    npuc_log_write(a->log, NPUC_WARNING, "%s: %s '%s' is %s, because %s", option,
                   port->op == NPUC_OP_INPUT ? "input" : "output", port->name,
                   npuc_type_format(&port->type).text, cause);
}

static npuc_ints choose_order(const adapter *a, const npuc_node *port)
{
    int rank = port->type.rank, channels = npuc_channel_axis(port);
    npuc_ints perm = {0};
    if (channels == NPUC_NO_CHANNEL_AXIS && rank == IMAGE_RANK)
        warn(a, port, "io-layout", "no convolution or pool shows which of its axes holds channels");
    if (channels == NPUC_NO_CHANNEL_AXIS || channels == rank - 1)
        return perm;
    for (int axis = 0; axis < rank; axis++)
        if (axis != channels)
            perm.at[perm.count++] = axis;
    perm.at[perm.count++] = channels;
    return perm;
}

/* Only changes that lose nothing: the same steps, counted from the least value of another type. */
static void choose_type(adapter *a, const npuc_node *port, change *c)
{
    bool is_real = npuc_dtype_is_float(port->type.dtype), wants_real = a->boundary.type == NPUC_IO_FLOAT32;
    const npuc_grid *grid = grid_behind(port);
    if (is_real && !wants_real && (grid == NULL || port->type.dtype != NPUC_F32))
        warn(a, port, "io-type", "the model does not quantize it from float32, with one scale, right there");
    if (grid == NULL || (is_real && (wants_real || port->type.dtype != NPUC_F32)))
        return;
    npuc_dtype dtype = a->boundary.type == NPUC_IO_INTEGER ? grid->dtype : io_types[a->boundary.type].dtype;
    const npuc_dtype_info *from = npuc_dtype_describe(grid->dtype), *to = npuc_dtype_describe(dtype);
    if (!wants_real && to->max - to->min != from->max - from->min) {
        warn(a, port, "io-type", "the model quantizes it to another width; 'integer' takes any");
        return;
    }
    npuc_arena *arena = &a->builder.graph->arena;
    c->dtype = dtype;
    c->inside =
        is_real ? NULL : npuc_grid_per_tensor(arena, grid->dtype, grid->scales[0], grid->zero_points[0]);
    c->outside = wants_real ? NULL
                            : npuc_grid_per_tensor(arena, dtype, grid->scales[0],
                                                   (int32_t)(grid->zero_points[0] + to->min - from->min));
    if ((!is_real && c->inside == NULL) || (!wants_real && c->outside == NULL))
        npuc_builder_check(&a->builder, npuc_out_of_memory(a->builder.err));
}

static change choose(adapter *a, const npuc_node *port, bool may_transpose)
{
    change c = {.dtype = port->type.dtype};
    if (a->boundary.channels_last && may_transpose)
        c.perm = choose_order(a, port);
    if (a->boundary.type != NPUC_IO_SOURCE)
        choose_type(a, port, &c);
    return c;
}

static npuc_node *convert(npuc_builder *builder, npuc_node *x, const npuc_grid *from, const npuc_grid *to)
{
    x = from == NULL ? x : npuc_build_dequantize(builder, x, from);
    return to == NULL ? x : npuc_build_quantize(builder, x, to);
}

static void adapt_input(adapter *a, npuc_node *input)
{
    change c = choose(a, input, true);
    npuc_type source = input->type;
    npuc_use *old_uses = input->uses;
    input->type.dtype = c.dtype;
    for (int axis = 0; axis < c.perm.count; axis++)
        input->type.dims[axis] = source.dims[c.perm.at[axis]];

    a->builder.before = input->next;
    npuc_ints undo = npuc_ints_invert(&c.perm);
    npuc_node *x = c.perm.count == 0 ? input : npuc_build_transpose(&a->builder, input, &undo);
    if (c.dtype != source.dtype)
        x = convert(&a->builder, x, c.outside, c.inside);
    /* A new use goes to the front of the list, so the old ones are still its tail. */
    while (a->builder.status == NPUC_OK && x != input && old_uses != NULL) {
        npuc_use *use = old_uses;
        old_uses = use->next;
        npuc_use_set(use, x);
    }
}

static void adapt_output(adapter *a, npuc_node *output, bool may_transpose)
{
    change c = choose(a, output, may_transpose);
    a->builder.before = output;
    npuc_node *x = npuc_node_input(output, 0);
    if (c.dtype != output->type.dtype)
        x = convert(&a->builder, x, c.inside, c.outside);
    if (c.perm.count > 0)
        x = npuc_build_transpose(&a->builder, x, &c.perm);
    if (a->builder.status != NPUC_OK)
        return;
    npuc_use_set(&output->inputs[0], x);
    output->type = x->type;
}

static bool has_fixed_shape(const npuc_graph *graph, size_t output)
{
    for (size_t i = 0; i < graph->extents.count; i++)
        if (graph->extents.items[i].output == output)
            return false;
    return true;
}

npuc_status npuc_boundary_apply(npuc_boundary boundary, npuc_graph *imported, const npuc_log *log,
                                npuc_error *err)
{
    adapter a = {boundary, {.graph = imported, .err = err}, log};
    for (size_t i = 0; i < npuc_graph_model_outputs(imported); i++)
        adapt_output(&a, imported->outputs.items[i], has_fixed_shape(imported, i));
    for (size_t i = 0; i < imported->inputs.count; i++)
        if (imported->inputs.items[i]->uses != NULL)
            adapt_input(&a, imported->inputs.items[i]);
    return a.builder.status;
}
