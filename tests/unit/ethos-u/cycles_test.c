/* The cycle model's counts and its handling of time, on streams small enough to work out by hand, and the
 * listing. Its agreement with Vela is in tests/ethos_u/test_cycles.py. */
#include "ethos-u/listing.h"
#include "unit/check.h"
#include "unit/ethos-u/sample_stream.h"

#define ESTIMATE(...) estimate_steps((sample_step[]){__VA_ARGS__, {0}})

/* SRAM moves 8 bytes a cycle and holds regions 1 and 2; flash moves 1. Neither has any latency. */
static const npuc_ethos_timing timing = {1e6, {{8, .burst_bytes = 32}, {1, .burst_bytes = 128}}, {1, 0, 0}};

static npuc_ethos_estimate estimate_steps(const sample_step *steps)
{
    sample_stream sample;
    npuc_ethos_estimate estimate;
    npuc_error err;
    sample_stream_build(&sample, "ethos-u55-128", steps);
    assert_ok(npuc_ethos_estimate_stream(&sample.stream, &timing, &estimate, &err), &err);
    return estimate;
}

static void each_block_reads_the_weights_again(void **state)
{
    (void)state;
    npuc_ethos_estimate four_blocks = ESTIMATE(RUN(CONV, 0));
    int constants = SAMPLE_WEIGHT_BYTES + SAMPLE_SCALE_BYTES;
    assert_int_equal(four_blocks.total.macs, 8 * 8 * 16 * 16);
    assert_int_equal(four_blocks.total.read_bytes[0], SAMPLE_MAP_BYTES);
    assert_int_equal(four_blocks.total.written_bytes[0], SAMPLE_MAP_BYTES);
    assert_int_equal(four_blocks.total.read_bytes[1], 4 * constants);
    assert_int_equal(four_blocks.total.cycles, 4 * constants);
    assert_float_equal(four_blocks.latency_ms, 4 * constants / 1e3, 1e-6);
    assert_int_equal(ESTIMATE(SET(OFM_BLK_HEIGHT_M1, 7), RUN(CONV, 0)).total.read_bytes[1], constants);
    assert_int_equal(ESTIMATE(SET(OFM_BLK_DEPTH_M1, 7), RUN(CONV, 0)).total.read_bytes[0],
                     2 * SAMPLE_MAP_BYTES);
}

static void a_full_block_uses_every_mac(void **state)
{
    (void)state;
    npuc_ethos_cost full = ESTIMATE(SET(IFM_DEPTH_M1, 31), RUN(CONV, 0)).total;
    assert_int_equal(full.mac_cycles, full.macs / 128);
    /* With half the pixels, the array waits for the decoder half of the time. */
    assert_int_equal(
        ESTIMATE(SET(IFM_DEPTH_M1, 31), SET(OFM_BLK_HEIGHT_M1, 0), RUN(CONV, 0)).total.mac_cycles,
        2 * full.mac_cycles);
}

static void a_dma_runs_beside_an_operation_unless_it_is_awaited(void **state)
{
    (void)state;
    int64_t sum = ESTIMATE(RUN(ELEMENTWISE, NPUC_ETHOS_ADD)).total.cycles;
    assert_int_equal(ESTIMATE(RUN(DMA_START, 0)).total.cycles, 256);
    assert_int_equal(ESTIMATE(RUN(DMA_START, 0), RUN(ELEMENTWISE, NPUC_ETHOS_ADD)).total.cycles, sum);
    assert_int_equal(
        ESTIMATE(RUN(ELEMENTWISE, NPUC_ETHOS_ADD), RUN(KERNEL_WAIT, 0), RUN(DMA_START, 0)).total.cycles,
        sum + 256);

    npuc_ethos_estimate awaited =
        ESTIMATE(RUN(DMA_START, 0), RUN(DMA_WAIT, 0), RUN(ELEMENTWISE, NPUC_ETHOS_ADD));
    assert_int_equal(awaited.total.cycles, 256 + sum);
    assert_int_equal(awaited.dma_wait_cycles, 256);
    assert_int_equal(awaited.dma_count, 1);
    assert_int_equal(awaited.kernel_count, 1);
}

static void a_port_is_not_used_twice_at_once(void **state)
{
    (void)state;
    npuc_ethos_cost both = ESTIMATE(RUN(DMA_START, 0), RUN(CONV, 0)).total;
    assert_int_equal(both.cycles, both.read_bytes[1]);
}

static void the_listing_shows_each_operation(void **state)
{
    (void)state;
    sample_stream sample;
    npuc_buffer out = {0};
    npuc_error err;
    sample_stream_build(&sample, "ethos-u55-128",
                        (sample_step[]){RUN(DMA_START, 0),
                                        RUN(DMA_WAIT, 0),
                                        SET(KERNEL_HEIGHT_M1, 2),
                                        SET(IFM_PAD_TOP, 2),
                                        SET(IFM_HEIGHT0_M1, 5),
                                        SET(IFM_BASE2, 0x400),
                                        RUN(CONV, 0),
                                        {0}});
    assert_ok(npuc_ethos_listing_write(&sample.stream, &timing, &out, &err), &err);
    static const char *const parts[] = {
        "DMA_START 256 bytes, r0+0x0 to r2+0x0, about 256 cycles\n",
        "DMA_WAIT 0\n",
        "CONV 3x1, pad t2 l0 b0 r0\n",
        "ifm     8x8x16 int8, NHWC at r1+0x0, from (6,0) at r1+0x400, strides y 128 x 16\n",
        "scales  160 bytes at r0+0x100\n",
        "block   2x8x16, dependency 0\n",
        "cycles  about ",
        "STOP\n",
    };
    for (size_t i = 0; i < NPUC_COUNT(parts); i++)
        assert_contains(npuc_buffer_text(&out), parts[i]);
    npuc_buffer_release(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_block_reads_the_weights_again),
        cmocka_unit_test(a_full_block_uses_every_mac),
        cmocka_unit_test(a_dma_runs_beside_an_operation_unless_it_is_awaited),
        cmocka_unit_test(a_port_is_not_used_twice_at_once),
        cmocka_unit_test(the_listing_shows_each_operation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
