/* The operators of a model as AMD counts them, which is after ONNX Runtime's basic rewrites: constants are
 * folded, identities are gone, a convolution has taken in what scales and shifts its channels, equal
 * QuantizeLinears are one, and each reader has a DequantizeLinear of its own. */
#include <string.h>

#include "partition/planned.h"

typedef enum standing {
    DEAD,
    STORED,  /* a constant */
    DERIVED, /* computed from constants alone */
    VARYING
} standing;

typedef struct counter {
    npuc_arena *arena;
    const npuc_source_list *sources;
    npuc_source_list *operators;
    standing *standings;                 /* by graph node */
    const npuc_source_node **quantizers; /* by graph node: the last counted QuantizeLinear of it */
    /* By source node: */
    bool *remains;
    uint32_t *reader_counts, *operator_of;
    bool failed;
} counter;

static void find_standings(const npuc_graph *graph, standing *standings)
{
    NPUC_EACH_NODE (node, graph) {
        standings[node->id] = node->op == NPUC_OP_INPUT ? VARYING
                              : npuc_node_is_work(node) ? DERIVED
                                                        : STORED;
        for (size_t i = 0; i < node->input_count; i++)
            if (standings[npuc_node_input(node, i)->id] == VARYING)
                standings[node->id] = VARYING;
    }
}

static bool only_passes_on(const npuc_source_node *source)
{
    return npuc_source_is(source, "Identity Dropout If") ||
           (npuc_source_is(source, "Cast CastLike") && source->outputs[0].value == source->inputs[0].value);
}

/* The remaining source node that computes a tensor, or NPUC_NO_SOURCE. */
static uint32_t maker_of(const counter *c, const npuc_source_tensor *tensor)
{
    uint32_t maker = tensor->producer;
    if (maker != NPUC_NO_SOURCE && tensor->value != NULL && only_passes_on(&c->sources->items[maker]))
        maker = tensor->value->sources.count > 0 ? tensor->value->sources.indices[0] : NPUC_NO_SOURCE;
    return maker != NPUC_NO_SOURCE && c->remains[maker] ? maker : NPUC_NO_SOURCE;
}

/* Folding stops at a DequantizeLinear, so that weights stay integers. */
static bool survives(const counter *c, uint32_t index)
{
    const npuc_source_node *source = &c->sources->items[index];
    if (source->output_count == 0 || only_passes_on(source))
        return false;
    bool blocks_folding = npuc_source_is(source, "DequantizeLinear");
    if (blocks_folding && source->outputs[0].producer != index)
        return false; /* the importer's copy for another reader */
    for (size_t i = 0; i < source->input_count; i++)
        blocks_folding |= maker_of(c, &source->inputs[i]) != NPUC_NO_SOURCE;
    for (size_t i = 0; i < source->output_count; i++) {
        const npuc_node *value = source->outputs[i].value;
        if (value != NULL && c->standings[value->id] >= (blocks_folding ? DERIVED : VARYING))
            return true;
    }
    return false;
}

static void count_reader(counter *c, const npuc_source_tensor *tensor)
{
    if (maker_of(c, tensor) != NPUC_NO_SOURCE)
        c->reader_counts[maker_of(c, tensor)]++;
}

static void find_remaining(counter *c)
{
    for (uint32_t index = 0; index < c->sources->count; index++) {
        c->remains[index] = survives(c, index);
        c->operator_of[index] = NPUC_NO_SOURCE;
    }
    for (uint32_t index = 0; index < c->sources->count; index++) {
        const npuc_source_node *source = &c->sources->items[index];
        for (size_t i = 0; c->remains[index] && i < source->input_count; i++)
            count_reader(c, &source->inputs[i]);
        for (size_t i = 0; i < source->output_count; i++)
            if (source->outputs[i].is_model_output)
                count_reader(c, &source->outputs[i]);
    }
}

static bool is_constant(const counter *c, const npuc_source_tensor *tensor)
{
    return tensor->value == NULL || c->standings[tensor->value->id] != VARYING;
}

static bool has_plain_parameters(const counter *c, const npuc_source_node *source)
{
    for (size_t i = 1; i < source->input_count; i++)
        if (!is_constant(c, &source->inputs[i]) || source->inputs[i].producer != NPUC_NO_SOURCE)
            return false;
    return true;
}

static bool varies_by_channel_only(const npuc_type *parameter, const npuc_type *result)
{
    int axis = parameter->rank - result->rank + 1;
    return axis >= 0 && axis <= 1 && parameter->dims[axis] == result->dims[1] &&
           npuc_type_elements(parameter) == result->dims[1];
}

/* `guest` is the only reader of `host`, as its input `side`. */
static bool can_absorb(const counter *c, const npuc_source_node *host, const npuc_source_node *guest,
                       size_t side)
{
    if (!npuc_source_is(host, "Conv MatMul"))
        return false;
    const npuc_type *result = &host->outputs[0].value->type;
    if (strcmp(host->op, "MatMul") == 0)
        return strcmp(guest->op, "Add") == 0 && result->rank == 2 &&
               npuc_type_same_shape(result, &guest->outputs[0].value->type) &&
               guest->inputs[1 - side].value->type.rank > 0;
    if (strcmp(host->op, "Conv") != 0 || side != 0 || !has_plain_parameters(c, host))
        return false;
    for (size_t i = 1; i < guest->input_count; i++)
        if (!is_constant(c, &guest->inputs[i]) || maker_of(c, &guest->inputs[i]) != NPUC_NO_SOURCE)
            return false;
    if (strcmp(guest->op, "Add") != 0 && strcmp(guest->op, "Mul") != 0)
        return strcmp(guest->op, "BatchNormalization") == 0;
    const npuc_type *parameter = &guest->inputs[1].value->type;
    return varies_by_channel_only(parameter, result) ||
           (parameter->rank == 0 && strcmp(guest->op, "Mul") == 0);
}

static uint32_t add_operator(counter *c, uint32_t index);

/* The operator that gives a reader this tensor. A DequantizeLinear is listed anew for each reader. */
static uint32_t supplier_of(counter *c, const npuc_source_tensor *tensor)
{
    uint32_t maker = maker_of(c, tensor);
    if (maker == NPUC_NO_SOURCE)
        return NPUC_NO_SOURCE;
    return npuc_source_is(&c->sources->items[maker], "DequantizeLinear") ? add_operator(c, maker)
                                                                         : c->operator_of[maker];
}

static npuc_source_tensor *connect_inputs(counter *c, const npuc_source_node *source)
{
    npuc_source_tensor *inputs = NPUC_NEW(c->arena, npuc_source_tensor, source->input_count);
    bool is_dequantize = npuc_source_is(source, "DequantizeLinear");
    for (size_t i = 0; inputs != NULL && i < source->input_count; i++) {
        uint32_t maker = maker_of(c, &source->inputs[i]);
        inputs[i] = source->inputs[i];
        if (i > 0 && maker == maker_of(c, &source->inputs[i - 1]))
            inputs[i].producer = inputs[i - 1].producer;
        else if (is_dequantize) /* It lists no others in its turn, or a chain of them would multiply. */
            inputs[i].producer = maker == NPUC_NO_SOURCE ? maker : c->operator_of[maker];
        else
            inputs[i].producer = supplier_of(c, &source->inputs[i]);
    }
    return inputs;
}

static void set_followers(npuc_source_list *operators, uint32_t reader)
{
    npuc_source_node *added = &operators->items[reader];
    for (size_t i = 0; i < added->input_count && !npuc_source_is(added, "DequantizeLinear"); i++) {
        uint32_t producer = added->inputs[i].producer;
        if (producer != NPUC_NO_SOURCE && npuc_source_is(&operators->items[producer], "DequantizeLinear"))
            operators->items[producer].follows = reader;
        else if (i == 0 && npuc_source_is(added, "QuantizeLinear"))
            added->follows = producer;
    }
}

static uint32_t add_operator(counter *c, uint32_t index)
{
    npuc_source_node counted = c->sources->items[index];
    counted.inputs = connect_inputs(c, &counted);
    counted.ops = counted.amd_ops;
    counted.follows = NPUC_NO_SOURCE;
    npuc_source_node *place = counted.inputs == NULL ? NULL : NPUC_PUSH(c->arena, c->operators);
    c->failed |= place == NULL;
    if (place == NULL)
        return NPUC_NO_SOURCE;
    *place = counted;
    uint32_t added = (uint32_t)(c->operators->count - 1);
    set_followers(c->operators, added);
    if (c->operator_of[index] == NPUC_NO_SOURCE)
        c->operator_of[index] = added;
    return added;
}

static void merge(counter *c, npuc_source_node *host, const npuc_source_node *guest)
{
    npuc_source_node *parts = NPUC_NEW(c->arena, npuc_source_node, 2);
    c->failed |= parts == NULL;
    if (parts == NULL)
        return;
    parts[0] = *guest;
    parts[0].merged = &parts[1];
    parts[1] = *host;
    host->merged = parts;
    host->outputs = guest->outputs;
    if (strcmp(host->op, "MatMul") == 0)
        host->op = host->form = "Gemm";
}

/* The addend of a Gemm must be there before it, so only a constant one is taken in. */
static bool absorb(counter *c, uint32_t index)
{
    const npuc_source_node *guest = &c->sources->items[index];
    for (size_t side = 0; guest->input_count >= 2 && side < 2; side++) {
        uint32_t maker = maker_of(c, &guest->inputs[side]);
        if (maker == NPUC_NO_SOURCE || c->reader_counts[maker] != 1 ||
            c->operator_of[maker] == NPUC_NO_SOURCE || !is_constant(c, &guest->inputs[1 - side]) ||
            maker_of(c, &guest->inputs[1 - side]) != NPUC_NO_SOURCE)
            continue;
        npuc_source_node *host = &c->operators->items[c->operator_of[maker]];
        if (!can_absorb(c, host, guest, side))
            continue;
        merge(c, host, guest);
        c->operator_of[index] = c->operator_of[maker];
        return true;
    }
    return false;
}

/* ONNX Runtime goes by the tensors of the scale and zero point, not by their values. */
static bool quantize_alike(const npuc_source_node *a, const npuc_source_node *b)
{
    const npuc_grid *grid = a->outputs[0].value->grid;
    bool is_alike = a->input_count == b->input_count && npuc_grid_equal(grid, b->outputs[0].value->grid);
    for (size_t i = 1; is_alike && i < a->input_count; i++)
        is_alike = a->inputs[i].value == b->inputs[i].value;
    return is_alike && !a->outputs[0].is_model_output && !b->outputs[0].is_model_output;
}

/* Quark writes a QuantizeLinear for each reader of a tensor. */
static bool share_quantize(counter *c, uint32_t index)
{
    const npuc_source_node *source = &c->sources->items[index];
    if (!npuc_source_is(source, "QuantizeLinear"))
        return false;
    const npuc_source_node **earlier = &c->quantizers[source->inputs[0].value->id];
    if (*earlier == NULL || !quantize_alike(*earlier, source)) {
        *earlier = source;
        return false;
    }
    c->operator_of[index] = c->operator_of[*earlier - c->sources->items];
    if (c->operator_of[index] != NPUC_NO_SOURCE)
        merge(c, &c->operators->items[c->operator_of[index]], source);
    return true;
}

static void add_output(counter *c, const npuc_source_tensor *tensor, npuc_planned *planned)
{
    uint32_t supplier = supplier_of(c, tensor);
    if (supplier == NPUC_NO_SOURCE)
        return;
    uint32_t *place = NPUC_PUSH(c->arena, &planned->output_operators);
    c->failed |= place == NULL;
    if (place != NULL)
        *place = supplier;
}

bool npuc_planned_count(const npuc_graph *imported, npuc_planned *planned)
{
    npuc_arena *arena = &planned->outline->arena;
    size_t count = imported->source_nodes.count;
    counter c = {arena,
                 &imported->source_nodes,
                 &planned->outline->source_nodes,
                 NPUC_NEW(arena, standing, imported->id_limit),
                 NPUC_NEW(arena, const npuc_source_node *, imported->id_limit),
                 NPUC_NEW(arena, bool, count),
                 NPUC_NEW(arena, uint32_t, count),
                 NPUC_NEW(arena, uint32_t, count)};
    if (c.standings == NULL || c.quantizers == NULL || c.remains == NULL || c.reader_counts == NULL ||
        c.operator_of == NULL)
        return false;
    find_standings(imported, c.standings);
    find_remaining(&c);
    for (uint32_t index = 0; index < count; index++)
        if (c.remains[index] && !npuc_source_is(&c.sources->items[index], "DequantizeLinear") &&
            !share_quantize(&c, index) && !absorb(&c, index))
            add_operator(&c, index);
    for (uint32_t index = 0; index < count; index++) {
        const npuc_source_node *source = &c.sources->items[index];
        for (size_t i = 0; i < source->output_count; i++)
            if (source->outputs[i].is_model_output && source->outputs[i].producer == index)
                add_output(&c, &source->outputs[i], planned);
    }
    planned->operator_of = c.operator_of;
    return !c.failed;
}
