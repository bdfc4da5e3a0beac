/* quantize(f(dequantize(q))) = table[q], where f is any graph of elementwise nodes and scalars. The evaluator
 * computes the entries from the nodes themselves, so the table is exact. An 8-bit table on the way is taken
 * in, which turns a SiLU that was quantized step by step into one look-up. */
#include "ir/eval/evaluate.h"
#include "ir/passes/rewrite.h"

enum {
    MAX_STEPS = 48
};

/* The nodes between `argument` and a quantize, operands first. */
typedef struct function {
    npuc_node *argument;
    const npuc_node *steps[MAX_STEPS];
    size_t count;
    bool takes_in_tables;
} function;

static size_t find_step(const function *f, const npuc_node *node)
{
    size_t i = 0;
    while (i < f->count && f->steps[i] != node)
        i++;
    return i;
}

static bool can_take_in(const function *f, const npuc_node *dequantize)
{
    const npuc_node *table = npuc_node_input(dequantize, 0);
    return f->takes_in_tables && table->op == NPUC_OP_TABLE && npuc_node_sole_reader(table) != NULL &&
           npuc_node_sole_reader(dequantize) != NULL &&
           npuc_dtype_size(npuc_node_input(table, 0)->type.dtype) == 1;
}

static bool add_step(function *f, const npuc_node *node)
{
    if (f->count == MAX_STEPS)
        return false;
    f->steps[f->count++] = node;
    return true;
}

static bool gather_dequantize(function *f, const npuc_node *node)
{
    npuc_node *q = npuc_node_input(node, 0);
    if (can_take_in(f, node)) {
        if (!add_step(f, q))
            return false;
        q = npuc_node_input(q, 0);
    }
    if (node->inputs[0].grid->count != 1 || (f->argument != NULL && f->argument != q))
        return false;
    f->argument = q;
    return npuc_dtype_is_8_or_16_bit(q->type.dtype) && add_step(f, node);
}

static bool gather(function *f, const npuc_node *node, int depth)
{
    double scalar;
    if (find_step(f, node) < f->count || npuc_match_scalar(node, &scalar))
        return true;
    if (node->op == NPUC_OP_DEQUANTIZE)
        return gather_dequantize(f, node);
    if (depth == MAX_STEPS || !npuc_op_has(node->op, NPUC_OP_ELEMENTWISE) || npuc_node_has_grids(node))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (!gather(f, npuc_node_input(node, i), depth + 1))
            return false;
    return add_step(f, node);
}

/* A clamp needs no table. Nor does one sum or product, which is cheaper than a look-up among 65536 entries.
 */
static bool is_worth_a_table(const function *f)
{
    size_t linear = 0;
    for (size_t i = 0; i < f->count; i++) {
        const npuc_node *step = f->steps[i];
        if (step->op == NPUC_OP_BINARY && step->attrs.binary <= NPUC_BINARY_MUL)
            linear++;
        else if (step->op != NPUC_OP_DEQUANTIZE && !npuc_match_unary(step, NPUC_UNARY_CLAMP))
            return true;
    }
    return linear > (npuc_dtype_size(f->argument->type.dtype) == 1 ? 0 : 1);
}

static bool find_function(const npuc_node *quantize, bool takes_in_tables, function *out)
{
    *out = (function){.takes_in_tables = takes_in_tables};
    return gather(out, npuc_node_input(quantize, 0), 0) && out->argument != NULL && is_worth_a_table(out) &&
           add_step(out, quantize);
}

static npuc_node *build_every_integer(npuc_builder *builder, npuc_dtype dtype)
{
    const npuc_dtype_info *info = npuc_dtype_describe(dtype);
    npuc_type type = {dtype, 1, {info->max - info->min + 1}};
    void *data = npuc_builder_alloc(builder, npuc_type_bytes(&type), 1);
    for (int64_t i = 0; data != NULL && i < type.dims[0]; i++)
        npuc_element_set_integer(data, dtype, i, info->min + i);
    return npuc_build_constant(builder, &type, data);
}

/* Builds a graph whose output is the function of every integer in turn, and returns that output. */
static npuc_node *build_model(npuc_builder *builder, const function *f)
{
    npuc_node *argument = build_every_integer(builder, f->argument->type.dtype), *copies[MAX_STEPS],
              *last = NULL;
    for (size_t at = 0; at < f->count; at++) {
        const npuc_node *step = f->steps[at];
        npuc_operand *operands = npuc_rewrite_operands(builder, step);
        for (size_t i = 0; operands != NULL && i < step->input_count; i++) {
            const npuc_node *value = operands[i].value;
            size_t earlier = find_step(f, value);
            double scalar = 0;
            if (step->op == NPUC_OP_TABLE && i == 1)
                operands[i].value = npuc_build_constant(builder, &value->type, value->data);
            else if (earlier < at)
                operands[i].value = copies[earlier];
            else if (value != f->argument && npuc_match_scalar(value, &scalar))
                operands[i].value = npuc_build_scalar(builder, value->type.dtype, 1, scalar);
            else
                operands[i].value = argument;
        }
        last = copies[at] = npuc_rewrite_copy(builder, step, operands);
    }
    return npuc_build_output(builder, "entries", last);
}

static npuc_node *build_entries(npuc_builder *builder, const function *f)
{
    npuc_builder model = {.graph = npuc_graph_create(), .err = builder->err};
    const npuc_node *output = model.graph == NULL ? NULL : build_model(&model, f);
    npuc_builder_check(builder, model.graph == NULL ? npuc_out_of_memory(builder->err) : model.status);
    void *data = output == NULL ? NULL : npuc_builder_alloc(builder, npuc_type_bytes(&output->type), 1);
    npuc_node *entries = NULL;
    if (data != NULL &&
        npuc_builder_check(builder, npuc_evaluate_graph(model.graph, NULL, &data, NULL, builder->err)))
        entries = npuc_build_constant(builder, &output->type, data);
    npuc_graph_destroy(model.graph);
    return entries;
}

static bool form_table(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    function f;
    if (node->op != NPUC_OP_QUANTIZE || node->grid->count != 1 ||
        !(find_function(node, true, &f) || find_function(node, false, &f)))
        return false;
    builder->sources = (npuc_sources){0};
    const npuc_operand operands[] = {{f.argument, NULL}, {build_entries(builder, &f), NULL}};
    npuc_node *table = npuc_build(builder, NPUC_OP_TABLE, NULL, operands, 2, NULL);
    for (size_t i = f.count; i-- > 0;)
        npuc_rewrite_absorb(builder, table, f.steps[i]);
    return npuc_rewrite_replace(builder, node, table);
}

const npuc_pass npuc_pass_form_tables = {
    .name = "form-tables",
    .summary = "makes an elementwise function of one 8- or 16-bit value a look-up table",
    .rewrite = form_table,
};
