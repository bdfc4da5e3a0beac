/* ir/passes/channels.h: which channels of a graph's values are constant, and which are needed.
 *
 * A channel is a position on the last axis. Channels begin at a quantized convolution or matmul, pass through
 * nodes that treat each on its own, and end in the sums of the next. Takes linear time and changes no graph.
 */
#ifndef NPUC_IR_PASSES_CHANNELS_H
#define NPUC_IR_PASSES_CHANNELS_H

#include "ir/passes/product.h"

/* Values that must keep the same channels. */
typedef struct npuc_bundle {
    struct npuc_bundle *joined; /* the bundle that stands for this one, or NULL */
    int64_t count, needed_count;
    bool *is_needed;
    struct npuc_channels *producers;
} npuc_bundle;

/* What is known of one node. All pointers are NULL if it has no part in any of this. */
typedef struct npuc_channels {
    npuc_bundle *bundle; /* of its result */
    int32_t *values;     /* for each channel its one integer, or NPUC_VARIES */
    npuc_product *product;
    bool passes_channels; /* It treats each channel on its own; otherwise it is a product that mixes them. */

    /* Of a product that mixes channels: its bundle's next producer, and the inputs not known to be needed. */
    struct npuc_channels *next_producer;
    int64_t *doubtful, doubtful_count;
} npuc_channels;

static inline int64_t npuc_channel_count(const npuc_node *node)
{
    return node->type.rank == 0 ? 1 : node->type.dims[node->type.rank - 1];
}

/* By node id, with every `bundle` final. NULL when `arena` runs out. */
const npuc_channels *npuc_channels_analyse(npuc_arena *arena, const npuc_graph *graph);

/* Fills `known[node->id].values`, given those of its operands. */
void npuc_channels_find_values(const npuc_channels *known, const npuc_node *node);

/* What a constant input adds to an output's sum, away from the padding. */
int64_t npuc_channel_term(const npuc_product *product, int64_t output, int64_t input, int32_t value);

#endif
