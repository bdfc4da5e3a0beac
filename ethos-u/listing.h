/* ethos-u/listing.h: a command stream as text for people, one entry for each operation. The wording is not
 * a stable format. Safe on any bytes. */
#ifndef NPUC_ETHOS_LISTING_H
#define NPUC_ETHOS_LISTING_H

#include "ethos-u/cycles.h"

/* Appends the listing to `out`, with estimated cycles unless `timing` is NULL. If the stream cannot be
 * decoded, it fails, and `out` keeps the entries before the fault. */
NPUC_MUST_USE npuc_status npuc_ethos_listing_write(const npuc_ethos_stream *stream,
                                                   const npuc_ethos_timing *timing, npuc_buffer *out,
                                                   npuc_error *err);

#endif
