#include "formats/flatbuffer.h"

#include <string.h>

#include "base/checked.h"

enum {
    WORD = 4,
    IDENTIFIER_BYTES = 4,
    VTABLE_HEADER_BYTES = 4
};

static bool require(npuc_flat_reader *reader, bool condition)
{
    reader->damaged |= !condition;
    return condition;
}

static bool require_range(npuc_flat_reader *reader, uint64_t position, uint64_t length)
{
    return require(reader, npuc_range_fits(position, length, reader->bytes.size));
}

/* Where the offset at `position` leads, or 0. Tables, vectors and strings all start with one word. */
static size_t follow(npuc_flat_reader *reader, size_t position)
{
    if (!require_range(reader, position, WORD))
        return 0;
    uint64_t target = (uint64_t)position + npuc_load_u32(reader->bytes.data + position);
    return require(reader, target != position) && require_range(reader, target, WORD) ? (size_t)target : 0;
}

static npuc_flat_table table_at(npuc_flat_reader *reader, size_t position)
{
    npuc_flat_table empty = {.reader = reader};
    if (position == 0)
        return empty;
    uint64_t vtable = (uint64_t)((int64_t)position - (int32_t)npuc_load_u32(reader->bytes.data + position));
    if (!require_range(reader, vtable, VTABLE_HEADER_BYTES))
        return empty;
    size_t vtable_bytes = npuc_load_u16(reader->bytes.data + vtable);
    if (!require(reader, vtable_bytes >= VTABLE_HEADER_BYTES) || !require_range(reader, vtable, vtable_bytes))
        return empty;
    return (npuc_flat_table){reader, position, (size_t)vtable, (vtable_bytes - VTABLE_HEADER_BYTES) / 2};
}

/* Where a field is, or 0. */
static size_t find_field(npuc_flat_table table, size_t field)
{
    if (field >= table.field_count)
        return 0;
    size_t offset = npuc_load_u16(table.reader->bytes.data + table.vtable + VTABLE_HEADER_BYTES + 2 * field);
    return offset == 0 ? 0 : table.position + offset;
}

static size_t follow_field(npuc_flat_table table, size_t field)
{
    size_t position = find_field(table, field);
    return position == 0 ? 0 : follow(table.reader, position);
}

bool npuc_flat_has_identifier(npuc_bytes bytes, const char *identifier)
{
    return bytes.size >= WORD + IDENTIFIER_BYTES &&
           memcmp(bytes.data + WORD, identifier, IDENTIFIER_BYTES) == 0;
}

npuc_flat_table npuc_flat_root(npuc_flat_reader *reader)
{
    return table_at(reader, follow(reader, 0));
}

uint64_t npuc_flat_get_scalar(npuc_flat_table table, size_t field, size_t size_bytes, uint64_t fallback)
{
    size_t position = find_field(table, field);
    if (position == 0 || !require_range(table.reader, position, size_bytes))
        return fallback;
    uint64_t value = 0;
    memcpy(&value, table.reader->bytes.data + position, size_bytes);
    return value;
}

npuc_flat_table npuc_flat_get_table(npuc_flat_table table, size_t field)
{
    return table_at(table.reader, follow_field(table, field));
}

npuc_flat_vector npuc_flat_get_vector(npuc_flat_table table, size_t field, size_t item_bytes)
{
    npuc_flat_reader *reader = table.reader;
    size_t position = follow_field(table, field);
    if (position != 0) {
        uint64_t count = npuc_load_u32(reader->bytes.data + position);
        if (require_range(reader, position + WORD, count * item_bytes))
            return (npuc_flat_vector){reader, reader->bytes.data + position + WORD, (size_t)count};
    }
    return (npuc_flat_vector){.reader = reader};
}

const char *npuc_flat_get_string(npuc_flat_table table, size_t field)
{
    npuc_flat_vector text = npuc_flat_get_vector(table, field, 1);
    if (text.items == NULL)
        return "";
    size_t end = (size_t)(text.items - table.reader->bytes.data) + text.count;
    bool is_terminated = end < table.reader->bytes.size && text.items[text.count] == 0;
    return require(table.reader, is_terminated) ? (const char *)text.items : "";
}

npuc_flat_table npuc_flat_table_at(npuc_flat_vector vector, size_t index)
{
    npuc_flat_reader *reader = vector.reader;
    if (!require(reader, index < vector.count))
        return table_at(reader, 0);
    return table_at(reader, follow(reader, (size_t)(vector.items - reader->bytes.data) + WORD * index));
}

int32_t npuc_flat_int_at(npuc_flat_vector vector, size_t index)
{
    return require(vector.reader, index < vector.count) ? (int32_t)npuc_load_u32(vector.items + WORD * index)
                                                        : 0;
}

static void append_word(npuc_buffer *out, size_t value)
{
    npuc_buffer_append(out, &(uint32_t){(uint32_t)value}, WORD);
}

static void append_half_word(npuc_buffer *out, size_t value)
{
    npuc_buffer_append(out, &(uint16_t){(uint16_t)value}, 2);
}

/* Points `link` at the end of the buffer, and starts the target with its first word. */
static void start_target(npuc_buffer *out, npuc_flat_link link, size_t first_word)
{
    if (!out->failed)
        npuc_store_u32(out->data + link.position, (uint32_t)(out->size - link.position));
    append_word(out, first_word);
}

npuc_flat_link npuc_flat_write_header(npuc_buffer *out, const char *identifier)
{
    append_word(out, 0);
    npuc_buffer_append(out, identifier, IDENTIFIER_BYTES);
    return (npuc_flat_link){0};
}

/* Every field takes a word: a narrower scalar is found in its low bytes. */
void npuc_flat_write_table(npuc_buffer *out, npuc_flat_link link, const npuc_flat_field *fields,
                           size_t field_count)
{
    size_t entry_count = field_count == 0 ? 0 : fields[field_count - 1].field + 1;
    npuc_buffer_align(out, WORD);
    size_t vtable = out->size;
    append_half_word(out, VTABLE_HEADER_BYTES + 2 * entry_count);
    append_half_word(out, WORD * (1 + field_count));
    for (size_t entry = 0, written = 0; entry < entry_count; entry++)
        append_half_word(out, fields[written].field == entry ? WORD * ++written : 0);

    npuc_buffer_align(out, WORD);
    start_target(out, link, out->size - vtable);
    for (size_t i = 0; i < field_count; i++) {
        if (fields[i].out_link != NULL)
            fields[i].out_link->position = out->size;
        append_word(out, fields[i].value);
    }
}

void npuc_flat_write_vector(npuc_buffer *out, npuc_flat_link link, const void *items, size_t count,
                            size_t item_bytes, size_t alignment)
{
    npuc_buffer_align(out, WORD);
    while (!out->failed && (out->size + WORD) % alignment != 0)
        append_word(out, 0);
    start_target(out, link, count);
    if (count > 0)
        npuc_buffer_append(out, items, count * item_bytes);
}

void npuc_flat_write_string(npuc_buffer *out, npuc_flat_link link, const char *text)
{
    npuc_flat_write_vector(out, link, text, strlen(text), 1, 1);
    npuc_buffer_append(out, "", 1);
}

npuc_flat_link npuc_flat_write_links(npuc_buffer *out, npuc_flat_link link, size_t count)
{
    npuc_buffer_align(out, WORD);
    start_target(out, link, count);
    npuc_flat_link first = {out->size};
    for (size_t i = 0; i < count; i++)
        append_word(out, 0);
    return first;
}
