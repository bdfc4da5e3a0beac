#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void npuc_error_set(npuc_error *err, npuc_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    err->status = status;
    err->hint[0] = '\0';
}

npuc_status npuc_error_prefix(npuc_error *err, const char *format, ...)
{
    /* A long name in the place must not push the cause out of the message. */
    char place[sizeof err->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);

    char joined[sizeof place + sizeof err->message + 2];
    snprintf(joined, sizeof joined, "%s: %s", place, err->message);
    memcpy(err->message, joined, sizeof err->message - 1);
    err->message[sizeof err->message - 1] = '\0';
    return err->status;
}

npuc_status npuc_error_hint(npuc_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->hint, sizeof err->hint, format, arguments);
    va_end(arguments);
    return err->status;
}

void npuc_log_write(const npuc_log *log, npuc_severity severity, const char *format, ...)
{
    if (log == NULL || log->write == NULL)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log->write(log->user, severity, text);
}
