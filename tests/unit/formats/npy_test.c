#include "formats/npy.h"

#include <string.h>

#include "unit/check.h"

#define HEADER(descr, order, shape) "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }"

/* A file without padding, in memory of exactly its size. */
static npuc_bytes make_file(npuc_arena *arena, int version, const char *header, const void *data, size_t size)
{
    size_t start = version == 1 ? 10 : 12, length = strlen(header);
    uint8_t *file = npuc_arena_alloc(arena, start + length + size, 1);
    memcpy(file, (const uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', (uint8_t)version, 0, (uint8_t)length}, 9);
    for (size_t i = 0; i < length; i++)
        file[start + i] = (uint8_t)header[i];
    memcpy(file + start + length, data, size);
    return (npuc_bytes){file, start + length + size};
}

static void headers_equal_numpys(void **state)
{
    (void)state;
    static const struct {
        npuc_type type;
        const char *text;
    } cases[] = {
        {{NPUC_F32, 2, {1, 1000}}, HEADER("'<f4'", "False", "(1, 1000)")},
        {{NPUC_I4, 1, {3}}, HEADER("'|i1'", "False", "(3,)")},
        {{NPUC_BOOL, 0}, HEADER("'|b1'", "False", "()")},
    };
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        npuc_npy_header header = npuc_npy_make_header(&cases[i].type);
        assert_int_equal(header.size, 128);
        assert_memory_equal(header.data, "\x93NUMPY\x01\x00\x76\x00", 10);
        assert_memory_equal(header.data + 10, cases[i].text, strlen(cases[i].text));
        assert_memory_equal(header.data + 126, " \n", 2);
    }
}

static void every_type_reads_back_in_place(void **state)
{
    (void)state;
    for (int dtype = 0; dtype < NPUC_DTYPE_COUNT; dtype++) {
        npuc_type type = {(npuc_dtype)dtype, 8, {1, 2, 1, 1, 1, 1, 3, 1}};
        npuc_npy_header header = npuc_npy_make_header(&type);
        _Alignas(8) uint8_t file[256] = {0};
        memcpy(file, header.data, header.size);
        npuc_arena arena = {0};
        npuc_array array = {0};
        npuc_error err;
        assert_ok(
            npuc_npy_parse(&arena, (npuc_bytes){file, header.size + npuc_type_bytes(&type)}, &array, &err),
            &err);
        type.dtype = npuc_npy_stored_dtype(type.dtype);
        assert_true(npuc_type_equal(&array.type, &type));
        assert_ptr_equal(array.data, file + header.size);
    }
}

static void other_layouts_are_converted(void **state)
{
    (void)state;
    static const uint16_t want[] = {1, 2, 3, 4, 5, 6};
    static const struct {
        int version;
        const char *header;
        uint16_t stored[6];
    } cases[] = {
        {1, HEADER("'>u2'", "False", "(2, 1, 3)"), {0x100, 0x200, 0x300, 0x400, 0x500, 0x600}},
        {2, HEADER("'<u2'", "True", "(2, 1, 3)"), {1, 4, 2, 5, 3, 6}},
        {3, "{\"shape\":(2L,1L,3L),\"fortran_order\":False,\"descr\":\"=u2\"}", {1, 2, 3, 4, 5, 6}},
        {3, "{\"shape\":(2L,1L,3L),\"fortran_order\":False,\"descr\":\"=u2\"}\n", {1, 2, 3, 4, 5, 6}},
    };
    npuc_arena arena = {0};
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        npuc_bytes file = make_file(&arena, cases[i].version, cases[i].header, cases[i].stored, sizeof want);
        npuc_array array = {0};
        npuc_error err;
        assert_ok(npuc_npy_parse(&arena, file, &array, &err), &err);
        assert_true(npuc_type_equal(&array.type, &(npuc_type){NPUC_U16, 3, {2, 1, 3}}));
        assert_int_equal((uintptr_t)array.data % sizeof *want, 0);
        assert_memory_equal(array.data, want, sizeof want);
    }
    npuc_arena_release(&arena);
}

static void check_refused(npuc_arena *arena, npuc_bytes file, const char *part)
{
    npuc_array array;
    npuc_error err = {0};
    assert_int_equal(npuc_npy_parse(arena, file, &array, &err), NPUC_BAD_ARGUMENT);
    assert_contains(err.message, part);
}

static void bad_headers_name_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {HEADER("'<f4'", "False", "(2,)"), "is truncated: float32[2] takes 8 bytes, but 4 follow"},
        {HEADER("'<f2'", "False", "(1,)"), "is too long: float16[1] takes 2 bytes, but 4 follow"},
        {HEADER("'|O'", "False", "()"), "pickled Python objects"},
        {HEADER("[('a', '<f4')]", "False", "()"), "a structured array"},
        {HEADER("'<c8'", "False", "()"), "elements of type '<c8'"},
        {HEADER("'<f4'", "Maybe", "()"), "expected True or False"},
        {HEADER("'<f4'", "False", "(-1,)"), "expected a dimension"},
        {HEADER("'<f4'", "False", "(1,1,1,1,1,1,1,1,1)"), "more than 8 axes"},
        {HEADER("'<f4'", "False", "(99999999999999999999999,)"), "more than 2147483647 elements"},
        {"{'descr': '<f4'}", "expected all of"},
        {"{'descr': '<f4", "expected an element type"},
        {"{'colour': 1}", "expected only"},
        {"", "expected '{'"},
    };
    npuc_arena arena = {0};
    for (size_t i = 0; i < NPUC_COUNT(cases); i++)
        check_refused(&arena, make_file(&arena, 1, cases[i][0], "data", 4), cases[i][1]);
    check_refused(&arena, make_file(&arena, 4, "", "", 0), "version 4");
    npuc_arena_release(&arena);
}

static void foreign_and_cut_files_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"", "is empty"},
                                           {"PK\3\4", ".npz"},
                                           {"\x89PNG", "another format"},
                                           {"version https://git-lfs", "Git LFS pointer"}};
    npuc_arena arena = {0};
    for (size_t i = 0; i < NPUC_COUNT(cases); i++)
        check_refused(&arena, (npuc_bytes){(const uint8_t *)cases[i][0], strlen(cases[i][0])}, cases[i][1]);
    npuc_bytes file = make_file(&arena, 2, HEADER("'<f4'", "False", "()"), "data", 4);
    while (--file.size >= 6)
        check_refused(&arena, file, "is truncated");
    npuc_arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_equal_numpys),
        cmocka_unit_test(every_type_reads_back_in_place),
        cmocka_unit_test(other_layouts_are_converted),
        cmocka_unit_test(bad_headers_name_the_cause),
        cmocka_unit_test(foreign_and_cut_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
