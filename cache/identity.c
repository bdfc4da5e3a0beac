#include "cache/identity.h"

#include <string.h>

#include "base/text.h"

enum {
    KEY_DIGITS = 32,
    VARIANT_DIGITS = 12,
    MAX_NAME_LENGTH = 48
};

static const struct {
    const char *key;
    const char *change;
    bool show_values;
} facts[NPUC_FACT_COUNT] = {
    [NPUC_FACT_WEIGHTS] = {"weights", "weights changed"},
    [NPUC_FACT_GRAPH] = {"graph", "model graph changed"},
    [NPUC_FACT_TARGET] = {"target", "target changed", true},
    [NPUC_FACT_TARGET_DESCRIPTION] = {"target_description", "target description changed"},
    [NPUC_FACT_GRAMMAR] = {"grammar", "config changed: its grammar", true},
    [NPUC_FACT_PASSES] = {"passes", "config changed: its passes"},
    [NPUC_FACT_THRESHOLD] = {"threshold_gops_percent", "config changed: threshold_gops_percent", true},
    [NPUC_FACT_MAX_PARTITIONS] = {"max_num_partitions", "config changed: max_num_partitions", true},
    [NPUC_FACT_ON_CPU] = {"on_cpu", "settings changed: on-cpu", true},
    [NPUC_FACT_BLOCKLIST] = {"ops_blocklist", "config changed: ops-blocklist", true},
    [NPUC_FACT_SUBGRAPH_FILTER] = {"subgraph_filter", "config changed: its subgraph lists or limits"},
    [NPUC_FACT_SRAM] = {"sram", "settings changed: sram", true},
    [NPUC_FACT_OPTIMIZE] = {"optimize", "settings changed: optimize", true},
    [NPUC_FACT_SAFE_SCHEDULE] = {"safe_schedule", "settings changed: safe-schedule", true},
    [NPUC_FACT_IO_LAYOUT] = {"io_layout", "settings changed: io-layout", true},
    [NPUC_FACT_IO_TYPE] = {"io_type", "settings changed: io-type", true},
    [NPUC_FACT_REVISION] = {"revision", "npuc's revision changed"},
    [NPUC_FACT_SHAPES] = {"shapes", "input shapes changed", true},
    [NPUC_FACT_CPU] = {"cpu", "CPU level changed", true},
};

void npuc_identity_write(const npuc_identity *identity, npuc_json_place report)
{
    npuc_json_place object = npuc_json_add_object(report, "identity");
    for (int i = 0; i < NPUC_FACT_COUNT; i++)
        npuc_json_add_text(object, facts[i].key, identity->facts[i]);
}

npuc_identity npuc_identity_read(const cJSON *report)
{
    npuc_identity identity;
    for (int i = 0; i < NPUC_FACT_COUNT; i++)
        identity.facts[i] = npuc_json_text(npuc_json_at(report, "identity"), facts[i].key);
    return identity;
}

static npuc_bytes fact_bytes(const npuc_identity *identity, int fact)
{
    return (npuc_bytes){(const uint8_t *)identity->facts[fact], strlen(identity->facts[fact])};
}

static npuc_digest digest_facts_before(const npuc_identity *identity, int end)
{
    npuc_bytes parts[NPUC_FACT_COUNT];
    for (int i = 0; i < end; i++)
        parts[i] = fact_bytes(identity, i);
    return npuc_sha256_parts(parts, (size_t)end);
}

npuc_digest npuc_identity_digest(const npuc_identity *identity)
{
    return digest_facts_before(identity, NPUC_FACT_COUNT);
}

const char *npuc_identity_key(npuc_arena *arena, const npuc_identity *identity)
{
    return npuc_arena_copy(arena, digest_facts_before(identity, NPUC_FACT_SHAPES).hex, KEY_DIGITS);
}

const char *npuc_identity_variant(npuc_arena *arena, const npuc_identity *identity)
{
    /* A user's target can have any name, so the file gets a harmless form of it, and the hash tells them
     * apart. */
    char target[MAX_NAME_LENGTH + 1];
    npuc_copy_plain(target, sizeof target, identity->facts[NPUC_FACT_TARGET], "-");
    const npuc_bytes parts[] = {fact_bytes(identity, NPUC_FACT_TARGET),
                                fact_bytes(identity, NPUC_FACT_SHAPES)};
    return npuc_arena_printf(arena, "%s.%s.%.*s", target, identity->facts[NPUC_FACT_CPU], VARIANT_DIGITS,
                             npuc_sha256_parts(parts, NPUC_COUNT(parts)).hex);
}

bool npuc_is_variant_file(const char *name, const char *extension)
{
    const char *cpu = strchr(name, '.'), *digits = cpu == NULL ? NULL : strchr(cpu + 1, '.');
    return digits != NULL && strspn(digits + 1, "0123456789abcdef") == VARIANT_DIGITS &&
           strcmp(digits + 1 + VARIANT_DIGITS, extension) == 0;
}

static bool differs(const npuc_identity *before, const npuc_identity *now, int fact)
{
    return strcmp(before->facts[fact], now->facts[fact]) != 0;
}

/* Another target brings its own description, SRAM and CPU, and saying so would hide the point. */
static bool follows_from_target(const npuc_identity *before, const npuc_identity *now, int fact)
{
    return (fact == NPUC_FACT_TARGET_DESCRIPTION || fact == NPUC_FACT_SRAM || fact == NPUC_FACT_CPU) &&
           differs(before, now, NPUC_FACT_TARGET);
}

int npuc_identity_compare(const npuc_identity *before, const npuc_identity *now, npuc_buffer *changes)
{
    int count = 0;
    for (int i = 0; i < NPUC_FACT_COUNT; i++) {
        if (!differs(before, now, i) || follows_from_target(before, now, i))
            continue;
        if (changes != NULL)
            npuc_buffer_printf(changes, "%s%s", count > 0 ? "; " : "", facts[i].change);
        if (changes != NULL && facts[i].show_values)
            npuc_buffer_printf(changes, " from %s to %s", before->facts[i], now->facts[i]);
        count++;
    }
    return count;
}
