/* unit/ir/example.h: graphs written as text, and their values. Any failure fails the running test. */
#ifndef NPUC_TESTS_IR_EXAMPLE_H
#define NPUC_TESTS_IR_EXAMPLE_H

#include "ir/graph.h"

/* Parses and verifies. The caller destroys the graph. */
npuc_graph *example_parse(const char *text);

/* The whole graph as text, in its arena. */
const char *example_print(npuc_graph *graph);

const npuc_node *example_find(const npuc_graph *graph, const char *name);

/* The elements of the named node of a graph without inputs, in its arena. The node's operands must be
 * constants. It is computed twice, whole and then one work item at a time backwards, and both must agree. */
const void *example_evaluate(npuc_graph *graph, const char *name);

/* Fails unless parsing fails with `part` in the message. */
void example_refuse(const char *text, const char *part);

#endif
