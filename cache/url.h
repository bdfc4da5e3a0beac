/* cache/url.h: the parts of an HTTP address. A password or a query may be a secret, so no message quotes one.
 */
#ifndef NPUC_CACHE_URL_H
#define NPUC_CACHE_URL_H

#include "base/arena.h"

typedef struct npuc_url {
    const char *base;   /* all before the query, without a final slash */
    const char *query;  /* with its '?', or empty */
    const char *origin; /* the scheme, the host and the port */
    const char *shown;  /* the origin and the path, for messages and reports */
    bool is_encrypted, is_loopback;
} npuc_url;

/* The parts live in `arena`. Fails with NPUC_BAD_ARGUMENT unless this is an http or https address. */
NPUC_MUST_USE npuc_status npuc_url_parse(npuc_arena *arena, const char *text, npuc_url *out_url,
                                         npuc_error *err);

#endif
