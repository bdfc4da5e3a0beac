#include <string.h>

#include "unit/check.h"
#include "unit/ethos-u/rig.h"

#define CONV SET(OFM_PRECISION, RIG_INT8), RUN(CONV, 0)
#define MAX_POOL RUN(POOL, NPUC_ETHOS_POOL_MAX)
#define AVERAGE RUN(POOL, NPUC_ETHOS_POOL_AVERAGE)
#define ELEMENTWISE(mode) RUN(ELEMENTWISE, NPUC_ETHOS_##mode)
#define INT32_INPUTS SET(IFM_PRECISION, RIG_IFM_INT32), SET(IFM2_PRECISION, RIG_IFM_INT32)
#define INT32_OUTPUT SET(OFM_PRECISION, RIG_OFM_INT32 | RIG_GLOBAL_SCALE)
#define TALL_IFM SET(IFM_STRIDE_Y, 0)
#define LOAD_TABLE(address, size) COPY(0, RIG_TABLE, NPUC_ETHOS_DMA_TO_SHRAM, address, size)

enum {
    END = RIG_REGION_BYTES,
    TABLES = 22 * 1024, /* on ethos-u55-128 */
};

/* A case without a message must run. */
typedef struct stream_case {
    const char *message;
    sample_step steps[14];
} stream_case;

static void expect(rig *r, npuc_status refusal, const char *message)
{
    npuc_status status = rig_simulate(r);
    if (message == NULL) {
        assert_ok(status, &r->err);
        return;
    }
    assert_contains(status == NPUC_OK ? "the stream ran" : r->err.message, message);
    assert_int_equal(status, refusal);
    if (refusal == NPUC_UNSUPPORTED)
        assert_contains(r->err.message, "unknown without hardware");
}

static void run_cases(const stream_case *cases, size_t count, npuc_status refusal)
{
    rig r;
    for (size_t i = 0; i < count; i++) {
        rig_start(&r, "ethos-u55-128");
        rig_add(&r, cases[i].steps);
        expect(&r, refusal, cases[i].message);
    }
}

static void unknown_behaviour_is_refused(void **state)
{
    (void)state;
    static const stream_case cases[] = {
        {"built-in tanh", {SET(ACTIVATION, NPUC_ETHOS_FUNCTION_TANH), AVERAGE}},
        {"built-in tanh", {SET(ACTIVATION, NPUC_ETHOS_FUNCTION_SIGMOID), AVERAGE}},
        {"TRUNCATE", {SET(OFM_PRECISION, 0x4101), AVERAGE}},
        {"float16", {SET(ACC_FORMAT, NPUC_ETHOS_ACC_FLOAT16), CONV}},
        {"4x4 sub-kernels", {SET(KERNEL_STRIDE, 0x20), CONV}},
        {"OFM_SCALE on a convolution", {RUN(CONV, 0)}},
        {"pooling with scale records", {SET(OFM_PRECISION, RIG_INT8), AVERAGE}},
        {"elementwise operation with scale records", {SET(OFM_PRECISION, RIG_INT8), ELEMENTWISE(ADD)}},
        {"reading unsigned", {SET(IFM_PRECISION, 0x4), AVERAGE}},
        {"writing unsigned", {SET(OFM_PRECISION, 0x102), AVERAGE}},
        {NULL, {INT32_OUTPUT, SET(OFM_SCALE, 4), AVERAGE}},
        {"multiplier 3 on a 32-bit OFM", {INT32_OUTPUT, SET(OFM_SCALE, 3), AVERAGE}},
        {"multiplier 4 on a 32-bit OFM", {INT32_OUTPUT, SET(OFM_SCALE, 4), ELEMENTWISE(MUL)}},
        {"zero point on a 32-bit input", {INT32_INPUTS, SET(IFM2_ZERO_POINT, 1), ELEMENTWISE(MUL)}},
        {"scaling 32-bit operands", {INT32_INPUTS, SET(OPB_SCALE, 2), ELEMENTWISE(ADD)}},
        {"operand rounding", {SET(IFM_PRECISION, 0x8101), ELEMENTWISE(ADD)}},
        {NULL, {SET(IFM_ZERO_POINT, 127), AVERAGE}},
        {"zero point outside", {SET(IFM_ZERO_POINT, 128), AVERAGE}},
        {"scalar outside", {SET(IFM2_BROADCAST, 0x80), SET(IFM2_SCALAR, 128), ELEMENTWISE(MUL)}},
        {"a padded average", {SET(OFM_SCALE, 2), SET(KERNEL_WIDTH_M1, 1), SET(IFM_PAD_LEFT, 1), AVERAGE}},
        {"other than 1 on MAX pooling", {SET(OFM_SCALE, 2), MAX_POOL}},
        {"scale on MIN", {SET(OFM_SCALE, 2), ELEMENTWISE(MIN)}},
        {"only padding", {SET(IFM_PAD_TOP, 1), AVERAGE}},
        {"minimum exceeds", {SET(ACTIVATION_MIN, 1), SET(ACTIVATION_MAX, 0), AVERAGE}},
        {"table from 16 to 8 bits", {SET(ACTIVATION, 0x5010), AVERAGE}},
        {"2D or 3D", {COPY(0x200, 0, 1, 0, 16)}},
        {NULL, {COPY(1, 0, 1, 32, 32)}},
        {"onto its own source", {COPY(1, 0, 1, 16, 32)}},
        {"not every core", {COPY(0, 0, 0x102, TABLES, 16)}},
    };
    run_cases(cases, NPUC_COUNT(cases), NPUC_UNSUPPORTED);
}

static void every_access_is_bounded(void **state)
{
    (void)state;
    static const stream_case cases[] = {
        {NULL, {SET(IFM_BASE0, END - 32), CONV}},
        {"(CONV): IFM: bytes 4065 to 4096 lie outside region 1, which has 4096",
         {SET(IFM_BASE0, END - 31), CONV}},
        {NULL, {SET(IFM2_BASE0, END - 32), ELEMENTWISE(ADD)}},
        {"IFM2: bytes", {SET(IFM2_BASE0, END - 31), ELEMENTWISE(ADD)}},
        {NULL, {SET(IFM2_BASE0, END - 1), SET(IFM2_BROADCAST, 7), ELEMENTWISE(ADD)}},
        {NULL, {SET(OFM_BASE0, END - 32), AVERAGE}},
        {"OFM: bytes", {SET(OFM_BASE0, END - 31), AVERAGE}},
        {NULL, {SET(IFM_STRIDE_Y, -16u), SET(IFM_BASE0, 16), AVERAGE}},
        {"IFM: bytes -1 to", {SET(IFM_STRIDE_Y, -16u), SET(IFM_BASE0, 15), AVERAGE}},
        {"IFM: bytes", {SET(IFM_HEIGHT0_M1, 0), SET(IFM_BASE2, END - 15), AVERAGE}},
        {"outside region 7, which has 0", {SET(IFM_REGION, 7), AVERAGE}},
        {"read-only", {SET(OFM_REGION, 0), AVERAGE}},
        {"overlaps itself", {SET(OFM_HEIGHT_M1, 999), SET(OFM_STRIDE_Y, 0), TALL_IFM, AVERAGE}},
        {"weights: bytes", {SET(WEIGHT_BASE, END - 16), CONV}},
        {"scale records: bytes", {SET(SCALE_BASE, END - 16), CONV}},
        {"79 bytes cannot hold the scale records", {SET(SCALE_LENGTH, 79), CONV}},
        {"0 bytes cannot hold the 256 weights", {SET(WEIGHT_LENGTH, 0), CONV}},
        {NULL, {COPY(0, END - 16, 2, END - 16, 16)}},
        {"source: bytes", {COPY(0, END - 15, 2, 0, 16)}},
        {"destination: bytes", {COPY(0, 0, 2, END - 15, 16)}},
        {"read-only", {COPY(1, 0, 0, 0, 16)}},
        {NULL, {LOAD_TABLE(TABLES, 2048)}},
        {"outside the tables", {LOAD_TABLE(TABLES - 16, 32)}},
        {"outside the tables", {LOAD_TABLE(TABLES + 16, 2048)}},
    };
    run_cases(cases, NPUC_COUNT(cases), NPUC_BAD_STREAM);
}

static void hardware_limits_hold(void **state)
{
    (void)state;
    static const stream_case cases[] = {
        {NULL, {TALL_IFM, SET(KERNEL_STRIDE, 0x200), MAX_POOL}},
        {"the strides are 4 and 1", {TALL_IFM, SET(KERNEL_STRIDE, 0x202), MAX_POOL}},
        {NULL, {TALL_IFM, SET(KERNEL_HEIGHT_M1, 255), AVERAGE}},
        {"spans 257x1", {TALL_IFM, SET(KERNEL_HEIGHT_M1, 256), AVERAGE}},
        {"spans 65x1", {TALL_IFM, SET(KERNEL_HEIGHT_M1, 64), CONV}},
        {NULL, {TALL_IFM, SET(IFM_PAD_TOP, 1), SET(KERNEL_HEIGHT_M1, 7), AVERAGE}},
        {"at most 8x8", {TALL_IFM, SET(IFM_PAD_TOP, 1), SET(KERNEL_HEIGHT_M1, 8), AVERAGE}},
        {"cannot read 32-bit", {INT32_INPUTS, CONV}},
        {"cannot read 32-bit", {INT32_INPUTS, MAX_POOL}},
        {"only 32-bit", {ELEMENTWISE(CLZ)}},
        {"differ in type", {SET(IFM2_PRECISION, 0), ELEMENTWISE(ADD)}},
        {"depth of 8 instead of 1", {RUN(POOL, NPUC_ETHOS_POOL_REDUCE_SUM)}},
        {"no multiple of 8", {SET(OFM_BLK_DEPTH_M1, 3), CONV}},
        {"slot 0 was not loaded", {SET(ACTIVATION, 16), AVERAGE}},
        {"slot 0 was not loaded", {LOAD_TABLE(TABLES, 240), SET(ACTIVATION, 16), AVERAGE}},
        {"cannot start in slot 1",
         {LOAD_TABLE(TABLES, 2048), INT32_OUTPUT, SET(ACTIVATION, 0x3011), AVERAGE}},
    };
    run_cases(cases, NPUC_COUNT(cases), NPUC_BAD_STREAM);
}

static void weight_streams_must_be_exact(void **state)
{
    (void)state;
    static const struct {
        size_t count, non_zero_at;
        const char *message;
    } cases[] = {
        {256, 63, NULL},
        {256, 64, "non-zero weight where padding belongs"},
        {255, 0, "holds 255 weights; the operation needs 256"},
        {257, 0, "more than"},
    };
    rig r;
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        int16_t weights[257] = {0};
        weights[cases[i].non_zero_at] = 1;
        rig_start(&r, "ethos-u55-128");
        rig_encode_weights(weights, cases[i].count, r.memory[0] + RIG_WEIGHTS);
        rig_add(&r, STEPS(CONV));
        expect(&r, NPUC_BAD_STREAM, cases[i].message);
    }
}

static void small_parts_lose_their_tables(void **state)
{
    (void)state;
    rig r;
    for (int small = 0; small <= 1; small++) {
        rig_start(&r, small ? "ethos-u55-64" : "ethos-u55-128");
        rig_add(&r, STEPS(LOAD_TABLE(npuc_ethos_table_address(r.sample.stream.config), 256), AVERAGE,
                          SET(ACTIVATION, 16), AVERAGE));
        expect(&r, NPUC_BAD_STREAM, small ? "after the last operation without a table" : NULL);
    }
}

static void overflows_in_the_data_are_refused(void **state)
{
    (void)state;
    static const struct {
        int32_t a, b;
        stream_case stream;
    } cases[] = {
        {INT32_MAX - 1, 1, {NULL, {ELEMENTWISE(ADD)}}},
        {INT32_MAX, 1, {"ADD of 2147483647 and 1 overflows", {ELEMENTWISE(ADD)}}},
        {INT32_MIN + 1, 1, {NULL, {ELEMENTWISE(SUB)}}},
        {INT32_MIN, 1, {"SUB of", {ELEMENTWISE(SUB)}}},
        {-1, 31, {NULL, {ELEMENTWISE(SHL)}}},
        {1, 31, {"SHL of 1 and 31 overflows", {ELEMENTWISE(SHL)}}},
        {1, 31, {NULL, {ELEMENTWISE(SHR)}}},
        {1, 32, {"shift by 32", {ELEMENTWISE(SHR)}}},
        {1, -1, {"shift by -1", {ELEMENTWISE(SHL)}}},
        {INT32_MAX - 1, 1, {NULL, {SET(IFM_DEPTH_M1, 1), RUN(POOL, NPUC_ETHOS_POOL_REDUCE_SUM)}}},
        {INT32_MAX, 1, {"32-bit accumulator", {SET(IFM_DEPTH_M1, 1), RUN(POOL, NPUC_ETHOS_POOL_REDUCE_SUM)}}},
    };
    rig r;
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        rig_start(&r, "ethos-u55-128");
        npuc_store_u32(r.memory[1] + RIG_IFM, (uint32_t)cases[i].a);
        npuc_store_u32(r.memory[1] + RIG_IFM + 4, (uint32_t)cases[i].b);
        rig_add(&r, STEPS(INT32_INPUTS, INT32_OUTPUT, SET(IFM2_BASE0, RIG_IFM + 4), SET(OFM_HEIGHT_M1, 0),
                          SET(OFM_WIDTH_M1, 0), SET(OFM_DEPTH_M1, 0)));
        rig_add(&r, cases[i].stream.steps);
        expect(&r, NPUC_UNSUPPORTED, cases[i].stream.message);
    }
}

/* 272 products of 255 and 32639 need 33 bits. */
static void a_convolution_can_overflow_its_accumulator(void **state)
{
    (void)state;
    int16_t weights[272 * 8];
    for (size_t i = 0; i < NPUC_COUNT(weights); i++)
        weights[i] = 255;
    rig r;
    for (uint32_t format = NPUC_ETHOS_ACC_INT32; format <= NPUC_ETHOS_ACC_INT40; format++) {
        rig_start(&r, "ethos-u55-128");
        rig_encode_weights(weights, NPUC_COUNT(weights), r.memory[0] + RIG_WEIGHTS);
        memset(r.memory[1], 0x7F, RIG_REGION_BYTES);
        rig_add(&r, STEPS(SET(IFM_PRECISION, RIG_IFM_INT16), SET(IFM_DEPTH_M1, 271), SET(OFM_REGION, 2),
                          SET(ACC_FORMAT, format), CONV));
        expect(&r, NPUC_UNSUPPORTED, format == NPUC_ETHOS_ACC_INT32 ? "the sum 2263841040 overflows" : NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_behaviour_is_refused),
        cmocka_unit_test(every_access_is_bounded),
        cmocka_unit_test(hardware_limits_hold),
        cmocka_unit_test(weight_streams_must_be_exact),
        cmocka_unit_test(small_parts_lose_their_tables),
        cmocka_unit_test(overflows_in_the_data_are_refused),
        cmocka_unit_test(a_convolution_can_overflow_its_accumulator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
