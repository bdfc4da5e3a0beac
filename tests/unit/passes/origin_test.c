/* An origin that is handed through reshapes and transposes must still lead back to the original's order. */
#include "ir/eval/evaluate.h"
#include "unit/check.h"

enum {
    ELEMENTS = 120
};

typedef struct move {
    npuc_ints shape, perm;
} move;

static const struct {
    const char *name;
    move first, second;
    bool is_kept;
} cases[] = {
    {"one shape", {{3, {4, 5, 6}}, {3, {1, 2, 0}}}, {{3, {5, 6, 4}}, {3, {0, 2, 1}}}, true},
    {"axes merged", {{3, {4, 5, 6}}, {3, {1, 2, 0}}}, {{2, {30, 4}}, {2, {1, 0}}}, true},
    {"axes split", {{3, {4, 5, 6}}, {3, {2, 0, 1}}}, {{5, {2, 3, 2, 2, 5}}, {5, {3, 0, 4, 2, 1}}}, true},
    {"split and merged", {{3, {4, 5, 6}}, {3, {1, 2, 0}}}, {{4, {10, 1, 6, 2}}, {4, {2, 3, 1, 0}}}, true},
    {"no common pieces, but the first moves nothing",
     {{3, {1, 8, 15}}, {3, {1, 0, 2}}},
     {{2, {12, 10}}, {2, {1, 0}}},
     true},
    {"no common pieces, but the second moves nothing",
     {{2, {8, 15}}, {2, {1, 0}}},
     {{3, {12, 1, 10}}, {3, {0, 2, 1}}},
     true},
    {"no common pieces", {{2, {8, 15}}, {2, {1, 0}}}, {{2, {12, 10}}, {2, {1, 0}}}, false},
};

static npuc_node *apply(npuc_builder *builder, npuc_node *x, const move *step)
{
    npuc_node *moved =
        npuc_build_transpose(builder, npuc_build_reshape(builder, x, &step->shape), &step->perm);
    npuc_builder_inherit_transposed(builder, moved, x, &step->shape, &step->perm);
    return moved;
}

static void origins_follow_two_transposes(void **state)
{
    (void)state;
    _Alignas(16) int16_t original[ELEMENTS], moved[ELEMENTS], restored[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        original[i] = (int16_t)i;
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        npuc_error err = {0};
        npuc_builder builder = {.graph = npuc_graph_create(), .err = &err};
        npuc_node *x = npuc_build_input(&builder, "x", &(npuc_type){NPUC_I16, 1, {ELEMENTS}});
        x->origins = &(npuc_origin){x, {1, {ELEMENTS}}, {1, {0}}, NULL};
        npuc_node *y = apply(&builder, apply(&builder, x, &cases[i].first), &cases[i].second);
        npuc_build_output(&builder, "y", y);
        assert_ok(builder.status, &err);
        assert_ok(
            npuc_evaluate_graph(builder.graph, (const void *[]){original}, (void *[]){moved}, NULL, &err),
            &err);

        if ((y->origins != NULL) != cases[i].is_kept)
            fail_msg("%s: the origin is %s", cases[i].name, cases[i].is_kept ? "lost" : "kept");
        if (y->origins != NULL) {
            npuc_origin_restore(y->origins, moved, restored);
            assert_memory_equal(restored, original, sizeof original);
        }
        npuc_graph_destroy(builder.graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(origins_follow_two_transposes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
