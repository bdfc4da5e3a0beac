/* pipeline/boundary.h: the form in which a compiled model takes its inputs and gives its outputs.
 *
 * A change is made to the graph as imported, by adding the conversion back to what the source model expects.
 * The graph passes then cancel it against the model's own, and `verify` checks the model that the user gets.
 */
#ifndef NPUC_PIPELINE_BOUNDARY_H
#define NPUC_PIPELINE_BOUNDARY_H

#include "ir/graph.h"

typedef enum npuc_io_type {
    NPUC_IO_SOURCE,
    NPUC_IO_INTEGER, /* whichever type the model quantizes to */
    NPUC_IO_INT8,
    NPUC_IO_UINT8,
    NPUC_IO_INT16,
    NPUC_IO_UINT16,
    NPUC_IO_FLOAT32,
    NPUC_IO_TYPE_COUNT
} npuc_io_type;

const char *npuc_io_type_name(npuc_io_type type);

typedef struct npuc_boundary {
    bool channels_last;
    npuc_io_type type;
} npuc_boundary;

/* Warns of each input and output that cannot be given the form, and leaves it as it is. */
NPUC_MUST_USE npuc_status npuc_boundary_apply(npuc_boundary boundary, npuc_graph *imported,
                                              const npuc_log *log, npuc_error *err);

/* In a graph as imported: the one grid on which an input's or an output's integers are read or written,
 * looking through reshapes and the like; NULL if there is none. */
const npuc_grid *npuc_boundary_grid(const npuc_node *port);

#endif
