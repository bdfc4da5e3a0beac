#include "ethos-u/simulator/copies.h"

#include <string.h>

static void forget(npuc_ethos_copies *copies, int region, int64_t begin, int64_t end)
{
    int kept = 0;
    for (int i = 0; i < copies->count; i++) {
        const npuc_ethos_range *place = &copies->items[i].place;
        if (place->region != region || place->offset >= end || place->offset + place->size <= begin)
            copies->items[kept++] = copies->items[i];
    }
    copies->count = kept;
}

void npuc_ethos_copies_note_dma(npuc_ethos_copies *copies, const npuc_ethos_dma *dma)
{
    const npuc_ethos_range *to = &dma->destination;
    int64_t origin = npuc_ethos_copies_origin(copies, dma->source);
    forget(copies, to->region, to->offset, to->offset + to->size);
    if (origin < 0)
        return;
    if (copies->count == NPUC_ETHOS_TRACKED_COPIES) {
        copies->count--;
        memmove(copies->items, copies->items + 1, copies->count * sizeof *copies->items);
    }
    copies->items[copies->count++] = (struct npuc_ethos_copy){*to, origin};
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
