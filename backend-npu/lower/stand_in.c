#include "backend-npu/lower/stand_in.h"

#include <string.h>

npuc_node *npuc_npu_begin_stand_in(npuc_npu_lowering *lowering, const npuc_type *type, const void *data,
                                   const npuc_grid *grid)
{
    struct {
        npuc_node node, weights;
        npuc_use inputs[3];
    } *made = npuc_npu_alloc(lowering, 1, sizeof *made);
    if (made == NULL)
        return NULL;
    made->node = *lowering->owner;
    memcpy(made->inputs, made->node.inputs, made->node.input_count * sizeof *made->inputs);
    made->node.inputs = made->inputs;
    made->weights = (npuc_node){.op = NPUC_OP_CONSTANT, .type = *type, .data = data};
    made->inputs[1] = (npuc_use){.value = &made->weights, .grid = grid};
    lowering->node = &made->node;
    return &made->node;
}
