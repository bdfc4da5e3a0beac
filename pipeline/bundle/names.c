/* How files and tensors, whose names may hold anything, are named in C and CMake. */
#include <string.h>

#include "base/text.h"
#include "pipeline/bundle/bundle.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum {
    MAX_PREFIX_LENGTH = 48,
    MAX_STEM_LENGTH = 40
};

/* PREFIX.h would hide one of the C library's or the driver's headers, or the target a library or a target of
 * CMake's own. */
static const char *const taken[] = {
    "all",
    "clean",
    "help",
    "install",
    "package",
    "test",
    "edit_cache",
    "rebuild_cache",
    "main",
    "c",
    "m",
    "gcc",
    "npuc",
    "assert",
    "complex",
    "ctype",
    "errno",
    "fenv",
    "float",
    "limits",
    "locale",
    "math",
    "memory",
    "inttypes",
    "setjmp",
    "signal",
    "stdarg",
    "stddef",
    "stdint",
    "stdio",
    "stdalign",
    "stdatomic",
    "stdbool",
    "stdlib",
    "string",
    "strings",
    "tgmath",
    "threads",
    "time",
    "uchar",
    "unistd",
    "wchar",
    "wctype",
    "newlib",
    "ethosu",
    "features",
    "ethosu_driver",
    "ethosu_types",
    "debug",
    "general",
    "optimized",
    "ethosu_core_driver",
};

static bool is_in(char character, const char *set)
{
    return character != '\0' && strchr(set, character) != NULL;
}

static bool is_taken(const char *prefix)
{
    for (size_t i = 0; i < NPUC_COUNT(taken); i++)
        if (npuc_equal_ignoring_case(prefix, taken[i]))
            return true;
    return false;
}

npuc_status npuc_bundle_check_prefix(const char *prefix, npuc_error *err)
{
    size_t length = strlen(prefix);
    if (!is_in(prefix[0], LETTERS) || strspn(prefix, LETTERS DIGITS "_") < length ||
        length > MAX_PREFIX_LENGTH)
        return npuc_fail(err, NPUC_BAD_ARGUMENT,
                         "expected a letter and then letters, digits and '_', %d at most, found '%s'",
                         MAX_PREFIX_LENGTH, prefix);
    if (!is_taken(prefix))
        return NPUC_OK;
    npuc_error_set(err, NPUC_BAD_ARGUMENT, "C, CMake or Arm's driver already has a use for the name '%s'",
                   prefix);
    return npuc_error_hint(err, "choose another, such as %s_model", prefix);
}

/* The runs of letters and digits in the first `length` bytes, in lower case and joined by '_'. */
static void make_stem(const char *text, size_t length, char out_stem[MAX_STEM_LENGTH + 1])
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        if (!is_in(text[i], LETTERS DIGITS))
            continue;
        bool follows_gap = count > 0 && !is_in(text[i - 1], LETTERS DIGITS);
        if (count + follows_gap >= MAX_STEM_LENGTH)
            break;
        if (follows_gap)
            out_stem[count++] = '_';
        out_stem[count++] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    }
    out_stem[count] = '\0';
}

const char *npuc_bundle_default_prefix(npuc_arena *arena, const char *path)
{
    const char *name = npuc_path_name(path), *dot = strrchr(name, '.');
    char stem[MAX_STEM_LENGTH + 1];
    make_stem(name, dot != NULL ? (size_t)(dot - name) : strlen(name), stem);
    if (stem[0] == '\0')
        return "model";
    return npuc_arena_printf(arena, "%s%s%s", is_in(stem[0], DIGITS) ? "model_" : "", stem,
                             is_taken(stem) ? "_model" : "");
}

const char *npuc_bundle_capitals(npuc_arena *arena, const char *identifier)
{
    char *capitals = npuc_arena_strdup(arena, identifier);
    for (char *at = capitals; at != NULL && *at != '\0'; at++)
        if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
    return capitals;
}

/* An octal escape ends after three digits, whatever follows. With '*' and '?' among the escaped, there is no
 * end of a comment and no trigraph. */
void npuc_bundle_append_literal(npuc_buffer *out, const char *text)
{
    npuc_buffer_printf(out, "\"");
    for (; *text != '\0'; text++)
        if (is_in(*text, LETTERS DIGITS " _-+=.,:;/()[]<>"))
            npuc_buffer_append(out, text, 1);
        else
            npuc_buffer_printf(out, "\\%03o", (unsigned)(uint8_t)*text);
    npuc_buffer_printf(out, "\"");
}

static const char *make_literal(npuc_arena *arena, const char *text)
{
    npuc_buffer buffer = {0};
    npuc_bundle_append_literal(&buffer, text);
    const char *literal = buffer.failed ? NULL : npuc_arena_copy(arena, buffer.data, buffer.size);
    npuc_buffer_release(&buffer);
    return literal;
}

static bool is_used_before(const npuc_bundle_ports *ports, size_t index, const char *identifier)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(ports->items[i].identifier, identifier) == 0)
            return true;
    return false;
}

npuc_status npuc_bundle_name_ports(npuc_arena *arena, npuc_bundle_ports *ports, npuc_error *err)
{
    for (size_t i = 0; i < ports->count; i++) {
        npuc_bundle_port *port = &ports->items[i];
        char stem[MAX_STEM_LENGTH + 1];
        make_stem(port->info.name, strlen(port->info.name), stem);
        const char *identifier =
            stem[0] != '\0' ? npuc_arena_strdup(arena, stem) : npuc_arena_printf(arena, "%zu", i);
        while (identifier != NULL && is_used_before(ports, i, identifier))
            identifier = npuc_arena_printf(arena, "%s_%zu", identifier, i);
        port->identifier = identifier;
        port->capitals = identifier != NULL ? npuc_bundle_capitals(arena, identifier) : NULL;
        port->literal = make_literal(arena, port->info.name);
        if (port->capitals == NULL || port->literal == NULL)
            return npuc_out_of_memory(err);
    }
    return NPUC_OK;
}

const char *npuc_bundle_c_type(npuc_dtype dtype)
{
    static const char *const integers[2][9] = {
        {[1] = "uint8_t", [2] = "uint16_t", [4] = "uint32_t", [8] = "uint64_t"},
        {[1] = "int8_t", [2] = "int16_t", [4] = "int32_t", [8] = "int64_t"},
    };
    const npuc_dtype_info *info = npuc_dtype_describe(dtype);
    if (dtype == NPUC_F32 || dtype == NPUC_F64)
        return dtype == NPUC_F32 ? "float" : "double";
    return integers[info->is_signed && !info->is_float][info->size_bytes];
}
