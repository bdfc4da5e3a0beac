#include "ir/passes/fold.h"

#include "ir/eval/evaluate.h"
#include "ir/passes/rewrite.h"

enum {
    MAX_GROWTH_BYTES
};

const npuc_pass_option npuc_fold_options[] = {
    [MAX_GROWTH_BYTES] = {"max_growth_bytes",
                          "a value that outgrows its operands by more is computed at run time", 16 << 20, 0,
                          INT64_MAX},
    {NULL},
};

static const npuc_node *stored_operand(const npuc_node *node, size_t index)
{
    const npuc_node *value = npuc_node_input(node, index);
    return value->op == NPUC_OP_DEQUANTIZE ? npuc_node_input(value, 0) : value;
}

static npuc_status evaluate(npuc_arena *scratch, const npuc_node *node, void *result, npuc_error *err)
{
    const void **inputs = NPUC_NEW(scratch, const void *, node->input_count);
    if (inputs == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < node->input_count; i++) {
        const npuc_node *value = npuc_node_input(node, i);
        inputs[i] = stored_operand(node, i)->data;
        if (npuc_node_is_constant(value))
            continue;
        void *reals = npuc_arena_alloc(scratch, npuc_type_bytes(&value->type), 1);
        if (reals == NULL)
            return npuc_out_of_memory(err);
        NPUC_TRY(npuc_evaluate_node(value, &inputs[i], reals, err));
        inputs[i] = reals;
    }
    return npuc_evaluate_node(node, inputs, result, err);
}

static const void *elements_of(npuc_builder *builder, const npuc_node *node)
{
    const npuc_node *x = npuc_node_input(node, 0);
    if (npuc_node_is_constant(x) && (node->op == NPUC_OP_RESHAPE || npuc_match_still_view(node)))
        return x->data;
    void *result = npuc_builder_alloc(builder, npuc_type_bytes(&node->type), 1);
    npuc_arena scratch = {0};
    if (result != NULL && !npuc_builder_check(builder, evaluate(&scratch, node, result, builder->err)))
        npuc_node_blame(builder->graph, node, builder->err);
    npuc_arena_release(&scratch);
    return result;
}

bool npuc_fold_node(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    int64_t growth_bytes = (int64_t)npuc_type_bytes(&node->type);
    for (size_t i = 0; i < node->input_count; i++) {
        const npuc_node *stored = stored_operand(node, i);
        if (!npuc_node_is_constant(stored))
            return false;
        growth_bytes -= (int64_t)npuc_type_bytes(&stored->type);
    }
    if (growth_bytes > options[MAX_GROWTH_BYTES])
        return false;
    builder->sources = (npuc_sources){0};
    return npuc_rewrite_replace(builder, node,
                                npuc_build_constant(builder, &node->type, elements_of(builder, node)));
}
