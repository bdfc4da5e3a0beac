#include "ethos-u/simulator/copies.h"

#include <string.h>

typedef struct npuc_ethos_copy copy;

static int64_t end_of(const copy *it)
{
    return it->place.offset + it->place.size;
}

static copy part_of(copy whole, int64_t begin, int64_t end)
{
    return (copy){{whole.place.region, begin, end - begin}, whole.origin + (begin - whole.place.offset)};
}

static void remove_at(npuc_ethos_copies *copies, int index)
{
    copies->count--;
    memmove(copies->items + index, copies->items + index + 1,
            (copies->count - index) * sizeof *copies->items);
}

static void append(npuc_ethos_copies *copies, copy added)
{
    if (copies->count == NPUC_ETHOS_TRACKED_COPIES)
        remove_at(copies, 0);
    copies->items[copies->count++] = added;
}

/* Copies never overlap, so at most one reaches past each end of the range. Those parts are kept. */
static void forget(npuc_ethos_copies *copies, int region, int64_t begin, int64_t end)
{
    copy before = {0}, after = {0};
    for (int i = copies->count; i-- > 0;) {
        copy it = copies->items[i];
        if (it.place.region != region || it.place.offset >= end || end_of(&it) <= begin)
            continue;
        if (it.place.offset < begin)
            before = part_of(it, it.place.offset, begin);
        if (end_of(&it) > end)
            after = part_of(it, end, end_of(&it));
        remove_at(copies, i);
    }
    if (before.place.size > 0)
        append(copies, before);
    if (after.place.size > 0)
        append(copies, after);
}

void npuc_ethos_copies_note_dma(npuc_ethos_copies *copies, const npuc_ethos_dma *dma)
{
    copy added = {dma->destination, npuc_ethos_copies_origin(copies, dma->source)};
    forget(copies, added.place.region, added.place.offset, end_of(&added));
    if (added.origin < 0)
        return;
    /* Weights may arrive in pieces, which then count as one copy. */
    for (int i = copies->count; i-- > 0;) {
        copy it = copies->items[i];
        if (it.place.region == added.place.region && end_of(&it) == added.place.offset &&
            it.origin + it.place.size == added.origin) {
            added = part_of(it, it.place.offset, end_of(&added));
            remove_at(copies, i);
            break;
        }
    }
    append(copies, added);
}

void npuc_ethos_copies_note_output(npuc_ethos_copies *copies, const npuc_ethos_feature_map *ofm)
{
    npuc_ethos_tile tiles[4];
    int count = npuc_ethos_tiles(ofm, tiles);
    for (int i = 0; i < count; i++)
        forget(copies, ofm->region, tiles[i].begin, tiles[i].end);
}

int64_t npuc_ethos_copies_origin(const npuc_ethos_copies *copies, npuc_ethos_range range)
{
    if (range.region == 0)
        return range.offset;
    for (int i = 0; i < copies->count; i++) {
        const npuc_ethos_range *place = &copies->items[i].place;
        if (place->region == range.region && place->offset <= range.offset &&
            range.offset + range.size <= place->offset + place->size)
            return copies->items[i].origin + (range.offset - place->offset);
    }
    return -1;
}
