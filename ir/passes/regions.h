/* ir/passes/regions.h: float nodes that lie between dequantizes and quantizes, and what it would cost to hold
 * their values in 16 bits. Ranges follow from the grids and weights for every input; nothing is calibrated.
 */
#ifndef NPUC_IR_PASSES_REGIONS_H
#define NPUC_IR_PASSES_REGIONS_H

#include "ir/builder.h"

typedef enum npuc_region_role {
    NPUC_REGION_OUTSIDE,
    NPUC_REGION_SOURCE,   /* the dequantize of an activation */
    NPUC_REGION_LAYER,    /* It has an integer form once its operands and result have grids. */
    NPUC_REGION_MOVE,     /* It only moves elements. */
    NPUC_REGION_FUNCTION, /* It is part of an elementwise function of one value, and so of a table. */
} npuc_region_role;

typedef struct npuc_interval {
    double low, high;
} npuc_interval;

typedef struct npuc_region_value {
    npuc_region_role role;
    const npuc_node *argument; /* of a function; otherwise the node itself */
    bool is_rounded;           /* It is to be stored as int16. */

    /* Found by npuc_region_fits. */
    float scale;
    npuc_interval range;
    npuc_interval needed; /* Saturating at these bounds changes no result. */
    double error;
    float *samples;
} npuc_region_value;

/* Whether the node is a constant, or the dequantize of one. */
bool npuc_region_is_fixed(const npuc_node *node);

/* Gives each rounded member its scale, and returns whether every quantize that reads the region then stays
 * within one step. `members` are in the graph's order, and `values` is indexed by node. */
bool npuc_region_fits(npuc_builder *builder, npuc_node *const *members, size_t count,
                      npuc_region_value *values);

#endif
