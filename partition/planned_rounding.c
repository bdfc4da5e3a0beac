/* Makes the CPU round as a BF16 device does. An offloaded float32 node reads its operands and writes its
 * results through a pair of casts; what it computes in between, sums included, stays float32. */
#include "ir/builder.h"
#include "partition/planned.h"

typedef struct rounder {
    npuc_builder builder;
    const npuc_planned *planned;
    uint32_t id_limit;   /* nodes from here on are the casts */
    npuc_node **rounded; /* by id */
    uint32_t *input_of;  /* by id: 1 more than the latest source node that has this value as an input */
} rounder;

static bool runs_in_bf16(const rounder *r, const npuc_node *node)
{
    if (node->sources.count == 0 || !npuc_node_is_work(node) || node->id >= r->id_limit)
        return false;
    uint32_t source = node->sources.indices[0];
    return npuc_planned_offloads(r->planned, source) &&
           r->planned->types[r->planned->operator_of[source]] == NPUC_F32;
}

static npuc_node *build_rounded(rounder *r, npuc_node *value, npuc_node *before)
{
    r->builder.before = before;
    if (r->rounded[value->id] == NULL)
        r->rounded[value->id] =
            npuc_build_cast(&r->builder, npuc_build_cast(&r->builder, value, NPUC_BF16), NPUC_F32);
    return r->rounded[value->id];
}

static bool can_round(const rounder *r, const npuc_node *value)
{
    return value != NULL && value->id < r->id_limit && value->type.dtype == NPUC_F32;
}

/* Constants that the importer made, such as an epsilon, are part of the operator and no operands of it. */
static void round_operands(rounder *r, npuc_node *node, uint32_t source)
{
    for (size_t i = 0; i < node->input_count; i++) {
        npuc_node *value = npuc_node_input(node, i);
        if (can_round(r, value) && r->input_of[value->id] == source + 1 &&
            build_rounded(r, value, node) != NULL)
            npuc_use_set(&node->inputs[i], r->rounded[value->id]);
    }
}

static void round_result(rounder *r, npuc_node *node, uint32_t source)
{
    npuc_node *rounded = can_round(r, node) ? build_rounded(r, node, node->next) : NULL;
    if (rounded == NULL)
        return;
    for (npuc_use *use = node->uses, *next; use != NULL; use = next) {
        next = use->next;
        if (use->reader->sources.count == 0 || use->reader->sources.indices[0] != source ||
            use->reader->op == NPUC_OP_OUTPUT)
            npuc_use_set(use, rounded);
    }
    rounded->name = node->name;
    node->name = NULL;
}

npuc_status npuc_planned_round(const npuc_planned *planned, npuc_graph *imported, npuc_error *err)
{
    rounder r = {{.graph = imported, .err = err}, planned, imported->id_limit};
    r.rounded = npuc_builder_alloc(&r.builder, r.id_limit, sizeof(npuc_node *));
    r.input_of = npuc_builder_alloc(&r.builder, r.id_limit, sizeof *r.input_of);
    for (npuc_node *node = imported->first; node != NULL && r.builder.status == NPUC_OK; node = node->next) {
        if (!runs_in_bf16(&r, node))
            continue;
        uint32_t index = node->sources.indices[0];
        const npuc_source_node *source = &imported->source_nodes.items[index];
        r.builder.sources = node->sources;
        for (size_t i = 0; i < source->input_count; i++)
            if (source->inputs[i].value != NULL)
                r.input_of[source->inputs[i].value->id] = index + 1;
        round_operands(&r, node, index);
        for (size_t i = 0; i < source->output_count; i++)
            if (source->outputs[i].value == node)
                round_result(&r, node, index);
    }
    NPUC_TRY(r.builder.status);
    return npuc_graph_verify(imported, err);
}
