#include "cache/url.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

/* `host` may be followed by a port. */
static bool is_loopback(const char *host)
{
    char name[INET_ADDRSTRLEN] = {0};
    size_t length = strcspn(host, ":");
    memcpy(name, host, length < sizeof name ? length : 0);
    unsigned char address[sizeof(struct in_addr)];
    return npuc_starts_with(host, "[::1]") || npuc_equal_ignoring_case(name, "localhost") ||
           (inet_pton(AF_INET, name, address) == 1 && address[0] == 127);
}

/* These are where parsers disagree about which part is the host, and which the password. */
static npuc_status check_characters(const char *authority, npuc_error *err)
{
    const char *at = strchr(authority, '@');
    bool ok = at == NULL || (at < authority + strcspn(authority, "/?") && strchr(at + 1, '@') == NULL);
    for (const char *c = authority; ok && *c != '\0'; c++)
        ok = (unsigned char)*c > ' ' && strchr("#\\\x7f", *c) == NULL;
    if (ok)
        return NPUC_OK;
    npuc_error_set(err, NPUC_BAD_ARGUMENT,
                   "the URL has a space, a control character, '#', '\\' or a stray '@'");
    return npuc_error_hint(err,
                           "in a password or a path, write such a character as %%20, %%2F, %%40 and so on");
}

npuc_status npuc_url_parse(npuc_arena *arena, const char *text, npuc_url *out_url, npuc_error *err)
{
    npuc_url url = {.is_encrypted = strncasecmp(text, "https://", strlen("https://")) == 0};
    const char *scheme = url.is_encrypted ? "https://" : "http://";
    if (strncasecmp(text, scheme, strlen(scheme)) != 0)
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "expected a URL that starts with https:// or http://");
    const char *authority = text + strlen(scheme), *at = strchr(authority, '@');
    NPUC_TRY(check_characters(authority, err));
    const char *host = at != NULL ? at + 1 : authority, *path = host + strcspn(host, "/?");
    if (host == path || host[0] == ':')
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "the URL names no host");
    const char *query = path + strcspn(path, "?"), *end = query;
    while (end > path && end[-1] == '/')
        end--;

    url.base = npuc_arena_copy(arena, text, (size_t)(end - text));
    url.query = npuc_arena_strdup(arena, query);
    url.origin = npuc_arena_printf(arena, "%s%.*s", scheme, (int)(path - host), host);
    url.shown = npuc_arena_printf(arena, "%s%.*s", scheme, (int)(end - host), host);
    if (url.base == NULL || url.query == NULL || url.origin == NULL || url.shown == NULL)
        return npuc_out_of_memory(err);
    url.is_loopback = is_loopback(url.origin + strlen(scheme));
    *out_url = url;
    return NPUC_OK;
}
