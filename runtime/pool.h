/* runtime/pool.h: threads that share the work items of one job after another, with microseconds between jobs.
 *
 * The caller works too, and waits only for items that another thread has begun, so a thread that the system
 * does not schedule costs little. One thread at a time may use a pool. Its threads block all signals. */
#ifndef NPUC_RUNTIME_POOL_H
#define NPUC_RUNTIME_POOL_H

#include <stdint.h>

#include "base/status.h"

typedef struct npuc_pool npuc_pool;

/* Does the items from `begin` up to but not including `end`. `thread` is 0 for the caller. */
typedef void npuc_pool_task(void *user, unsigned thread, uint32_t begin, uint32_t end);

/* How many CPUs this thread may use; at least 1. */
unsigned npuc_pool_available_cpus(void);

/* `thread_count` includes the caller, and is at least 1. */
NPUC_MUST_USE npuc_status npuc_pool_create(unsigned thread_count, npuc_pool **out_pool, npuc_error *err);
/* Accepts NULL. */
void npuc_pool_destroy(npuc_pool *pool);

/* Returns when every item has been done, once. No call of `task` gets fewer than `min_items`, unless that is
 * all. */
void npuc_pool_run(npuc_pool *pool, npuc_pool_task *task, void *user, uint32_t item_count,
                   uint32_t min_items);

#endif
