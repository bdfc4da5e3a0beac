/* What the builder and the verifier refuse, and what they say. */
#include <stdio.h>

#include "ir/builder.h"
#include "unit/check.h"
#include "unit/ir/example.h"

static const char operands[] =
    "%f = input : f32[2,3] %g = input : f32[3,2] %v = input : f32[3] %s = input : f32[]\n"
    "%i = input : i8[2,3] %n = input : i64[2] %b = input : bool[2,3] %e = input : f32[0]\n"
    "%x = input : f32[1,4,5] %w = input : f32[2,4,3] %u = input : f32[4,2,3] %t = constant 0 : u8[256]\n"
    "%big = input : f32[65536,1] %wide = input : f32[1,32768] %deep = input : i32[1,1,1,1,1,1,1,1]\n";

/* The nearest statement that is accepted, one that is not, and part of the message. */
static const char *const cases[][3] = {
    {"add %f, %f", "add %f", "binary cannot take 1 operand(s)"},
    {"reshape %i : i8[6]", "reshape %i (i8 scale=1) : f32[6]", "reshape takes no grids"},
    {"quantize %f -> (i8 scale=1)", "quantize %f",
     "quantize needs no grid on its operand and one on its result"},
    {"quantize %f -> (i32 scale=1)", "quantize %f -> (u32 scale=1)", "uint32 is not a quantized type"},
    {"quantize %f -> (i8 scale=1e-45)", "quantize %f -> (i8 scale=0)", "a scale is 0"},
    {"quantize %f -> (u4 scale=1 zero=15)", "quantize %f -> (u4 scale=1 zero=16)",
     "zero point 16 is outside uint4"},
    {"quantize %f -> (i8 scale=1 min=3 max=3)", "quantize %f -> (i8 scale=1 min=4 max=3)",
     "4 to 3 is not a range"},
    {"quantize %f -> (i8 axis=0 scale=[1,2]) : i8[2,3]", "quantize %g -> (i8 axis=0 scale=[1,2]) : i8[2,3]",
     "2 scales do not fit axis 0"},
    {"dequantize %i (i8 scale=1)", "dequantize %i (u8 scale=1)", "cannot dequantize int8[2,3] as uint8"},
    {"requantize %i (i8 scale=1) -> (u8 scale=1)", "requantize %i (i8 scale=1)", "requantize needs a grid"},
    {"neg %i", "neg %i -> (i8 scale=1)", "only float32 can be quantized"},
    {"table %i, %t", "table %f, %t", "indexed by 8- or 16-bit integers"},
    {"table %i, %t", "table %i, %v", "has 256 entries"},
    {"exp %f", "exp %i", "expected a floating-point operand"},
    {"not %b", "not %f", "expected an integer or boolean operand"},
    {"clamp %f {alpha = inf}", "clamp %f {alpha = nan}", "not a number"},
    {"add %i, %i", "add %f, %i", "are float32 and int8"},
    {"add %f, %f", "add %f, %g", "cannot broadcast float32[2,3] with float32[3,2]"},
    {"add %v, %v", "add %f, %v", "cannot broadcast"},
    {"add %big, %big", "add %big, %wide", "more than 2147483647 elements"},
    {"xor %i, %i", "xor %f, %f", "expected an integer or boolean operand"},
    {"select %b, %f, %f", "select %i, %f, %f", "the condition must be bool"},
    {"conv %x, %w", "conv %f, %w", "1 to 3 spatial axes"},
    {"conv %x, %w {stride = [1]}", "conv %x, %w {stride = [0]}", "the stride[0] is 0"},
    {"conv %x, %w {dilation = [2]}", "conv %x, %w {dilation = [3]}", "a window of 7 does not fit"},
    {"conv %x, %w {pad_after = [0]}", "conv %x, %w {pad_after = [0,0]}", "has 2 entries; expected 1"},
    {"conv %x, %w {groups = 1}", "conv %x, %w {groups = 0}", "there are 0 groups"},
    {"conv %x, %w {groups = 1}", "conv %x, %w {groups = 2}", "do not fit the input"},
    {"conv %x, %w {size = [3]}", "conv %x, %w {size = [2]}", "or the window size"},
    {"conv %x, %w", "conv %x, %w, %v", "there are 2 output channels"},
    {"conv_transpose %x, %u", "conv_transpose %x, %w", "do not fit the input"},
    {"max_pool %x {size = [5]}", "max_pool %x {size = [6]}", "a window of 6 does not fit"},
    {"average_pool %x", "average_pool %x {pad_before = [-1]}", "the padding before[0] is -1"},
    {"matmul %f, %g", "matmul %f, %f", "cannot multiply float32[2,3] by float32[2,3]"},
    {"matmul %f, %f {transpose_b = true}", "matmul %f, %g {transpose_b = true}", "by the transpose of"},
    {"matmul %g, %f, %v", "matmul %f, %g, %v", "the bias is float32[3]"},
    {"matmul %f, %g", "matmul %f, %s", "cannot multiply"},
    {"reduce_sum %f {axes = [0,1]}", "reduce_sum %f {axes = [1,0]}", "repeated or out of order"},
    {"reduce_arg_max %f {axes = [1]}", "reduce_arg_max %f {axes = [0,1]}", "along one axis, not 2"},
    {"softmax %f {axis = 1}", "softmax %f {axis = 2}", "has no axis 2"},
    {"resize %v : f32[9]", "resize %v {scales = [0]} : f32[9]", "cannot resize axis 0"},
    {"resize %e : f32[0]", "resize %e : f32[1]", "cannot resize axis 0"},
    {"reshape %f : f32[6]", "reshape %f : f32[5]", "cannot reshape"},
    {"transpose %f {perm = [1,0]}", "transpose %f {perm = [1,1]}", "repeats axis 1"},
    {"view %v {start = [1]} : f32[2]", "view %v {start = [2]} : f32[2]", "elements 2 to 3 lie outside"},
    {"view %v {start = [1], step = [-1]} : f32[2]", "view %v {step = [-1]} : f32[2]",
     "elements 0 to -1 lie outside"},
    {"concat %v, %e", "concat %f, %g", "cannot join"},
    {"pad %v, %s", "pad %v, %v", "the fill must be one element"},
    {"pad %e, %s {after = [1]}", "pad %e, %s {after = [1], mode = edge}", "no elements to pad with"},
    {"gather %f, %n", "gather %f, %i", "indices must be int32 or int64"},
    {"gather %v, %deep", "gather %f, %deep", "would have 9 axes"},
    {"gather %v, %n", "gather %e, %n", "no elements to gather"},
};

static void each_rule_refuses_just_past_its_limit(void **state)
{
    (void)state;
    char text[1024];
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        snprintf(text, sizeof text, "%s%%y = %s", operands, cases[i][0]);
        npuc_graph_destroy(example_parse(text));
        snprintf(text, sizeof text, "%s%%y = %s", operands, cases[i][1]);
        example_refuse(text, cases[i][2]);
    }
}

static void a_builder_keeps_its_first_failure_and_adds_nothing_more(void **state)
{
    (void)state;
    npuc_error err;
    npuc_builder builder = {.graph = example_parse("%x = input : i8[2]"), .err = &err};
    npuc_node *x = builder.graph->first;
    assert_null(npuc_build_cast(&builder, npuc_build_unary(&builder, NPUC_UNARY_EXP, x, 0, 0), NPUC_F32));
    assert_null(npuc_build_cast(&builder, x, NPUC_F32));
    assert_contains(err.message, "expected a floating-point operand");
    assert_true(builder.graph->last == x && x->uses == NULL);
    npuc_graph_destroy(builder.graph);
}

/* Damages `%a = neg %x`, or the `%y = softmax %a` after it. Returns part of the verifier's message. */
static const char *damage(npuc_node *a, int which)
{
    switch (which) {
    case 0:
        a->type.dims[0] = 3;
        return "typed float32[3], but computes float32[2]";
    case 1:
        npuc_use_set(&a->inputs[0], a->next);
        return "operand 0 is not defined before it";
    case 2:
        a->next->id = a->id;
        return "its id is not unique";
    case 3:
        a->next->attrs.axis = 1;
        return "node 'y' (softmax): float32[2] has no axis 1";
    case 4:
        a->next->inputs[0].value = a->previous;
        return "it lists a use of another value";
    default:
        a->data = "";
        return "constants, and only they, have data";
    }
}

static void the_verifier_finds_damage(void **state)
{
    (void)state;
    for (int which = 0; which <= 5; which++) {
        npuc_graph *graph = example_parse("%x = input : f32[2] %a = neg %x %y = softmax %a output %y");
        const char *want = damage(graph->first->next, which);
        npuc_error err;
        assert_int_equal(npuc_graph_verify(graph, &err), NPUC_INTERNAL);
        assert_contains(err.message, want);
        npuc_graph_destroy(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rule_refuses_just_past_its_limit),
        cmocka_unit_test(a_builder_keeps_its_first_failure_and_adds_nothing_more),
        cmocka_unit_test(the_verifier_finds_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
