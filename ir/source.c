#include "ir/source.h"

#include <string.h>

bool npuc_source_is_named(const npuc_source_node *source, const char *text)
{
    for (; source != NULL; source = source->merged)
        if (strcmp(source->name, text) == 0 || strcmp(source->op, text) == 0)
            return true;
    return false;
}

bool npuc_source_is(const npuc_source_node *source, const char *forms)
{
    size_t length = strlen(source->form);
    for (const char *at = forms; (at = strstr(at, source->form)) != NULL; at++)
        if ((at == forms || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

bool npuc_sources_single(npuc_arena *arena, uint32_t index, npuc_sources *out_sources)
{
    const uint32_t *indices = npuc_arena_copy(arena, &index, sizeof index);
    if (indices != NULL)
        *out_sources = (npuc_sources){indices, 1};
    return indices != NULL;
}

bool npuc_sources_merge(npuc_arena *arena, npuc_sources *into, npuc_sources more)
{
    if (into->count == 0)
        *into = more;
    if (more.count == 0 || more.indices == into->indices)
        return true;
    uint32_t *merged = NPUC_NEW(arena, uint32_t, into->count + more.count);
    if (merged == NULL)
        return false;
    size_t count = 0;
    for (size_t i = 0, j = 0; i < into->count || j < more.count;) {
        uint32_t a = i < into->count ? into->indices[i] : NPUC_NO_SOURCE;
        uint32_t b = j < more.count ? more.indices[j] : NPUC_NO_SOURCE;
        merged[count++] = a < b ? a : b;
        i += a <= b;
        j += b <= a;
    }
    *into = (npuc_sources){merged, count};
    return true;
}
