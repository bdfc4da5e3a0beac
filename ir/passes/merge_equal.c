/* Two nodes with equal operator, attributes, operands and grids have equal values, so the first serves both.
 */
#include <string.h>

#include "ir/passes/rewrite.h"

/* Larger constants count as equal only if they lie at one address, so that weights are never read. */
enum {
    MAX_COMPARED_BYTES = 256
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

static uint64_t mix_bytes(uint64_t hash, const void *data, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + done, size - done < sizeof word ? size - done : sizeof word);
        hash = mix(hash, word);
    }
    return hash;
}

static uint64_t mix_grid(uint64_t hash, const npuc_grid *grid)
{
    if (grid == NULL)
        return hash;
    hash = mix(mix(hash, (uint32_t)grid->min), (uint32_t)grid->max);
    return mix_bytes(mix(hash, (uint32_t)grid->zero_points[0]), grid->scales, sizeof(float));
}

static uint64_t mix_attrs(uint64_t hash, const npuc_node *node)
{
    for (const npuc_attr_info *attr = npuc_op_describe(node->op)->attrs; attr->name != NULL; attr++) {
        const void *field = (const char *)&node->attrs + attr->offset;
        const npuc_ints *ints = field;
        if (attr->kind == NPUC_ATTR_INTS)
            hash = mix_bytes(hash, ints->at, (size_t)ints->count * sizeof ints->at[0]);
        else if (attr->kind == NPUC_ATTR_INT || attr->kind == NPUC_ATTR_REAL)
            hash = mix_bytes(hash, field, sizeof(int64_t));
    }
    return hash;
}

static uint64_t hash_node(const npuc_node *node)
{
    uint64_t hash = mix_grid(mix_attrs(mix(0, node->op), node), node->grid);
    for (size_t i = 0; i < node->input_count; i++)
        hash = mix_grid(mix(hash, npuc_node_input(node, i)->id), node->inputs[i].grid);
    if (!npuc_node_is_constant(node))
        return hash;
    size_t size = npuc_type_bytes(&node->type);
    return size > MAX_COMPARED_BYTES ? mix(hash, (uintptr_t)node->data) : mix_bytes(hash, node->data, size);
}

static bool are_equal(const npuc_node *a, const npuc_node *b)
{
    if (a->op != b->op || a->input_count != b->input_count || !npuc_type_equal(&a->type, &b->type))
        return false;
    if (npuc_node_is_constant(a)) {
        size_t size = npuc_type_bytes(&a->type);
        return a->data == b->data || (size <= MAX_COMPARED_BYTES && memcmp(a->data, b->data, size) == 0);
    }
    for (size_t i = 0; i < a->input_count; i++)
        if (a->inputs[i].value != b->inputs[i].value ||
            !npuc_grid_equal(a->inputs[i].grid, b->inputs[i].grid))
            return false;
    return npuc_grid_equal(a->grid, b->grid) && npuc_attrs_equal(a->op, &a->attrs, &b->attrs);
}

/* The dequantize of a float output runs on the CPU, so it must not take the sources of one that will fuse. */
static bool may_merge(const npuc_node *node)
{
    if (node->op == NPUC_OP_DEQUANTIZE)
        NPUC_EACH_USE (use, node)
            if (use->reader->op == NPUC_OP_OUTPUT)
                return false;
    return npuc_node_is_work(node) || npuc_node_is_constant(node);
}

typedef struct slot {
    uint64_t hash;
    npuc_node *node;
} slot;

static bool merge_with_table(npuc_builder *builder, slot *slots, size_t slot_count)
{
    bool changed = false;
    NPUC_EACH_NODE (node, builder->graph) {
        if (!may_merge(node))
            continue;
        uint64_t hash = hash_node(node);
        size_t at = hash % slot_count;
        while (slots[at].node != NULL && (slots[at].hash != hash || !are_equal(slots[at].node, node)))
            at = (at + 1) % slot_count;
        if (slots[at].node == NULL) {
            slots[at] = (slot){hash, node};
            continue;
        }
        npuc_rewrite_absorb(builder, slots[at].node, node);
        changed |= npuc_rewrite_replace(builder, node, slots[at].node);
    }
    return changed;
}

static bool merge_equal(npuc_builder *builder, const int64_t *options)
{
    (void)options;
    size_t slot_count = 1;
    NPUC_EACH_NODE (node, builder->graph)
        slot_count += 2;
    npuc_arena scratch = {0};
    slot *slots = NPUC_NEW(&scratch, slot, slot_count);
    if (slots == NULL)
        builder->status = npuc_out_of_memory(builder->err);
    bool changed = slots != NULL && merge_with_table(builder, slots, slot_count);
    npuc_arena_release(&scratch);
    return changed;
}

const npuc_pass npuc_pass_merge_equal = {
    .name = "merge-equal",
    .summary = "computes equal nodes once",
    .run = merge_equal,
};
