/* formats/flatbuffer.h: reading and writing FlatBuffers without generated code. Fields go by their number
 * in the schema.
 *
 * The reader is safe on any bytes and copies nothing. Whatever is absent reads as empty or as its default.
 * So does whatever lies outside the file, which also sets `damaged`: read freely, then check that once. */
#ifndef NPUC_FORMATS_FLATBUFFER_H
#define NPUC_FORMATS_FLATBUFFER_H

#include "base/buffer.h"

typedef struct npuc_flat_reader {
    npuc_bytes bytes;
    bool damaged;
} npuc_flat_reader;

typedef struct npuc_flat_table {
    npuc_flat_reader *reader;
    size_t position, vtable, field_count;
} npuc_flat_table;

/* All `count` items lie within the file, at any alignment. */
typedef struct npuc_flat_vector {
    npuc_flat_reader *reader;
    const uint8_t *items;
    size_t count;
} npuc_flat_vector;

/* Whether the file carries this four-letter identifier. */
bool npuc_flat_has_identifier(npuc_bytes bytes, const char *identifier);
npuc_flat_table npuc_flat_root(npuc_flat_reader *reader);

/* A scalar of 1, 2, 4 or 8 bytes, not sign-extended. */
uint64_t npuc_flat_get_scalar(npuc_flat_table table, size_t field, size_t size_bytes, uint64_t fallback);
npuc_flat_table npuc_flat_get_table(npuc_flat_table table, size_t field);
npuc_flat_vector npuc_flat_get_vector(npuc_flat_table table, size_t field, size_t item_bytes);
/* Never NULL. */
const char *npuc_flat_get_string(npuc_flat_table table, size_t field);

/* Items of a vector that was got with 4-byte items. An index past its end counts as damage. */
npuc_flat_table npuc_flat_table_at(npuc_flat_vector vector, size_t index);
int32_t npuc_flat_int_at(npuc_flat_vector vector, size_t index);

/* The writer works from the root down. A link is the place of an offset that still lacks its target, and
 * each function writes the target of the link that it is given. Check `out` with npuc_buffer_status at the
 * end; the result is valid only if it is smaller than 2 GiB. */
typedef struct npuc_flat_link {
    size_t position;
} npuc_flat_link;

/* A scalar of at most four bytes or, if `out_link` is set, an offset to something written later. */
typedef struct npuc_flat_field {
    size_t field;
    uint32_t value;
    npuc_flat_link *out_link;
} npuc_flat_field;

/* Starts a file in an empty buffer and gives the link to its root table. */
npuc_flat_link npuc_flat_write_header(npuc_buffer *out, const char *identifier);

/* `fields` are in rising order of their numbers. */
void npuc_flat_write_table(npuc_buffer *out, npuc_flat_link link, const npuc_flat_field *fields,
                           size_t field_count);

/* The first item lands on a multiple of `alignment`, a power of two. */
void npuc_flat_write_vector(npuc_buffer *out, npuc_flat_link link, const void *items, size_t count,
                            size_t item_bytes, size_t alignment);
void npuc_flat_write_string(npuc_buffer *out, npuc_flat_link link, const char *text);

/* Writes a vector of `count` links and gives the first; npuc_flat_link_at gives the others. */
npuc_flat_link npuc_flat_write_links(npuc_buffer *out, npuc_flat_link link, size_t count);

static inline npuc_flat_link npuc_flat_link_at(npuc_flat_link first, size_t index)
{
    return (npuc_flat_link){first.position + 4 * index};
}

#endif
