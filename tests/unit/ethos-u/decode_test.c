#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "ethos-u/decode.h"
#include "unit/check.h"
#include "unit/ethos-u/sample_stream.h"

static npuc_status decode_first(const sample_stream *sample, npuc_ethos_command *out_command, npuc_error *err)
{
    npuc_ethos_decoder decoder;
    npuc_ethos_decoder_start(&decoder, &sample->stream);
    return npuc_ethos_decode_next(&decoder, out_command, err);
}

/* Turns every write of the register into one that no operation reads. */
static void build_without(sample_stream *sample, const sample_step *steps, npuc_ethos_code omitted)
{
    sample_stream_build(sample, "ethos-u55-128", steps);
    for (size_t i = 0; i < sample->count; i += sample->words[i] & NPUC_ETHOS_HAS_DATA ? 2 : 1)
        if ((sample->words[i] & 0xFFFF) == omitted)
            sample->words[i] = omitted & NPUC_ETHOS_HAS_DATA ? NPUC_ETHOS_DMA0_SKIP0 : NPUC_ETHOS_DMA0_SIZE0;
}

static void configurations_agree_with_their_words(void **state)
{
    (void)state;
    for (int i = 0; i < NPUC_ETHOS_CONFIG_COUNT; i++) {
        const npuc_ethos_config *config = &npuc_ethos_configs[i];
        uint32_t word = (uint32_t)config->product << 28 |
                        (uint32_t)(config->cores * config->shram_banks) << 8 |
                        (uint32_t)__builtin_ctz((unsigned)config->macs);
        assert_ptr_equal(npuc_ethos_config_by_word(word), config);
        assert_ptr_equal(npuc_ethos_config_by_name(config->name), config);
        assert_ptr_equal(npuc_ethos_config_by_macs(config->product, config->macs), config);
    }
    assert_null(npuc_ethos_config_by_name("ethos-u85-128"));
    assert_null(npuc_ethos_config_by_macs(NPUC_ETHOS_U65, 128));
}

static void payload_has_the_header_that_the_driver_takes(void **state)
{
    (void)state;
    static const uint32_t commands[0x10002];
    static const uint32_t header[] = {0x31504F43, 0x00100001, 0x00001807, 0x10060000, 5, 5, 5, 0x00020102};
    npuc_ethos_stream stream = {npuc_ethos_config_by_name("ethos-u55-128"),
                                {(const uint8_t *)commands, sizeof commands}};
    npuc_ethos_stream parsed = {0};
    npuc_buffer payload = {0};
    npuc_error err;
    assert_ok(npuc_ethos_payload_write(&stream, &payload, &err), &err);
    assert_memory_equal(payload.data, header, sizeof header);
    assert_ok(npuc_ethos_payload_parse(npuc_buffer_bytes(&payload), &parsed, &err), &err);
    assert_ptr_equal(parsed.config, stream.config);
    assert_int_equal(parsed.commands.size, sizeof commands);

    stream.commands.size = NPUC_ETHOS_STREAM_BYTES_LIMIT;
    assert_int_equal(npuc_ethos_payload_write(&stream, &payload, &err), NPUC_UNSUPPORTED);
    npuc_buffer_release(&payload);
}

static void bad_payloads_are_refused(void **state)
{
    (void)state;
    static const uint32_t good[] = {0x31504F43, 0x00100001, 0x1807, 0x10066001, 5, 0x00010002, 0xFFFF0000};
    static const struct {
        size_t word;
        uint32_t value;
        const char *message;
    } cases[] = {
        {0, 0x32504F43, "does not start with 'COP1'"},
        {1, 2, "names no configuration"},
        {2, 0x1808, "0x00001808 is no Ethos-U55"},
        {2, 0x20000007, "for Ethos-U85"},
        {3, 0x10160000, "architecture 1.1"},
        {4, 3, "unknown type 3 at byte 16"},
        {4, 2, "more than one command stream"},
        {5, 0x00020002, "announces 8 bytes of commands but has 4"},
    };
    uint32_t words[NPUC_COUNT(good)];
    npuc_ethos_stream stream;
    npuc_error err;
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        memcpy(words, good, sizeof good);
        words[cases[i].word] = cases[i].value;
        assert_true(npuc_ethos_payload_parse((npuc_bytes){(uint8_t *)words, sizeof words}, &stream, &err));
        assert_contains(err.message, cases[i].message);
    }
    for (size_t size = 0; size <= sizeof good; size++) {
        npuc_status status =
            npuc_ethos_payload_parse((npuc_bytes){(const uint8_t *)good, size}, &stream, &err);
        assert_int_equal(status, size == sizeof good ? NPUC_OK : NPUC_BAD_STREAM);
    }
}

static void only_registers_in_use_must_be_written(void **state)
{
    (void)state;
    static const struct {
        npuc_ethos_code omitted;
        sample_step needs_it[3], does_not[4];
    } cases[] = {
        {NPUC_ETHOS_WEIGHT_BASE, {RUN(CONV, 0)}, {RUN(POOL, 0)}},
        {NPUC_ETHOS_IFM_PAD_TOP, {RUN(POOL, 0)}, {RUN(ELEMENTWISE, NPUC_ETHOS_ADD)}},
        {NPUC_ETHOS_IFM2_BASE0,
         {RUN(ELEMENTWISE, 0)},
         {SET(IFM2_BROADCAST, 0x80), SET(IFM2_SCALAR, 1), RUN(ELEMENTWISE, 0)}},
        {NPUC_ETHOS_IFM2_PRECISION, {RUN(ELEMENTWISE, 0)}, {RUN(ELEMENTWISE, NPUC_ETHOS_ABS)}},
        {NPUC_ETHOS_OPB_SCALE, {RUN(ELEMENTWISE, NPUC_ETHOS_SUB)}, {RUN(ELEMENTWISE, NPUC_ETHOS_MUL)}},
        {NPUC_ETHOS_OFM_SCALE, {SET(OFM_PRECISION, 0x101), RUN(POOL, 0)}, {RUN(POOL, 0)}},
        {NPUC_ETHOS_IFM_STRIDE_C, {SET(IFM_PRECISION, 0x41), RUN(POOL, 0)}, {RUN(POOL, 0)}},
        {NPUC_ETHOS_IFM_BASE2, {SET(IFM_HEIGHT0_M1, 0), RUN(POOL, 0)}, {RUN(POOL, 0)}},
    };
    sample_stream sample;
    npuc_error err;
    npuc_ethos_command command;
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        build_without(&sample, cases[i].does_not, cases[i].omitted);
        assert_ok(decode_first(&sample, &command, &err), &err);

        build_without(&sample, cases[i].needs_it, cases[i].omitted);
        assert_int_equal(decode_first(&sample, &command, &err), NPUC_BAD_STREAM);
        char message[80];
        snprintf(message, sizeof message, "register %s, which was never",
                 npuc_ethos_code_name(cases[i].omitted));
        assert_contains(err.message, message);
    }
}

static void meaningless_commands_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *message;
        sample_step steps[4];
    } cases[] = {
        {"0x00000004 is no Ethos-U55 or U65 command", {{4}}},
        {"(POOL): mode 3 is reserved", {RUN(POOL, 3)}},
        {"(ELEMENTWISE): mode 10 is reserved", {RUN(ELEMENTWISE, 10)}},
        {"reserved element size", {SET(IFM_PRECISION, 0xD), RUN(POOL, 0)}},
        {"reserved layout", {SET(OFM_PRECISION, 0x81), RUN(POOL, 0)}},
        {"reserved rounding mode", {SET(OFM_PRECISION, 0xC001), RUN(POOL, 0)}},
        {"reserved function", {SET(ACTIVATION, 24), RUN(POOL, 0)}},
        {"reserved index type", {SET(ACTIVATION, 0x1000), RUN(POOL, 0)}},
        {"IFM_UPSCALE is 0x0003", {SET(IFM_UPSCALE, 3), RUN(POOL, 0)}},
        {"reserved number of cores", {SET(PARALLEL_MODE, 2), RUN(CONV, 0)}},
        {"leaves an input of 0x8", {SET(IFM_PAD_BOTTOM, 8), RUN(POOL, 0)}},
        {"no kernel with dilation 1x2 spans 1x2",
         {SET(KERNEL_STRIDE, 8), SET(KERNEL_WIDTH_M1, 1), RUN(CONV, 0)}},
    };
    sample_stream sample;
    npuc_error err;
    npuc_ethos_command command;
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        sample_stream_build(&sample, "ethos-u65-512", cases[i].steps);
        assert_int_equal(decode_first(&sample, &command, &err), NPUC_BAD_STREAM);
        assert_contains(err.message, cases[i].message);
    }
}

static void a_stream_must_reach_its_stop(void **state)
{
    (void)state;
    sample_stream sample;
    npuc_error err;
    npuc_ethos_command command;
    sample_stream_build(&sample, "ethos-u55-32", (sample_step[]){{0}});
    assert_ok(decode_first(&sample, &command, &err), &err);
    assert_int_equal(command.code, NPUC_ETHOS_OP_STOP);
    while (sample.stream.commands.size-- > 0) {
        assert_int_equal(decode_first(&sample, &command, &err), NPUC_BAD_STREAM);
        assert_contains(err.message, "ends without a STOP");
    }
}

static void only_u65_has_40_bit_addresses(void **state)
{
    (void)state;
    sample_stream sample;
    npuc_error err;
    npuc_ethos_command command;
    for (int wide = 0; wide <= 1; wide++) {
        sample_stream_build(&sample, wide ? "ethos-u65-256" : "ethos-u55-256",
                            (sample_step[]){SET(IFM_STRIDE_Y, -16), SET(IFM_BASE0, 16), RUN(POOL, 0), {0}});
        sample.words[sample.count - 4] = npuc_ethos_command_word(NPUC_ETHOS_IFM_BASE0, 3);
        assert_ok(decode_first(&sample, &command, &err), &err);
        assert_int_equal(command.kernel.ifm.base[0], wide ? 0x300000010 : 16);
        assert_true(command.kernel.ifm.stride_y == (wide ? 0xFFFFFFF0LL : -16));
    }
}

/* The simulator's memory safety rests on these spans. */
static void tile_spans_are_exact(void **state)
{
    (void)state;
    static const int64_t strides[] = {-70, -3, 0, 5, 32, 200};
    for (int i = 0; i < 6 * 6 * 6 * 4; i++) {
        npuc_ethos_feature_map map = {.element_bytes = 2,
                                      .height = 4,
                                      .width = 3,
                                      .depth = 1 + i / 216 * 16,
                                      .width0 = 1 + i % 3,
                                      .height0 = 1 + i % 5,
                                      .height1 = 2,
                                      .base = {0, 1000, 2000, 3000},
                                      .stride_y = strides[i % 6],
                                      .stride_x = strides[i / 6 % 6],
                                      .stride_c = strides[i / 36 % 6]};
        npuc_ethos_tile tiles[4];
        int count = npuc_ethos_tiles(&map, tiles), pixels = 0;
        for (const npuc_ethos_tile *tile = tiles; tile < tiles + count; tile++) {
            int64_t begin = INT64_MAX, end = INT64_MIN;
            for (int k = 0; k < tile->height * tile->width * map.depth; k++) {
                int pixel = k / map.depth;
                int64_t at = npuc_ethos_address(&map, tile->y + pixel / tile->width,
                                                tile->x + pixel % tile->width, k % map.depth);
                begin = npuc_min(begin, at);
                end = npuc_max(end, at + map.element_bytes);
            }
            assert_true(tile->begin == begin && tile->end == end);
            pixels += tile->height * tile->width;
        }
        assert_int_equal(pixels, map.height * map.width);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(configurations_agree_with_their_words),
        cmocka_unit_test(payload_has_the_header_that_the_driver_takes),
        cmocka_unit_test(bad_payloads_are_refused),
        cmocka_unit_test(only_registers_in_use_must_be_written),
        cmocka_unit_test(meaningless_commands_are_refused),
        cmocka_unit_test(a_stream_must_reach_its_stop),
        cmocka_unit_test(only_u65_has_40_bit_addresses),
        cmocka_unit_test(tile_spans_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
