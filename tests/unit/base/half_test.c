#include "unit/check.h"

#include <math.h>

#include "base/half.h"

static const struct format {
    float (*widen)(uint16_t half);
    uint16_t (*narrow)(float value);
    int fraction_bits, bias;
    uint16_t infinity;
} formats[] = {
    {npuc_f16_to_float, npuc_f16_from_float, 10, 15, 0x7C00},
    {npuc_bf16_to_float, npuc_bf16_from_float, 7, 127, 0x7F80},
};

/* IEEE 754's definition, carried on past the largest finite number. */
static double defined_value(const struct format *format, int bits)
{
    int exponent = bits >> format->fraction_bits, fraction = bits & ((1 << format->fraction_bits) - 1);
    int significand = exponent == 0 ? fraction : fraction + (1 << format->fraction_bits);
    return ldexp(significand, (exponent == 0 ? 1 : exponent) - format->bias - format->fraction_bits);
}

static void every_value_and_every_tie(void **state)
{
    (void)state;
    for (const struct format *format = formats; format < formats + NPUC_COUNT(formats); format++) {
        for (int bits = 0; bits < format->infinity; bits++) {
            float value = (float)defined_value(format, bits);
            float tie = (float)((value + defined_value(format, bits + 1)) / 2);
            assert_true(format->widen((uint16_t)bits) == value);
            assert_int_equal(format->narrow(-value), bits | 0x8000);
            assert_int_equal(format->narrow(nextafterf(tie, 0)), bits);
            assert_int_equal(format->narrow(tie), bits + bits % 2);
            assert_int_equal(format->narrow(nextafterf(tie, INFINITY)), bits + 1);
        }
        assert_int_equal(format->narrow(INFINITY), format->infinity);
        assert_true(isnan(format->widen(format->narrow(npuc_float_from_bits(0x7F800001)))));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_value_and_every_tie)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
