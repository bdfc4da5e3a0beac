/* What npuc can import is found by trying, node by node, so the split never disagrees with the importer. */
#include "frontend/onnx_split.h"

#include "frontend/onnx/extents.h"
#include "frontend/onnx/functions.h"
#include "frontend/onnx/order.h"
#include "frontend/onnx/write.h"

typedef NPUC_LIST(Onnx__NodeProto *) node_list;

typedef struct step {
    Onnx__NodeProto *node;
    npuc_names reads;
    bool is_left; /* refused, or dependent on a node that is */
    bool varies;  /* with the model's inputs */
    bool is_in_rest;
} step;

typedef struct splitter {
    npuc_onnx_split *split;
    npuc_arena *arena;
    npuc_onnx_scope scope;
    const Onnx__GraphProto *graph;
    step *steps; /* in an order in which they can run */
    npuc_name_table producers, used, rest_needs;
    bool out_of_memory;
} splitter;

#define APPEND(s, list, item)                            \
    do {                                                 \
        const void *place = NPUC_PUSH((s)->arena, list); \
        (s)->out_of_memory |= place == NULL;             \
        if (place != NULL)                               \
            (list)->items[(list)->count - 1] = item;     \
    } while (0)

static void put(splitter *s, npuc_name_table *table, const char *name, void *value)
{
    if (*npuc_onnx_text(name) != '\0')
        s->out_of_memory |= !npuc_name_table_put(s->arena, table, name, value);
}

static bool holds(const npuc_name_table *table, const char *name)
{
    return npuc_name_table_find(table, npuc_onnx_text(name)) != NULL;
}

static npuc_status index_steps(splitter *s, npuc_error *err)
{
    npuc_onnx_nodes nodes;
    NPUC_TRY(npuc_onnx_order_nodes(s->arena, s->graph, &nodes, err));
    s->steps = NPUC_NEW(s->arena, step, nodes.count);
    if (s->steps == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < nodes.count; i++) {
        step *each = &s->steps[i];
        each->node = (Onnx__NodeProto *)nodes.items[i];
        s->out_of_memory |= !npuc_onnx_collect_reads(s->arena, each->node, &each->reads);
        for (size_t j = 0; j < each->reads.count; j++)
            put(s, &s->used, each->reads.items[j], s);
        for (size_t j = 0; j < each->node->n_output; j++)
            put(s, &s->producers, each->node->output[j], each);
    }
    for (size_t i = 0; i < s->graph->n_output; i++)
        put(s, &s->used, s->graph->output[i]->name, s);
    return NPUC_OK;
}

/* Why the node cannot be imported; NULL if it has been. */
static const char *try_import(splitter *s, const Onnx__NodeProto *node)
{
    npuc_builder *builder = s->scope.builder;
    if (!npuc_onnx_is_known(s->scope.model, node))
        return "npuc does not have this operator";
    npuc_onnx_import_node(&s->scope, node);
    /* Reading an optional output that was not computed fails. */
    for (size_t i = 0; i < node->n_output; i++)
        if (holds(&s->used, node->output[i]))
            npuc_onnx_scope_read(&s->scope, node->output[i]);
    if (builder->status == NPUC_OK)
        return NULL;
    s->out_of_memory |= builder->status == NPUC_NO_MEMORY;
    builder->status = NPUC_OK;
    return builder->err->message;
}

static void judge(splitter *s, step *current, const npuc_name_table *inputs)
{
    for (size_t i = 0; i < current->reads.count; i++) {
        const step *producer = npuc_name_table_find(&s->producers, current->reads.items[i]);
        current->is_left |= producer != NULL && producer->is_left;
        current->varies |= producer != NULL ? producer->varies : holds(inputs, current->reads.items[i]);
    }
    const char *why = current->is_left ? NULL : try_import(s, current->node);
    if (why != NULL) {
        const char *refusal = npuc_arena_printf(s->arena, "node '%s' (%s): %s",
                                                npuc_onnx_text(npuc_onnx_node_name(s->arena, current->node)),
                                                npuc_onnx_text(current->node->op_type), why);
        s->out_of_memory |= refusal == NULL;
        APPEND(s, &s->split->refusals, refusal);
        current->is_left = true;
    }
    s->split->rest_node_count += current->is_left;
}

static npuc_status judge_all(splitter *s, const npuc_bound_inputs *inputs)
{
    npuc_name_table names = {0};
    for (size_t i = 0; i < inputs->count; i++) {
        npuc_onnx_value *value = npuc_onnx_scope_define(&s->scope, inputs->items[i].name);
        if (value != NULL)
            value->node = npuc_build_input(s->scope.builder, inputs->items[i].name, &inputs->items[i].type);
        put(s, &names, inputs->items[i].name, s);
    }
    npuc_onnx_scope_define_initializers(&s->scope, s->graph);
    NPUC_TRY(s->scope.builder->status);
    for (size_t i = 0; i < s->graph->n_node; i++)
        judge(s, &s->steps[i], &names);
    return NPUC_OK;
}

/* Whether the part computes the value. One that is constant is computed by whichever side needs it. */
static bool comes_from_part(const splitter *s, const char *name)
{
    const step *producer = npuc_name_table_find(&s->producers, npuc_onnx_text(name));
    return producer != NULL && producer->varies && !producer->is_left;
}

static void mark_rest(splitter *s)
{
    for (size_t i = 0; i < s->graph->n_output; i++)
        if (!comes_from_part(s, s->graph->output[i]->name))
            put(s, &s->rest_needs, s->graph->output[i]->name, s);
    for (size_t i = s->graph->n_node; i-- > 0;) {
        step *each = &s->steps[i];
        for (size_t j = 0; j < each->node->n_output && (each->is_left || !each->varies); j++)
            each->is_in_rest |= holds(&s->rest_needs, each->node->output[j]);
        for (size_t j = 0; j < each->reads.count && each->is_in_rest; j++)
            put(s, &s->rest_needs, each->reads.items[j], s);
    }
}

/* One side of the split, as it is put together. */
typedef struct side {
    node_list nodes;
    npuc_onnx_ports inputs, outputs;
} side;

static void add_crossings(splitter *s, const Onnx__NodeProto *node, const npuc_name_table *model_outputs,
                          side *part, side *rest)
{
    for (size_t i = 0; i < node->n_output; i++) {
        const char *name = node->output[i];
        if (!holds(&s->rest_needs, name) || !comes_from_part(s, name))
            continue;
        const npuc_node *value = npuc_onnx_scope_read(&s->scope, name)->node;
        npuc_onnx_extent extent = npuc_onnx_extent_of(&s->scope, value);
        npuc_type type = value->type;
        if (extent.count != NULL)
            type.dims[extent.axis] = -1;
        s->out_of_memory |= !npuc_onnx_add_port(s->arena, &rest->inputs, name, &type);
        if (!holds(model_outputs, name))
            s->out_of_memory |= !npuc_onnx_add_port(s->arena, &part->outputs, name, &type);
    }
}

static void share_out(splitter *s, side *part, side *rest)
{
    npuc_name_table model_outputs = {0};
    for (size_t i = 0; i < s->graph->n_output; i++) {
        Onnx__ValueInfoProto *output = s->graph->output[i];
        side *owner = comes_from_part(s, output->name) ? part : rest;
        APPEND(s, &owner->outputs, output);
        put(s, &model_outputs, output->name, s);
    }
    for (size_t i = 0; i < s->graph->n_input; i++)
        if (holds(&s->rest_needs, s->graph->input[i]->name))
            APPEND(s, &rest->inputs, s->graph->input[i]);
    for (size_t i = 0; i < s->graph->n_node; i++) {
        const step *each = &s->steps[i];
        if (each->is_in_rest)
            APPEND(s, &rest->nodes, each->node);
        if (!each->is_left)
            APPEND(s, &part->nodes, each->node);
        add_crossings(s, each->node, &model_outputs, part, rest);
    }
}

static Onnx__GraphProto graph_of(const splitter *s, const side *chosen)
{
    Onnx__GraphProto graph = *s->graph;
    graph.n_node = chosen->nodes.count;
    graph.node = chosen->nodes.items;
    graph.n_output = chosen->outputs.count;
    graph.output = chosen->outputs.items;
    return graph;
}

static npuc_status write_rest(splitter *s, const side *rest, npuc_error *err)
{
    NPUC_LIST(Onnx__TensorProto *) weights = {0};
    for (size_t i = 0; i < s->graph->n_initializer; i++)
        if (holds(&s->rest_needs, s->graph->initializer[i]->name))
            APPEND(s, &weights, s->graph->initializer[i]);
    if (s->out_of_memory)
        return npuc_out_of_memory(err);
    Onnx__GraphProto graph = graph_of(s, rest);
    graph.n_input = rest->inputs.count;
    graph.input = rest->inputs.items;
    graph.n_initializer = weights.count;
    graph.initializer = weights.items;
    Onnx__ModelProto proto = *s->scope.model->proto;
    proto.graph = &graph;
    return npuc_onnx_serialize(&proto, s->scope.model, &s->split->rest, err);
}

/* The split follows from the model and the input shapes, so one mark tells the part from the whole. */
static npuc_status narrow(splitter *s, npuc_onnx *model, const side *part, npuc_error *err)
{
    static const uint8_t mark[] = "the part that npuc can import";
    Onnx__GraphProto graph = graph_of(s, part);
    Onnx__ModelProto *proto = npuc_arena_copy(s->arena, model->proto, sizeof *proto);
    Onnx__GraphProto *kept = npuc_arena_copy(s->arena, &graph, sizeof graph);
    if (proto == NULL || kept == NULL)
        return npuc_out_of_memory(err);
    proto->graph = kept;
    npuc_bytes *structure = NPUC_PUSH(&model->arena, &model->structure_bytes);
    if (structure == NULL)
        return npuc_out_of_memory(err);
    *structure = (npuc_bytes){mark, sizeof mark};
    s->split->has_part = true;
    s->split->narrowed = model;
    s->split->whole = model->proto;
    model->proto = proto;
    return NPUC_OK;
}

static npuc_status split_model(splitter *s, npuc_onnx *model, const npuc_bound_inputs *inputs,
                               npuc_error *err)
{
    NPUC_TRY(index_steps(s, err));
    NPUC_TRY(judge_all(s, inputs));
    if (s->out_of_memory)
        return npuc_out_of_memory(err);
    if (s->split->refusals.count == 0)
        return NPUC_OK;
    side part = {0}, rest = {0};
    mark_rest(s);
    share_out(s, &part, &rest);
    /* A refused node that no output depends on leaves nothing to run. */
    if (rest.outputs.count > 0)
        NPUC_TRY(write_rest(s, &rest, err));
    if (s->out_of_memory)
        return npuc_out_of_memory(err);
    return part.outputs.count > 0 ? narrow(s, model, &part, err) : NPUC_OK;
}

npuc_status npuc_onnx_split_model(npuc_onnx *model, const npuc_bound_inputs *inputs,
                                  npuc_onnx_split *out_split, npuc_error *err)
{
    *out_split = (npuc_onnx_split){0};
    npuc_builder builder = {.graph = npuc_graph_create(), .err = err};
    if (builder.graph == NULL)
        return npuc_out_of_memory(err);
    splitter s = {.split = out_split,
                  .arena = &out_split->arena,
                  .scope = {&builder, model, &out_split->arena},
                  .graph = model->proto->graph};
    npuc_status status = split_model(&s, model, inputs, err);
    npuc_graph_destroy(builder.graph);
    return status == NPUC_OK ? NPUC_OK : npuc_error_prefix(err, "%s", model->path);
}

void npuc_onnx_split_release(npuc_onnx_split *split)
{
    if (split->narrowed != NULL) {
        split->narrowed->proto = split->whole;
        split->narrowed->structure_bytes.count--;
    }
    npuc_buffer_release(&split->rest);
    npuc_arena_release(&split->arena);
    *split = (npuc_onnx_split){0};
}
