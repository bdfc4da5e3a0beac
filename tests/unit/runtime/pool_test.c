#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#include "runtime/pool.h"
#include "unit/check.h"

enum {
    MAX_ITEMS = 1000,
    MAX_THREADS = 17
};

/* Only the flags are atomic: the pool itself must order the writes to `visits`. */
typedef struct tally {
    uint32_t visits[MAX_ITEMS];
    uint32_t least_items;
    unsigned thread_count;
    atomic_bool is_busy[MAX_THREADS], broke_a_rule;
    atomic_uint arrivals;
} tally;

static void visit(void *user, unsigned thread, uint32_t begin, uint32_t end)
{
    tally *t = user;
    if (thread >= t->thread_count || begin >= end || end - begin < t->least_items ||
        atomic_exchange(&t->is_busy[thread], true)) {
        t->broke_a_rule = true;
        return;
    }
    for (uint32_t item = begin; item < end; item++)
        t->visits[item]++;
    t->is_busy[thread] = false;
}

static npuc_pool *create(unsigned thread_count)
{
    npuc_pool *pool;
    npuc_error err;
    assert_ok(npuc_pool_create(thread_count, &pool, &err), &err);
    return pool;
}

static void test_every_item_is_done_once(void **state)
{
    (void)state;
    static const unsigned thread_counts[] = {1, 2, 3, MAX_THREADS};
    static const uint32_t item_counts[] = {0, 1, 2, 3, 16, 17, 63, 64, MAX_ITEMS},
                          least[] = {0, 1, 2, 8, 9, 500, UINT32_MAX};
    for (size_t i = 0; i < NPUC_COUNT(thread_counts); i++) {
        npuc_pool *pool = create(thread_counts[i]);
        for (size_t job = 0; job < 10000; job++) {
            uint32_t items = item_counts[job % NPUC_COUNT(item_counts)],
                     min_items = least[job % NPUC_COUNT(least)];
            tally t = {.least_items = min_items < items ? min_items : items,
                       .thread_count = thread_counts[i]};
            npuc_pool_run(pool, visit, &t, items, min_items);
            for (uint32_t item = 0; item < MAX_ITEMS; item++)
                t.broke_a_rule = t.broke_a_rule || t.visits[item] != (item < items);
            assert_false(t.broke_a_rule);
        }
        npuc_pool_destroy(pool);
    }
}

static void count_items(void *user, unsigned thread, uint32_t begin, uint32_t end)
{
    (void)thread;
    *(_Atomic uint64_t *)user += end - begin;
}

static void test_the_largest_job(void **state)
{
    (void)state;
    npuc_pool *pool = create(3);
    _Atomic uint64_t done = 0;
    npuc_pool_run(pool, count_items, &done, UINT32_MAX, 1);
    assert_int_equal(done, UINT32_MAX);
    npuc_pool_destroy(pool);
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* Can end only if as many threads as there are items work at the same time. */
static void meet(void *user, unsigned thread, uint32_t begin, uint32_t end)
{
    (void)thread, (void)begin, (void)end;
    tally *t = user;
    t->arrivals++;
    for (int naps = 0; t->arrivals < t->thread_count && naps < 30000; naps++)
        nap();
    if (t->arrivals < t->thread_count)
        t->broke_a_rule = true;
}

static void test_sleeping_threads_all_wake(void **state)
{
    (void)state;
    static const unsigned thread_counts[] = {2, 3, MAX_THREADS};
    for (size_t i = 0; i < NPUC_COUNT(thread_counts); i++) {
        npuc_pool *pool = create(thread_counts[i]);
        for (int job = 0; job < 20; job++) {
            tally t = {.thread_count = thread_counts[i]};
            nap();
            npuc_pool_run(pool, meet, &t, t.thread_count, 1);
            assert_false(t.broke_a_rule);
        }
        npuc_pool_destroy(pool);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_item_is_done_once),
        cmocka_unit_test(test_the_largest_job),
        cmocka_unit_test(test_sleeping_threads_all_wake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
