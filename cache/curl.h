/* cache/curl.h: the little of libcurl that npuc uses, loaded at its first use and never unloaded.
 *
 * Linking it would cost every start some thirty libraries, and a board would need them all. libcurl never
 * changes these numbers, so its headers are not needed either; a test compares the two. Safe from any thread.
 */
#ifndef NPUC_CACHE_CURL_H
#define NPUC_CACHE_CURL_H

#include "base/status.h"

enum {
    NPUC_CURLOPT_NOPROGRESS = 43,
    NPUC_CURLOPT_NOBODY = 44,
    NPUC_CURLOPT_NOSIGNAL = 99,
    NPUC_CURLOPT_CONNECTTIMEOUT_MS = 156,
    NPUC_CURLOPT_QUICK_EXIT = 322,
    NPUC_CURLOPT_WRITEDATA = 10001,
    NPUC_CURLOPT_URL = 10002,
    NPUC_CURLOPT_POSTFIELDS = 10015,
    NPUC_CURLOPT_USERAGENT = 10018,
    NPUC_CURLOPT_HTTPHEADER = 10023,
    NPUC_CURLOPT_CUSTOMREQUEST = 10036,
    NPUC_CURLOPT_XFERINFODATA = 10057,
    NPUC_CURLOPT_CAINFO = 10065,
    NPUC_CURLOPT_NOPROXY = 10177,
    NPUC_CURLOPT_WRITEFUNCTION = 20011,
    NPUC_CURLOPT_XFERINFOFUNCTION = 20219,
    NPUC_CURLOPT_POSTFIELDSIZE_LARGE = 30120,

    NPUC_CURLINFO_REDIRECT_URL = 0x10001f,
    NPUC_CURLINFO_RESPONSE_CODE = 0x200002,

    NPUC_CURLE_OK = 0,
    NPUC_CURLE_OPERATION_TIMEDOUT = 28,
    NPUC_CURLE_ABORTED_BY_CALLBACK = 42,
    NPUC_CURLE_PEER_FAILED_VERIFICATION = 60,
    NPUC_CURLE_SSL_CACERT_BADFILE = 77,

    NPUC_CURL_GLOBAL_DEFAULT = 3,
};

/* Each is the function curl_<name>. */
typedef struct npuc_curl {
    int (*global_init)(long flags);
    void *(*easy_init)(void);
    void (*easy_reset)(void *handle);
    void (*easy_cleanup)(void *handle);
    int (*easy_setopt)(void *handle, int option, ...);
    int (*easy_getinfo)(void *handle, int info, ...);
    int (*easy_perform)(void *handle);
    const char *(*easy_strerror)(int code);
    void *(*slist_append)(void *list, const char *text);
    void (*slist_free_all)(void *list);
} npuc_curl;

/* The system's libcurl, or the file that NPUC_LIBCURL names. NULL if it cannot be loaded. */
const npuc_curl *npuc_curl_load(void);

#endif
