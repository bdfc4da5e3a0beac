#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "ir/builder.h"
#include "ir/text.h"
#include "ir/text_scan.h"

/* A few characters can stand for any number of elements, so there is a bound on all that a text holds. */
enum {
    MAX_ELEMENT_BYTES = 1 << 28
};

typedef struct parser {
    npuc_scanner scan;
    npuc_builder builder;
    npuc_name_table values;
    size_t element_bytes;
} parser;

/* A value as it is written. The key tells `%3` from `%"3"`, and `%x~1` from `%x`. */
typedef struct label {
    const char *name, *key;
    bool is_unnamed;
} label;

/* What follows `%name =`. Grids and elements are read last, from copies of the scanner, once sizes are known.
 */
typedef struct statement {
    npuc_node draft;
    NPUC_LIST(npuc_use) operands;
    unsigned given_attrs; /* a bit for each row of the operator's attribute table */
    bool is_transpose, has_type, has_grid;
    npuc_scanner deferred;
} statement;

static npuc_status parse_label(parser *p, label *out)
{
    npuc_scanner *s = &p->scan;
    uint32_t repeat = 0;
    NPUC_TRY(npuc_scan_expect(s, "%"));
    bool is_quoted = npuc_scan_sees(s, "\"");
    NPUC_TRY(npuc_scan_name(s, &out->name));
    if (npuc_scan_take(s, "~"))
        NPUC_TRY(npuc_scan_element(s, NPUC_U32, &repeat));
    out->is_unnamed = !is_quoted && !npuc_text_is_bare_name(out->name);
    out->key = npuc_arena_printf(s->arena, "%d %u %s", out->is_unnamed, repeat, out->name);
    return out->key == NULL ? npuc_out_of_memory(s->err) : NPUC_OK;
}

static npuc_status parse_use(parser *p, label *out_label, npuc_node **out_value)
{
    NPUC_TRY(parse_label(p, out_label));
    *out_value = npuc_name_table_find(&p->values, out_label->key);
    if (*out_value == NULL)
        return npuc_fail(p->scan.err, NPUC_BAD_MODEL, "%%%s is not defined above", out_label->name);
    return NPUC_OK;
}

static npuc_status parse_elements(parser *p, npuc_dtype dtype, int64_t count, void **out_elements)
{
    p->element_bytes += (size_t)count * npuc_dtype_size(dtype);
    if (p->element_bytes > MAX_ELEMENT_BYTES)
        return npuc_fail(p->scan.err, NPUC_BAD_MODEL, "constants and grids take more than %d bytes",
                         MAX_ELEMENT_BYTES);
    *out_elements = npuc_builder_alloc(&p->builder, (size_t)count, npuc_dtype_size(dtype));
    return *out_elements == NULL ? p->builder.status
                                 : npuc_scan_elements(&p->scan, dtype, *out_elements, count);
}

static bool take_key(npuc_scanner *s, const char *key)
{
    return npuc_scan_take(s, key) && npuc_scan_take(s, "=");
}

/* `dtype [axis=N] scale=... [zero=...] [min=N] [max=N])`. `shape` is NULL if it is not known. */
static npuc_status parse_grid(parser *p, const npuc_type *shape, const npuc_grid **out_grid)
{
    npuc_scanner *s = &p->scan;
    npuc_arena *arena = &p->builder.graph->arena;
    npuc_dtype dtype = NPUC_I8;
    int32_t axis = 0;
    int64_t count = 1;
    NPUC_TRY(npuc_scan_dtype(s, &dtype));
    if (take_key(s, "axis")) {
        NPUC_TRY(npuc_scan_element(s, NPUC_I32, &axis));
        if (shape == NULL || axis < 0 || axis >= shape->rank)
            return npuc_fail(s->err, NPUC_BAD_MODEL, "a grid along axis %d needs a type that has that axis",
                             axis);
        count = shape->dims[axis];
    }
    void *scales = NULL, *zero_points = NULL;
    if (!take_key(s, "scale"))
        return npuc_scan_unexpected(s, "'scale='");
    NPUC_TRY(parse_elements(p, NPUC_F32, count, &scales));
    if (take_key(s, "zero"))
        NPUC_TRY(parse_elements(p, NPUC_I32, count, &zero_points));
    const npuc_grid *grid = npuc_grid_per_channel(arena, dtype, axis, count, scales, zero_points);
    if (grid == NULL)
        return npuc_out_of_memory(s->err);
    int32_t min = grid->min, max = grid->max;
    if (take_key(s, "min"))
        NPUC_TRY(npuc_scan_element(s, NPUC_I32, &min));
    if (take_key(s, "max"))
        NPUC_TRY(npuc_scan_element(s, NPUC_I32, &max));
    *out_grid = npuc_grid_with_limits(arena, grid, min, max);
    return *out_grid == NULL ? npuc_out_of_memory(s->err) : npuc_scan_expect(s, ")");
}

/* Whether `word` is `op` with one of its functions, which is then left in `attrs`. */
static bool match_keyword(parser *p, npuc_op op, npuc_attrs *attrs, npuc_nearest *word)
{
    const npuc_attr_info *function = npuc_text_function_attr(op);
    for (uint32_t i = 0; function == NULL ? i == 0 : function->names[i] != NULL; i++) {
        if (function != NULL)
            memcpy((char *)attrs + function->offset, &i, npuc_attr_size(function->kind));
        npuc_keyword keyword = npuc_text_keyword(op, attrs);
        if (strcmp(keyword.text, word->word) == 0)
            return true;
        const char *kept = p == NULL ? NULL : npuc_arena_strdup(p->scan.arena, keyword.text);
        if (kept != NULL)
            npuc_nearest_offer(word, kept);
    }
    return false;
}

static npuc_status parse_keyword(parser *p, statement *st)
{
    npuc_word word = npuc_scan_word(&p->scan);
    if (word.text[0] == '\0')
        return npuc_scan_unexpected(&p->scan, "an operator");
    st->is_transpose = strcmp(word.text, "transpose") == 0;
    npuc_nearest nearest = {.word = st->is_transpose ? "view" : word.text};
    /* The second round only collects a suggestion. */
    for (int round = 0; round < 2; round++) {
        for (int op = 0; op < NPUC_OP_COUNT; op++) {
            st->draft.op = (npuc_op)op;
            if (op != NPUC_OP_OUTPUT &&
                match_keyword(round == 0 ? NULL : p, st->draft.op, &st->draft.attrs, &nearest))
                return NPUC_OK;
        }
    }
    return npuc_scan_unknown(&p->scan, "operator", word.text, nearest.best);
}

static npuc_status parse_operands(parser *p, statement *st)
{
    do {
        label written;
        npuc_use *use = NPUC_PUSH(p->scan.arena, &st->operands);
        if (use == NULL)
            return npuc_out_of_memory(p->scan.err);
        NPUC_TRY(parse_use(p, &written, &use->value));
        if (npuc_scan_take(&p->scan, "("))
            NPUC_TRY(parse_grid(p, &use->value->type, &use->grid));
    } while (npuc_scan_take(&p->scan, ","));
    st->draft.inputs = st->operands.items;
    st->draft.input_count = st->operands.count;
    return NPUC_OK;
}

static npuc_status parse_attr(npuc_scanner *s, statement *st)
{
    const npuc_attr_info *table = npuc_op_describe(st->draft.op)->attrs;
    npuc_word word = npuc_scan_word(s);
    npuc_nearest nearest = {.word = word.text};
    if (word.text[0] == '\0')
        return npuc_scan_unexpected(s, "an attribute");
    for (unsigned row = npuc_text_function_attr(st->draft.op) != NULL; table[row].name != NULL; row++) {
        npuc_nearest_offer(&nearest, table[row].name);
        if (strcmp(word.text, table[row].name) != 0)
            continue;
        if (st->given_attrs & 1u << row)
            return npuc_fail(s->err, NPUC_BAD_MODEL, "'%s' is given twice", word.text);
        st->given_attrs |= 1u << row;
        NPUC_TRY(npuc_scan_expect(s, "="));
        return npuc_scan_attr(s, &table[row], &st->draft.attrs);
    }
    return npuc_scan_unknown(s, "attribute", word.text, nearest.best);
}

static npuc_status parse_operation(parser *p, statement *st)
{
    npuc_scanner *s = &p->scan;
    NPUC_TRY(parse_operands(p, st));
    if (npuc_scan_take(s, "{") && !npuc_scan_take(s, "}")) {
        do
            NPUC_TRY(parse_attr(s, st));
        while (npuc_scan_take(s, ","));
        NPUC_TRY(npuc_scan_expect(s, "}"));
    }
    st->has_grid = npuc_scan_take(s, "->");
    if (!st->has_grid)
        return NPUC_OK;
    NPUC_TRY(npuc_scan_expect(s, "("));
    st->deferred = *s;
    NPUC_TRY(npuc_scan_skip_to(s, ")"));
    return npuc_scan_expect(s, ")");
}

/* Goes back for a constant's elements or the result's grid. After a failure the scanner stays at the fault.
 */
static npuc_status parse_deferred(parser *p, statement *st)
{
    npuc_scanner resume = p->scan;
    npuc_node *draft = &st->draft;
    p->scan = st->deferred;
    if (st->has_grid) {
        NPUC_TRY(parse_grid(p, st->has_type ? &draft->type : NULL, &draft->grid));
    } else if (npuc_node_is_constant(draft)) {
        void *elements = NULL;
        NPUC_TRY(parse_elements(p, draft->type.dtype, npuc_type_elements(&draft->type), &elements));
        NPUC_TRY(npuc_scan_expect(&p->scan, ":"));
        draft->data = elements;
    }
    p->scan = resume;
    return NPUC_OK;
}

static npuc_status parse_statement(parser *p, statement *st)
{
    npuc_scanner *s = &p->scan;
    NPUC_TRY(parse_keyword(p, st));
    npuc_op op = st->draft.op;
    st->deferred = *s;
    if (op == NPUC_OP_CONSTANT)
        NPUC_TRY(npuc_scan_skip_to(s, ":"));
    else if (op != NPUC_OP_INPUT)
        NPUC_TRY(parse_operation(p, st));
    bool needs_type = !npuc_node_is_work(&st->draft) || op == NPUC_OP_CAST || op == NPUC_OP_BITCAST ||
                      op == NPUC_OP_RESHAPE || op == NPUC_OP_RESIZE ||
                      (op == NPUC_OP_VIEW && !st->is_transpose);
    st->has_type = npuc_scan_take(s, ":");
    if (st->has_type)
        NPUC_TRY(npuc_scan_type(s, &st->draft.type));
    else if (needs_type)
        return npuc_fail(s->err, NPUC_BAD_MODEL, "%s needs its type, as in ': f32[1,8]'",
                         npuc_op_describe(op)->name);
    return parse_deferred(p, st);
}

static npuc_attrs complete_attrs(const statement *st)
{
    npuc_attrs attrs = npuc_text_default_attrs(&st->draft);
    const npuc_attr_info *table = npuc_op_describe(st->draft.op)->attrs;
    for (unsigned row = 0; table[row].name != NULL; row++)
        if (st->given_attrs & 1u << row)
            memcpy((char *)&attrs + table[row].offset, (const char *)&st->draft.attrs + table[row].offset,
                   npuc_attr_size(table[row].kind));
    if (st->is_transpose)
        attrs.view.shape =
            npuc_view_transposing(&npuc_node_input(&st->draft, 0)->type, &attrs.view.perm).shape;
    return attrs;
}

/* Two for each multiply-accumulate, and otherwise one for each element. */
static uint64_t count_ops(const npuc_node *node)
{
    const npuc_type *x = &npuc_node_input(node, 0)->type;
    uint64_t elements = npuc_type_elements(node->op == NPUC_OP_CONV_TRANSPOSE ? x : &node->type);
    if (node->op == NPUC_OP_MATMUL)
        return 2 * elements * x->dims[x->rank - 1];
    if (node->op == NPUC_OP_CONV || node->op == NPUC_OP_CONV_TRANSPOSE)
        return 2 * elements * npuc_type_product(&npuc_node_input(node, 1)->type, 1, x->rank);
    return elements;
}

static bool add_source(npuc_graph *graph, npuc_node *node, const char *name)
{
    uint32_t index = (uint32_t)graph->source_nodes.count;
    npuc_source_node *source = NPUC_PUSH(&graph->arena, &graph->source_nodes);
    if (source == NULL)
        return false;
    *source = (npuc_source_node){name[0] == '\0' ? "=" : name, npuc_op_function_name(node->op, &node->attrs),
                                 "", count_ops(node), NPUC_NO_SOURCE};
    return npuc_sources_single(&graph->arena, index, &node->sources);
}

static npuc_node *build_statement(parser *p, const statement *st, const char *name)
{
    const npuc_node *draft = &st->draft;
    if (draft->op == NPUC_OP_INPUT)
        return npuc_build_input(&p->builder, name, &draft->type);
    if (draft->op == NPUC_OP_CONSTANT)
        return npuc_build_constant(&p->builder, &draft->type, draft->data);
    npuc_operand *operands = npuc_builder_alloc(&p->builder, draft->input_count, sizeof *operands);
    if (operands == NULL)
        return NULL;
    for (size_t i = 0; i < draft->input_count; i++)
        operands[i] = (npuc_operand){draft->inputs[i].value, draft->inputs[i].grid};
    npuc_attrs attrs = complete_attrs(st);
    return npuc_build(&p->builder, draft->op, &attrs, operands, draft->input_count, draft->grid);
}

static npuc_status parse_definition(parser *p)
{
    npuc_graph *graph = p->builder.graph;
    npuc_error *err = p->scan.err;
    label defined;
    statement st;
    memset(&st, 0, sizeof st);
    NPUC_TRY(parse_label(p, &defined));
    if (npuc_name_table_find(&p->values, defined.key) != NULL)
        return npuc_fail(err, NPUC_BAD_MODEL, "%%%s is defined twice", defined.name);
    NPUC_TRY(npuc_scan_expect(&p->scan, "="));
    NPUC_TRY(parse_statement(p, &st));

    npuc_node *node = build_statement(p, &st, defined.name);
    if (node == NULL)
        return p->builder.status;
    if (st.has_type && !npuc_type_equal(&node->type, &st.draft.type))
        return npuc_fail(err, NPUC_BAD_MODEL, "the type is given as %s, but is %s",
                         npuc_type_format(&st.draft.type).text, npuc_type_format(&node->type).text);
    if (node->op == NPUC_OP_TABLE && !npuc_node_is_constant(npuc_node_input(node, 1)))
        return npuc_fail(err, NPUC_BAD_MODEL, "a table's entries must be a constant");
    const char *name = npuc_arena_strdup(&graph->arena, defined.name);
    if (!defined.is_unnamed)
        node->name = name;
    if (name == NULL || (npuc_node_is_work(node) && !add_source(graph, node, name)) ||
        !npuc_name_table_put(p->scan.arena, &p->values, defined.key, node))
        return npuc_out_of_memory(err);
    return NPUC_OK;
}

static npuc_status parse_output(parser *p)
{
    label written;
    npuc_node *value = NULL;
    NPUC_TRY(parse_use(p, &written, &value));
    if (npuc_scan_take(&p->scan, "as"))
        NPUC_TRY(npuc_scan_name(&p->scan, &written.name));
    npuc_build_output(&p->builder, written.name, value);
    return p->builder.status;
}

static npuc_status parse_statements(parser *p)
{
    while (!npuc_scan_is_at_end(&p->scan)) {
        if (npuc_scan_take(&p->scan, "output"))
            NPUC_TRY(parse_output(p));
        else if (npuc_scan_sees(&p->scan, "%"))
            NPUC_TRY(parse_definition(p));
        else
            return npuc_scan_unexpected(&p->scan, "'%name =' or 'output'");
    }
    return NPUC_OK;
}

static npuc_status parse_in_plain_locale(parser *p)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (plain == (locale_t)0)
        return npuc_out_of_memory(p->scan.err);
    locale_t previous = uselocale(plain);
    npuc_status status = parse_statements(p);
    uselocale(previous);
    freelocale(plain);
    return status;
}

npuc_status npuc_graph_parse(const char *path, npuc_bytes text, npuc_graph **out_graph, npuc_error *err)
{
    npuc_arena scratch = {0};
    const char *copy = npuc_arena_copy(&scratch, text.data, text.size);
    parser p = {.builder = {.graph = npuc_graph_create(), .err = err}};
    npuc_status status = copy == NULL || p.builder.graph == NULL ? npuc_out_of_memory(err) : NPUC_OK;
    if (status == NPUC_OK) {
        p.scan =
            (npuc_scanner){.at = copy, .end = copy + text.size, .line = 1, .arena = &scratch, .err = err};
        status = parse_in_plain_locale(&p);
    }
    npuc_arena_release(&scratch);
    if (status != NPUC_OK) {
        npuc_graph_destroy(p.builder.graph);
        return npuc_error_prefix(err, "%s:%zu", path, p.scan.line);
    }
    *out_graph = p.builder.graph;
    return NPUC_OK;
}
