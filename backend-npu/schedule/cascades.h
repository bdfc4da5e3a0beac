/* backend-npu/schedule/cascades.h: lists the ways in which neighbouring layers can run as a group.
 *
 * A group is one layer run whole, or a cascade. A cascade runs in rounds, and in each round each of its
 * layers makes one stripe of rows. A tensor that lives only inside it needs just a ring of a few rows, and
 * its output can grow into the rows that its input gives up. None of this depends on the SRAM at hand. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_CASCADES_H
#define NPUC_BACKEND_NPU_SCHEDULE_CASCADES_H

#include "backend-npu/schedule/network.h"

enum {
    NPUC_NPU_MAX_CASCADE = 24 /* layers */
};

/* After round r a layer has made `rows * r + lead` rows, or none, or all. Rounds may be negative. */
typedef struct npuc_npu_pace {
    int64_t rows, lead;
} npuc_npu_pace;

/* Row y of the buffer lies in row `(y - phase) mod rows` of the ring. */
typedef struct npuc_npu_ring {
    const npuc_npu_buffer *buffer;
    int64_t rows, phase;
    bool carries_rows; /* from one round to the next; if not, other such rings may share its bytes */
} npuc_npu_ring;

/* An output may start `lead_bytes` or more below an input that dies in its group; if that is 0, at the same
 * address instead. It may also start `rise_bytes` or more above it. If they then overlap, the group is one
 * layer, and its stripes run from the bottom up. */
typedef struct npuc_npu_overlap {
    const npuc_npu_buffer *input, *output; /* NULL if there is no such pair */
    int64_t lead_bytes, rise_bytes, saved_bytes;
} npuc_npu_overlap;

typedef struct npuc_npu_group {
    int first, end;
    const npuc_npu_pace *paces; /* from the last layer back; NULL for a layer that runs whole */
    const npuc_npu_ring *rings;
    size_t ring_count;
    npuc_npu_overlap overlap;

    int64_t ring_bytes;
    int64_t born_bytes;              /* of the buffers that start here, are no rings and could lie in SRAM */
    uint64_t born_lanes, dead_lanes; /* of those buffers if they outlive it, and of older ones that do not */
    double least_cycles;             /* with everything in SRAM, and the price of its steps */
} npuc_npu_group;

/* Fills the `groups` of every layer, and the network's `needs`. */
NPUC_MUST_USE npuc_status npuc_npu_list_groups(npuc_npu_network *network, npuc_error *err);

/* The height of a layer's stripes. */
static inline int64_t npuc_npu_stripe_rows(const npuc_npu_network *network, const npuc_npu_group *group,
                                           int layer)
{
    int64_t height = network->layers.items[layer].pieces->ofm.height;
    return group->paces == NULL || group->paces[group->end - 1 - layer].rows > height
               ? height
               : group->paces[group->end - 1 - layer].rows;
}

/* Whether the buffer is one of the group's rings. */
static inline bool npuc_npu_is_ring(const npuc_npu_group *group, const npuc_npu_buffer *buffer)
{
    return group->paces != NULL && buffer->first >= group->first && buffer->last < group->end &&
           buffer->slot == NULL && !buffer->is_constant;
}

/* What the feature maps take while the group runs, if they all lie in SRAM. */
static inline int64_t npuc_npu_group_bytes(const npuc_npu_network *network, const npuc_npu_group *group)
{
    return network->layers.items[group->first].held_bytes + group->ring_bytes + group->born_bytes -
           group->overlap.saved_bytes;
}

#endif
