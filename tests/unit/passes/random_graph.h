/* unit/passes/random_graph.h: small random graphs, rich in the patterns that the passes look for. */
#ifndef NPUC_TESTS_PASSES_RANDOM_GRAPH_H
#define NPUC_TESTS_PASSES_RANDOM_GRAPH_H

#include "ir/graph.h"

/* Equal seeds give equal graphs. Every step is a source node of its own, and no node is dead. */
npuc_graph *random_graph(uint64_t seed);

#endif
