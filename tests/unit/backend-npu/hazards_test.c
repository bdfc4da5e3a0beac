/* The static checker shows that waits are enough; these show that they are not needlessly many. */
#include "backend-npu/hazards.h"
#include "unit/check.h"

static npuc_ethos_feature_map dense_map(int64_t base, int height, int width, int depth)
{
    return (npuc_ethos_feature_map){.region = 1,
                                    .element_bytes = 1,
                                    .height = height,
                                    .width = width,
                                    .depth = depth,
                                    .width0 = width,
                                    .height0 = height,
                                    .height1 = height,
                                    .base = {base},
                                    .stride_y = width * depth,
                                    .stride_x = depth,
                                    .stride_c = 16};
}

/* A pool over 8x8x64 bytes. */
static npuc_ethos_kernel pool(int64_t from, int64_t to, npuc_ethos_block block, int window_height)
{
    return (npuc_ethos_kernel){
        .code = NPUC_ETHOS_OP_POOL,
        .ifm = dense_map(from, 8, 8, 64),
        .ofm = dense_map(to, 8, 8, 64),
        .window = {window_height, 1, 1, 1, 1, 1, .pad_bottom = window_height - 1},
        .block = block,
    };
}

static void block_dependency_is_the_largest_safe_one(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int64_t reads_from;
        npuc_ethos_block block;
        int window_height, want;
    } cases[] = {
        {"unrelated", 0, {8, 8, 64}, 1, 3},
        {"one block", 4096, {8, 8, 64}, 1, 0},
        {"two blocks of rows", 4096, {4, 8, 64}, 1, 1},
        {"a window that reaches the second", 4096, {4, 8, 64}, 2, 0},
        {"four blocks of rows", 4096, {2, 8, 64}, 1, 3},
        {"a window that reaches the next", 4096, {2, 8, 64}, 2, 2},
        {"two blocks of channels", 4096, {8, 8, 32}, 1, 1},
        {"four blocks of channels", 4096, {8, 8, 16}, 1, 3},
    };
    const npuc_ethos_config *config = npuc_ethos_config_by_name("ethos-u55-128");
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        npuc_ethos_kernel first = pool(0, 4096, cases[i].block, 1);
        npuc_ethos_kernel second = pool(cases[i].reads_from, 8192, cases[i].block, cases[i].window_height);
        int got = npuc_npu_block_dependency(config, &second, &first);
        if (got != cases[i].want)
            fail_msg("%s: %d, not %d", cases[i].name, got, cases[i].want);
    }
}

static void a_transfer_conflicts_with_one_shared_byte(void **state)
{
    (void)state;
    static const struct {
        npuc_ethos_range destination;
        bool want;
    } cases[] = {
        {{1, 0, 4096}, false},  {{1, 0, 4097}, true},    {{1, 8192, 4096}, false},
        {{1, 16383, 16}, true}, {{1, 16384, 16}, false}, {{2, 4096, 16}, false},
    };
    const npuc_ethos_config *config = npuc_ethos_config_by_name("ethos-u55-128");
    npuc_ethos_kernel kernel = pool(4096, 12288, (npuc_ethos_block){8, 8, 64}, 1);
    for (size_t i = 0; i < NPUC_COUNT(cases); i++)
        assert_int_equal(
            npuc_npu_conflicts(config, &kernel, &(npuc_ethos_dma){.destination = cases[i].destination}),
            cases[i].want);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(block_dependency_is_the_largest_safe_one),
        cmocka_unit_test(a_transfer_conflicts_with_one_shared_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
