/* Very long and very wide graphs: the standard list must end, with work and memory in step with the graph. */
#include <string.h>

#include "ir/text.h"
#include "unit/check.h"
#include "unit/passes/equivalence.h"

#define GRID "(i8 scale=0.1)"
#define REALS " : f32[1,2,2,2]\n"
#define INTEGERS " : i8[1,2,2,2]\n"

enum {
    LENGTH = 10000
};

/* In a link, < is the previous value, > is this one, and @ is a name of the link's own. */
static const struct {
    const char *name, *link;
    size_t max_nodes;
} chains[] = {
    {"reshapes", "@ = reshape < : f32[8]\n> = reshape @" REALS, 8},
    {"transposes", "@ = transpose < {perm = [0,2,3,1]}" REALS "> = transpose @ {perm = [0,1,3,2]}" REALS, 8},
    {"clamps", "@ = clamp < {alpha = 0}" REALS "> = clamp @ {beta = 6}" REALS, 8},
    {"pairs", "@ = quantize < -> " GRID INTEGERS "> = dequantize @ " GRID REALS, 8},
    {"pools", "@ = max_pool <" REALS "> = max_pool @" REALS, 2 * LENGTH + 8},
    {"floats", "@ = sigmoid <" REALS "> = add @, <" REALS, 2 * LENGTH + 8},
    {"fan out", "@ = sigmoid %v0" REALS "> = add @, <" REALS, LENGTH + 8},
    {"biases", "@ = matmul <, %w" REALS "> = add @, %b" REALS, LENGTH + 12},
    {"layers", "@c = average_pool <" REALS "@ = quantize @c -> " GRID INTEGERS "> = dequantize @ " GRID REALS,
     LENGTH + 8},
    {"tables", "@c = neg <" REALS "@ = quantize @c -> " GRID INTEGERS "> = dequantize @ " GRID REALS, 8},
};

static void write_link(npuc_buffer *text, const char *link, int index)
{
    for (const char *at = link; *at != '\0'; at++) {
        if (*at == '@')
            npuc_buffer_printf(text, "%%t%d", index);
        else if (*at == '<' || (*at == '>' && (at == link || at[-1] != '-')))
            npuc_buffer_printf(text, "%%v%d", index + (*at == '>'));
        else
            npuc_buffer_append(text, at, 1);
    }
}

static npuc_graph *make_chain(const char *link)
{
    npuc_buffer text = {0};
    npuc_buffer_printf(&text, "%%x = input" INTEGERS "%%v0 = dequantize %%x " GRID REALS
                              "%%w = constant 0.5 : f32[2,2]\n%%b = constant 1 : f32[1,1,1,2]\n");
    for (int i = 0; i < LENGTH; i++)
        write_link(&text, link, i);
    npuc_buffer_printf(&text, "%%y = quantize %%v%d -> " GRID INTEGERS "output %%y\n", LENGTH);
    npuc_error err = {0};
    npuc_graph *graph = NULL;
    assert_ok(npuc_graph_parse("chain", npuc_buffer_bytes(&text), &graph, &err), &err);
    npuc_buffer_release(&text);
    return graph;
}

static void long_chains_take_linear_work(void **state)
{
    (void)state;
    for (size_t i = 0; i < NPUC_COUNT(chains); i++) {
        npuc_error err = {0};
        npuc_graph *original = make_chain(chains[i].link), *rewritten = NULL;
        assert_ok(npuc_graph_clone(original, &rewritten, &err), &err);
        assert_ok(run_passes(npuc_passes_standard(), rewritten, &err), &err);
        size_t nodes = 0;
        NPUC_EACH_NODE (node, rewritten)
            nodes++;
        if (nodes > chains[i].max_nodes || rewritten->id_limit > 8 * original->id_limit)
            fail_msg("%s: %zu nodes are left, of %u that were made", chains[i].name, nodes,
                     rewritten->id_limit);
        npuc_graph_destroy(rewritten);
        npuc_graph_destroy(original);
    }
}

static bool folds_broadcast(int64_t max_growth_bytes)
{
    const char *text = "%c = constant 1 : f32[1]\n%y = view %c {step = [0]} : f32[11]\noutput %y\n";
    npuc_error err = {0};
    npuc_graph *graph = NULL;
    bool changed = false;
    assert_ok(npuc_graph_parse("broadcast", (npuc_bytes){(const uint8_t *)text, strlen(text)}, &graph, &err),
              &err);
    assert_ok(npuc_pass_run(npuc_pass_find("fold-constants"), &max_growth_bytes, graph, &changed, &err),
              &err);
    npuc_graph_destroy(graph);
    return changed;
}

static void folding_stops_at_the_growth_limit(void **state)
{
    (void)state;
    assert_true(folds_broadcast(40));
    assert_false(folds_broadcast(39));
}

static void weights_are_not_copied(void **state)
{
    (void)state;
    const char *text = "%x = input : i8[1,512]\n%xd = dequantize %x " GRID " : f32[1,512]\n"
                       "%w = constant 3 : i8[1024]\n%wd = dequantize %w " GRID " : f32[1024]\n"
                       "%wr = reshape %wd : f32[512,2]\n%m = matmul %xd, %wr : f32[1,2]\n"
                       "%y = quantize %m -> " GRID " : i8[1,2]\noutput %y\n";
    npuc_error err = {0};
    npuc_graph *graph = NULL;
    assert_ok(npuc_graph_parse("dense", (npuc_bytes){(const uint8_t *)text, strlen(text)}, &graph, &err),
              &err);
    const void *weights = graph->first->next->next->data;
    assert_non_null(weights);
    assert_ok(run_passes(npuc_passes_standard(), graph, &err), &err);
    assert_ptr_equal(npuc_node_input(npuc_node_input(graph->last, 0), 1)->data, weights);
    npuc_graph_destroy(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_chains_take_linear_work),
        cmocka_unit_test(folding_stops_at_the_growth_limit),
        cmocka_unit_test(weights_are_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
