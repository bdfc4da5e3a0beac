#include "backend-cpu/backend.h"

#include "backend-cpu/lowering.h"

static npuc_status lower_node(npuc_cpu_lowering *lowering, const npuc_node *node)
{
    if (node->op == NPUC_OP_RESHAPE && !npuc_node_is_constant(npuc_node_input(node, 0)))
        return NPUC_OK;
    return npuc_cpu_lower_portable(lowering, node);
}

npuc_status npuc_cpu_lower_subgraph(npuc_cpu_program *program, const npuc_subgraph *subgraph,
                                    npuc_storage *storage, npuc_error *err)
{
    npuc_arena scratch = {0};
    npuc_cpu_lowering lowering = {.program = program, .storage = storage, .scratch = &scratch, .err = err};
    npuc_status status = NPUC_OK;
    for (size_t i = 0; i < subgraph->nodes.count && status == NPUC_OK; i++) {
        status = lower_node(&lowering, subgraph->nodes.items[i]);
        npuc_arena_release(&scratch);
    }
    return status;
}

void npuc_cpu_program_release(npuc_cpu_program *program)
{
    npuc_buffer_release(&program->constants);
}
