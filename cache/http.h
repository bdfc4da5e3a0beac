/* cache/http.h: one HTTP request at a time, bounded in time and size, over a connection that is kept.
 * No message holds the token, a URL, or anything that the server sent. Used by one thread. */
#ifndef NPUC_CACHE_HTTP_H
#define NPUC_CACHE_HTTP_H

#include "base/buffer.h"

/* A zeroed one is ready to use, and may be closed. */
typedef struct npuc_http {
    void *handle;
} npuc_http;

typedef enum npuc_http_method {
    NPUC_HTTP_GET,
    NPUC_HTTP_HEAD,
    NPUC_HTTP_PUT,
} npuc_http_method;

typedef struct npuc_http_request {
    npuc_http_method method;
    const char *url;
    const char *token;   /* or NULL. It goes to this URL's origin alone, whatever that redirects to. */
    const char *ca_file; /* or NULL for the system's */
    npuc_bytes body;
    size_t first_bytes;     /* asks for only so many, unless it is 0; the server may send more */
    double timeout_seconds; /* how long the server may be silent, or fall behind 1 MiB a second */
    uint64_t max_bytes;     /* of the answer's body */
} npuc_http_request;

typedef struct npuc_http_answer {
    long status;
    npuc_buffer body;
    bool is_too_large; /* and the body was cut */
} npuc_http_answer;

/* Succeeds if the server answered, with whatever status. GET and HEAD follow a few redirects, but none from
 * HTTPS to HTTP. Release the answer's body whether or not this succeeds. */
NPUC_MUST_USE npuc_status npuc_http_send(npuc_http *http, const npuc_http_request *request,
                                         npuc_http_answer *out_answer, npuc_error *err);
void npuc_http_close(npuc_http *http);

#endif
