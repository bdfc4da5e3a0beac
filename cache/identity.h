/* cache/identity.h: everything that an artifact depends on, as named facts.
 *
 * An artifact's report holds its own identity, and a cached artifact is used only if every fact is equal.
 * Facts are contents: never a path, a time, or the machine that compiled. */
#ifndef NPUC_CACHE_IDENTITY_H
#define NPUC_CACHE_IDENTITY_H

#include "base/arena.h"
#include "formats/json.h"
#include "formats/sha256.h"

typedef enum npuc_fact {
    NPUC_FACT_WEIGHTS,
    NPUC_FACT_GRAPH,
    NPUC_FACT_TARGET,
    NPUC_FACT_TARGET_DESCRIPTION,
    NPUC_FACT_GRAMMAR,
    NPUC_FACT_PASSES,
    NPUC_FACT_THRESHOLD,
    NPUC_FACT_MAX_PARTITIONS,
    NPUC_FACT_ON_CPU,
    NPUC_FACT_BLOCKLIST,
    NPUC_FACT_SUBGRAPH_FILTER,
    NPUC_FACT_SRAM,
    NPUC_FACT_OPTIMIZE,
    NPUC_FACT_SAFE_SCHEDULE,
    NPUC_FACT_IO_LAYOUT,
    NPUC_FACT_IO_TYPE,
    NPUC_FACT_REVISION,
    NPUC_FACT_SHAPES,
    NPUC_FACT_CPU,
    NPUC_FACT_COUNT
} npuc_fact;

/* Each fact is a UTF-8 text. */
typedef struct npuc_identity {
    const char *facts[NPUC_FACT_COUNT];
} npuc_identity;

void npuc_identity_write(const npuc_identity *identity, npuc_json_place report);

/* Borrows from the report. A fact that it lacks is empty, and so equal to none of today's. */
npuc_identity npuc_identity_read(const cJSON *report);

/* The default cache key, which all variants of one compile share; and the name of this variant's files,
 * without their extension. NULL when memory runs out. */
const char *npuc_identity_key(npuc_arena *arena, const npuc_identity *identity);
const char *npuc_identity_variant(npuc_arena *arena, const npuc_identity *identity);

/* Of every fact. It is the variant's key in a remote cache. */
npuc_digest npuc_identity_digest(const npuc_identity *identity);

/* Whether a file's name is a variant's name followed by `extension`. Other files are the user's. */
bool npuc_is_variant_file(const char *name, const char *extension);

/* Returns how many facts differ, and appends to `changes`, unless that is NULL, what a person would say
 * changed. */
int npuc_identity_compare(const npuc_identity *before, const npuc_identity *now, npuc_buffer *changes);

#endif
