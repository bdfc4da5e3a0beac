/* Which lowering takes which operator, and the support check, which is that lowering thrown away. */
#include "backend-npu/backend.h"
#include "backend-npu/lower/families.h"

/* A conversion to or from float. */
static void lower_float_boundary(npuc_npu_lowering *lowering)
{
    npuc_npu_view unused;
    if (npuc_npu_operand(lowering, 0, &unused))
        (void)npuc_npu_result(lowering, &unused);
}

static void (*const lowerings[NPUC_OP_COUNT])(npuc_npu_lowering *) = {
    [NPUC_OP_QUANTIZE] = lower_float_boundary,
    [NPUC_OP_DEQUANTIZE] = lower_float_boundary,
    [NPUC_OP_REQUANTIZE] = npuc_npu_lower_requantize,
    [NPUC_OP_TABLE] = npuc_npu_lower_table,
    [NPUC_OP_UNARY] = npuc_npu_lower_unary,
    [NPUC_OP_BINARY] = npuc_npu_lower_binary,
    [NPUC_OP_CONV] = npuc_npu_lower_conv,
    [NPUC_OP_MAX_POOL] = npuc_npu_lower_max_pool,
    [NPUC_OP_AVERAGE_POOL] = npuc_npu_lower_average_pool,
    [NPUC_OP_MATMUL] = npuc_npu_lower_matmul,
    [NPUC_OP_REDUCE] = npuc_npu_lower_reduce,
    [NPUC_OP_SOFTMAX] = npuc_npu_lower_softmax,
    [NPUC_OP_RESIZE] = npuc_npu_lower_resize,
    [NPUC_OP_RESHAPE] = npuc_npu_lower_reshape,
    [NPUC_OP_VIEW] = npuc_npu_lower_view,
    [NPUC_OP_CONCAT] = npuc_npu_lower_concat,
    [NPUC_OP_PAD] = npuc_npu_lower_pad,
};

bool npuc_npu_lower(npuc_npu_lowering *lowering, const npuc_node *node)
{
    lowering->node = lowering->owner = node;
    lowering->first_operation = lowering->program.operations.count;
    /* Without a grid on its result a node rounds nothing, unless its lowering says otherwise. */
    lowering->error_bound = node->grid != NULL;
    if (lowerings[node->op] == NULL)
        npuc_npu_refuse_operator(lowering);
    else
        lowerings[node->op](lowering);
    npuc_npu_finish_result(lowering);
    return !npuc_npu_failed(lowering);
}

static npuc_verdict lower_alone(const npuc_target *target, const npuc_node *node, int64_t *out_error_bound)
{
    npuc_arena scratch = {0};
    npuc_npu_lowering lowering = {.arena = &scratch, .target_name = target->name};
    (void)npuc_npu_lower(&lowering, node);
    npuc_arena_release(&scratch);
    *out_error_bound = lowering.error_bound;
    return lowering.verdict;
}

npuc_verdict npuc_npu_check(const npuc_target *target, const npuc_node *node)
{
    int64_t unused;
    return lower_alone(target, node, &unused);
}

int64_t npuc_npu_error_bound(const npuc_target *target, const npuc_node *node)
{
    int64_t bound;
    (void)lower_alone(target, node, &bound);
    return bound;
}
