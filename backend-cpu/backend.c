#include "backend-cpu/backend.h"

#include "backend-cpu/lowering.h"

static npuc_cpu_tuned_lowering *const tuned_lowerings[NPUC_OP_COUNT] = {
    [NPUC_OP_QUANTIZE] = npuc_cpu_lower_quantize, [NPUC_OP_BINARY] = npuc_cpu_lower_add,
    [NPUC_OP_CONV] = npuc_cpu_lower_convolution,  [NPUC_OP_MATMUL] = npuc_cpu_lower_convolution,
    [NPUC_OP_MAX_POOL] = npuc_cpu_lower_pool,     [NPUC_OP_AVERAGE_POOL] = npuc_cpu_lower_pool,
    [NPUC_OP_REDUCE] = npuc_cpu_lower_pool,
};

static bool is_empty(const npuc_node *node)
{
    return npuc_type_elements(&node->type) == 0;
}

static npuc_status lower_node(npuc_cpu_lowering *lowering, const npuc_node *node, const npuc_node *next,
                              size_t *out_count)
{
    *out_count = 0;
    npuc_cpu_tuned_lowering *lower_tuned = tuned_lowerings[node->op];
    if (lower_tuned != NULL && !is_empty(node) && !is_empty(npuc_node_input(node, 0))) {
        bool may_fuse =
            npuc_node_sole_reader(node) == next && npuc_storage_is_private(lowering->storage, node);
        NPUC_TRY(lower_tuned(lowering, node, may_fuse ? next : NULL, out_count));
        if (*out_count > 0)
            return NPUC_OK;
    }
    *out_count = 1;
    if (node->op == NPUC_OP_RESHAPE && !npuc_node_is_constant(npuc_node_input(node, 0)))
        return NPUC_OK;
    return npuc_cpu_lower_portable(lowering, node);
}

npuc_status npuc_cpu_lower_subgraph(npuc_cpu_program *program, const npuc_subgraph *subgraph,
                                    npuc_storage *storage, npuc_error *err)
{
    npuc_arena scratch = {0};
    npuc_cpu_lowering lowering = {.program = program,
                                  .tuning = npuc_cpu_tuning_of(program->level),
                                  .storage = storage,
                                  .scratch = &scratch,
                                  .err = err};
    const npuc_node_list *nodes = &subgraph->nodes;
    npuc_status status = NPUC_OK;
    for (size_t i = 0, count; i < nodes->count && status == NPUC_OK; i += count) {
        status =
            lower_node(&lowering, nodes->items[i], i + 1 < nodes->count ? nodes->items[i + 1] : NULL, &count);
        npuc_arena_release(&scratch);
    }
    return status;
}

void npuc_cpu_program_release(npuc_cpu_program *program)
{
    npuc_buffer_release(&program->constants);
}
