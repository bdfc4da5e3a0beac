/* The support rules, on both sides of each limit. The node that is judged is always %y. */
#include "backend-npu/backend.h"
#include "unit/check.h"
#include "unit/ir/example.h"

typedef struct example {
    const char *name, *text;
    npuc_rule rule;
    const char *message; /* a part of it */
} example;

#define Q " (i8 scale=0.1) "
#define Q16 " (i16 scale=0.1) "
#define X(type) "%x = input : " type " "
#define W(type) "%w = constant random(1) : " type " "
#define CONV(attributes) "%y = conv %x" Q ", %w" Q "{channels_last = true" attributes "} ->" Q
#define MATMUL "%y = matmul %x" Q ", %w" Q "->" Q
#define FINE_BIAS "%b = constant 0.00004 : f32[1] %y = matmul %x" Q ", %w" Q ", %b -> (i8 scale=0.00001)"
#define MAX_POOL(attributes) "%y = max_pool %x {channels_last = true, " attributes "}"

static npuc_target test_target(void)
{
    return (npuc_target){.name = "small-npu",
                         .npu = npuc_ethos_config_by_name("ethos-u55-128"),
                         .max_activation_products = 1 << 22};
}

static void check_examples(const example *examples, size_t count)
{
    npuc_target target = test_target();
    for (const example *e = examples; e < examples + count; e++) {
        npuc_graph *graph = example_parse(e->text);
        npuc_verdict verdict = npuc_npu_check(&target, example_find(graph, "y"));
        npuc_graph_destroy(graph);
        if (verdict.rule != e->rule)
            fail_msg("%s: the rule is '%s', not '%s': %s", e->name, npuc_rule_name(verdict.rule),
                     npuc_rule_name(e->rule), verdict.message);
        if (e->rule != NPUC_RULE_NONE)
            assert_contains(verdict.message, e->message);
        if (e->rule != NPUC_RULE_NONE && verdict.cure == NULL)
            fail_msg("%s: the refusal has no cure", e->name);
    }
}

static void types_and_operators(void **state)
{
    (void)state;
    static const example examples[] = {
        {"quantized", X("i8[4]") "%y = add %x" Q ", %x" Q "->" Q},
        {"uint16", X("u16[4]") "%y = requantize %x (u16 scale=1 zero=9) ->" Q},
        {"float operand", X("i8[4]") "%f = input : f32[4] %y = add %x" Q ", %f ->" Q, NPUC_RULE_NOT_QUANTIZED,
         "its second input is float32; small-npu computes only on quantized tensors"},
        {"float result", X("i8[4]") "%y = add %x" Q ", %x" Q, NPUC_RULE_NOT_QUANTIZED,
         "its output is float32"},
        {"float function", X("f32[4]") "%y = tanh %x", NPUC_RULE_NOT_QUANTIZED, "its input is float32"},
        {"plain maximum", X("i8[4]") "%y = max %x, %x"},
        {"plain sum", X("i8[4]") "%y = add %x, %x", NPUC_RULE_NOT_QUANTIZED, "wrap around"},
        {"int32 moved", X("i32[4]") "%y = reshape %x : i32[2,2]"},
        {"int32 joined", X("i32[4]") "%y = concat %x, %x", NPUC_RULE_DATA_TYPE, "its input is int32"},
        {"int32 that cannot wrap", X("i16[4]") "%c = cast %x : i32[4] %y = mul %c, %c"},
        {"int32 that can wrap", X("u16[4]") "%c = cast %x : i32[4] %y = mul %c, %c"},
        {"int32 maximum", X("i32[4]") "%y = max %x, %x", NPUC_RULE_DATA_TYPE, "'max' on int32"},
        {"cast to int64", X("i8[4]") "%y = cast %x : i64[4]", NPUC_RULE_DATA_TYPE, "casts int8 to int64"},
        {"computed indices", X("i8[4]") "%i = input : i64[2] %y = gather %x, %i", NPUC_RULE_OPERATOR,
         "indices are computed at run time"},
        {"division by 0", X("i8[2]") "%c = constant [0,1] : f32[2] %y = div %x" Q ", %c ->" Q,
         NPUC_RULE_QUANTIZATION, "reciprocal holds inf"},
        {"scales per channel", X("i8[2]") "%y = requantize %x (i8 axis=0 scale=[1,2]) ->" Q,
         NPUC_RULE_QUANTIZATION, "has 2 scales"},
        {"empty", X("i8[0]") "%y = max %x, %x", NPUC_RULE_SHAPE, "is empty"},
        {"division", X("i8[4]") "%y = div %x" Q ", %x" Q "->" Q, NPUC_RULE_OPERATOR,
         "it is a division by a tensor"},
        {"longest search", X("i8[32768]") "%y = reduce_arg_max %x {axes = [0]}"},
        {"search too long", X("i8[32769]") "%y = reduce_arg_max %x {axes = [0]}", NPUC_RULE_SHAPE,
         "searches 32769 elements; small-npu allows at most 32768"},
        {"constant padding", X("i8[4]") W("i8[1]") "%y = pad %x, %w {before = [1], after = [0]}"},
        {"irregular resize", X("i8[4000]") "%y = resize %x" Q "{mapping = align_corners} ->" Q ": i8[4001]"},
        {"resize too irregular",
         X("i16[1000]") "%y = resize %x" Q16 "{mapping = align_corners} ->" Q16 ": i16[9002]",
         NPUC_RULE_SHAPE, "the limit for one node is 4096"},
        {"resize too fine", X("i16[5,5]") "%y = resize %x" Q16 "-> (i8 scale=0.04) : i8[7,23]",
         NPUC_RULE_ACCURACY, "could move the result by 1.3"},
    };
    check_examples(examples, NPUC_COUNT(examples));
}

static void windows(void **state)
{
    (void)state;
    static const example examples[] = {
        {"tallest filter", X("i8[1,70,1,1]") W("i8[1,1,64,1]") CONV("")},
        {"a taller one is turned", X("i8[1,70,1,1]") W("i8[1,1,65,1]") CONV("")},
        {"too tall either way is tiled", X("i8[1,70,70,1]") W("i8[1,1,65,65]") CONV("")},
        {"largest filter", X("i8[1,70,70,1]") W("i8[1,1,64,64]") CONV("")},
        {"a larger one is tiled", X("i8[1,70,70,1]") W("i8[1,1,64,65]") CONV("")},
        {"tiles of too large an input", X("i8[1,30000,30000,1]") W("i8[1,1,129,129]") CONV(""),
         NPUC_RULE_WINDOW, "copied for each tile"},
        {"dilation does not count", X("i8[1,200,1,1]") W("i8[1,1,3,1]") CONV(", dilation = [50,1]")},
        {"nor does dilation 2", X("i8[1,200,1,1]") W("i8[1,1,64,1]") CONV(", dilation = [2,1]")},
        {"three axes", X("i8[1,2,2,2,1]") W("i8[1,1,1,1,1]") CONV(""), NPUC_RULE_WINDOW, "3 spatial axes"},
        {"channels first", X("i8[1,1,2,2]") W("i8[1,1,1,1]") "%y = conv %x" Q ", %w" Q "->" Q,
         NPUC_RULE_LAYOUT, "channels come first"},
        {"tallest pool", X("i8[1,300,1,1]") MAX_POOL("size = [256,1]")},
        {"pool too tall", X("i8[1,300,1,1]") MAX_POOL("size = [257,1]"), NPUC_RULE_WINDOW, "height is 257"},
        {"widest padding", X("i8[1,4,4,1]") MAX_POOL("size = [3,3], pad_before = [2,2]")},
        {"nothing but padding", X("i8[1,4,4,1]") MAX_POOL("size = [3,3], pad_before = [3,2]"),
         NPUC_RULE_PADDING, "nothing but padding"},
        {"a convolution may take more", X("i8[4097,2,2,1]") W("i8[1,1,2,2]") CONV("")},
        {"largest batch", X("i8[4096,2,2,1]") MAX_POOL("size = [2,2]")},
        {"batch too large", X("i8[4097,2,2,1]") MAX_POOL("size = [2,2]"), NPUC_RULE_SHAPE,
         "at least 4097 NPU operations; the limit for one node is 4096"},
        {"mean of one window", X("i8[1,256,256,2]") "%y = reduce_mean %x" Q "{axes = [1,2]} ->" Q},
        {"mean beyond one window", X("i8[1,4096,4096,1]") "%y = reduce_mean %x" Q "{axes = [1,2]} ->" Q},
        {"16-bit sum beyond 32 bits",
         X("i16[65536]") "%y = reduce_sum %x" Q16 "{axes = [0]} -> (i16 scale=10)"},
        {"the same on too fine a grid", X("i16[65536]") "%y = reduce_sum %x" Q16 "{axes = [0]} ->" Q16,
         NPUC_RULE_ACCURACY, "by 128 steps; the limit is 32"},
        {"longest softmax", X("i8[262144]") "%y = softmax %x" Q "->" Q},
        {"softmax too long", X("i8[262145]") "%y = softmax %x" Q "->" Q, NPUC_RULE_SHAPE, "at most 262144"},
        {"long softmax on too fine a grid",
         X("i16[262144]") "%y = softmax %x" Q16 "-> (i16 scale=1.52587890625e-05 zero=-32768)",
         NPUC_RULE_ACCURACY, "the limit is 32"},
    };
    check_examples(examples, NPUC_COUNT(examples));
}

static void weights_and_biases(void **state)
{
    (void)state;
    static const example examples[] = {
        {"int4", X("i8[1,2]") W("i4[2,2]") "%y = matmul %x" Q ", %w (i4 scale=1) ->" Q},
        {"int16", X("i8[1,2]") W("i16[2,2]") "%y = matmul %x" Q ", %w" Q16 "->" Q, NPUC_RULE_WEIGHTS,
         "its weights are int16"},
        {"float", X("i8[1,2]") W("f32[2,2]") "%y = matmul %x" Q ", %w ->" Q, NPUC_RULE_NOT_QUANTIZED,
         "its weights are float32"},
        {"not constant", X("i8[1,2,2,1]") "%w = input : i8[1,1,1,1] " CONV(""), NPUC_RULE_WEIGHTS,
         "computed at run time"},
        {"most products of activations", X("i8[128,128]") "%w = input : i8[128,256] " MATMUL},
        {"too many of those", X("i8[128,128]") "%w = input : i8[128,257] " MATMUL, NPUC_RULE_WEIGHTS,
         "takes 4210688 products"},
        {"scales by output",
         X("i8[1,2]") W("i8[2,2]") "%y = matmul %x" Q ", %w (i8 axis=1 scale=[1,2]) ->" Q},
        {"scales by input", X("i8[1,2]") W("i8[2,2]") "%y = matmul %x" Q ", %w (i8 axis=0 scale=[1,2]) ->" Q,
         NPUC_RULE_QUANTIZATION, "along axis 0"},
        {"one matrix", X("i8[2,1,2]") W("i8[1,2,2]") MATMUL},
        {"two matrices", X("i8[2,1,2]") W("i8[2,2,2]") MATMUL},
        {"most inputs", X("i8[1,65535]") W("i8[65535,1]") MATMUL},
        {"too many inputs", X("i8[1,65536]") W("i8[65536,1]") MATMUL, NPUC_RULE_SHAPE,
         "65536 input channels"},
        {"largest weight sum", X("i8[1,65024]") "%w = constant -128 : i8[65024,1] " MATMUL},
        {"weight sum too large", X("i8[1,65025]") "%w = constant -128 : i8[65025,1] " MATMUL,
         NPUC_RULE_WEIGHTS, "add up to 8323200 in magnitude; small-npu allows at most 8323072"},
        {"bias that saturates",
         X("i8[1,2]") W("i8[2,1]") "%b = constant 1e30 : f32[1] %y = matmul %x" Q ", %w" Q ", %b ->" Q},
        {"infinite bias",
         X("i8[1,2]") W("i8[2,1]") "%b = constant inf : f32[1] %y = matmul %x" Q ", %w" Q ", %b ->" Q,
         NPUC_RULE_BIAS, "not finite"},
        {"bias between steps of small weights", X("i8[1,2]") "%w = constant 1 : i8[2,1] " FINE_BIAS},
        {"bias between steps of large weights", X("i8[1,2]") "%w = constant -128 : i8[2,1] " FINE_BIAS,
         NPUC_RULE_BIAS, "off by 3.81 steps"},
        {"bias not constant",
         X("i8[1,2]") W("i8[2,1]") "%b = input : f32[1] %y = matmul %x" Q ", %w" Q ", %b ->" Q,
         NPUC_RULE_BIAS, "computed at run time"},
    };
    check_examples(examples, NPUC_COUNT(examples));
}

static void scales_and_accuracy(void **state)
{
    (void)state;
    static const example examples[] = {
        {"tiny factor", X("i16[4]") "%y = requantize %x (i16 scale=1e-30) -> (i16 scale=1e30)"},
        {"largest factor", X("i16[4]") "%y = requantize %x (i16 scale=1073741760) -> (i16 scale=1)"},
        {"factor too large", X("i16[4]") "%y = requantize %x (i16 scale=1073741824) -> (i16 scale=1)",
         NPUC_RULE_QUANTIZATION, "a factor of 1.07e+09"},
        {"finest sum", X("i16[4]") "%y = add %x (i16 scale=16384), %x" Q16 "-> (i16 scale=1)"},
        {"sum too fine", X("i16[4]") "%y = add %x (i16 scale=16385), %x" Q16 "-> (i16 scale=1)",
         NPUC_RULE_ACCURACY, "allows at most 16384"},
        {"constant within 16 bits",
         X("i8[2,2]") "%c = constant [100,0.01] : f32[2,1] %y = mul %x" Q ", %c ->" Q},
        {"any constant along the channels",
         X("i8[2]") "%c = constant [10000,0.1] : f32[2] %y = mul %x" Q ", %c ->" Q},
        {"constant beyond 16 bits",
         X("i8[2,2]") "%c = constant [10000,0.1] : f32[2,1] %y = mul %x" Q ", %c ->" Q, NPUC_RULE_ACCURACY,
         "by 12.8 steps"},
        {"mask", X("i8[2]") "%c = constant [-inf,0.3] : f32[2] %y = add %x" Q ", %c ->" Q},
        {"infinite factor", X("i8[2]") "%c = constant [-inf,0] : f32[2] %y = mul %x" Q ", %c ->" Q,
         NPUC_RULE_QUANTIZATION, "holds -inf"},
        {"coarsest softmax", X("i8[4]") "%y = softmax %x" Q "-> (i8 scale=1)"},
        {"softmax too coarse", X("i8[4]") "%y = softmax %x" Q "-> (i8 scale=1.5)", NPUC_RULE_QUANTIZATION,
         "is 1.5"},
        {"any 8-bit table", X("i8[4]") W("i16[256]") "%y = table %x, %w"},
        {"nearly flat 16-bit table",
         X("i16[4]") "%w = constant random(1, -9, 9) : i16[65536] %y = table %x, %w"},
        {"jagged 16-bit table", X("i16[4]") W("i16[65536]") "%y = table %x, %w", NPUC_RULE_ACCURACY,
         "the limit is 32"},
    };
    check_examples(examples, NPUC_COUNT(examples));
}

static void error_bounds(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t bound;
    } examples[] = {
        {X("i8[2,3]") "%y = transpose %x {perm = [1,0]}", 0},
        {X("i8[4]") W("i8[256]") "%y = table %x, %w", 0},
        {X("i16[4]") "%w = constant 7 : i16[65536] %y = table %x, %w", 0},
        {X("i8[1,2]") W("i8[2,2]") MATMUL, 1},
        {X("i8[1,7,7,2]") "%y = reduce_mean %x" Q "{axes = [1,2]} ->" Q, 1},
        {X("i8[262144]") "%y = softmax %x" Q "-> (i8 scale=0.00390625 zero=-128)", 1},
        {X("i16[4096]") "%y = softmax %x" Q16 "-> (i16 scale=3.0517578125e-05)", 1},
        {X("i16[32768]") "%y = softmax %x" Q16 "-> (i16 scale=3.0517578125e-05)", 3},
        {X("i16[65536]") "%y = softmax %x" Q16 "-> (i16 scale=3.0517578125e-05)", 5},
        {X("i16[262144]") "%y = softmax %x" Q16 "-> (i16 scale=3.0517578125e-05)", 17},
    };
    npuc_target target = test_target();
    for (size_t i = 0; i < NPUC_COUNT(examples); i++) {
        npuc_graph *graph = example_parse(examples[i].text);
        assert_int_equal(npuc_npu_error_bound(&target, example_find(graph, "y")), examples[i].bound);
        npuc_graph_destroy(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_and_operators), cmocka_unit_test(windows),
        cmocka_unit_test(weights_and_biases),  cmocka_unit_test(scales_and_accuracy),
        cmocka_unit_test(error_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
