/* Every function on every type, with extreme and arbitrary bits, and every operator on empty axes. The
 * sanitizers judge these runs; in any build, the result must not depend on how the work is split. */
#include <stdio.h>
#include <string.h>

#include "ir/text.h"
#include "ir/text_syntax.h"
#include "unit/check.h"
#include "unit/ir/example.h"

enum {
    SIDE = 24
};

/* The first eight elements are 0, 1, the sign bit, a full exponent, and their complements. */
static void scramble(const npuc_node *constant, uint64_t *seed)
{
    size_t size = npuc_dtype_size(constant->type.dtype);
    for (int64_t i = 0; i < npuc_type_elements(&constant->type); i++) {
        const uint64_t extremes[] = {0, 1, UINT64_C(1) << (8 * size - 1),
                                     UINT64_C(0x7FF) << 52 >> (64 - 8 * size)};
        *seed = *seed * 6364136223846793005u + 1442695040888963407u;
        uint64_t bits = i >= 8 ? *seed >> (64 - 8 * size) : i % 2 == 0 ? extremes[i / 2] : ~extremes[i / 2];
        memcpy((char *)constant->data + i * size, &bits, size);
    }
}

/* Returns whether the type rules accept it. %a and %b are a column and a row, so each element meets each. */
static bool try_operation(npuc_dtype dtype, const char *name, const char *rest)
{
    const char *type = npuc_dtype_describe(dtype)->name;
    char text[256];
    snprintf(text, sizeof text, "%%a = constant 0 : %s[%d,1] %%b = constant 0 : %s[1,%d] %%y = %s %s", type,
             SIDE, type, SIDE, name, rest);
    npuc_graph *graph = NULL;
    npuc_error err;
    if (npuc_graph_parse("t", (npuc_bytes){(const uint8_t *)text, strlen(text)}, &graph, &err) != NPUC_OK)
        return false;
    uint64_t seed = dtype;
    scramble(graph->first, &seed);
    scramble(graph->first->next, &seed);
    example_evaluate(graph, "y");
    npuc_graph_destroy(graph);
    return true;
}

static int try_functions(npuc_dtype dtype)
{
    int accepted = 0;
    for (int f = 0; f < NPUC_UNARY_COUNT; f++)
        accepted += try_operation(dtype, npuc_text_keyword(NPUC_OP_UNARY, &(npuc_attrs){.unary = {f}}).text,
                                  "%a {alpha = -1e30, beta = 1e30}");
    for (int f = 0; f < NPUC_BINARY_COUNT; f++)
        accepted += try_operation(dtype, npuc_text_keyword(NPUC_OP_BINARY, &(npuc_attrs){.binary = f}).text,
                                  "%a, %b");
    for (int f = 0; f < NPUC_REDUCE_COUNT; f++)
        accepted += try_operation(dtype, npuc_text_keyword(NPUC_OP_REDUCE, &(npuc_attrs){.reduce = {f}}).text,
                                  "%a {axes = [0]}");
    return accepted;
}

static void every_function_takes_any_bits(void **state)
{
    (void)state;
    for (int dtype = 0; dtype < NPUC_DTYPE_COUNT; dtype++) {
        /* Floats lack the 6 bitwise functions, and integers the 24 that are not closed over them. */
        int all = NPUC_UNARY_COUNT + NPUC_BINARY_COUNT + NPUC_REDUCE_COUNT;
        assert_int_equal(try_functions(dtype), all - (npuc_dtype_is_float(dtype) ? 6 : 24));
        assert_true(try_operation(dtype, "matmul", "%b, %a"));
        assert_true(try_operation(dtype, "cumulate", "%a {multiplies = true}"));
        assert_true(try_operation(dtype, "sort", "%a {count = 20, descending = true}"));
        assert_int_equal(try_operation(dtype, "softmax", "%a"), npuc_dtype_is_float(dtype));
        assert_int_equal(try_operation(dtype, "gather", "%a, %b"), dtype == NPUC_I32 || dtype == NPUC_I64);
    }
}

static void every_conversion_takes_any_bits(void **state)
{
    (void)state;
    char rest[128];
    for (int to = 0; to < NPUC_DTYPE_COUNT; to++) {
        const npuc_dtype_info *info = npuc_dtype_describe(to);
        bool has_grids = to >= NPUC_I4 && to <= NPUC_I32;
        snprintf(rest, sizeof rest, "%%a : %s[%d,1]", info->name, SIDE);
        for (int from = 0; from < NPUC_DTYPE_COUNT; from++)
            assert_true(try_operation(from, "cast", rest));
        snprintf(rest, sizeof rest, "%%a -> (%s scale=1e-40 zero=%d)", info->name, (int)info->max);
        assert_int_equal(try_operation(NPUC_F32, "quantize", rest), has_grids);
        snprintf(rest, sizeof rest, "%%a (%s scale=3e38 zero=%d)", info->name, (int)info->min);
        assert_int_equal(try_operation(to, "dequantize", rest), has_grids);
    }
}

static void every_operator_takes_empty_axes(void **state)
{
    (void)state;
    static const char *const operations[] = {
        "conv %x, %w {pad_after = [1]}",
        "conv %x, %d {pad_before = [2], groups = 2}",
        "conv_transpose %x, %w {pad_after = [-1]}",
        "max_pool %x {pad_before = [1]}",
        "average_pool %x {pad_after = [1], channels_last = true}",
        "matmul %x, %x {transpose_b = true}",
        "reduce_mean %x {axes = [0,2]}",
        "reduce_arg_max %x {axes = [2]}",
        "softmax %x {axis = 2}",
        "transpose %x {perm = [2,0,1]}",
        "cumulate %x {axis = 2}",
        "sort %x {axis = 1, count = 2}",
        "concat %x, %x {axis = 2}",
        "pad %x, %s {before = [1,0,1]}",
    };
    char text[512];
    for (int empty = 1; empty < 4; empty++) {
        for (size_t i = 0; i < NPUC_COUNT(operations); i++) {
            snprintf(text, sizeof text,
                     "%%x = constant 1 : f32[%d,2,%d] %%w = constant 1 : f32[2,2,1] "
                     "%%d = constant 1 : f32[2,1,1] %%s = constant 1 : f32[] %%y = %s",
                     empty & 1 ? 0 : 3, empty & 2 ? 0 : 3, operations[i]);
            npuc_graph *graph = example_parse(text);
            example_evaluate(graph, "y");
            npuc_graph_destroy(graph);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_function_takes_any_bits),
                                       cmocka_unit_test(every_conversion_takes_any_bits),
                                       cmocka_unit_test(every_operator_takes_empty_axes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
