/* matmul(reshape(transpose(x)), w) = matmul(reshape(x), w with its rows reordered), if w is constant and the
 * transpose stays within the axes that are flattened into a row. Elementwise steps may lie in between. */
#include "ir/passes/rewrite.h"

enum {
    MAX_STEPS = 4
};

/* From the matmul's operand back to the reshape, which is the last step. */
typedef struct chain {
    npuc_node *steps[MAX_STEPS];
    int count;
    npuc_node *transpose;
} chain;

static bool is_uniform(const npuc_grid *grid)
{
    return grid == NULL || grid->count == 1;
}

static bool treats_elements_alike(const npuc_node *node)
{
    bool maps =
        node->op == NPUC_OP_TABLE || (npuc_op_has(node->op, NPUC_OP_ELEMENTWISE) && node->input_count == 1);
    return maps && is_uniform(node->grid) && is_uniform(node->inputs[0].grid);
}

static bool find_chain(npuc_node *node, chain *out)
{
    for (out->count = 0; out->count < MAX_STEPS; node = npuc_node_input(node, 0)) {
        out->steps[out->count++] = node;
        if (node->op == NPUC_OP_RESHAPE) {
            out->transpose = npuc_node_input(node, 0);
            return npuc_match_transpose(out->transpose);
        }
        if (!treats_elements_alike(node) || npuc_node_sole_reader(node) == NULL)
            break;
    }
    return false;
}

/* The first of the axes that make up a row of `depth` elements, or -1 if the transpose mixes rows. */
static int first_row_axis(const npuc_node *transpose, int64_t depth)
{
    const npuc_type *type = &transpose->type;
    for (int axis = 0; axis < type->rank; axis++) {
        if (npuc_type_product(type, axis, type->rank) == depth && type->rank - axis < NPUC_MAX_RANK)
            return axis;
        if (transpose->attrs.view.perm.at[axis] != axis)
            break;
    }
    return -1;
}

static npuc_node *reorder_weights(npuc_builder *builder, const npuc_node *matmul, const npuc_view *view,
                                  int first)
{
    npuc_node *weights = npuc_node_input(matmul, 1);
    int offset = matmul->attrs.transpose_b ? 1 : 0, rank = view->shape.count - first + 1;
    npuc_ints split = npuc_ints_filled(rank, matmul->type.dims[matmul->type.rank - 1]);
    npuc_ints perm = npuc_ints_iota(rank), flat = npuc_ints_of_shape(&weights->type);
    for (int i = 0; i < rank - 1; i++) {
        split.at[offset + i] = view->shape.at[first + i];
        perm.at[offset + view->perm.at[first + i] - first] = offset + i;
    }
    builder->sources = (npuc_sources){0};
    weights = npuc_build_transpose(builder, npuc_build_reshape(builder, weights, &split), &perm);
    return npuc_build_reshape(builder, weights, &flat);
}

static npuc_node *rebuild_chain(npuc_builder *builder, const chain *found)
{
    const npuc_view *view = &found->transpose->attrs.view;
    npuc_ints undo = npuc_ints_invert(&view->perm);
    npuc_node *x = npuc_node_input(found->transpose, 0);
    npuc_rewrite_untranspose_origins(builder, x, found->transpose);
    for (int i = found->count - 1; i >= 0; i--) {
        x = npuc_rewrite_copy_on(builder, found->steps[i], x);
        npuc_builder_inherit_transposed(builder, x, found->steps[i], &view->shape, &undo);
    }
    return x;
}

static bool fold_flatten(npuc_builder *builder, npuc_node *matmul, const int64_t *options)
{
    (void)options;
    chain found;
    if (matmul->op != NPUC_OP_MATMUL || !find_chain(npuc_node_input(matmul, 0), &found))
        return false;
    const npuc_use *weights = &matmul->inputs[1];
    int depth_axis = matmul->attrs.transpose_b ? 1 : 0;
    if (weights->value->type.rank != 2 || npuc_match_stored(weights->value) == NULL ||
        !is_uniform(matmul->inputs[0].grid) ||
        (!is_uniform(weights->grid) && weights->grid->axis == depth_axis))
        return false;
    int first = first_row_axis(found.transpose, weights->value->type.dims[depth_axis]);
    npuc_operand *operands = first < 0 ? NULL : npuc_rewrite_operands(builder, matmul);
    if (operands == NULL)
        return false;

    operands[0].value = rebuild_chain(builder, &found);
    operands[1].value = reorder_weights(builder, matmul, &found.transpose->attrs.view, first);
    npuc_node *direct = npuc_rewrite_copy(builder, matmul, operands);
    npuc_rewrite_absorb(builder, direct, found.transpose);
    return npuc_rewrite_replace(builder, matmul, direct);
}

const npuc_pass npuc_pass_fold_flatten = {
    .name = "fold-flatten",
    .summary = "moves a transpose that is flattened for a matmul into the constant weights",
    .rewrite = fold_flatten,
};
