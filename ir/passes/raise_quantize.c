/* quantize(move(x, ...)) = move(quantize(x), ...) for a per-tensor grid, if nothing else reads the floats.
 * The moved integers keep the origins, because the imported graph has no value like the risen quantize. */
#include "ir/passes/rewrite.h"

static const npuc_grid *grid_of_all_readers(const npuc_node *node)
{
    const npuc_grid *grid = node->uses->reader->grid;
    NPUC_EACH_USE (use, node)
        if (use->reader->op != NPUC_OP_QUANTIZE || !npuc_grid_equal(use->reader->grid, grid))
            return NULL;
    return grid;
}

static bool raise_quantize(npuc_builder *builder, npuc_node *node, const int64_t *options)
{
    (void)options;
    const npuc_grid *grid = npuc_match_movement(node) ? grid_of_all_readers(node) : NULL;
    npuc_operand *operands = grid == NULL || grid->count != 1 ? NULL : npuc_rewrite_operands(builder, node);
    if (operands == NULL)
        return false;
    npuc_node readers = {0};
    NPUC_EACH_USE (use, node)
        npuc_rewrite_absorb(builder, &readers, use->reader);
    builder->sources = readers.sources;
    for (size_t i = 0; i < npuc_moved_operand_count(node); i++)
        operands[i].value = npuc_build_quantize(builder, operands[i].value, grid);

    npuc_node *moved = npuc_rewrite_copy(builder, node, operands);
    while (node->uses != NULL && builder->status == NPUC_OK)
        npuc_rewrite_replace(builder, node->uses->reader, moved);
    return true;
}

const npuc_pass npuc_pass_raise_quantize = {
    .name = "raise-quantize",
    .summary = "moves a quantize in front of the data movement that feeds it",
    .rewrite = raise_quantize,
    .backward = true,
};
