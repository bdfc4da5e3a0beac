/* Footprints against the addresses of single elements, on random maps. */
#include "ethos-u/footprint.h"

#include <string.h>

#include "unit/check.h"

enum {
    REGION_BYTES = 1 << 16
};

static int draw(uint32_t *random, int low, int high)
{
    *random = *random * 1664525 + 1013904223;
    return low + (int)((*random >> 8) % (uint32_t)(high - low + 1));
}

static npuc_ethos_feature_map draw_map(uint32_t *random)
{
    npuc_ethos_feature_map map = {.layout = draw(random, 0, 1)};
    map.element_bytes = 1 << draw(random, 0, 2);
    int *sides[] = {&map.height, &map.width, &map.width0, &map.height0, &map.height1};
    for (size_t i = 0; i < NPUC_COUNT(sides); i++)
        *sides[i] = draw(random, 1, 6);
    map.depth = draw(random, 1, 50);
    for (int tile = 0; tile < 4; tile++)
        map.base[tile] = draw(random, 20000, 30000);
    int brick_bytes = NPUC_ETHOS_BRICK_DEPTH * map.element_bytes;
    map.stride_y = 8 * draw(random, -100, 100);
    map.stride_x = map.layout == NPUC_ETHOS_NHWC ? draw(random, -100, 100) : brick_bytes;
    map.stride_c = map.layout == NPUC_ETHOS_NHWC ? brick_bytes : 16 * draw(random, -20, 20);
    return map;
}

static npuc_ethos_interval draw_interval(uint32_t *random, int size)
{
    int begin = draw(random, 0, size - 1);
    return (npuc_ethos_interval){begin, draw(random, begin + 1, size)};
}

static void mark_elements(const npuc_ethos_feature_map *map, npuc_ethos_box box, uint64_t *set)
{
    for (int y = box.rows.begin; y < box.rows.end; y++)
        for (int x = box.columns.begin; x < box.columns.end; x++)
            for (int byte = box.channels.begin * map->element_bytes;
                 byte < box.channels.end * map->element_bytes; byte++) {
                int64_t at =
                    npuc_ethos_address(map, y, x, byte / map->element_bytes) + byte % map->element_bytes;
                set[at / 64] |= 1ull << at % 64;
            }
}

static void a_footprint_is_exactly_its_elements(void **state)
{
    (void)state;
    uint32_t random = 7;
    for (int round = 0; round < 3000; round++) {
        npuc_ethos_feature_map map = draw_map(&random);
        npuc_ethos_box box;
        box.rows = draw_interval(&random, map.height);
        box.columns = draw_interval(&random, map.width);
        box.channels = draw_interval(&random, map.depth);
        uint64_t want[REGION_BYTES / 64] = {0}, found[REGION_BYTES / 64] = {0};
        mark_elements(&map, box, want);

        npuc_ethos_footprint footprint, everything;
        npuc_ethos_footprint_of_box(&map, box, &footprint);
        npuc_ethos_set_assign(found, &footprint, true);
        assert_int_equal(memcmp(found, want, sizeof want), 0);
        assert_int_equal(npuc_ethos_set_find(found, &footprint, false), -1);

        npuc_ethos_footprint_of_range((npuc_ethos_range){.size = REGION_BYTES}, &everything);
        assert_int_equal(npuc_ethos_set_find(found, &everything, true), footprint.begin);
        npuc_ethos_set_assign(found, &footprint, false);
        assert_int_equal(npuc_ethos_set_find(found, &everything, true), -1);
    }
}

static void arithmetic_finds_the_same_overlaps_as_sets(void **state)
{
    (void)state;
    uint32_t random = 11;
    int rounds = 5000, overlapping = 0, interleaved = 0;
    for (int round = 0; round < rounds; round++) {
        npuc_ethos_feature_map first = draw_map(&random), second = round % 2 ? draw_map(&random) : first;
        for (int tile = 0; tile < 4; tile++)
            second.base[tile] = first.base[tile] + draw(&random, -1000, 1000);
        npuc_ethos_footprint a, b;
        npuc_ethos_footprint_of_map(&first, &a);
        npuc_ethos_footprint_of_map(&second, &b);
        uint64_t set[REGION_BYTES / 64] = {0};
        npuc_ethos_set_assign(set, &a, true);
        bool want = npuc_ethos_set_find(set, &b, true) >= 0;
        assert_int_equal(npuc_ethos_footprints_overlap(&a, &b), want);
        overlapping += want;
        interleaved += !want && a.begin < b.end && b.begin < a.end;
    }
    assert_true(overlapping > rounds / 10 && interleaved > rounds / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_footprint_is_exactly_its_elements),
                                       cmocka_unit_test(arithmetic_finds_the_same_overlaps_as_sets)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
