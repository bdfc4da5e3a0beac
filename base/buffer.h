/* base/buffer.h: bytes or text of unknown final length, on the heap. A zeroed buffer is empty.
 * Running out of memory is remembered, so a writer appends freely and checks once at the end. */
#ifndef NPUC_BASE_BUFFER_H
#define NPUC_BASE_BUFFER_H

#include <stdbool.h>

#include "base/bytes.h"
#include "base/status.h"

typedef struct npuc_buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} npuc_buffer;

/* Adds `size` bytes that the caller must fill, and returns them; NULL if memory ran out, now or before. */
void *npuc_buffer_extend(npuc_buffer *buffer, size_t size);
void npuc_buffer_append(npuc_buffer *buffer, const void *data, size_t size);
void npuc_buffer_printf(npuc_buffer *buffer, const char *format, ...) NPUC_PRINTF(2, 3);

/* Appends a user's text so that it stays one line of plain text, in a file or on a terminal: control
 * characters and bytes that are not UTF-8 become \xNN. */
void npuc_buffer_append_printable(npuc_buffer *buffer, const char *text);

/* Pads with zeros to a multiple of `alignment`. */
void npuc_buffer_align(npuc_buffer *buffer, size_t alignment);

/* The contents, borrowed until the next change. The text is never NULL. */
npuc_bytes npuc_buffer_bytes(const npuc_buffer *buffer);
const char *npuc_buffer_text(npuc_buffer *buffer);

/* Fails if any append ran out of memory. */
NPUC_MUST_USE npuc_status npuc_buffer_status(const npuc_buffer *buffer, npuc_error *err);
void npuc_buffer_release(npuc_buffer *buffer);

#endif
