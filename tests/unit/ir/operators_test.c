/* Every operator on values small enough to work out by hand. */
#include <stdio.h>
#include <string.h>

#include "ir/builder.h"
#include "unit/check.h"
#include "unit/ir/example.h"

/* The operands are %a, %b and %c. */
typedef struct row {
    const char *operation, *operands[3], *want;
} row;

/* Printing tells -0 from 0 and makes all NaNs alike, which is the comparison that is wanted. */
static const char *show(const npuc_type *type, const void *data, npuc_graph *owner)
{
    npuc_error err;
    npuc_builder builder = {.graph = npuc_graph_create(), .err = &err};
    npuc_build_constant(&builder, type, data);
    const char *text = npuc_arena_strdup(&owner->arena, example_print(builder.graph));
    npuc_graph_destroy(builder.graph);
    return text;
}

static void check_row(const row *r)
{
    char text[2048];
    int length = snprintf(text, sizeof text, "%%want = constant %s\n", r->want);
    for (int i = 0; i < 3 && r->operands[i] != NULL; i++)
        length +=
            snprintf(text + length, sizeof text - length, "%%%c = constant %s\n", 'a' + i, r->operands[i]);
    snprintf(text + length, sizeof text - length, "%%y = %s %s", r->operation, strchr(r->want, ':'));

    /* Going through the printer tests that too, on every operator. */
    npuc_graph *written = example_parse(text), *graph = example_parse(example_print(written));
    const npuc_node *want = example_find(graph, "want");
    const char *found = show(&want->type, example_evaluate(graph, "y"), graph);
    if (strcmp(found, show(&want->type, want->data, graph)) != 0)
        fail_msg("%s\ngives %s", text, found);
    npuc_graph_destroy(written);
    npuc_graph_destroy(graph);
}

#define CHECK_ROWS(name, ...)                         \
    static void name(void **state)                    \
    {                                                 \
        static const row rows[] = {__VA_ARGS__};      \
        (void)state;                                  \
        for (size_t i = 0; i < NPUC_COUNT(rows); i++) \
            check_row(&rows[i]);                      \
    }

/* clang-format off */
CHECK_ROWS(grids,
    {"quantize %a -> (i8 scale=2)", {"[1,3,5,-1,-3,254,256,-258] : f32[8]"}, "[0,2,2,0,-2,127,127,-128] : i8[8]"},
    /* Ties go to even before the zero point is added. */
    {"quantize %a -> (u8 scale=1 zero=1)", {"[0.5,1.5,inf,-inf,nan] : f32[5]"}, "[1,3,255,0,0] : u8[5]"},
    /* 0.35f / 0.1f is exactly 3.5 in float32, but 3.4999999 in double. */
    {"quantize %a -> (i8 scale=0.1)", {"0.35 : f32[]"}, "4 : i8[]"},
    {"quantize %a -> (i8 scale=1 zero=-3 min=-3 max=3)", {"[-1,2,9] : f32[3]"}, "[-3,-1,3] : i8[3]"},
    {"quantize %a -> (i4 scale=1)", {"[-9,-8,7,8] : f32[4]"}, "[-8,-8,7,7] : i4[4]"},
    {"quantize %a -> (u16 scale=1 zero=65535)", {"[-65536,-2.5,1] : f32[3]"}, "[0,65533,65535] : u16[3]"},
    {"quantize %a -> (i32 scale=1 zero=1)", {"[3e9,-3e9,16777216,nan] : f32[4]"},
     "[2147483647,-2147483648,16777217,-2147483648] : i32[4]"},
    {"quantize %a -> (i8 axis=1 scale=[1,2] zero=[0,10])", {"8 : f32[2,2]"}, "[8,14,8,14] : i8[2,2]"},
    {"dequantize %a (u8 axis=1 scale=[1,2] zero=[0,10])", {"8 : u8[2,2,2]"}, "[8,8,-4,-4,8,8,-4,-4] : f32[2,2,2]"},
    {"dequantize %a (i32 scale=1 zero=1)", {"-2147483648 : i32[1]"}, "-2147483648 : f32[1]"},
    {"requantize %a (u8 scale=1 zero=128) -> (i8 scale=2)", {"[0,131,255] : u8[3]"}, "[-64,2,64] : i8[3]"},
    {"add %a (i8 scale=0.5), %b (u8 scale=2 zero=1) -> (i16 scale=0.25)", {"[1,-3] : i8[2]", "3 : u8[1]"},
     "[18,10] : i16[2]"},
    {"less %a (i8 scale=0.5), %b", {"[1,3] : i8[2]", "1 : f32[1]"}, "[1,0] : bool[2]"},
    {"quantize %a -> (i8 scale=1)", {"[] : f32[0,3]"}, "[] : i8[0,3]"})

CHECK_ROWS(casts,
    {"cast %a", {"[1.9,-1.9,300,-inf,nan] : f32[5]"}, "[1,-1,127,-128,0] : i8[5]"},
    {"cast %a", {"[1e19,-1e19,-4294967297.5] : f64[3]"}, "[9223372036854775807,-9223372036854775808,-4294967297] : i64[3]"},
    {"cast %a", {"[1e19,2e19,-1] : f64[3]"}, "[10000000000000000000,18446744073709551615,0] : u64[3]"},
    {"cast %a", {"[0,-0,0.1,nan] : f32[4]"}, "[0,0,1,1] : bool[4]"},
    {"cast %a", {"[256,0] : i32[2]"}, "[1,0] : bool[2]"},
    {"cast %a", {"[257,-1] : i32[2]"}, "[1,255] : u8[2]"},
    {"cast %a", {"[8,-9,17] : i32[3]"}, "[-8,7,1] : i4[3]"},
    {"cast %a", {"18446744073709551615 : u64[]"}, "18446744073709551616 : f64[]"},
    /* 2^60 + 2^36 + 1 is just above a tie, which rounding to double first would make exact. */
    {"cast %a", {"[1152921573326323713,-5] : i64[2]"}, "[1152921642045800448,-5] : f32[2]"},
    {"cast %a", {"[2049,2051,65520] : f32[3]"}, "[2048,2052,inf] : f16[3]"},
    {"cast %a", {"[257,-0.5] : f16[2]"}, "[256,-0.5] : bf16[2]"})

CHECK_ROWS(unary_functions,
    {"clamp %a {alpha = 0, beta = 6}", {"[-1,3,7,nan] : f32[4]"}, "[0,3,6,nan] : f32[4]"},
    {"clamp %a {alpha = 2, beta = 1}", {"[0,3] : f32[2]"}, "1 : f32[2]"},
    {"clamp %a {alpha = -1.5}", {"[-128,127] : i8[2]"}, "[-1,127] : i8[2]"},
    {"clamp %a {alpha = 5}", {"[1,18446744073709551615] : u64[2]"}, "[5,18446744073709551615] : u64[2]"},
    {"leaky_relu %a {alpha = 0.25}", {"[-2,2] : f16[2]"}, "[-0.5,2] : f16[2]"},
    {"elu %a {alpha = 2}", {"[-inf,0,3] : f32[3]"}, "[-2,0,3] : f32[3]"},
    {"hard_sigmoid %a {alpha = 0.25, beta = 0.5}", {"[-3,1,3] : f32[3]"}, "[0,0.75,1] : f32[3]"},
    {"reciprocal %a", {"[4,-0] : f32[2]"}, "[0.25,-inf] : f32[2]"},
    {"neg %a", {"[0,1] : f32[2]"}, "[-0,-1] : f32[2]"},
    {"neg %a", {"[-9223372036854775808,1] : i64[2]"}, "[-9223372036854775808,-1] : i64[2]"},
    {"abs %a", {"[-128,-3,3] : i8[3]"}, "[-128,3,3] : i8[3]"},
    {"sign %a", {"[-3,0,0.1,nan] : f32[4]"}, "[-1,0,1,nan] : f32[4]"},
    {"sign %a", {"[0,18446744073709551615] : u64[2]"}, "[0,1] : u64[2]"},
    {"not %a", {"[true,false] : bool[2]"}, "[0,1] : bool[2]"},
    {"not %a", {"[0,5] : u4[2]"}, "[15,10] : u4[2]"})

CHECK_ROWS(binary_functions,
    {"sub %a, %b", {"[10,20] : f32[2,1]", "[1,2,3] : f32[1,3]"}, "[9,8,7,19,18,17] : f32[2,3]"},
    {"add %a, %b", {"[1,2,3,4] : f32[2,1,2]", "[10,20] : f32[1,2,1]"}, "[11,12,21,22,13,14,23,24] : f32[2,2,2]"},
    {"add %a, %b", {"9223372036854775807 : i64[]", "1 : i64[]"}, "-9223372036854775808 : i64[]"},
    {"mul %a, %b", {"[200,3] : u8[2]", "2 : u8[1]"}, "[144,6] : u8[2]"},
    {"mul %a, %b", {"[] : f32[0,2]", "2 : f32[1,2]"}, "[] : f32[0,2]"},
    {"div %a, %b", {"[-7,7,-9223372036854775808] : i64[3]", "[2,0,-1] : i64[3]"}, "[-3,0,-9223372036854775808] : i64[3]"},
    {"div %a, %b", {"18446744073709551615 : u64[]", "2 : u64[]"}, "9223372036854775807 : u64[]"},
    {"div %a, %b", {"[1,0] : f32[2]", "0 : f32[1]"}, "[inf,nan] : f32[2]"},
    {"pow %a, %b", {"[2,-1,-1,3,0] : i32[5]", "[-1,-3,-2,4,0] : i32[5]"}, "[0,-1,1,81,1] : i32[5]"},
    {"min %a, %b", {"[1,nan,3] : f32[3]", "[2,2,nan] : f32[3]"}, "[1,nan,nan] : f32[3]"},
    {"max %a, %b", {"[-5,5] : i8[2]", "0 : i8[1]"}, "[0,5] : i8[2]"},
    {"mod %a, %b", {"[-7,7,7,-2147483648] : i32[4]", "[3,-3,0,-1] : i32[4]"}, "[2,-2,0,0] : i32[4]"},
    {"mod %a, %b", {"[-7,7.5] : f32[2]", "[3,-3] : f32[2]"}, "[2,-1.5] : f32[2]"},
    {"fmod %a, %b", {"[-7,7] : i32[2]", "[3,-3] : i32[2]"}, "[-1,1] : i32[2]"},
    {"prelu %a, %b", {"[-2,2] : f64[2]", "0.1 : f64[1]"}, "[-0.2,2] : f64[2]"},
    {"equal %a, %b", {"[0,nan] : f32[2]", "[-0,nan] : f32[2]"}, "[1,0] : bool[2]"},
    {"less %a, %b", {"[1,18446744073709551615] : u64[2]", "2 : u64[1]"}, "[1,0] : bool[2]"},
    {"less_equal %a, %b", {"[1,2,3] : i16[3]", "2 : i16[1]"}, "[1,1,0] : bool[3]"},
    {"and %a, %b", {"12 : u8[]", "10 : u8[]"}, "8 : u8[]"},
    {"or %a, %b", {"12 : u8[]", "10 : u8[]"}, "14 : u8[]"},
    {"xor %a, %b", {"[0,1] : bool[2]", "1 : bool[1]"}, "[1,0] : bool[2]"},
    {"select %a, %b, %c", {"[1,0] : bool[2,1]", "[1,2] : i64[1,2]", "9 : i64[1,1]"}, "[1,2,9,9] : i64[2,2]"})

CHECK_ROWS(products,
    {"conv %a, %b, %c {pad_before = [1]}", {"[1,2,3] : f32[1,1,3]", "[10,1] : f32[1,1,2]", "0.5 : f32[1]"},
     "[1.5,12.5,23.5] : f32[1,1,3]"},
    {"conv %a, %b", {"[2147483647,1] : i32[1,2,1]", "1 : i32[1,2,1]"}, "-2147483648 : i32[1,1,1]"},
    {"conv %a, %b, %c", {"[] : f32[1,0,2]", "[] : f32[1,0,1]", "7 : f32[1]"}, "7 : f32[1,1,2]"},
    {"conv %a, %b {pad_after = [2]}", {"[] : f32[1,1,0]", "3 : f32[1,1,1]"}, "0 : f32[1,1,2]"},
    /* Padding is the real 0, not the integer. */
    {"conv %a (u8 scale=1 zero=5), %b (i8 scale=2) {pad_after = [1]} -> (i8 scale=1)", {"[6,7] : u8[1,1,2]", "1 : i8[1,1,2]"},
     "[6,4] : i8[1,1,2]"},
    {"conv_transpose %a, %b {stride = [2], pad_after = [-1]}", {"[1,2] : f32[1,1,2]", "[1,10,100] : f32[1,1,3]"},
     "[1,10,102,20,200,0] : f32[1,1,6]"},
    {"matmul %a, %b, %c", {"[1,2,3,4] : f16[2,2]", "[1,10,100,0] : f16[2,2]", "[1,2] : f16[2]"}, "[202,12,404,32] : f16[2,2]"},
    {"matmul %a, %b, %c {transpose_b = true}", {"[1,2] : i64[1,2]", "[4294967296,1,0,1] : i64[2,2]", "1 : i64[2]"},
     "[4294967299,3] : i64[1,2]"},
    {"matmul %a, %b", {"[1,1e-12] : f64[1,2]", "1 : f64[2,1]"}, "1.000000000001 : f64[1,1]"},
    {"matmul %a, %b", {"[] : f32[2,0]", "[] : f32[0,3]"}, "0 : f32[2,3]"})

CHECK_ROWS(reductions,
    {"max_pool %a {size = [2], pad_before = [2]}", {"[-5,-9,-7] : i8[1,1,3]"}, "[-128,-5,-5,-7] : i8[1,1,4]"},
    {"average_pool %a {size = [2], pad_before = [2]}", {"[1,2] : f32[1,1,2]"}, "[0,1,1.5] : f32[1,1,3]"},
    {"reduce_sum %a {axes = [0,2]}", {"[1,2,3,4,5,6,7,8] : i32[2,2,2]"}, "[14,22] : i32[1,2,1]"},
    {"reduce_sum %a {axes = [0]}", {"[16777216,1,1] : f32[3]"}, "16777218 : f32[1]"},
    {"reduce_sum %a", {"[1,2] : f32[2]"}, "[1,2] : f32[2]"},
    {"reduce_mean %a {axes = [1]}", {"[1,2,3,4,5,6,7,8] : f32[2,2,2]"}, "[2,3,6,7] : f32[2,1,2]"},
    {"reduce_mean %a {axes = [0]}", {"[-100,-101] : i8[2]"}, "-100 : i8[1]"},
    {"reduce_max %a {axes = [1]}", {"[-3,-2,nan,1] : f32[2,2]"}, "[-2,nan] : f32[2,1]"},
    {"reduce_min %a {axes = [0]}", {"[200,250] : u8[2]"}, "200 : u8[1]"},
    {"reduce_product %a {axes = [0,1]}", {"[1,2,3,4] : i64[2,2]"}, "24 : i64[1,1]"},
    {"reduce_max %a {axes = [0,2]}", {"[] : f32[0,2,3]"}, "-inf : f32[1,2,1]"},
    {"reduce_min %a {axes = [0]}", {"[] : bool[0]"}, "1 : bool[1]"},
    {"reduce_arg_max %a {axes = [1]}", {"[1,5,5,1,nan,9] : f32[2,3]"}, "[1,1] : i64[2,1]"},
    {"reduce_arg_min %a {axes = [0]}", {"[3,1,2,1] : i8[2,2]"}, "[1,0] : i64[1,2]"},
    {"softmax %a", {"[1000,-inf,1000,5] : f32[2,2]"}, "[0.5,0,0.5,1] : f32[2,2]"},
    {"softmax %a {axis = 1}", {"[0,1] : f32[1,2]"}, "[0.26894143,0.7310586] : f32[1,2]"})

CHECK_ROWS(resizes,
    {"resize %a", {"[0,4] : f32[2]"}, "[0,1,3,4] : f32[4]"},
    {"resize %a {mapping = align_corners}", {"[0,2,4,6] : f32[2,2]"}, "[0,1,2,2,3,4,4,5,6] : f32[3,3]"},
    {"resize %a {mapping = asymmetric}", {"[0,4] : f16[2]"}, "[0,2,4,4] : f16[4]"},
    {"resize %a {mapping = pytorch_half_pixel}", {"[1,3] : f32[2]"}, "1 : f32[1]"},
    {"resize %a {scales = [0.625], mapping = half_pixel_symmetric, mode = floor}", {"[1,2,3,4] : i8[4]"}, "[1,3] : i8[2]"},
    {"resize %a {mode = round_prefer_floor}", {"[1,2,3,4] : i8[4]"}, "[1,3] : i8[2]"},
    {"resize %a {mode = round_prefer_ceil}", {"[1,2,3,4] : i8[4]"}, "[2,4] : i8[2]"},
    {"resize %a {mode = ceil, mapping = asymmetric}", {"[1,2] : u16[2]"}, "[1,2,2,2] : u16[4]"},
    {"resize %a {mode = floor, mapping = tf_half_pixel_for_nn}", {"[1,2,3,4] : i8[2,2]"}, "[3,3,4,4] : i8[1,4]"},
    {"resize %a", {"[1,2] : f32[2]"}, "[1,2] : f32[2]"})

CHECK_ROWS(movements,
    {"reshape %a", {"[1,2,3,4] : i16[4]"}, "[1,2,3,4] : i16[2,1,2]"},
    {"transpose %a {perm = [1,2,0]}", {"[1,2,3,4,5,6,7,8] : u8[2,2,2]"}, "[1,5,2,6,3,7,4,8] : u8[2,2,2]"},
    {"view %a {start = [1,2], step = [0,-2]}", {"[1,2,3,4,5,6] : f64[2,3]"}, "[6,4,6,4,6,4] : f64[3,2]"},
    {"view %a {start = [1,1]}", {"[0,0,0,0,0,0,0,0,0,0,1,2,3,4,5,6,7,8,0,8,7,6,5,4,3,2,1] : i8[3,9]"},
     "[1,2,3,4,5,6,7,8,8,7,6,5,4,3,2,1] : i8[2,8]"},
    {"view %a {start = [9]}", {"[1,2] : i8[2]"}, "[] : i8[0]"},
    {"concat %a, %c, %b, %a {axis = 1}", {"[1,2] : i32[2,1]", "[3,4,5,6] : i32[2,2]", "[] : i32[2,0]"},
     "[1,3,4,1,2,5,6,2] : i32[2,4]"},
    {"pad %a, %b {before = [1,0,0], after = [0,1,0]}", {"[1,2] : i8[1,1,2]", "9 : i8[]"}, "[9,9,9,9,1,2,9,9] : i8[2,2,2]"},
    {"pad %a, %b {after = [2,0]}", {"[] : f32[0,2]", "9 : f32[]"}, "9 : f32[2,2]"},
    {"pad %a, %b {after = [1,1]}", {"[] : f32[0,1]", "9 : f32[]"}, "9 : f32[1,2]"},
    {"pad %a, %b {before = [5], after = [3], mode = reflect}", {"[1,2,3] : i8[3]", "0 : i8[]"}, "[2,1,2,3,2,1,2,3,2,1,2] : i8[11]"},
    {"pad %a, %b {before = [4], after = [1], mode = wrap}", {"[1,2,3] : i8[3]", "0 : i8[]"}, "[3,1,2,3,1,2,3,1] : i8[8]"},
    {"pad %a, %b {before = [1,0], after = [0,1], mode = edge}", {"[1,2,3,4] : i64[2,2]", "0 : i64[]"}, "[1,2,2,1,2,2,3,4,4] : i64[3,3]"},
    {"gather %a, %b {axis = 1}", {"[1,2,3,4,5,6] : f32[2,3]", "[-1,0] : i32[1,2]"}, "[3,1,6,4] : f32[2,1,2]"},
    {"gather %a, %b", {"[1,2,3,4] : u8[2,2]", "[9223372036854775807,-9223372036854775808] : i64[2]"}, "[3,4,1,2] : u8[2,2]"})
/* clang-format on */

static void tables_start_at_the_least_value(void **state)
{
    (void)state;
    npuc_graph *graph = example_parse("%x = constant [-32768,-1,32767] : i16[3]\n"
                                      "%entries = constant random(1) : i32[65536]\n"
                                      "%y = table %x, %entries");
    const int32_t *entries = example_find(graph, "entries")->data;
    const int32_t want[] = {entries[0], entries[32767], entries[65535]};
    assert_memory_equal(example_evaluate(graph, "y"), want, sizeof want);
    npuc_graph_destroy(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grids),
        cmocka_unit_test(casts),
        cmocka_unit_test(unary_functions),
        cmocka_unit_test(binary_functions),
        cmocka_unit_test(products),
        cmocka_unit_test(reductions),
        cmocka_unit_test(resizes),
        cmocka_unit_test(movements),
        cmocka_unit_test(tables_start_at_the_least_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
