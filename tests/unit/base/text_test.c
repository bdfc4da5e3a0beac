#include "unit/check.h"

#include <string.h>

#include "base/buffer.h"
#include "base/number.h"
#include "base/text.h"

static void natural_order(void **state)
{
    (void)state;
    static const char *const ascending[] = {
        "", "a", "a01", "a1", "a1b", "a2", "a10", "a99999999999999999999998", "a99999999999999999999999",
        "b"};
    for (size_t i = 0; i < NPUC_COUNT(ascending); i++) {
        for (size_t j = 0; j < NPUC_COUNT(ascending); j++) {
            int order = npuc_compare_naturally(ascending[i], ascending[j]);
            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
}

static void keys_in_any_spelling(void **state)
{
    (void)state;
    assert_true(npuc_same_key("cacheDir", "cache-dir"));
    assert_true(npuc_same_key("--cache_dir", "cache-dir"));
    assert_false(npuc_same_key("cache", "cache-dir"));
    assert_false(npuc_same_key("cache-dirs", "cache-dir"));
}

static void nearest_word(void **state)
{
    (void)state;
    static const char *const names[] = {"device", "threshold_gops_percent", "sram"};
    static const struct {
        const char *word, *want;
    } cases[] = {{"devcie", "device"},
                 {"SRAM", "sram"},
                 {"threshold", "threshold_gops_percent"},
                 {"colour", "none"},
                 {"", "none"}};
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        npuc_nearest nearest = {cases[i].word};
        for (size_t j = 0; j < NPUC_COUNT(names); j++)
            npuc_nearest_offer(&nearest, names[j]);
        assert_string_equal(nearest.best == NULL ? "none" : nearest.best, cases[i].want);
    }
}

static void printable_text(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\xC3\xA9 \xF0\x9F\x98\x80", "\xC3\xA9 \xF0\x9F\x98\x80"},
        {"a\nb\x1B", "a\\x0ab\\x1b"},
        {"\xC2\x9B", "\\xc2\\x9b"},          /* a control character of the second block */
        {"\xC0\xAF", "\\xc0\\xaf"},          /* overlong */
        {"\xED\xA0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
        {"\xE2\x82", "\\xe2\\x82"},          /* cut short */
    };
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        npuc_buffer text = {0};
        npuc_buffer_append_printable(&text, cases[i][0]);
        assert_string_equal(npuc_buffer_text(&text), cases[i][1]);
        npuc_buffer_release(&text);
    }
}

static void sizes(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t want;
    } cases[] = {{"0", 0},        {"384K", 393216}, {"384 kib", 393216}, {"1.5MB", 1572864},
                 {"0x100", 256},  {"", -1},         {"K", -1},           {"-1", -1},
                 {"393.216", -1}, {"1,5M", -1},     {"1e30", -1},        {"nan", -1}};
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        uint64_t bytes = UINT64_MAX;
        assert_int_equal(npuc_parse_size(cases[i].text, &bytes), cases[i].want >= 0);
        assert_int_equal(bytes, cases[i].want);
    }
    assert_string_equal(npuc_format_size(1023).text, "1023 B");
    assert_string_equal(npuc_format_size(22221).text, "21.7 KiB");
    assert_string_equal(npuc_format_size(1 << 20).text, "1.0 MiB");
    assert_string_equal(npuc_format_count(999).text, "999");
    assert_string_equal(npuc_format_count(8096419216).text, "8,096,419,216");
}

static void a_long_place_leaves_room_for_the_cause(void **state)
{
    (void)state;
    char name[4000] = {0};
    memset(name, 'x', sizeof name - 1);
    npuc_error err;
    npuc_error_set(&err, NPUC_BAD_MODEL, "the cause");
    assert_int_equal(npuc_error_prefix(&err, "node '%s'", name), NPUC_BAD_MODEL);
    assert_contains(err.message, ": the cause");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(natural_order), cmocka_unit_test(keys_in_any_spelling),
        cmocka_unit_test(nearest_word),  cmocka_unit_test(printable_text),
        cmocka_unit_test(sizes),         cmocka_unit_test(a_long_place_leaves_room_for_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
