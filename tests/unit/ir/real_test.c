/* The kernels' own elementary functions against libm's. */
#include "ir/eval/kernels/real.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/half.h"
#include "unit/check.h"
#include "unit/ir/example.h"

static const double edges[] = {0,          DBL_TRUE_MIN,
                               DBL_MIN,    1e-300,
                               1e-20,      0.5,
                               0.75,       1,
                               1.5,        2,
                               2.5,        3,
                               6,          64,
                               65,         709.7,
                               709.8,      745,
                               746,        M_PI,
                               M_PI_2,     0x1p52 - 0.5,
                               0x1p52 + 1, 1e22,
                               DBL_MAX,    INFINITY,
                               NAN};

static double signed_edge(size_t i)
{
    return i % 2 == 0 ? edges[i / 2] : -edges[i / 2];
}

static double sigmoid(double x)
{
    return (double)(x < 0 ? expl(x) / (1 + expl(x)) : 1 / (1 + expl(-x)));
}

static double softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static const struct function {
    const char *name;
    double (*want)(double);
    double ulps; /* in float64 */
} functions[] = {
    {"exp", exp, 2},   {"log", log, 2},     {"sin", sin, 3},         {"cos", cos, 3},
    {"tanh", tanh, 4}, {"erf", erf, 3},     {"sigmoid", sigmoid, 3}, {"softplus", softplus, 4},
    {"sqrt", sqrt, 0}, {"floor", floor, 0}, {"ceil", ceil, 0},       {"round", nearbyint, 0},
    {"asin", asin, 6}, {"acos", acos, 6},   {"atan", atan, 6},       {"sinh", sinh, 6},
    {"cosh", cosh, 6}, {"asinh", asinh, 6}, {"acosh", acosh, 6},     {"atanh", atanh, 6},
};

/* `want` is first rounded to the type. Signs must agree, those of zeros too. */
static bool is_close(npuc_dtype dtype, double found, double want, double ulps)
{
    want = dtype == NPUC_F32 ? (float)want : want;
    if (isnan(want) || isnan(found))
        return isnan(want) && isnan(found);
    double next = dtype == NPUC_F32 ? nextafterf((float)want, 0) : nextafter(want, 0);
    double ulp = isinf(want) ? 0 : fmax(fabs(want - next), dtype == NPUC_F32 ? FLT_TRUE_MIN : DBL_TRUE_MIN);
    return !signbit(found) == !signbit(want) && (found == want || fabs(found - want) <= ulps * ulp);
}

enum {
    SAMPLES = 30000
};

/* Turns a third into arbitrary bit patterns, and the first few into the edge cases. */
static void vary_samples(void *data, npuc_dtype dtype)
{
    uint64_t bits = 1;
    for (int i = 0; i < SAMPLES / 3; i++) {
        bits = bits * 6364136223846793005u + 1442695040888963407u;
        double any =
            dtype == NPUC_F32 ? npuc_float_from_bits((uint32_t)(bits >> 32)) : npuc_real_from_bits(bits);
        npuc_element_set_real(data, dtype, i, (size_t)i < 2 * NPUC_COUNT(edges) ? signed_edge(i) : any);
    }
}

static void check_function(const struct function *f, npuc_dtype dtype, double range)
{
    char text[128];
    snprintf(text, sizeof text, "%%x = constant random(1, %g, %g) : %s[%d] %%y = %s %%x", -range, range,
             npuc_dtype_describe(dtype)->name, SAMPLES, f->name);
    npuc_graph *graph = example_parse(text);
    vary_samples((void *)graph->first->data, dtype);
    const void *result = example_evaluate(graph, "y");
    for (int i = 0; i < SAMPLES; i++) {
        double x = npuc_element_real(graph->first->data, dtype, i),
               found = npuc_element_real(result, dtype, i);
        if (!is_close(dtype, found, f->want(x), dtype == NPUC_F32 ? fmin(f->ulps, 1) : f->ulps))
            fail_msg("%s(%a) is %a in %s; expected %a", f->name, x, found, npuc_dtype_name(dtype),
                     f->want(x));
    }
    npuc_graph_destroy(graph);
}

static void unary_functions_are_within_their_bounds(void **state)
{
    (void)state;
    for (size_t i = 0; i < NPUC_COUNT(functions); i++) {
        check_function(&functions[i], NPUC_F32, 8);
        check_function(&functions[i], NPUC_F32, 110);
        check_function(&functions[i], NPUC_F64, 8);
        check_function(&functions[i], NPUC_F64, 760);
    }
}

/* No double is nearer to a multiple of pi / 2. glibc is 8 units off here, so the expected value is from
 * 500-digit arithmetic. */
static void the_hardest_angle_is_reduced_accurately(void **state)
{
    (void)state;
    assert_true(is_close(NPUC_F64, npuc_real_cos(0x1.6ac5b262ca1ffp+849), -0x1.14ae72e6ba22fp-61, 3));
}

static void check_pair(double x, double y)
{
    if (!is_close(NPUC_F64, npuc_real_fmod(x, y), fmod(x, y), 0))
        fail_msg("fmod(%a, %a) is %a; expected %a", x, y, npuc_real_fmod(x, y), fmod(x, y));
    double narrow_x = (float)x, narrow_y = (float)y, power = (float)npuc_real_pow(narrow_x, narrow_y);
    if (!is_close(NPUC_F32, power, pow(narrow_x, narrow_y), 1))
        fail_msg("pow(%a, %a) is %a; expected %a", narrow_x, narrow_y, power, pow(narrow_x, narrow_y));
}

static void pow_and_fmod_follow_c(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2 * NPUC_COUNT(edges); i++)
        for (size_t j = 0; j < 2 * NPUC_COUNT(edges); j++)
            check_pair(signed_edge(i), signed_edge(j));
    for (int i = -100; i <= 100; i++)
        for (int j = -280; j <= 280; j++)
            check_pair(i * 0.037, j * 0.25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(unary_functions_are_within_their_bounds),
                                       cmocka_unit_test(the_hardest_angle_is_reduced_accurately),
                                       cmocka_unit_test(pow_and_fmod_follow_c)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
