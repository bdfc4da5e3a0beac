/* Runs the stages of partitioning, and drops the subgraphs that the cap and the threshold rule out. */
#include <inttypes.h>

#include "partition/choice.h"

typedef struct planner {
    npuc_arena *arena;
    const npuc_graph *graph;
    const npuc_plan_options *options;
    npuc_choice *choices;
    npuc_plan plan;
    npuc_error *err;
} planner;

static npuc_status keep_on_cpu(planner *p, const npuc_node_list *nodes, npuc_verdict verdict)
{
    const npuc_verdict *reason = npuc_arena_copy(p->arena, &verdict, sizeof verdict);
    if (reason == NULL)
        return npuc_out_of_memory(p->err);
    for (size_t i = 0; i < nodes->count; i++)
        p->choices[nodes->items[i]->id].reason = reason;
    return NPUC_OK;
}

static npuc_status group_by_phase(planner *p, npuc_node_list **out_phases, uint32_t *out_count)
{
    NPUC_TRY(npuc_assign_phases(p->arena, p->graph, p->choices, out_count, p->err));
    npuc_node_list *phases = NPUC_NEW(p->arena, npuc_node_list, *out_count);
    if (phases == NULL)
        return npuc_out_of_memory(p->err);
    NPUC_EACH_NODE (node, p->graph) {
        if (!npuc_node_is_work(node))
            continue;
        npuc_node **place = NPUC_PUSH(p->arena, &phases[p->choices[node->id].phase]);
        if (place == NULL)
            return npuc_out_of_memory(p->err);
        *place = node;
    }
    *out_phases = phases;
    return NPUC_OK;
}

static bool only_reshapes(const npuc_node_list *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i]->op != NPUC_OP_RESHAPE)
            return false;
    return nodes->count > 0;
}

/* An NPU subgraph of reshapes would be an empty stream. Without it, its neighbours may join. */
static npuc_status group_without_idle_phases(planner *p, npuc_node_list **out_phases, uint32_t *out_count)
{
    for (bool dropped = true; dropped;) {
        NPUC_TRY(group_by_phase(p, out_phases, out_count));
        dropped = false;
        for (uint32_t phase = 1; phase < *out_count; phase += 2) {
            if (!only_reshapes(&(*out_phases)[phase]))
                continue;
            dropped = true;
            NPUC_TRY(
                keep_on_cpu(p, &(*out_phases)[phase],
                            npuc_reject(NPUC_RULE_NO_WORK, NULL,
                                        "it moves no data, and there is no NPU work beside it to join")));
        }
    }
    return NPUC_OK;
}

static npuc_status form_subgraphs(planner *p)
{
    npuc_node_list *phases;
    uint32_t phase_count;
    NPUC_TRY(group_without_idle_phases(p, &phases, &phase_count));
    npuc_subgraph *subgraphs = NPUC_NEW(p->arena, npuc_subgraph, phase_count);
    if (subgraphs == NULL)
        return npuc_out_of_memory(p->err);

    size_t count = 0, by_device[2] = {0};
    for (uint32_t phase = 0; phase < phase_count; phase++) {
        if (phases[phase].count == 0)
            continue;
        npuc_device device = phase % 2 == 1 ? NPUC_DEVICE_NPU : NPUC_DEVICE_CPU;
        const char *prefix = device == NPUC_DEVICE_NPU ? p->options->subgraph_prefix : "cpu_par_";
        const char *name = npuc_arena_printf(p->arena, "%s%zu", prefix, by_device[device]++);
        if (name == NULL)
            return npuc_out_of_memory(p->err);
        for (size_t i = 0; i < phases[phase].count; i++)
            p->choices[phases[phase].items[i]->id].subgraph = &subgraphs[count];
        subgraphs[count++] = (npuc_subgraph){name, device, phases[phase]};
    }
    p->plan.subgraphs.items = subgraphs;
    p->plan.subgraphs.count = p->plan.subgraphs.capacity = count;
    p->plan.subgraph_counts.supported = by_device[NPUC_DEVICE_NPU];
    return NPUC_OK;
}

/* A subgraph that completes no source node, such as the maximum inside a float LogSoftmax, saves the CPU less
 * than the two hand-overs cost. */
static npuc_status form_useful_subgraphs(planner *p)
{
    for (bool dropped = true; dropped;) {
        NPUC_TRY(form_subgraphs(p));
        NPUC_TRY(npuc_place_sources(p->arena, p->graph, p->options, p->choices, &p->plan, p->err));
        dropped = false;
        for (size_t i = 0; i < p->plan.subgraphs.count; i++) {
            const npuc_subgraph *subgraph = &p->plan.subgraphs.items[i];
            if (subgraph->device != NPUC_DEVICE_NPU || subgraph->operators > 0)
                continue;
            dropped = true;
            NPUC_TRY(keep_on_cpu(
                p, &subgraph->nodes,
                npuc_reject(NPUC_RULE_NO_WORK, NULL,
                            "the NPU could do only a part of it, and has no other work beside it")));
        }
    }
    return NPUC_OK;
}

static npuc_status filter_subgraphs(planner *p)
{
    for (size_t i = 0; i < p->plan.subgraphs.count; i++) {
        npuc_subgraph *subgraph = &p->plan.subgraphs.items[i];
        if (subgraph->device != NPUC_DEVICE_NPU)
            continue;
        npuc_verdict verdict = npuc_filter_subgraph(p->graph, &p->options->filter, p->choices, subgraph);
        if (verdict.rule == NPUC_RULE_NONE)
            continue;
        NPUC_TRY(keep_on_cpu(p, &subgraph->nodes, verdict));
        subgraph->device = NPUC_DEVICE_CPU;
    }
    return NPUC_OK;
}

/* 1 for the largest NPU subgraph. Among equals the earlier one ranks first. */
static int64_t rank_of(const planner *p, const npuc_subgraph *subgraph)
{
    bool by_operators = p->options->cap_by_operators;
    uint64_t size = by_operators ? subgraph->operators : subgraph->ops;
    int64_t rank = 1;
    for (size_t i = 0; i < p->plan.subgraphs.count; i++) {
        const npuc_subgraph *other = &p->plan.subgraphs.items[i];
        uint64_t other_size = by_operators ? other->operators : other->ops;
        rank += other->device == NPUC_DEVICE_NPU &&
                (other_size > size || (other_size == size && other < subgraph));
    }
    return rank;
}

static npuc_verdict judge_subgraph(const planner *p, const npuc_subgraph *subgraph)
{
    const npuc_plan_options *options = p->options;
    int64_t rank = options->max_partitions > 0 ? rank_of(p, subgraph) : 0;
    if (rank > options->max_partitions)
        return npuc_reject(NPUC_RULE_MAX_PARTITIONS, "raise max_num_partitions",
                           "subgraph %s is number %" PRId64 " by %s; max_num_partitions is %" PRId64,
                           subgraph->name, rank, options->cap_by_operators ? "operator count" : "OPs",
                           options->max_partitions);
    double hundredfold = 100.0 * (double)subgraph->ops, total = (double)p->plan.ops.total;
    if (hundredfold < options->threshold_percent * total)
        return npuc_reject(NPUC_RULE_THRESHOLD, "lower threshold_gops_percent",
                           "subgraph %s has %.3f%% of the OPs; threshold_gops_percent is %g", subgraph->name,
                           hundredfold / total, options->threshold_percent);
    return npuc_accept();
}

/* A dropped subgraph keeps its name and its place in the order, and runs on the CPU. */
static npuc_status drop_subgraphs(planner *p)
{
    npuc_plan *plan = &p->plan;
    for (size_t i = 0; i < plan->subgraphs.count; i++) {
        const npuc_subgraph *subgraph = &plan->subgraphs.items[i];
        if (subgraph->device != NPUC_DEVICE_NPU)
            continue;
        npuc_verdict verdict = judge_subgraph(p, subgraph);
        plan->subgraph_counts.offloaded += verdict.rule == NPUC_RULE_NONE;
        plan->subgraph_counts.above_cap += verdict.rule == NPUC_RULE_MAX_PARTITIONS;
        plan->subgraph_counts.below_threshold += verdict.rule == NPUC_RULE_THRESHOLD;
        if (verdict.rule != NPUC_RULE_NONE)
            NPUC_TRY(keep_on_cpu(p, &subgraph->nodes, verdict));
    }
    /* Only now, so that every subgraph was ranked among the same rivals. */
    for (size_t i = 0; i < plan->subgraphs.count; i++)
        if (p->choices[plan->subgraphs.items[i].nodes.items[0]->id].reason != NULL)
            plan->subgraphs.items[i].device = NPUC_DEVICE_CPU;
    return NPUC_OK;
}

/* A CPU subgraph is explained by its heaviest source node that is more than a conversion, if it has one. */
static npuc_status explain_subgraphs(planner *p)
{
    uint64_t *best = NPUC_NEW(p->arena, uint64_t, p->plan.subgraphs.count);
    if (best == NULL)
        return npuc_out_of_memory(p->err);
    for (size_t i = 0; i < p->plan.subgraphs.count; i++) {
        npuc_subgraph *subgraph = &p->plan.subgraphs.items[i];
        if (subgraph->device == NPUC_DEVICE_CPU)
            subgraph->reason = p->choices[subgraph->nodes.items[0]->id].reason->message;
    }
    for (size_t i = 0; i < p->graph->source_nodes.count; i++) {
        const npuc_placement *placement = &p->plan.placements[i];
        if (placement->reason == NULL || placement->reason->rule == NPUC_RULE_FLOAT_BOUNDARY)
            continue;
        size_t index = (size_t)(placement->subgraph - p->plan.subgraphs.items);
        if (p->graph->source_nodes.items[i].ops >= best[index]) {
            best[index] = p->graph->source_nodes.items[i].ops + 1;
            p->plan.subgraphs.items[index].reason = placement->reason->message;
        }
    }
    return NPUC_OK;
}

npuc_status npuc_plan_build(npuc_arena *arena, const npuc_graph *graph, const npuc_plan_options *options,
                            npuc_plan *out_plan, npuc_error *err)
{
    planner p = {arena, graph, options, NPUC_NEW(arena, npuc_choice, graph->id_limit), .err = err};
    if (p.choices == NULL)
        return npuc_out_of_memory(err);
    NPUC_TRY(npuc_judge_nodes(arena, graph, options, p.choices, err));
    NPUC_TRY(form_useful_subgraphs(&p));
    NPUC_TRY(filter_subgraphs(&p));
    NPUC_TRY(drop_subgraphs(&p));
    NPUC_TRY(npuc_place_sources(arena, graph, options, p.choices, &p.plan, err));
    NPUC_TRY(explain_subgraphs(&p));
    *out_plan = p.plan;
    return NPUC_OK;
}
