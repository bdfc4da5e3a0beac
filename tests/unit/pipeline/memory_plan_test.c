#include "unit/check.h"

#include "base/random.h"
#include "pipeline/memory_plan.h"

enum {
    SLOT_COUNT = 40,
    PLAN_COUNT = 300
};

static uint64_t plan(npuc_slot *slots, size_t count)
{
    npuc_slot *items[SLOT_COUNT];
    for (size_t i = 0; i < count; i++)
        items[i] = &slots[i];
    npuc_arena arena = {0};
    npuc_error err;
    uint64_t bytes = 0;
    assert_ok(npuc_memory_plan(&arena, &(npuc_slot_list){items, count, count}, &bytes, &err), &err);
    npuc_arena_release(&arena);
    return bytes;
}

/* The NPU's scheduler has placed the first half. */
static void draw_slots(uint64_t seed, npuc_slot slots[SLOT_COUNT])
{
    for (uint32_t i = 0; i < SLOT_COUNT; i++) {
        slots[i] = i < SLOT_COUNT / 2 ? (npuc_slot){.offset = 528 * i, .npu_order = i + 1} : (npuc_slot){0};
        slots[i].size_bytes = (uint64_t)npuc_random_below(&seed, 500);
        slots[i].first_step = (uint32_t)npuc_random_below(&seed, 30);
        slots[i].last_step = slots[i].first_step + (uint32_t)npuc_random_below(&seed, 8);
    }
}

static bool collide(const npuc_slot *a, const npuc_slot *b)
{
    return a->size_bytes > 0 && b->size_bytes > 0 && a->first_step <= b->last_step &&
           b->first_step <= a->last_step && a->offset < b->offset + b->size_bytes &&
           b->offset < a->offset + a->size_bytes;
}

static void live_slots_never_share_bytes(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < PLAN_COUNT; seed++) {
        npuc_slot slots[SLOT_COUNT];
        draw_slots(seed, slots);
        uint64_t bytes = plan(slots, SLOT_COUNT);
        for (size_t i = 0; i < SLOT_COUNT; i++) {
            assert_true(slots[i].offset + slots[i].size_bytes <= bytes);
            assert_int_equal(slots[i].offset % (slots[i].npu_order != 0 ? 16 : 64), 0);
            for (size_t j = 0; j < i; j++)
                assert_false(collide(&slots[i], &slots[j]));
        }
    }
}

static void the_cpus_slots_do_not_move_the_npus(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < PLAN_COUNT; seed++) {
        npuc_slot before[SLOT_COUNT], after[SLOT_COUNT];
        draw_slots(seed, before);
        draw_slots(seed, after);
        plan(after, SLOT_COUNT);
        for (size_t i = 0; i < SLOT_COUNT / 2; i++)
            assert_int_equal(before[i].offset, after[i].offset);
    }
}

static void a_chain_needs_only_its_largest_pair(void **state)
{
    (void)state;
    static const uint64_t sizes[] = {192, 640, 320, 448, 16};
    npuc_slot slots[NPUC_COUNT(sizes)];
    for (uint32_t i = 0; i < NPUC_COUNT(sizes); i++)
        slots[i] = (npuc_slot){.size_bytes = sizes[i], .first_step = i, .last_step = i + 1};
    assert_int_equal(plan(slots, NPUC_COUNT(sizes)), 640 + 320);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_slots_never_share_bytes),
        cmocka_unit_test(the_cpus_slots_do_not_move_the_npus),
        cmocka_unit_test(a_chain_needs_only_its_largest_pair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
