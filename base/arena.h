/* base/arena.h: memory with one owner and one lifetime. Nothing in an arena is freed singly.
 * A zeroed arena is ready to use. Threads may not share one. */
#ifndef NPUC_BASE_ARENA_H
#define NPUC_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

typedef struct npuc_arena {
    struct npuc_arena_block *blocks;
    unsigned char *next;
    size_t left_bytes;
} npuc_arena;

/* Zeroed memory for `count` items, aligned to 16 bytes. NULL only on overflow or when memory runs out. */
void *npuc_arena_alloc(npuc_arena *arena, size_t count, size_t item_size);
#define NPUC_NEW(arena, type, count) ((type *)npuc_arena_alloc(arena, count, sizeof(type)))

/* These return NULL when memory runs out. A copy is followed by a zero byte. */
void *npuc_arena_copy(npuc_arena *arena, const void *data, size_t size);
char *npuc_arena_strdup(npuc_arena *arena, const char *text);
char *npuc_arena_printf(npuc_arena *arena, const char *format, ...) NPUC_PRINTF(2, 3);

/* Frees everything and leaves the arena ready to use again. */
void npuc_arena_release(npuc_arena *arena);

/* A growing array in an arena: `typedef NPUC_LIST(item) item_list;`. A zeroed list is empty.
 * NPUC_PUSH adds a zeroed item and yields its address, or NULL when memory runs out; earlier items may move.
 */
#define NPUC_LIST(type)                                               \
    struct {                                                          \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */ \
        size_t count, capacity;                                       \
    }
#define NPUC_PUSH(arena, list)                                                                          \
    (npuc_arena_reserve(arena, &(list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items) \
         ? &(list)->items[(list)->count++]                                                              \
         : NULL)

/* NPUC_PUSH's helper: makes room for a zeroed item after the first `count` of the array at `*items`. */
bool npuc_arena_reserve(npuc_arena *arena, void *items, size_t count, size_t *capacity, size_t item_size);

#endif
