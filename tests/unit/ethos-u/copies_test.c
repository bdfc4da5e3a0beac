/* The simulator's record of staged constants, against a map that follows every byte. A wrong claim would give
 * wrong results, and a forgotten copy makes every run unpack its weights again. */
#include "ethos-u/simulator/copies.h"

#include "unit/check.h"

enum {
    REGION_BYTES = 256
};

static int draw(uint32_t *random, int count)
{
    *random = *random * 1664525 + 1013904223;
    return (int)((*random >> 8) % (uint32_t)count);
}

static void pieces_join_and_remnants_stay(void **state)
{
    (void)state;
    npuc_ethos_copies copies = {0};
    npuc_ethos_copies_note_dma(&copies, &(npuc_ethos_dma){{0, 1000, 64}, {2, 0, 64}});
    npuc_ethos_copies_note_dma(&copies, &(npuc_ethos_dma){{0, 1064, 64}, {2, 64, 64}});
    assert_int_equal(npuc_ethos_copies_origin(&copies, (npuc_ethos_range){2, 16, 112}), 1016);
    npuc_ethos_copies_note_dma(&copies, &(npuc_ethos_dma){{1, 0, 16}, {2, 32, 16}});
    assert_int_equal(npuc_ethos_copies_origin(&copies, (npuc_ethos_range){2, 0, 32}), 1000);
    assert_int_equal(npuc_ethos_copies_origin(&copies, (npuc_ethos_range){2, 0, 33}), -1);
    assert_int_equal(npuc_ethos_copies_origin(&copies, (npuc_ethos_range){2, 48, 80}), 1048);
}

static void each_byte_has_the_origin_that_it_was_given(void **state)
{
    (void)state;
    npuc_ethos_copies copies = {0};
    int64_t origins[REGION_BYTES];
    for (int at = 0; at < REGION_BYTES; at++)
        origins[at] = -1;
    uint32_t random = 5;
    for (int round = 0; round < 1000; round++) {
        int region = draw(&random, 4) == 0, size = 8 << draw(&random, 4);
        int to = 8 * draw(&random, (REGION_BYTES - size) / 8), from = to + 8 * draw(&random, 2);
        npuc_ethos_copies_note_dma(&copies, &(npuc_ethos_dma){{region, from, size}, {2, to, size}});
        for (int i = 0; i < size; i++)
            origins[to + i] = region == 0 ? from + i : -1;
        for (int at = 0; at < REGION_BYTES; at++)
            assert_int_equal(npuc_ethos_copies_origin(&copies, (npuc_ethos_range){2, at, 1}), origins[at]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_join_and_remnants_stay),
        cmocka_unit_test(each_byte_has_the_origin_that_it_was_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
