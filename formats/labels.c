#include "formats/labels.h"

#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "formats/npy.h"

#define SEPARATORS " \t,;"
#define FORM_HINT "give one class index a line, or a file's name and then its index"

typedef struct field {
    const char *text;
    size_t length;
} field;

/* Reads the field at `*at` and steps over it. False at the end of the line. */
static bool next_field(const char **at, field *out)
{
    *at += strspn(*at, SEPARATORS);
    if (**at == '\0')
        return false;
    const char *closing = **at == '"' ? strchr(*at + 1, '"') : NULL;
    *out = closing != NULL ? (field){*at + 1, (size_t)(closing - *at - 1)}
                           : (field){*at, strcspn(*at, SEPARATORS)};
    *at = out->text + out->length + (closing != NULL);
    return true;
}

/* Reals too, because numpy.savetxt writes 3 as 3.000000000000000000e+00. */
static bool read_number(field from, double *out_value)
{
    char text[48] = "";
    if (from.length >= sizeof text)
        return false;
    memcpy(text, from.text, from.length);
    return npuc_parse_real(text, out_value);
}

/* The index is the only field, or else the first number after the first field. What precedes it is the name.
 */
static bool split_line(const char *line, field *out_name, double *out_index)
{
    field first, next;
    if (!next_field(&line, &first))
        return false;
    *out_name = (field){first.text, 0};
    for (field last = first; next_field(&line, &next); last = next) {
        out_name->length = (size_t)(last.text + last.length - first.text);
        if (read_number(next, out_index))
            return true;
    }
    return out_name->length == 0 && read_number(first, out_index);
}

static npuc_status add_label(npuc_arena *arena, npuc_labels *labels, double index, npuc_error *err)
{
    if (!(index >= 0 && index <= INT32_MAX) || index != floor(index))
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "expected a class index, a whole number from 0; found %g",
                         index);
    npuc_label *label = NPUC_PUSH(arena, labels);
    if (label == NULL)
        return npuc_out_of_memory(err);
    label->index = (int32_t)index;
    return NPUC_OK;
}

static npuc_status parse_line(npuc_arena *arena, const char *line, size_t number, npuc_labels *labels,
                              npuc_error *err)
{
    const char *start = line + strspn(line, SEPARATORS "\"");
    if (*start == '\0' || *start == '#')
        return NPUC_OK;
    field name;
    double index;
    if (!split_line(line, &name, &index)) {
        if (labels->count == 0)
            return NPUC_OK;
        npuc_error_set(err, NPUC_BAD_ARGUMENT, "found no class index in '%.80s'", line);
        return npuc_error_hint(err, FORM_HINT);
    }
    if (labels->count > 0 && (name.length > 0) != (labels->items[0].name != NULL)) {
        npuc_error_set(err, NPUC_BAD_ARGUMENT, "'%.80s' has %s file name, unlike line %zu", line,
                       name.length > 0 ? "a" : "no", labels->items[0].line);
        return npuc_error_hint(err, FORM_HINT);
    }
    NPUC_TRY(add_label(arena, labels, index, err));
    npuc_label *label = &labels->items[labels->count - 1];
    label->line = number;
    label->name = name.length > 0 ? npuc_arena_copy(arena, name.text, name.length) : NULL;
    return name.length > 0 && label->name == NULL ? npuc_out_of_memory(err) : NPUC_OK;
}

static npuc_status parse_text(npuc_arena *arena, npuc_bytes file, npuc_labels *labels, npuc_error *err)
{
    if (memchr(file.data, '\0', file.size) != NULL) {
        npuc_error_set(err, NPUC_BAD_ARGUMENT, "is neither UTF-8 text nor a .npy file");
        return npuc_error_hint(err, "if it is UTF-16 text or a spreadsheet, save it again as UTF-8 text");
    }
    char *line = npuc_arena_copy(arena, file.data, file.size);
    if (line == NULL)
        return npuc_out_of_memory(err);
    if (npuc_starts_with(line, "\xEF\xBB\xBF"))
        line += 3;
    for (size_t number = 1; *line != '\0'; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (npuc_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        if (parse_line(arena, line, number, labels, err) != NPUC_OK)
            return npuc_error_prefix(err, "line %zu", number);
        line = next;
    }
    return NPUC_OK;
}

static npuc_status parse_array(npuc_arena *arena, npuc_bytes file, npuc_labels *labels, npuc_error *err)
{
    npuc_array array;
    NPUC_TRY(npuc_npy_parse(arena, file, &array, err));
    int long_axes = 0;
    for (int axis = 0; axis < array.type.rank; axis++)
        long_axes += array.type.dims[axis] > 1;
    if (long_axes > 1) {
        npuc_error_set(err, NPUC_BAD_ARGUMENT, "holds %s; expected a list of class indices",
                       npuc_type_format(&array.type).text);
        return npuc_error_hint(err, "if the labels are one-hot, save their argmax(axis=1)");
    }
    for (int64_t i = 0; i < npuc_type_elements(&array.type); i++)
        if (add_label(arena, labels, npuc_element_real(array.data, array.type.dtype, i), err) != NPUC_OK)
            return npuc_error_prefix(err, "element %zu", (size_t)i);
    return NPUC_OK;
}

npuc_status npuc_labels_parse(npuc_arena *arena, npuc_bytes file, npuc_labels *out_labels, npuc_error *err)
{
    npuc_labels labels = {0};
    if (file.size > 0)
        NPUC_TRY(npuc_npy_has_magic(file) ? parse_array(arena, file, &labels, err)
                                          : parse_text(arena, file, &labels, err));
    if (labels.count == 0) {
        npuc_error_set(err, NPUC_BAD_ARGUMENT, "holds no class index");
        return npuc_error_hint(err, FORM_HINT);
    }
    *out_labels = labels;
    return NPUC_OK;
}
