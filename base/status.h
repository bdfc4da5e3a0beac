/* base/status.h: making error messages. The code that finds a fault states the cause; each caller adds only
 * the place that it knows. Texts that outgrow their field are cut. */
#ifndef NPUC_BASE_STATUS_H
#define NPUC_BASE_STATUS_H

#include <npuc/status.h>

#define NPUC_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define NPUC_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the calling function if `call` fails. */
#define NPUC_TRY(call)                   \
    do {                                 \
        npuc_status try_status = (call); \
        if (try_status != NPUC_OK)       \
            return try_status;           \
    } while (0)

/* Fills `err` and yields `status`. A macro, so that static analysis sees which status comes back. */
#define npuc_fail(err, status, ...) (npuc_error_set(err, status, __VA_ARGS__), (npuc_status)(status))
#define npuc_out_of_memory(err) npuc_fail(err, NPUC_NO_MEMORY, "out of memory")

void npuc_error_set(npuc_error *err, npuc_status status, const char *format, ...) NPUC_PRINTF(3, 4);

/* Puts "<place>: " before the message. Returns the error's status. */
npuc_status npuc_error_prefix(npuc_error *err, const char *format, ...) NPUC_PRINTF(2, 3);

/* Says what to do about the error. Returns the error's status. */
npuc_status npuc_error_hint(npuc_error *err, const char *format, ...) NPUC_PRINTF(2, 3);

/* `log` may be NULL. */
void npuc_log_write(const npuc_log *log, npuc_severity severity, const char *format, ...) NPUC_PRINTF(3, 4);

#endif
