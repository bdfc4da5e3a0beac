/* The weight codec's limits and its behaviour on bad input. Arm's codec is its witness in
 * tests/ethos_u/test_weight_codec.py. */
#include "ethos-u/weight_codec.h"

#include <stdlib.h>
#include <string.h>

#include "unit/check.h"

enum {
    CAPACITY = 4096
};

static uint32_t draw(uint32_t *random)
{
    *random = *random * 1664525 + 1013904223;
    return *random >> 8;
}

/* Stretches of differing spread, sparsity and offset, so that every kind of slice and section occurs. */
static size_t draw_weights(uint32_t *random, int16_t out_weights[CAPACITY])
{
    size_t count = draw(random) % CAPACITY >> draw(random) % 8;
    uint32_t spread = 1, zeros = 0, offset = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || draw(random) % 300 == 0) {
            spread = 1 + (510u >> draw(random) % 10);
            zeros = draw(random) % 2 * (draw(random) % 20);
            offset = draw(random) % 4 == 0 ? draw(random) % (512 - spread) : 255 - spread / 2;
        }
        out_weights[i] =
            (int16_t)(draw(random) % 16 < zeros ? 0 : (int)(offset + draw(random) % spread) - 255);
    }
    return count;
}

static void decodes_a_raw_slice(void **state)
{
    (void)state;
    static const int16_t want[] = {1, -2, 3, 0, 127, -127, 0, 5};
    static const uint8_t stream[] = "\x3e\x00\x5c\x00\x2c\x50\x60\x00\xe0\xff\x0f\xa0\xf0\xff\xff\xff";
    int16_t weights[8];
    size_t count;
    npuc_error err;
    assert_ok(npuc_ethos_weights_decode((npuc_bytes){stream, 16}, weights, 8, &count, &err), &err);
    assert_int_equal(count, 8);
    assert_memory_equal(weights, want, sizeof want);
    assert_int_equal(npuc_ethos_weights_decode((npuc_bytes){stream, 16}, weights, 7, &count, &err),
                     NPUC_BAD_STREAM);
    assert_contains(err.message, "more than the expected 7 weights");
}

static void names_each_fault(void **state)
{
    (void)state;
    static const struct {
        const char *bytes;
        size_t size;
        const char *want;
    } cases[] = {
        {"\x3e\x00", 2, "ends inside the header"},
        {"\x3c\x00\x5c", 3, "run divisor 4 is reserved"},
        {"\x3e\x00\x58", 3, "weight divisor 6 is reserved"},
        {"\x3e\x00\x1c", 3, "the first slice has no palette"},
        {"\x3e\x00\x5c\x00\x2c\x50", 6, "of the slice's 8 values"},
        {"\x06\x00\xdc\x00\xfe\xff", 6, "index 511 names no weight"},
        {"\x06\x00\x5c\x00\x04", 5, "there is no end marker"},
    };
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        int16_t weights[8];
        size_t count;
        npuc_error err;
        npuc_bytes stream = {(const uint8_t *)cases[i].bytes, cases[i].size};
        assert_int_equal(npuc_ethos_weights_decode(stream, weights, 8, &count, &err), NPUC_BAD_STREAM);
        assert_contains(err.message, cases[i].want);
    }
}

static void refuses_a_weight_out_of_range(void **state)
{
    (void)state;
    static const int16_t bad[] = {256, -256, INT16_MIN};
    npuc_buffer out = {0};
    npuc_error err;
    assert_ok(npuc_ethos_weights_encode((int16_t[]){255, -255}, 2, &out, &err), &err);
    for (size_t i = 0; i < NPUC_COUNT(bad); i++) {
        assert_int_equal(npuc_ethos_weights_encode((int16_t[]){0, bad[i]}, 2, &out, &err), NPUC_BAD_ARGUMENT);
        assert_contains(err.message, "weight 1 is");
        assert_int_equal(out.size, 16);
    }
    npuc_buffer_release(&out);
}

/* The stream gets a heap block of exactly its size, so that the sanitizers see any read past it. */
static void decode_damaged(uint32_t *random, npuc_bytes stream)
{
    size_t size = draw(random) % 4 == 0 ? 1 + draw(random) % stream.size : stream.size, count = 0;
    uint8_t *damaged = malloc(size);
    assert_non_null(damaged);
    memcpy(damaged, stream.data, size);
    damaged[draw(random) % size >> draw(random) % 8] ^= (uint8_t)draw(random);

    int16_t weights[CAPACITY];
    npuc_error err;
    npuc_status status =
        npuc_ethos_weights_decode((npuc_bytes){damaged, size}, weights, CAPACITY, &count, &err);
    free(damaged);
    assert_true(status == NPUC_OK || status == NPUC_BAD_STREAM);
    for (size_t i = 0; i < count; i++)
        assert_true(abs(weights[i]) <= NPUC_ETHOS_MAX_WEIGHT);
}

static void round_trips_and_survives_damage(void **state)
{
    (void)state;
    uint32_t random = 3;
    for (int round = 0; round < 3000; round++) {
        int16_t weights[CAPACITY], decoded[CAPACITY];
        size_t count = draw_weights(&random, weights), decoded_count;
        npuc_buffer out = {0};
        npuc_error err;
        npuc_buffer_append(&out, "odd", 3);
        assert_ok(npuc_ethos_weights_encode(weights, count, &out, &err), &err);
        npuc_bytes stream = {out.data + 3, out.size - 3};
        assert_int_equal(stream.size % 16, 0);
        assert_ok(npuc_ethos_weights_decode(stream, decoded, count, &decoded_count, &err), &err);
        assert_int_equal(decoded_count, count);
        assert_memory_equal(decoded, weights, count * sizeof weights[0]);
        decode_damaged(&random, stream);
        npuc_buffer_release(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decodes_a_raw_slice),
        cmocka_unit_test(names_each_fault),
        cmocka_unit_test(refuses_a_weight_out_of_range),
        cmocka_unit_test(round_trips_and_survives_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
