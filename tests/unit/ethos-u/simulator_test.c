/* What Vela's streams never exercise. tests/ethos_u/ proves the arithmetic itself. */
#include <string.h>

#include "ethos-u/simulator/routines.h"
#include "unit/check.h"
#include "unit/ethos-u/rig.h"

#define CONV SET(OFM_PRECISION, RIG_INT8), RUN(CONV, 0)
#define IDENTITY SET(OFM_PRECISION, RIG_INT8 | RIG_GLOBAL_SCALE), RUN(POOL, NPUC_ETHOS_POOL_AVERAGE)

enum {
    TRIPLING = 2048, /* where regions 0 and 1 hold weights that triple the input */
    STAGE = 1024,    /* in region 2 */
};

#define STAGE_FROM(region, offset) COPY(region, offset, 2, STAGE, RIG_WEIGHT_BYTES)
#define STAGED_CONV SET(WEIGHT_REGION, 2), SET(WEIGHT_BASE, STAGE), CONV
/* The OFM of a copy that puts the first 32 bytes of the tripling weights over the staged ones. */
#define OVERWRITE_STAGE                                                                                     \
    SET(IFM_BASE0, TRIPLING), SET(OFM_REGION, 2), SET(OFM_BASE0, STAGE), IDENTITY, SET(IFM_BASE0, RIG_IFM), \
        SET(OFM_REGION, 1), SET(OFM_BASE0, RIG_OFM)

static uint32_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*seed >> 32);
}

static void weights_are_those_in_memory_when_the_operation_runs(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int factor;
        sample_step steps[28];
    } cases[] = {
        {"staged", 3, {STAGE_FROM(0, TRIPLING), STAGED_CONV}},
        {"staged again", 3, {STAGE_FROM(0, RIG_WEIGHTS), STAGED_CONV, STAGE_FROM(0, TRIPLING), STAGED_CONV}},
        {"staged twice over", 3, {COPY(0, TRIPLING, 2, 0, RIG_WEIGHT_BYTES), STAGE_FROM(2, 0), STAGED_CONV}},
        {"replaced by run-time data", 3, {STAGE_FROM(0, RIG_WEIGHTS), STAGE_FROM(1, TRIPLING), STAGED_CONV}},
        {"partly replaced", 3, {STAGE_FROM(0, RIG_WEIGHTS), COPY(0, TRIPLING, 2, STAGE, 32), STAGED_CONV}},
        {"staged in pieces",
         3,
         {COPY(0, TRIPLING, 2, STAGE, 16), COPY(0, TRIPLING + 16, 2, STAGE + 16, RIG_WEIGHT_BYTES - 16),
          STAGED_CONV}},
        {"the rest of a longer copy",
         3,
         {COPY(0, TRIPLING - 64, 2, STAGE - 64, 512), COPY(0, 0, 2, STAGE - 64, 32), STAGED_CONV}},
        {"overwritten by an OFM", 3, {STAGE_FROM(0, RIG_WEIGHTS), OVERWRITE_STAGE, STAGED_CONV}},
        {"given by the caller", 3, {SET(WEIGHT_REGION, 1), SET(WEIGHT_BASE, TRIPLING), CONV}},
        {"scales given by the caller", 2, {CONV, SET(SCALE_REGION, 2), SET(SCALE_BASE, 3000), CONV}},
        {"shared across zero points", 1, {SET(IFM_ZERO_POINT, 5), CONV, SET(IFM_ZERO_POINT, 0), CONV}},
    };
    rig r;
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        rig_start(&r, "ethos-u55-128");
        rig_encode_diagonal(3, r.memory[0] + TRIPLING);
        rig_encode_diagonal(3, r.memory[1] + TRIPLING);
        for (int channel = 0; channel < 8; channel++)
            r.memory[2][3000 + channel * NPUC_ETHOS_SCALE_RECORD_BYTES + 5] = 2;
        rig_add(&r, cases[i].steps);
        assert_ok(rig_simulate(&r), &r.err);
        for (int k = 0; k < RIG_ELEMENTS; k++)
            if ((int8_t)r.memory[1][RIG_OFM + k] != (k - 16) * cases[i].factor)
                fail_msg("%s: element %d is %d", cases[i].name, k, (int8_t)r.memory[1][RIG_OFM + k]);
    }
}

/* With blocks of one row, the second may replace the input of the first. Its first 16 channels land on that
 * row's last 16, which a simulator that goes brick by brick has yet to read. */
static void an_output_may_replace_input_of_earlier_blocks(void **state)
{
    (void)state;
    rig r;
    rig_start(&r, "ethos-u55-128");
    for (int i = 0; i < 96; i++)
        r.memory[1][64 + i] = (uint8_t)i;
    rig_add(&r, STEPS(SET(OFM_WIDTH_M1, 0), SET(IFM_DEPTH_M1, 31), SET(OFM_DEPTH_M1, 31), SET(IFM_BASE0, 64),
                      SET(IFM_STRIDE_Y, 64), SET(OFM_BASE0, 32), SET(OFM_STRIDE_Y, 48),
                      SET(OFM_BLK_HEIGHT_M1, 0), SET(OFM_BLK_DEPTH_M1, 31), IDENTITY));
    assert_ok(rig_simulate(&r), &r.err);
    for (int channel = 0; channel < 32; channel++) {
        assert_int_equal(r.memory[1][32 + channel], channel);
        assert_int_equal(r.memory[1][80 + channel], 64 + channel);
    }
}

static void tiles_and_negative_strides_place_pixels(void **state)
{
    (void)state;
    rig r;
    rig_start(&r, "ethos-u55-128");
    rig_add(&r, STEPS(SET(IFM_BASE0, 8), SET(IFM_STRIDE_X, -8u), SET(OFM_REGION, 2), SET(OFM_WIDTH0_M1, 0),
                      SET(OFM_HEIGHT0_M1, 0), SET(OFM_HEIGHT1_M1, 0), SET(OFM_BASE0, 300),
                      SET(OFM_BASE1, 200), SET(OFM_BASE2, 100), SET(OFM_BASE3, 0), IDENTITY));
    assert_ok(rig_simulate(&r), &r.err);

    uint8_t wanted[RIG_REGION_BYTES] = {0};
    for (int pixel = 0; pixel < 4; pixel++)
        memcpy(wanted + 300 - 100 * pixel, r.memory[1] + 8 * (pixel ^ 1), 8);
    assert_memory_equal(r.memory[2], wanted, sizeof wanted);
}

/* These differences from the zero point need 17 bits. */
static void a_16_bit_input_can_have_a_zero_point(void **state)
{
    (void)state;
    static const sample_step operations[][4] = {
        {SET(OFM_PRECISION, RIG_OFM_INT32), RUN(DEPTHWISE, 0)},
        {RUN(POOL, NPUC_ETHOS_POOL_AVERAGE)},
        {RUN(POOL, NPUC_ETHOS_POOL_MAX)},
        {RUN(ELEMENTWISE, NPUC_ETHOS_ABS)},
    };
    static const int16_t weights[32] = {1, 1, 1, 1, 1, 1, 1, 1};
    static const int16_t inputs[8] = {INT16_MIN, -1, 0, 1, 300, 2768, 30000, INT16_MAX};
    rig r;
    for (size_t i = 0; i < NPUC_COUNT(operations); i++) {
        rig_start(&r, "ethos-u55-128");
        rig_encode_weights(weights, NPUC_COUNT(weights), r.memory[0] + RIG_WEIGHTS);
        memcpy(r.memory[1] + RIG_IFM, inputs, sizeof inputs);
        rig_add(&r,
                STEPS(SET(IFM_PRECISION, RIG_IFM_INT16), SET(IFM_ZERO_POINT, 0x8000), SET(OFM_HEIGHT_M1, 0),
                      SET(OFM_WIDTH_M1, 0), SET(OFM_PRECISION, RIG_OFM_INT32 | RIG_GLOBAL_SCALE)));
        rig_add(&r, operations[i]);
        assert_ok(rig_simulate(&r), &r.err);
        for (int k = 0; k < 8; k++)
            assert_int_equal(npuc_load_u32(r.memory[1] + RIG_OFM + 4 * k), inputs[k] + 32768);
    }
}

static void scaling_rounds_as_specified(void **state)
{
    (void)state;
    static const struct {
        int64_t value;
        npuc_ethos_scale scale;
        int32_t natural, twice;
    } cases[] = {
        {3, {1, 1}, 2, 2},
        {-3, {1, 1}, -1, -1},           /* A tie goes upward... */
        {-6, {1 << 30, 32}, -1, -2},    /* ...but away from zero in a second rounding. */
        {5, {1 << 30, 32}, 1, 2},       /* 1.25 becomes 1.5, and then 2. */
        {-2, {0x80000001, 33}, -1, -1}, /* The multiplier is unsigned. */
        {(int64_t)1 << 39, {UINT32_MAX, 0}, INT32_MAX, INT32_MAX},
        {-((int64_t)1 << 39), {UINT32_MAX, 63}, -256, -256},
    };
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        assert_int_equal(npuc_ethos_scale_value(cases[i].value, cases[i].scale, NPUC_ETHOS_ROUND_NATURAL),
                         cases[i].natural);
        assert_int_equal(npuc_ethos_scale_value(cases[i].value, cases[i].scale, NPUC_ETHOS_ROUND_DOUBLE),
                         cases[i].twice);
    }
}

static void vector_scaling_equals_the_definition(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        npuc_ethos_output_stage stage = {round % 2 ? NPUC_ETHOS_ROUND_NATURAL : NPUC_ETHOS_ROUND_DOUBLE,
                                         INT32_MIN, INT32_MAX, 0};
        npuc_ethos_lane_scales scales;
        int32_t values[NPUC_ETHOS_LANES], wanted[NPUC_ETHOS_LANES];
        for (int lane = 0; lane < NPUC_ETHOS_LANES; lane++) {
            /* Multipliers with few bits make ties common. */
            npuc_ethos_scale scale = {next_random(&seed), (int)(next_random(&seed) % 64)};
            scale.multiplier &= UINT32_MAX << next_random(&seed) % 32;
            scale.multiplier >>= lane % 4 == 0 ? next_random(&seed) % 32 : 0;
            int64_t value = (int32_t)next_random(&seed);
            value >>= next_random(&seed) % 32;
            while (!npuc_ethos_is_narrow(value < 0 ? -value : value, scale))
                value /= 2;
            scales.bias[lane] = (int32_t)next_random(&seed);
            scales.multiplier[lane] = scale.multiplier;
            scales.shift[lane] = (uint32_t)scale.shift;
            values[lane] = (int32_t)(uint32_t)(value - scales.bias[lane]);
            wanted[lane] = npuc_ethos_scale_value(value, scale, stage.rounding);
        }
        npuc_ethos_host_routines()->scale(values, 1, &scales, &stage);
        assert_memory_equal(values, wanted, sizeof wanted);
    }
}

static void damage(rig *r, uint64_t *seed)
{
    static const uint32_t edges[] = {0,      1,         2, 3, 7, 15, 16, 17, 63, 255, RIG_REGION_BYTES - 32,
                                     0xFFFF, UINT32_MAX};
    uint32_t *word = &r->sample.words[next_random(seed) % r->sample.count],
             value = edges[next_random(seed) % NPUC_COUNT(edges)];
    uint32_t kind = next_random(seed) % 8;
    if (kind == 0)
        *word = value;
    else if (kind == 1)
        *word ^= 1u << next_random(seed) % 32;
    else if (kind < 5)
        *word ^= 0x10000u << next_random(seed) % 16;
    else
        *word = (*word & 0xFFFF) | value << 16;
}

/* Whatever still runs must not depend on the routines. The sanitizers watch for everything else. */
static void damaged_streams_fail_cleanly_or_run(void **state)
{
    (void)state;
    static const sample_step operations[][16] = {
        {STAGE_FROM(0, RIG_WEIGHTS), STAGED_CONV},
        {COPY(0, RIG_TABLE, NPUC_ETHOS_DMA_TO_SHRAM, 46 * 1024, 2048), SET(ACTIVATION, 16), IDENTITY},
        {SET(KERNEL_HEIGHT_M1, 1), SET(IFM_PAD_TOP, 1), RUN(POOL, 0), RUN(POOL, 1)},
        {SET(OFM_DEPTH_M1, 0), RUN(POOL, NPUC_ETHOS_POOL_REDUCE_SUM)},
        {RUN(ELEMENTWISE, 0), RUN(ELEMENTWISE, 1), SET(IFM_PRECISION, 0x101), RUN(ELEMENTWISE, 2)},
        {SET(IFM_PRECISION, 0x205), SET(IFM2_PRECISION, 0x5), RUN(ELEMENTWISE, 0), RUN(ELEMENTWISE, 1)},
        {SET(IFM_PRECISION, 0x9), SET(IFM2_PRECISION, 0x9), RUN(ELEMENTWISE, 0), RUN(ELEMENTWISE, 7)},
    };
    static rig intact, r, twin;
    uint64_t seed = 2;
    int ran = 0, rounds = 20000;
    rig_start(&intact, "ethos-u65-512");
    for (int i = 0; i < RIG_REGION_BYTES; i++)
        intact.memory[1][i] = (uint8_t)next_random(&seed);
    for (int round = 0; round < rounds; round++) {
        r = intact;
        rig_add(&r, operations[round % NPUC_COUNT(operations)]);
        for (int i = 0; i <= round % 5; i++)
            damage(&r, &seed);
        twin = r; /* It still points to the same stream. */
        twin.portable = true;
        npuc_status status = rig_simulate(&r);
        assert_true(status == NPUC_OK || status == NPUC_BAD_STREAM || status == NPUC_UNSUPPORTED);
        assert_int_equal(rig_simulate(&twin), status);
        assert_true(memcmp(r.memory, twin.memory, sizeof r.memory) == 0);
        assert_true(memcmp(r.memory[0], intact.memory[0], RIG_REGION_BYTES) == 0);
        ran += status == NPUC_OK;
    }
    assert_in_range(ran, rounds / 10, rounds - rounds / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_are_those_in_memory_when_the_operation_runs),
        cmocka_unit_test(an_output_may_replace_input_of_earlier_blocks),
        cmocka_unit_test(tiles_and_negative_strides_place_pixels),
        cmocka_unit_test(a_16_bit_input_can_have_a_zero_point),
        cmocka_unit_test(scaling_rounds_as_specified),
        cmocka_unit_test(vector_scaling_equals_the_definition),
        cmocka_unit_test(damaged_streams_fail_cleanly_or_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
