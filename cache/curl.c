#define _GNU_SOURCE /* secure_getenv */
#include "cache/curl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* libcurl must be started once in a process. */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static npuc_curl curl;
static bool is_loaded;

static void *open_library(void)
{
    const int flags = RTLD_LAZY | RTLD_LOCAL;
    const char *chosen = secure_getenv("NPUC_LIBCURL");
    if (chosen != NULL && chosen[0] != '\0')
        return dlopen(chosen, flags);
    void *library = dlopen("libcurl.so.4", flags);
    return library != NULL ? library : dlopen("libcurl-gnutls.so.4", flags);
}

/* ISO C has no cast from dlsym's result to a function pointer, so it is copied. */
static bool find(void *library, const char *name, void *out_function)
{
    void *address = dlsym(library, name);
    memcpy(out_function, (const void *)&address, sizeof address);
    return address != NULL;
}

static void load(void)
{
    void *library = open_library();
#define FIND(name) find(library, "curl_" #name, (void *)&curl.name)
    is_loaded = library != NULL && FIND(global_init) && FIND(easy_init) && FIND(easy_reset) &&
                FIND(easy_cleanup) && FIND(easy_setopt) && FIND(easy_getinfo) && FIND(easy_perform) &&
                FIND(easy_strerror) && FIND(slist_append) && FIND(slist_free_all) &&
                curl.global_init(NPUC_CURL_GLOBAL_DEFAULT) == NPUC_CURLE_OK;
#undef FIND
}

const npuc_curl *npuc_curl_load(void)
{
    pthread_once(&once, load);
    return is_loaded ? &curl : NULL;
}
