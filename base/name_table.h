/* base/name_table.h: a hash table from names to pointers. It lives in an arena and borrows its names.
 * A zeroed table is empty. */
#ifndef NPUC_BASE_NAME_TABLE_H
#define NPUC_BASE_NAME_TABLE_H

#include "base/arena.h"

typedef struct npuc_name_table {
    struct npuc_name_entry *entries;
    size_t count, capacity;
} npuc_name_table;

/* NULL if the name is absent. */
void *npuc_name_table_find(const npuc_name_table *table, const char *name);

/* Adds or replaces an entry. False when memory runs out. */
bool npuc_name_table_put(npuc_arena *arena, npuc_name_table *table, const char *name, void *value);

#endif
