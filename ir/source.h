/* ir/source.h: the user's model as it was written, so that counts, reasons and errors can speak of it. */
#ifndef NPUC_IR_SOURCE_H
#define NPUC_IR_SOURCE_H

#include <stdint.h>

#include "base/arena.h"

#define NPUC_NO_SOURCE UINT32_MAX

/* One counted operator of the source model. Constant is not counted. A DequantizeLinear has one entry for
 * each reader; its graph node carries the first, which is the model output's if it feeds one. */
typedef struct npuc_source_node {
    const char *name; /* never empty: an unnamed node is "=<op>-><first output>" */
    const char *op;
    const char *domain; /* "" for ONNX's own */
    uint64_t ops;       /* arithmetic work, fixed at import */
    /* The node whose device this one shares, or NPUC_NO_SOURCE: a DequantizeLinear follows its reader, and a
     * QuantizeLinear its producer unless that is a DequantizeLinear. Following never goes in a circle. */
    uint32_t follows;
} npuc_source_node;

typedef NPUC_LIST(npuc_source_node) npuc_source_list;

/* The source nodes whose work a graph node does: indices into the list, ascending. Immutable. */
typedef struct npuc_sources {
    const uint32_t *indices;
    size_t count;
} npuc_sources;

/* False when memory runs out. */
bool npuc_sources_single(npuc_arena *arena, uint32_t index, npuc_sources *out_sources);
bool npuc_sources_merge(npuc_arena *arena, npuc_sources *into, npuc_sources more);

#endif
