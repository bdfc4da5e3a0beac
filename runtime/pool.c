/* Each thread owns a contiguous range of the items, so that from one layer to the next it tends to meet the
 * data that its own cache holds. It takes pieces from the front of that range, and then from the back of the
 * others'. */
#define _GNU_SOURCE /* sched_getaffinity */
#include "runtime/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/checked.h"

enum {
    CACHE_LINE_BYTES = 64,
    PIECES_PER_RANGE = 8, /* No piece is a smaller part of its range, because each has a cost. */
    MIN_SPIN_NS = 4000,
    MAX_SPIN_NS = 250000,
};

/* A counter that threads wait on: first by spinning, and then asleep. */
typedef struct event {
    alignas(CACHE_LINE_BYTES) atomic_uint count;
    atomic_uint sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} event;

typedef struct worker {
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t range; /* what nobody has begun: end << 32 | begin */
    npuc_pool *pool;
    pthread_t thread;
    int64_t spin_ns;
} worker;

struct npuc_pool {
    event posted, finished;
    alignas(CACHE_LINE_BYTES) _Atomic uint32_t items_left;

    /* A thread may read these two only while it holds a piece, which keeps the job from ending. */
    alignas(CACHE_LINE_BYTES) npuc_pool_task *task;
    void *user;
    _Atomic uint32_t grain;
    atomic_uint range_count;
    atomic_bool stopping;
    unsigned thread_count;
    worker workers[];
};

static int64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool spin_for_change(const event *signal, unsigned seen, int64_t limit_ns)
{
    if (atomic_load(&signal->count) != seen)
        return true;
    for (int64_t deadline = now_ns() + limit_ns; now_ns() < deadline;) {
        for (int i = 0; i < 16; i++) {
            if (atomic_load(&signal->count) != seen)
                return true;
#if defined(__x86_64__)
            __builtin_ia32_pause();
#else
            __asm__ volatile("yield");
#endif
        }
    }
    return false;
}

/* When cores are oversubscribed, spinning only keeps the awaited thread from running. So a thread whose
 * spinning fails spins less the next time. */
static void wait_for_change(event *signal, unsigned seen, worker *self)
{
    if (spin_for_change(signal, seen, self->spin_ns)) {
        self->spin_ns = npuc_min(self->spin_ns * 2, MAX_SPIN_NS);
        return;
    }
    self->spin_ns = npuc_max(self->spin_ns / 4, MIN_SPIN_NS);
    pthread_mutex_lock(&signal->lock);
    atomic_fetch_add(&signal->sleepers, 1);
    while (atomic_load(&signal->count) == seen)
        pthread_cond_wait(&signal->changed, &signal->lock);
    atomic_fetch_sub(&signal->sleepers, 1);
    pthread_mutex_unlock(&signal->lock);
}

static void wake(event *signal, unsigned thread_count)
{
    if (atomic_load(&signal->sleepers) == 0)
        return;
    /* A sleeper holds the lock from its last look at the count until it sleeps. */
    pthread_mutex_lock(&signal->lock);
    pthread_mutex_unlock(&signal->lock);
    for (unsigned i = 0; i < thread_count; i++)
        pthread_cond_signal(&signal->changed);
}

static void announce(event *signal, unsigned thread_count)
{
    atomic_fetch_add(&signal->count, 1);
    wake(signal, thread_count);
}

typedef struct piece {
    uint32_t begin, end;
} piece;

static uint64_t pack(piece range)
{
    return (uint64_t)range.end << 32 | range.begin;
}

/* Takes half of what is left, so pieces start large and cheap, and end small enough to even out the finish.
 */
static bool take_piece(npuc_pool *pool, worker *owner, bool from_front, piece *out_piece)
{
    uint64_t packed = atomic_load(&owner->range);
    for (;;) {
        piece left = {(uint32_t)packed, (uint32_t)(packed >> 32)};
        uint32_t size = left.end - left.begin, half = size / 2;
        if (size == 0)
            return false;
        uint32_t taken = half >= atomic_load(&pool->grain) ? half : size;
        uint32_t cut = from_front ? left.begin + taken : left.end - taken;
        piece front = {left.begin, cut}, back = {cut, left.end};
        if (atomic_compare_exchange_weak(&owner->range, &packed, pack(from_front ? back : front))) {
            *out_piece = from_front ? front : back;
            return true;
        }
    }
}

static void work(npuc_pool *pool, unsigned thread)
{
    unsigned range_count = atomic_load(&pool->range_count);
    uint32_t done = 0;
    for (unsigned i = 0; i < range_count; i++) {
        unsigned owner = (thread + i) % range_count;
        for (piece next; take_piece(pool, &pool->workers[owner], owner == thread, &next);) {
            /* Sleepers are woken as a tree, which stops growing when the work runs out. */
            if (done == 0 && thread != 0 && range_count > 2)
                wake(&pool->posted, 2);
            pool->task(pool->user, thread, next.begin, next.end);
            done += next.end - next.begin;
        }
    }
    if (done > 0 && atomic_fetch_sub(&pool->items_left, done) == done)
        announce(&pool->finished, 1);
}

static void *worker_main(void *argument)
{
    worker *self = argument;
    npuc_pool *pool = self->pool;
    for (;;) {
        unsigned seen = atomic_load(&pool->posted.count);
        if (atomic_load(&pool->stopping))
            return NULL;
        work(pool, (unsigned)(self - pool->workers));
        wait_for_change(&pool->posted, seen, self);
    }
}

void npuc_pool_run(npuc_pool *pool, npuc_pool_task *task, void *user, uint32_t item_count, uint32_t min_items)
{
    min_items = min_items > 0 ? min_items : 1;
    uint64_t range_count = (uint64_t)npuc_min(pool->thread_count, item_count / min_items);
    if (range_count < 2) {
        if (item_count > 0)
            task(user, 0, 0, item_count);
        return;
    }
    unsigned seen = atomic_load(&pool->finished.count);
    pool->task = task;
    pool->user = user;
    atomic_store(&pool->grain, (uint32_t)npuc_max(min_items, item_count / (range_count * PIECES_PER_RANGE)));
    atomic_store(&pool->range_count, (unsigned)range_count);
    atomic_store(&pool->items_left, item_count);
    for (uint64_t i = 0; i < range_count; i++) {
        piece range = {(uint32_t)(item_count * i / range_count),
                       (uint32_t)(item_count * (i + 1) / range_count)};
        atomic_store(&pool->workers[i].range, pack(range));
    }
    announce(&pool->posted, range_count > 2 ? 2 : 1);
    work(pool, 0);
    wait_for_change(&pool->finished, seen, &pool->workers[0]);
}

unsigned npuc_pool_available_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
}

/* Counts each thread that starts in the pool's `thread_count`. */
static bool start_threads(npuc_pool *pool, unsigned thread_count)
{
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    for (; pool->thread_count < thread_count; pool->thread_count++) {
        worker *next = &pool->workers[pool->thread_count];
        if (pthread_create(&next->thread, NULL, worker_main, next) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return pool->thread_count == thread_count;
}

npuc_status npuc_pool_create(unsigned thread_count, npuc_pool **out_pool, npuc_error *err)
{
    size_t size = sizeof(npuc_pool) + thread_count * sizeof(worker);
    npuc_pool *pool = aligned_alloc(CACHE_LINE_BYTES, size);
    if (pool == NULL)
        return npuc_out_of_memory(err);
    const event fresh = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    memset(pool, 0, size);
    pool->posted = pool->finished = fresh;
    pool->thread_count = 1;
    for (unsigned i = 0; i < thread_count; i++)
        pool->workers[i] = (worker){.pool = pool, .spin_ns = MAX_SPIN_NS};

    if (!start_threads(pool, thread_count)) {
        npuc_error_set(err, NPUC_NO_MEMORY, "the system allows only %u of the %u threads", pool->thread_count,
                       thread_count);
        npuc_pool_destroy(pool);
        return npuc_error_hint(err, "ask for fewer threads");
    }
    *out_pool = pool;
    return NPUC_OK;
}

void npuc_pool_destroy(npuc_pool *pool)
{
    if (pool == NULL)
        return;
    atomic_store(&pool->stopping, true);
    announce(&pool->posted, pool->thread_count);
    for (unsigned i = 1; i < pool->thread_count; i++)
        pthread_join(pool->workers[i].thread, NULL);
    free(pool);
}
