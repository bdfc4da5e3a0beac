/* ir/text.h: the IR as text, for --dump-ir and for tests. What prints also parses. */
#ifndef NPUC_IR_TEXT_H
#define NPUC_IR_TEXT_H

#include "base/buffer.h"
#include "ir/graph.h"

typedef struct npuc_print_options {
    /* Longer constants and grids are shown by size and checksum; such a text does not parse. 0 prints all. */
    int64_t max_elements;
    bool show_sources; /* as a comment after each node */
} npuc_print_options;

void npuc_graph_print(const npuc_graph *graph, const npuc_print_options *options, npuc_buffer *text);

/* Each node becomes a source node of its own. `path` is for messages, which give the line. */
NPUC_MUST_USE npuc_status npuc_graph_parse(const char *path, npuc_bytes text, npuc_graph **out_graph,
                                           npuc_error *err);

#endif
