#include "ir/source.h"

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
