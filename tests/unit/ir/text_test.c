#include "ir/text.h"

#include <string.h>

#include "ir/builder.h"
#include "unit/check.h"
#include "unit/ir/example.h"

static const char model[] =
    "%x = input : i8[1,8,8,2]\n"
    "%w = constant [1,2,3,4] : i8[2,2,1,1]\n"
    "%0 = constant 7 : i32[2]\n"
    "%y = conv %x (i8 scale=0.1 zero=-3), %w (i8 axis=0 scale=[0.5,1e-05]), %0 (i32 axis=0 scale=2 "
    "zero=[0,1]) "
    "{stride = [2,2], channels_last = true} -> (u8 scale=0.25 zero=3 min=3 max=27) : u8[1,4,4,2]\n"
    "%1 = dequantize %y (u8 scale=0.25 zero=3) : f32[1,4,4,2]\n"
    "%y~1 = leaky_relu %1 {alpha = 0.1f} : f32[1,4,4,2]\n"
    "%\"1\" = clamp %y~1 {alpha = 0} : f32[1,4,4,2]\n"
    "%\"a b:\\22\\0A\" = transpose %\"1\" {perm = [0,3,1,2]} : f32[1,2,4,4]\n"
    "%/fc/max = reduce_max %\"a b:\\22\\0A\" {axes = [2,3]} : f32[1,2,1,1]\n"
    "%2 = resize %/fc/max {scales = [1,1,2.5,2], mode = floor} : f32[1,2,2,2]\n"
    "output %y\n"
    "output %2 as \"logits:0\"\n";

static void check_prints_as(const char *text, const char *want)
{
    npuc_graph *graph = example_parse(text);
    assert_string_equal(example_print(graph), want);
    npuc_graph_destroy(graph);
}

static void printed_text_is_a_fixed_point(void **state)
{
    (void)state;
    check_prints_as(model, model);
}

static void names_and_sources_are_as_written(void **state)
{
    (void)state;
    npuc_graph *graph = example_parse(model);
    const npuc_node *conv = example_find(graph, "y");
    assert_null(conv->next->name);
    assert_string_equal(conv->next->next->name, "y");
    assert_int_equal(example_find(graph, "a b:\"\n")->op, NPUC_OP_VIEW);
    assert_string_equal(graph->outputs.items[1]->name, "logits:0");
    assert_int_equal(graph->source_nodes.count, 7);
    assert_int_equal(npuc_node_main_source(graph, conv)->ops, 2 * 32 * 2);
    npuc_graph_destroy(graph);
}

static void layout_defaults_and_numbers_are_normalised(void **state)
{
    (void)state;
    check_prints_as(
        "# a comment\r\n%x=input:f32[1,1,4] %17 = max_pool %x {\n size=[2], # another\n stride=[1]}\n"
        "%c = constant [2.50, 2.5] : f32[2] output %17 as x",
        "%x = input : f32[1,1,4]\n%0 = max_pool %x {size = [2]} : f32[1,1,3]\n"
        "%c = constant 2.5 : f32[2]\noutput %0 as x\n");
    check_prints_as("", "");
}

static void random_constants_are_repeatable_and_in_range(void **state)
{
    (void)state;
    /* The top bytes of SplitMix64's first outputs from 0 are e2, 6e, 06 and f8. */
    check_prints_as("%c = constant random(0) : u8[4]", "%c = constant [226,110,6,248] : u8[4]\n");
    check_prints_as("%c = constant random(0, -1, 1) : i32[4]", "%c = constant [1,0,-1,1] : i32[4]\n");
}

static void every_float_reads_back(void **state)
{
    (void)state;
    static const npuc_dtype dtypes[] = {NPUC_F16, NPUC_BF16, NPUC_F32, NPUC_F64};
    npuc_graph *bits = example_parse("%bits = constant random(5) : u8[16000]");
    for (size_t i = 0; i < NPUC_COUNT(dtypes); i++) {
        npuc_error err;
        npuc_builder builder = {.graph = npuc_graph_create(), .err = &err};
        npuc_type type = {dtypes[i], 1, {2000}};
        npuc_build_constant(&builder, &type, bits->first->data);
        npuc_graph *copy = example_parse(example_print(builder.graph));
        for (int j = 0; j < type.dims[0]; j++) {
            double want = npuc_element_real(bits->first->data, type.dtype, j);
            double found = npuc_element_real(copy->first->data, type.dtype, j);
            assert_true(found == want || (__builtin_isnan(found) && __builtin_isnan(want)));
        }
        npuc_graph_destroy(copy);
        npuc_graph_destroy(builder.graph);
    }
    npuc_graph_destroy(bits);
}

static void long_lists_can_be_left_out(void **state)
{
    (void)state;
    npuc_graph *graph =
        example_parse("%a = constant [1,2] : u8[2] %b = constant [102,111,111] : u8[3] %y = neg %b");
    npuc_buffer text = {0};
    npuc_graph_print(graph, &(npuc_print_options){.max_elements = 2, .show_sources = true}, &text);
    /* a9f37ed7 is the published FNV-1a hash of "foo". */
    assert_string_equal(npuc_buffer_text(&text),
                        "%a = constant [1,2] : u8[2]\n"
                        "%b = constant <3 elements, checksum a9f37ed7> : u8[3]\n%y = neg %b : u8[3] # y\n");
    example_refuse(npuc_buffer_text(&text), "example:2: the elements were left out");
    npuc_buffer_release(&text);
    npuc_graph_destroy(graph);
}

static void the_checksum_of_large_weights_sees_every_part(void **state)
{
    (void)state;
    npuc_graph *graph = example_parse("%w = constant random(1) : u8[200003]");
    const size_t places[] = {0, 15, 23, 31, 199999, 200002};
    for (size_t i = 0; i < NPUC_COUNT(places); i++) {
        npuc_buffer before = {0}, after = {0};
        npuc_graph_print(graph, &(npuc_print_options){.max_elements = 2}, &before);
        ((uint8_t *)graph->first->data)[places[i]] ^= 0x80;
        npuc_graph_print(graph, &(npuc_print_options){.max_elements = 2}, &after);
        assert_string_not_equal(npuc_buffer_text(&before), npuc_buffer_text(&after));
        npuc_buffer_release(&before);
        npuc_buffer_release(&after);
    }
    npuc_graph_destroy(graph);
}

#define X "%x = input : f32[2]\n"

static void errors_give_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {X "\n# note\ny = neg %x", "example:4: expected '%name =' or 'output', found 'y'"},
        {X "%y = neg %z\n", "example:2: %z is not defined above"},
        {X "%x = neg %x", "example:2: %x is defined twice"},
        {X "%y = sigmod %x", "example:2: unknown operator 'sigmod'"},
        {X "%y = softmax %x {axes = 0}", "unknown attribute 'axes'"},
        {X "%y = softmax %x {axis = 0, axis = 0}", "'axis' is given twice"},
        {X "%y = softmax %x {axis = 0", "expected '}', found the end of the text"},
        {X "%y = pad %x, %x {mode = mirror}", "unknown mode 'mirror'"},
        {X "%y = neg %x : f32[3]\n\n", "example:2: the type is given as float32[3], but is float32[2]"},
        {X "%y = reshape %x\n\noutput %y", "example:2: reshape needs its type"},
        {X "%y = quantize %x -> (i8 zero=1)", "expected 'scale='"},
        {X "%y = quantize %x -> (i8 axis=0 scale=[1,2])", "needs a type that has that axis"},
        {X "%y = quantize %x -> (i8 scale=1\noutput %y", "a ')' is missing"},
        {"%x = input : f33[2]", "unknown element type 'f33'"},
        {"%x = input : f32[-1]", "negative size"},
        {"%x = input : f32[1,1,1,1,1,1,1,1,1]", "more than 8 elements"},
        {"%c = constant [1,\n2]\n: i8[3]", "example:2: the list has 2 elements; expected 3"},
        {"%c = constant [1 2] : i8[2]", "expected ',' or ']', found '2]'"},
        {"%c = constant 1 2 : i8[2]", "expected ':'"},
        {"%c = constant 128 : i8[]", "'128' is not a value of int8"},
        {"%c = constant -1 : u64[]", "'-1' is not a value of uint64"},
        {"%c = constant 1e39 : f32[]", "'1e39' is not a value of float32"},
        {"%c = constant 0 : f64[2000000000]", "more than 268435456 bytes"},
        {"%\"x = input : f32[]", "closing quote"},
        {"%\"\\00\" = input : f32[]", "a backslash in a name"},
        {"\xff", "found the byte 0xff"},
    };
    for (size_t i = 0; i < NPUC_COUNT(cases); i++)
        example_refuse(cases[i][0], cases[i][1]);
}

static void check_parses_or_fails_cleanly(const char *text, size_t size)
{
    npuc_graph *graph = NULL;
    npuc_error err;
    npuc_status status = npuc_graph_parse("t", (npuc_bytes){(const uint8_t *)text, size}, &graph, &err);
    if (status != NPUC_OK) {
        assert_int_equal(status, NPUC_BAD_MODEL);
        return;
    }
    const char *printed = example_print(graph);
    check_prints_as(printed, printed);
    npuc_graph_destroy(graph);
}

static void damaged_text_parses_or_fails_cleanly(void **state)
{
    (void)state;
    static const char replacements[] = "09-%\"\\([{)]}:,~# x";
    char text[sizeof model];
    for (size_t at = 0; at + 1 < sizeof model; at++) {
        check_parses_or_fails_cleanly(model, at);
        memcpy(text, model, sizeof model);
        for (size_t i = 0; i < sizeof replacements; i++) {
            text[at] = replacements[i];
            check_parses_or_fails_cleanly(text, sizeof model - 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printed_text_is_a_fixed_point),
        cmocka_unit_test(names_and_sources_are_as_written),
        cmocka_unit_test(layout_defaults_and_numbers_are_normalised),
        cmocka_unit_test(random_constants_are_repeatable_and_in_range),
        cmocka_unit_test(every_float_reads_back),
        cmocka_unit_test(long_lists_can_be_left_out),
        cmocka_unit_test(the_checksum_of_large_weights_sees_every_part),
        cmocka_unit_test(errors_give_line_and_cause),
        cmocka_unit_test(damaged_text_parses_or_fails_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
