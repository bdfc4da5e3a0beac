/* A group grows from its last node towards its operands, latest first. A node joins if all its readers have,
 * and if the whole still makes one kernel, which is found out by making it. */
#include "backend-cpu/wide/fusion.h"

#include "backend-cpu/q8.h"
#include "backend-cpu/wide/product.h"

enum {
    MAX_KEPT_BYTES = 64 * 1024, /* for each value, in a second level of cache */
    MAX_LONE_RUN = 16 * 1024    /* More work than a reduction of one longer run would keep threads idle. */
};

typedef struct member_list {
    const npuc_node *nodes[NPUC_MAX_MEMBERS]; /* last first */
    size_t count;
} member_list;

typedef struct fused_kernel {
    npuc_expression expression;
    npuc_schedule schedule;
    npuc_wide_product product; /* if it has a node */
    bool has_reduction;
} fused_kernel;

static bool is_member(const member_list *members, const npuc_node *node)
{
    for (size_t i = 0; i < members->count; i++)
        if (members->nodes[i] == node)
            return true;
    return false;
}

static bool is_product(const npuc_node *node)
{
    return node->op == NPUC_OP_CONV || node->op == NPUC_OP_CONV_TRANSPOSE || node->op == NPUC_OP_MATMUL ||
           node->op == NPUC_OP_MAX_POOL || node->op == NPUC_OP_AVERAGE_POOL;
}

static bool is_narrow(const npuc_node *node)
{
    return npuc_dtype_size(node->type.dtype) == 1;
}

/* The 8-bit kernels round in their own way, so what they may take is never fused here. */
static bool may_go_to_q8(const npuc_node *node)
{
    npuc_q8 a;
    npuc_q8_sum sum;
    if (is_product(node))
        return is_narrow(npuc_node_input(node, 0)) &&
               (node->input_count == 1 || is_narrow(npuc_node_input(node, 1)));
    if (node->op == NPUC_OP_REDUCE)
        return node->grid != NULL && is_narrow(node) && is_narrow(npuc_node_input(node, 0));
    return npuc_q8_sum_from_node(node, 0, &a, &sum);
}

static unsigned find_long_axes(const npuc_type *shape)
{
    unsigned axes = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        axes |= (unsigned)(shape->dims[axis] > 1) << axis;
    return axes;
}

/* Every node works on the whole domain, or on what is left of it after one reduction of neighbouring axes. */
static bool find_domain(const member_list *members, fused_kernel *kernel)
{
    npuc_expression *e = &kernel->expression;
    e->domain = members->nodes[0]->type;
    for (size_t i = 0; i < members->count; i++) {
        const npuc_node *node = members->nodes[i];
        if (npuc_reduced_axes(node) != 0 &&
            npuc_type_elements(&npuc_node_input(node, 0)->type) > npuc_type_elements(&e->domain))
            e->domain = npuc_node_input(node, 0)->type;
    }
    unsigned whole = find_long_axes(&e->domain);
    for (size_t i = 0; i < members->count; i++) {
        const npuc_node *node = members->nodes[i];
        unsigned reduced = npuc_reduced_axes(node), lacking = whole & ~find_long_axes(&node->type);
        const npuc_type *shape = reduced != 0 ? &npuc_node_input(node, 0)->type : &node->type;
        if (shape->rank != e->domain.rank ||
            npuc_type_elements(shape) != npuc_axes_product(&e->domain, reduced != 0 ? whole : ~lacking))
            return false;
        kernel->has_reduction |= reduced != 0;
        reduced |= lacking;
        if (reduced != 0 && e->reduced_axes != 0 && reduced != e->reduced_axes)
            return false;
        e->reduced_axes |= reduced;
    }
    unsigned first = e->reduced_axes & -e->reduced_axes, skipped = whole & ~e->reduced_axes & -first;
    return skipped == 0 || (skipped & -skipped) > e->reduced_axes;
}

/* Takes the product, and the views through which it reads, out of the list. Nothing else may feed it. */
static bool find_product(member_list *members, npuc_wide_product *product)
{
    size_t kept = 0;
    for (size_t i = 0; i < members->count; i++) {
        const npuc_node *node = members->nodes[i];
        bool feeds_product = false;
        NPUC_EACH_USE (use, node)
            feeds_product |= use->reader == product->node;
        if (feeds_product) {
            if (node->op != NPUC_OP_VIEW || node->uses->next != NULL ||
                !npuc_wide_product_look_through(product, node))
                return false;
        } else if (is_product(node) &&
                   (product->node != NULL || !npuc_wide_product_describe(node, product))) {
            return false;
        } else {
            members->nodes[kept++] = node;
        }
    }
    members->count = kept;
    return true;
}

/* The kernel lives in the scratch arena, and is NULL if these nodes make none. */
static npuc_status make_kernel(npuc_cpu_lowering *lowering, member_list members, fused_kernel **out_kernel)
{
    *out_kernel = NULL;
    fused_kernel *kernel = NPUC_NEW(lowering->scratch, fused_kernel, 1);
    if (kernel == NULL)
        return npuc_out_of_memory(lowering->err);
    npuc_expression *e = &kernel->expression;
    *e = (npuc_expression){
        .arena = lowering->scratch, .value_count = NPUC_VALUE_OF_PRODUCT + 1, .root = members.nodes[0]};
    if (!find_product(&members, &kernel->product) || !find_domain(&members, kernel))
        return NPUC_OK;
    bool has_product = kernel->product.node != NULL;
    if (has_product && e->reduced_axes != 0)
        return NPUC_OK;

    for (size_t i = members.count; i-- > 0;) {
        if (members.nodes[i] == kernel->product.node)
            npuc_wide_product_express(&kernel->product, e);
        else
            npuc_expression_add_node(e, members.nodes[i]);
    }
    if (e->is_out_of_memory)
        return npuc_out_of_memory(lowering->err);
    int32_t max_kept_bytes = lowering->tuning->far_bytes > 0 ? MAX_KEPT_BYTES : lowering->tuning->near_bytes;
    if (npuc_schedule_make(e, has_product, max_kept_bytes, &kernel->schedule))
        *out_kernel = kernel;
    return NPUC_OK;
}

static npuc_status emit_kernel(npuc_cpu_lowering *lowering, const fused_kernel *kernel)
{
    const npuc_wide_product *product = &kernel->product;
    if (product->node == NULL)
        return npuc_schedule_emit_alone(lowering, &kernel->schedule);
    if (npuc_wide_suits_window(product))
        return npuc_wide_lower_window(lowering, product, &kernel->schedule);
    if (npuc_wide_suits_winograd(product))
        return npuc_wide_lower_winograd(lowering, product, &kernel->schedule);
    return npuc_wide_lower_gemm(lowering, product, &kernel->schedule);
}

static npuc_status lower_group(npuc_cpu_lowering *lowering, const npuc_cpu_group *group)
{
    fused_kernel *kernel;
    NPUC_TRY(make_kernel(lowering, *(const member_list *)group->plan, &kernel));
    return kernel != NULL
               ? emit_kernel(lowering, kernel)
               : npuc_fail(lowering->err, NPUC_INTERNAL, "a group of nodes no longer makes a kernel");
}

npuc_status npuc_cpu_lower_wide(npuc_cpu_lowering *lowering, const npuc_node *node, bool *out_is_done)
{
    fused_kernel *kernel = NULL;
    if (node->op != NPUC_OP_VIEW)
        NPUC_TRY(make_kernel(lowering, (member_list){{node}, 1}, &kernel));
    *out_is_done = kernel != NULL;
    return kernel != NULL ? emit_kernel(lowering, kernel) : NPUC_OK;
}

/* The latest operand of the members that runs before `position`. A view's operand has to be in memory. */
static const npuc_node *find_candidate(const npuc_cpu_lowering *lowering, const member_list *members,
                                       size_t position)
{
    const npuc_node *latest = NULL;
    for (size_t i = 0; i < members->count; i++) {
        for (size_t j = 0; j < members->nodes[i]->input_count; j++) {
            const npuc_node *operand = npuc_node_input(members->nodes[i], j);
            size_t own =
                npuc_cpu_can_absorb(lowering, operand) ? lowering->roles[operand->id].position : position;
            if (own < position && (latest == NULL || own > lowering->roles[latest->id].position))
                latest = operand;
        }
    }
    return latest;
}

static bool may_join(const member_list *members, const npuc_node *node)
{
    NPUC_EACH_USE (use, node)
        if (!is_member(members, use->reader) || use->reader->op == NPUC_OP_VIEW)
            return false;
    return npuc_type_elements(&node->type) > 0 && !may_go_to_q8(node);
}

static bool is_no_worse(const fused_kernel *grown, const fused_kernel *before)
{
    const npuc_formula_params *p = &grown->schedule.params;
    bool loses_lanes = grown->product.node == NULL && p->columns < NPUC_LANES &&
                       p->columns < before->schedule.params.columns;
    return !loses_lanes && !(grown->has_reduction && grown->schedule.lines == 1 && p->depths == 0 &&
                             p->columns > MAX_LONE_RUN);
}

/* A node smaller than the domain may join while `expects_reduction`, which would make it one value for each
 * run. */
static npuc_status grow(npuc_cpu_lowering *lowering, member_list *members, bool expects_reduction,
                        fused_kernel **kernel)
{
    const npuc_node *node = members->nodes[0];
    while (members->count < NPUC_MAX_MEMBERS &&
           (node = find_candidate(lowering, members, lowering->roles[node->id].position)) != NULL) {
        if (!may_join(members, node))
            continue;
        fused_kernel *grown;
        members->nodes[members->count++] = node;
        NPUC_TRY(make_kernel(lowering, *members, &grown));
        if (grown != NULL && is_no_worse(grown, *kernel) &&
            (expects_reduction || grown->has_reduction || grown->expression.reduced_axes == 0))
            *kernel = grown;
        else
            members->count--;
    }
    return NPUC_OK;
}

npuc_status npuc_cpu_claim_wide(npuc_cpu_lowering *lowering, const npuc_node *node)
{
    if (node->op == NPUC_OP_VIEW || may_go_to_q8(node))
        return NPUC_OK;
    member_list members = {{node}, 1};
    fused_kernel *alone;
    NPUC_TRY(make_kernel(lowering, members, &alone));
    if (alone == NULL)
        return NPUC_OK;
    fused_kernel *kernel = alone;
    NPUC_TRY(grow(lowering, &members, true, &kernel));
    if (kernel->expression.reduced_axes != 0 && !kernel->has_reduction) {
        members.count = 1;
        NPUC_TRY(grow(lowering, &members, false, &alone));
    }
    if (members.count == 1)
        return NPUC_OK;
    npuc_cpu_group group = {lower_group, npuc_arena_copy(lowering->plans, &members, sizeof members)};
    return group.plan != NULL ? npuc_cpu_claim(lowering, members.nodes, members.count, group)
                              : npuc_out_of_memory(lowering->err);
}
