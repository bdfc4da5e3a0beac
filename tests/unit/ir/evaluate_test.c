/* Running whole graphs, and folding constants. */
#include "ir/eval/evaluate.h"

#include <string.h>

#include "unit/check.h"
#include "unit/ir/example.h"

static const char diamond[] = "%x = input : f32[2] %c = constant [10,20] : f32[2]\n"
                              "%a = neg %x %unread = abs %a %b = mul %a, %a %y = sub %b, %a\n"
                              "output %y output %a output %x output %c";

static void outputs_may_be_any_value_and_inputs_unaligned(void **state)
{
    (void)state;
    npuc_graph *graph = example_parse(diamond);
    _Alignas(float) char bytes[1 + 2 * sizeof(float)];
    memcpy(bytes + 1, (const float[]){2, 3}, 2 * sizeof(float));
    float found[4][2];
    const float want[4][2] = {{6, 12}, {-2, -3}, {2, 3}, {10, 20}};
    void *const outputs[] = {found[0], found[1], found[2], found[3]};
    npuc_error err;
    assert_ok(npuc_evaluate_graph(graph, (const void *[]){bytes + 1}, outputs, NULL, &err), &err);
    assert_memory_equal(found, want, sizeof want);
    npuc_graph_destroy(graph);
}

static npuc_status overwrite_a(void *visits, const npuc_node *node, void *value, npuc_error *err)
{
    if (strcmp(node->name, "a") == 0)
        ((float *)value)[0] = 5;
    return --*(int *)visits < 0 ? npuc_fail(err, NPUC_GATE_MISSED, "stopped at %s", node->name) : NPUC_OK;
}

static void an_observer_can_change_values_and_stop_the_run(void **state)
{
    (void)state;
    npuc_graph *graph = example_parse(diamond);
    const void *const inputs[] = {(const float[]){2, 3}};
    float y[2];
    int visits = 4;
    npuc_observer observer = {overwrite_a, &visits};
    npuc_error err;
    assert_ok(npuc_evaluate_graph(graph, inputs, (void *[]){y, NULL, NULL, NULL}, &observer, &err), &err);
    assert_true(y[0] == 20 && y[1] == 12 && visits == 0);
    visits = 2;
    assert_int_equal(npuc_evaluate_graph(graph, inputs, NULL, &observer, &err), NPUC_GATE_MISSED);
    assert_string_equal(err.message, "stopped at b");
    npuc_graph_destroy(graph);
}

/* Gives each of three pretended threads a share, the last one first. */
static void share_backwards(void *shares, npuc_items_task *task, void *user, uint32_t item_count)
{
    for (unsigned thread = 3; thread-- > 0; ++*(int *)shares)
        task(user, thread, item_count * thread / 3, item_count * (thread + 1) / 3);
}

static npuc_status ignore(void *user, const npuc_node *node, void *value, npuc_error *err)
{
    (void)user, (void)node, (void)value, (void)err;
    return NPUC_OK;
}

static void workers_share_large_nodes_and_change_no_bit(void **state)
{
    (void)state;
    npuc_graph *graph =
        example_parse("%a = constant random(1) : f32[8,300] %b = constant random(2) : f32[300,99]"
                      "%small = neg %a %y = matmul %small, %b output %y");
    float alone[8 * 99], shared[8 * 99];
    int shares = 0;
    const npuc_observer observer = {ignore, NULL, &(npuc_workers){share_backwards, &shares, 3}};
    npuc_error err;
    assert_ok(npuc_evaluate_graph(graph, NULL, (void *[]){alone}, NULL, &err), &err);
    assert_ok(npuc_evaluate_graph(graph, NULL, (void *[]){shared}, &observer, &err), &err);
    assert_int_equal(shares, 3);
    assert_memory_equal(shared, alone, sizeof alone);
    npuc_graph_destroy(graph);
}

static void only_what_needs_no_input_is_folded(void **state)
{
    (void)state;
    npuc_graph *graph = example_parse("%x = input : i8[] %c = constant 3 : i8[] %n = neg %c %y = add %n, %x");
    npuc_node *x = graph->first, *c = x->next, *n = c->next, *y = n->next;
    npuc_error err;
    npuc_builder builder = {.graph = graph, .err = &err, .sources = n->sources};
    assert_null(npuc_build_evaluated(&builder, x));
    assert_null(npuc_build_evaluated(&builder, y));
    assert_ptr_equal(npuc_build_evaluated(&builder, c), c);
    assert_ptr_equal(graph->last, y);
    const npuc_node *folded = npuc_build_evaluated(&builder, n);
    assert_ok(builder.status, &err);
    assert_true(npuc_node_is_constant(folded) && *(const int8_t *)folded->data == -3 &&
                folded->sources.count == 0);
    npuc_graph_destroy(graph);
}

/* Recursion would overflow the stack here, and following every path would never end. */
static void a_long_chain_of_diamonds_folds(void **state)
{
    enum {
        LINKS = 50000
    };
    (void)state;
    npuc_error err;
    npuc_builder builder = {.graph = npuc_graph_create(), .err = &err};
    npuc_node *one = npuc_build_scalar(&builder, NPUC_I32, 0, 1), *x = one;
    for (int i = 0; i < LINKS; i++)
        x = npuc_build_binary(&builder, NPUC_BINARY_MAX, x,
                              npuc_build_binary(&builder, NPUC_BINARY_ADD, x, one));
    const npuc_node *folded = npuc_build_evaluated(&builder, x);
    assert_ok(builder.status, &err);
    assert_int_equal(*(const int32_t *)folded->data, LINKS + 1);
    npuc_graph_destroy(builder.graph);
}

static void absurd_constants_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"%c = constant 1 : f32[1] %v = view %c {step = [0]} : f32[268435457] %y = reduce_sum %v {axes = "
         "[0]}",
         "float32[268435457] would take 1073741828 bytes"},
        {"%c = constant 1 : f32[1] %v = view %c {step = [0]} : f32[268435456] "
         "%1 = neg %v %2 = neg %1 %3 = neg %2 %4 = neg %3",
         "5368709120 bytes in all"},
        {"%c = constant 1 : f32[1,1] %v = view %c {step = [0,0]} : f32[8192,8192] %y = matmul %v, %v",
         "operations to compute"},
        {"%c = constant 1 : f32[1,1,2] %y = conv_transpose %c, %c {stride = [2147483647], pad_before = "
         "[2147483647]}",
         "the window span"},
    };
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        npuc_error err;
        npuc_builder builder = {.graph = example_parse(cases[i][0]), .err = &err};
        assert_null(npuc_build_evaluated(&builder, builder.graph->last));
        assert_int_equal(builder.status, NPUC_UNSUPPORTED);
        assert_contains(err.message, cases[i][1]);
        npuc_graph_destroy(builder.graph);
    }
}

/* Passes use npuc_grid_quantize to stand in for the kernel, so the two must agree, at ties above all. */
static void the_quantize_kernel_agrees_with_the_grid(void **state)
{
    (void)state;
    npuc_graph *graph =
        example_parse("%x = constant 0 : f32[3,2000]\n"
                      "%y = quantize %x -> (i8 axis=0 scale=[0.1,0.3,0.007] zero=[0,-7,100]) : i8[3,2000]");
    const npuc_grid *grid = graph->last->grid;
    float *x = (float *)graph->first->data;
    for (int i = 0; i < 6000; i++)
        x[i] = (float)(i % 2000 - 1000) * 0.25f * grid->scales[i / 2000];
    const int8_t *y = example_evaluate(graph, "y");
    for (int i = 0; i < 6000; i++)
        assert_int_equal(y[i], npuc_grid_quantize(grid, i / 2000, x[i]));
    npuc_graph_destroy(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_may_be_any_value_and_inputs_unaligned),
        cmocka_unit_test(an_observer_can_change_values_and_stop_the_run),
        cmocka_unit_test(workers_share_large_nodes_and_change_no_bit),
        cmocka_unit_test(only_what_needs_no_input_is_folded),
        cmocka_unit_test(a_long_chain_of_diamonds_folds),
        cmocka_unit_test(absurd_constants_are_refused),
        cmocka_unit_test(the_quantize_kernel_agrees_with_the_grid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
