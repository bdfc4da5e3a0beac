#include "base/name_table.h"

#include <stdint.h>
#include <string.h>

#include "base/bytes.h"

typedef struct npuc_name_entry {
    const char *name;
    uint64_t hash;
    void *value;
} entry;

/* Eight bytes at a time, because exporters write names of hundreds of characters. */
static uint64_t hash_name(const char *name)
{
    size_t left = strlen(name);
    uint64_t hash = left;
    for (; left >= 8; left -= 8, name += 8)
        hash = (hash ^ hash >> 29 ^ npuc_load_u64(name)) * 0x9E3779B97F4A7C15u;
    for (; left > 0; left--, name++)
        hash = (hash ^ hash >> 29 ^ (unsigned char)*name) * 0x9E3779B97F4A7C15u;
    hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15u;
    return hash >> 32;
}

/* The name's entry, or the free one where it belongs. The table is never full. */
static entry *probe(const npuc_name_table *table, const char *name, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        entry *slot = &table->entries[i & (table->capacity - 1)];
        if (slot->name == NULL || (slot->hash == hash && strcmp(slot->name, name) == 0))
            return slot;
    }
}

static bool grow(npuc_arena *arena, npuc_name_table *table)
{
    npuc_name_table larger = {.count = table->count, .capacity = table->capacity ? 4 * table->capacity : 16};
    larger.entries = NPUC_NEW(arena, entry, larger.capacity);
    if (larger.entries == NULL)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].name != NULL)
            *probe(&larger, table->entries[i].name, table->entries[i].hash) = table->entries[i];
    *table = larger;
    return true;
}

void *npuc_name_table_find(const npuc_name_table *table, const char *name)
{
    return table->count == 0 ? NULL : probe(table, name, hash_name(name))->value;
}

bool npuc_name_table_put(npuc_arena *arena, npuc_name_table *table, const char *name, void *value)
{
    if (table->count >= table->capacity / 2 && !grow(arena, table))
        return false;
    uint64_t hash = hash_name(name);
    entry *slot = probe(table, name, hash);
    table->count += slot->name == NULL;
    *slot = (entry){name, hash, value};
    return true;
}
