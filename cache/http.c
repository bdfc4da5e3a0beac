#include "cache/http.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "cache/curl.h"
#include "cache/url.h"

enum {
    MAX_REDIRECTS = 3,
    LEAST_BYTES_A_SECOND = 1 << 20,
};

typedef struct transfer {
    const npuc_curl *curl;
    void *handle;
    npuc_arena arena;
    npuc_http_request request; /* with the URL and the token of this hop */
    npuc_url url;
    npuc_http_answer *answer;
    int64_t moved_bytes;
    double deadline_ms;
} transfer;

static size_t receive(char *data, size_t item_size, size_t count, void *user)
{
    transfer *t = user;
    size_t size = item_size * count;
    t->answer->is_too_large = size > t->request.max_bytes - t->answer->body.size;
    if (t->answer->is_too_large)
        return 0;
    npuc_buffer_append(&t->answer->body, data, size);
    return t->answer->body.failed ? 0 : size;
}

/* Moving bytes earns time, up to the timeout. So a large entry has as long as it needs, and a trickle does
 * not.
 */
static int watch(void *user, int64_t to_receive, int64_t received, int64_t to_send, int64_t sent)
{
    (void)to_receive, (void)to_send;
    transfer *t = user;
    double now_ms = npuc_clock_ms();
    double earned_ms = fmax((double)(received + sent - t->moved_bytes), 0) * 1e3 / LEAST_BYTES_A_SECOND;
    t->deadline_ms = fmin(t->deadline_ms + earned_ms, now_ms + t->request.timeout_seconds * 1e3);
    t->moved_bytes = received + sent;
    return now_ms > t->deadline_ms;
}

static bool add_header(const transfer *t, void **headers, const char *header)
{
    void *longer = header != NULL ? t->curl->slist_append(*headers, header) : NULL;
    if (longer != NULL)
        *headers = longer;
    return longer != NULL;
}

static bool list_headers(transfer *t, void **headers)
{
    const npuc_http_request *request = &t->request;
    if (request->method == NPUC_HTTP_PUT && !add_header(t, headers, "Content-Type: application/octet-stream"))
        return false;
    if (request->first_bytes > 0 &&
        !add_header(t, headers, npuc_arena_printf(&t->arena, "Range: bytes=0-%zu", request->first_bytes - 1)))
        return false;
    return request->token == NULL ||
           add_header(t, headers, npuc_arena_printf(&t->arena, "Authorization: Bearer %s", request->token));
}

static bool configure(transfer *t, void *headers)
{
    const npuc_http_request *request = &t->request;
    int (*set)(void *, int, ...) = t->curl->easy_setopt;
    void *handle = t->handle;
    t->curl->easy_reset(handle);
    /* Without it a stuck name lookup outlasts the timeout. A libcurl before 7.87 does not know it. */
    set(handle, NPUC_CURLOPT_QUICK_EXIT, 1L);
    int failed = set(handle, NPUC_CURLOPT_URL, request->url) | set(handle, NPUC_CURLOPT_HTTPHEADER, headers) |
                 set(handle, NPUC_CURLOPT_USERAGENT, "npuc") | set(handle, NPUC_CURLOPT_NOSIGNAL, 1L) |
                 set(handle, NPUC_CURLOPT_CONNECTTIMEOUT_MS, lround(ceil(request->timeout_seconds * 1e3))) |
                 set(handle, NPUC_CURLOPT_WRITEFUNCTION, receive) | set(handle, NPUC_CURLOPT_WRITEDATA, t) |
                 set(handle, NPUC_CURLOPT_XFERINFOFUNCTION, watch) |
                 set(handle, NPUC_CURLOPT_XFERINFODATA, t) | set(handle, NPUC_CURLOPT_NOPROGRESS, 0L);
    if (request->ca_file != NULL)
        failed |= set(handle, NPUC_CURLOPT_CAINFO, request->ca_file);
    /* A proxy's loopback is not ours, and it would see the token. */
    if (t->url.is_loopback)
        failed |= set(handle, NPUC_CURLOPT_NOPROXY, "*");
    if (request->method == NPUC_HTTP_HEAD)
        failed |= set(handle, NPUC_CURLOPT_NOBODY, 1L);
    if (request->method == NPUC_HTTP_PUT)
        failed |= set(handle, NPUC_CURLOPT_CUSTOMREQUEST, "PUT") |
                  set(handle, NPUC_CURLOPT_POSTFIELDSIZE_LARGE, (int64_t)request->body.size) |
                  set(handle, NPUC_CURLOPT_POSTFIELDS, request->body.data);
    return failed == 0;
}

/* Some TLS libraries write to a closed socket, and the signal for that would end the application. */
static int perform_without_sigpipe(const transfer *t)
{
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    int code = t->curl->easy_perform(t->handle);
    if (!sigismember(&before, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

static npuc_status explain(const transfer *t, int code, npuc_error *err)
{
    switch (code) {
    case NPUC_CURLE_OPERATION_TIMEDOUT:
    case NPUC_CURLE_ABORTED_BY_CALLBACK:
        return npuc_fail(err, NPUC_IO_ERROR, "timed out (--remote-timeout is %g s)",
                         t->request.timeout_seconds);
    case NPUC_CURLE_PEER_FAILED_VERIFICATION:
        return npuc_fail(err, NPUC_IO_ERROR,
                         "its certificate is not trusted, or is for another name (see --remote-ca-file)");
    case NPUC_CURLE_SSL_CACERT_BADFILE:
        return npuc_fail(err, NPUC_IO_ERROR, "cannot read certificates from %s",
                         t->request.ca_file != NULL ? t->request.ca_file : "the system's CA file");
    default:
        return npuc_fail(err, NPUC_IO_ERROR, "%s", t->curl->easy_strerror(code));
    }
}

static npuc_status exchange(transfer *t, npuc_error *err)
{
    npuc_http_answer *answer = t->answer;
    answer->body.size = 0;
    t->moved_bytes = 0;
    t->deadline_ms = npuc_clock_ms() + t->request.timeout_seconds * 1e3;
    void *headers = NULL;
    bool is_ready = list_headers(t, &headers) && configure(t, headers);
    int code = is_ready ? perform_without_sigpipe(t) : NPUC_CURLE_OK;
    t->curl->slist_free_all(headers);
    if (!is_ready)
        return npuc_fail(err, NPUC_IO_ERROR, "this libcurl cannot make the request");
    NPUC_TRY(npuc_buffer_status(&answer->body, err));
    t->curl->easy_getinfo(t->handle, NPUC_CURLINFO_RESPONSE_CODE, &answer->status);
    return code == NPUC_CURLE_OK || answer->is_too_large ? NPUC_OK : explain(t, code, err);
}

/* Not left to libcurl, which before 7.83 sent the token on to another port or scheme. */
static npuc_status follow(transfer *t, const char *location, npuc_error *err)
{
    npuc_url next;
    if (npuc_url_parse(&t->arena, location, &next, err) != NPUC_OK)
        return npuc_fail(err, NPUC_IO_ERROR, "redirects to something that is no HTTP address");
    if (t->url.is_encrypted && !next.is_encrypted)
        return npuc_fail(err, NPUC_IO_ERROR, "redirects from HTTPS to plain HTTP, which is not followed");
    if (strcmp(next.origin, t->url.origin) != 0)
        t->request.token = NULL;
    t->url = next;
    t->request.url = npuc_arena_strdup(&t->arena, location);
    return t->request.url != NULL ? NPUC_OK : npuc_out_of_memory(err);
}

static npuc_status send_and_follow(transfer *t, npuc_error *err)
{
    NPUC_TRY(npuc_url_parse(&t->arena, t->request.url, &t->url, err));
    for (int hop = 0; hop <= MAX_REDIRECTS; hop++) {
        NPUC_TRY(exchange(t, err));
        const char *location = NULL;
        t->curl->easy_getinfo(t->handle, NPUC_CURLINFO_REDIRECT_URL, &location);
        if (location == NULL || t->answer->status / 100 != 3 || t->request.method == NPUC_HTTP_PUT)
            return NPUC_OK;
        NPUC_TRY(follow(t, location, err));
    }
    return npuc_fail(err, NPUC_IO_ERROR, "redirects more than %d times", MAX_REDIRECTS);
}

npuc_status npuc_http_send(npuc_http *http, const npuc_http_request *request, npuc_http_answer *out_answer,
                           npuc_error *err)
{
    *out_answer = (npuc_http_answer){0};
    const npuc_curl *curl = npuc_curl_load();
    if (curl == NULL)
        return npuc_fail(err, NPUC_IO_ERROR, "libcurl.so.4 cannot be loaded (on Debian, install libcurl4)");
    if (http->handle == NULL)
        http->handle = curl->easy_init();
    if (http->handle == NULL)
        return npuc_out_of_memory(err);
    transfer t = {curl, http->handle, .request = *request, .answer = out_answer};
    npuc_status status = send_and_follow(&t, err);
    npuc_arena_release(&t.arena);
    return status;
}

void npuc_http_close(npuc_http *http)
{
    if (http->handle != NULL)
        npuc_curl_load()->easy_cleanup(http->handle);
    http->handle = NULL;
}
