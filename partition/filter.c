/* The user's own conditions on whole subgraphs: by name, by size, and by the tensors that cross their edge.
 */
#include <inttypes.h>
#include <string.h>

#include "partition/choice.h"

static bool is_listed(const npuc_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

/* The values that are made outside the subgraph and read inside, or the other way round. */
static int64_t count_crossing(const npuc_graph *graph, const npuc_choice *choices,
                              const npuc_subgraph *subgraph, bool inward)
{
    int64_t count = 0;
    NPUC_EACH_NODE (node, graph) {
        if (npuc_node_is_constant(node) || (choices[node->id].subgraph == subgraph) == inward)
            continue;
        bool crosses = false;
        NPUC_EACH_USE (use, node)
            crosses |= (choices[use->reader->id].subgraph == subgraph) == inward;
        count += crosses;
    }
    return count;
}

npuc_verdict npuc_filter_subgraph(const npuc_graph *graph, const npuc_subgraph_filter *filter,
                                  const npuc_choice *choices, const npuc_subgraph *subgraph)
{
    const char *name = subgraph->name;
    if (is_listed(&filter->excluded, name))
        return npuc_reject(NPUC_RULE_SUBGRAPH_LIST, NULL, "subgraph %s is in exclude_subgraphs", name);
    if (filter->included.count > 0 && !is_listed(&filter->included, name))
        return npuc_reject(NPUC_RULE_SUBGRAPH_LIST, NULL, "subgraph %s is not in include_subgraphs", name);
    if (subgraph->operators < (uint64_t)filter->min_operators)
        return npuc_reject(NPUC_RULE_SUBGRAPH_SIZE, "lower min_subgraph_size",
                           "subgraph %s has %" PRIu64 " operator(s); min_subgraph_size is %" PRId64, name,
                           subgraph->operators, filter->min_operators);
    int64_t inputs = filter->max_inputs > 0 ? count_crossing(graph, choices, subgraph, true) : 0;
    if (inputs > filter->max_inputs)
        return npuc_reject(NPUC_RULE_SUBGRAPH_SIZE, "raise max_num_inputs",
                           "subgraph %s has %" PRId64 " inputs; max_num_inputs is %" PRId64, name, inputs,
                           filter->max_inputs);
    int64_t outputs = filter->max_outputs > 0 ? count_crossing(graph, choices, subgraph, false) : 0;
    if (outputs > filter->max_outputs)
        return npuc_reject(NPUC_RULE_SUBGRAPH_SIZE, "raise max_num_outputs",
                           "subgraph %s has %" PRId64 " outputs; max_num_outputs is %" PRId64, name, outputs,
                           filter->max_outputs);
    return npuc_accept();
}
