/* Draws the counted operators as a graph that the partitioner can cut, and judges them by the table. */
#include "partition/planned.h"

#include "ir/builder.h"

typedef struct judge {
    const npuc_target *target;
    const npuc_planned *planned;
} judge;

typedef struct drawing {
    npuc_builder builder;
    npuc_node *nothing; /* a constant */
    npuc_node **inputs; /* by the id of a model input in the imported graph */
    npuc_node **nodes;  /* by operator; a follower has its leader's */
} drawing;

/* An operator's stand-in is a concat of empty tensors, because that takes any number of operands. */
static const npuc_type EMPTY = {NPUC_F32, 1, {0}};

/* What an operator reads, looking through the DequantizeLinear that is part of it. */
static npuc_node *operand_of(const drawing *d, const npuc_source_tensor *tensor)
{
    const npuc_source_node *operators = d->builder.graph->source_nodes.items;
    if (tensor->producer != NPUC_NO_SOURCE && d->nodes[tensor->producer] == NULL)
        tensor = &operators[tensor->producer].inputs[0];
    if (tensor->producer != NPUC_NO_SOURCE && d->nodes[tensor->producer] != NULL)
        return d->nodes[tensor->producer];
    return tensor->value != NULL && tensor->value->op == NPUC_OP_INPUT ? d->inputs[tensor->value->id]
                                                                       : d->nothing;
}

static void attach(drawing *d, uint32_t index, npuc_node *node)
{
    npuc_arena *arena = &d->builder.graph->arena;
    npuc_sources single;
    d->nodes[index] = node;
    if (node != NULL &&
        (!npuc_sources_single(arena, index, &single) || !npuc_sources_merge(arena, &node->sources, single)))
        d->builder.status = npuc_out_of_memory(d->builder.err);
}

static void draw_leader(drawing *d, uint32_t index)
{
    const npuc_source_node *operators = d->builder.graph->source_nodes.items, *op = &operators[index];
    npuc_operand *operands = npuc_builder_alloc(&d->builder, op->input_count + 1, sizeof *operands);
    if (operands == NULL)
        return;
    for (size_t i = 0; i < op->input_count; i++)
        operands[i].value = operand_of(d, &op->inputs[i]);
    operands[op->input_count].value = d->nothing;
    npuc_node *node = npuc_build(&d->builder, NPUC_OP_CONCAT, &(npuc_attrs){.axis = 0}, operands,
                                 op->input_count + 1, NULL);
    attach(d, index, node);
    for (size_t i = 0; i < op->input_count; i++)
        if (op->inputs[i].producer != NPUC_NO_SOURCE && operators[op->inputs[i].producer].follows == index)
            attach(d, op->inputs[i].producer, node);
}

static npuc_status draw(const npuc_graph *imported, npuc_planned *planned, npuc_error *err)
{
    const npuc_source_list *operators = &planned->outline->source_nodes;
    drawing d = {{.graph = planned->outline, .err = err}};
    d.nothing = npuc_build_constant(&d.builder, &EMPTY, "");
    d.inputs = npuc_builder_alloc(&d.builder, imported->id_limit, sizeof(npuc_node *));
    d.nodes = npuc_builder_alloc(&d.builder, operators->count, sizeof(npuc_node *));
    NPUC_TRY(d.builder.status);
    for (size_t i = 0; i < imported->inputs.count; i++)
        d.inputs[imported->inputs.items[i]->id] =
            npuc_build_input(&d.builder, imported->inputs.items[i]->name, &EMPTY);
    for (uint32_t i = 0; i < operators->count && d.builder.status == NPUC_OK; i++) {
        uint32_t leader = operators->items[i].follows;
        if (leader == NPUC_NO_SOURCE)
            draw_leader(&d, i);
        else if (leader < i)
            attach(&d, i, d.nodes[leader]);
    }
    for (size_t i = 0; i < planned->output_operators.count; i++)
        npuc_build_output(&d.builder, "output", d.nodes[planned->output_operators.items[i]]);
    return d.builder.status;
}

static npuc_verdict judge_type(const npuc_target *target, const npuc_source_node *op, npuc_dtype type)
{
    npuc_dtype_set allowed = npuc_operator_table_types(&target->operators, op->op);
    if (allowed == 0)
        allowed = npuc_operator_table_types(&target->operators, op->form);
    if (allowed == 0)
        return npuc_reject(NPUC_RULE_OPERATOR, "replace it with operators that 'npuc targets' lists for it",
                           "%s is not in the operator table of %s", op->op, target->name);
    if (type == NPUC_BOOL || (allowed & 1u << (type == NPUC_F32 ? NPUC_BF16 : type)) != 0)
        return npuc_accept();
    const char *cure = type != NPUC_I8 && type != NPUC_I16 && type != NPUC_F32 ? "cast it to one of those"
                       : type == NPUC_F32                                      ? "quantize it"
                       : (allowed & 1u << NPUC_BF16) != 0                      ? "leave it unquantized"
                                                                               : "quantize it to that type";
    return npuc_reject(NPUC_RULE_DATA_TYPE, cure, "it computes in %s; %s runs %s only in: %s",
                       npuc_dtype_name(type), target->name, op->op, npuc_dtype_set_format(allowed).text);
}

static npuc_verdict judge_operator(const void *context, const npuc_node *node)
{
    const judge *j = context;
    const npuc_source_node *op = npuc_node_main_source(j->planned->outline, node);
    if (npuc_source_is(op, "DequantizeLinear"))
        return npuc_reject(NPUC_RULE_FLOAT_BOUNDARY, "to avoid this step, give the model an integer output",
                           "the output is float32, and %s leaves its conversion to the CPU", j->target->name);
    if (!npuc_source_is(op, "QuantizeLinear"))
        return judge_type(j->target, op, j->planned->types[op - j->planned->outline->source_nodes.items]);
    if (op->inputs[0].producer == NPUC_NO_SOURCE)
        return npuc_reject(NPUC_RULE_FLOAT_BOUNDARY, "to avoid this step, give the model an integer input",
                           "the input is float32, and %s leaves its conversion to the CPU", j->target->name);
    return npuc_accept();
}

npuc_status npuc_planned_build(const npuc_graph *imported, const npuc_target *target,
                               npuc_plan_options options, npuc_planned *out_planned, npuc_error *err)
{
    npuc_planned *planned = out_planned;
    *planned = (npuc_planned){npuc_graph_create()};
    if (planned->outline == NULL || !npuc_planned_count(imported, planned) ||
        !npuc_planned_find_types(planned))
        return npuc_out_of_memory(err);
    NPUC_TRY(draw(imported, planned, err));
    const npuc_support support = {judge_operator, &(judge){target, planned}};
    options.support = options.no_support_reason == NULL ? &support : NULL;
    return npuc_plan_build(&planned->outline->arena, planned->outline, &options, &planned->plan, err);
}

void npuc_planned_release(npuc_planned *planned)
{
    npuc_graph_destroy(planned->outline);
    *planned = (npuc_planned){0};
}

bool npuc_planned_offloads(const npuc_planned *planned, uint32_t source)
{
    uint32_t index = planned->operator_of[source];
    return index != NPUC_NO_SOURCE && planned->plan.placements[index].reason == NULL;
}
