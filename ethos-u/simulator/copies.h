/* ethos-u/simulator/copies.h: follows, without running a stream, which bytes of the writable regions are
 * copies of constants. Weights that DMA stages in SRAM can then be unpacked once instead of in every run. It
 * may forget a copy, but never claims one that could have been overwritten. A zeroed record is empty. */
#ifndef NPUC_ETHOS_SIMULATOR_COPIES_H
#define NPUC_ETHOS_SIMULATOR_COPIES_H

#include "ethos-u/decode.h"

enum {
    NPUC_ETHOS_TRACKED_COPIES = 256
};

typedef struct npuc_ethos_copies {
    struct npuc_ethos_copy {
        npuc_ethos_range place;
        int64_t origin;                 /* in region 0 */
    } items[NPUC_ETHOS_TRACKED_COPIES]; /* the oldest first */
    int count;
} npuc_ethos_copies;

void npuc_ethos_copies_note_dma(npuc_ethos_copies *copies, const npuc_ethos_dma *dma);
void npuc_ethos_copies_note_output(npuc_ethos_copies *copies, const npuc_ethos_feature_map *ofm);

/* Where in region 0 the bytes of `range` came from, or -1 if that is not known. */
int64_t npuc_ethos_copies_origin(const npuc_ethos_copies *copies, npuc_ethos_range range);

#endif
