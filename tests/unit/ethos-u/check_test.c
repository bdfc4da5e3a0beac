/* Each rule of the static checker, on both sides of its limit. */
#include "ethos-u/check.h"

#include <string.h>

#include "ethos-u/listing.h"
#include "unit/check.h"
#include "unit/ethos-u/sample_stream.h"

enum {
    REGION_BYTES = 4096,
    SPARE = SAMPLE_OFM + SAMPLE_MAP_BYTES, /* the last map that fits in region 1 */
    TABLES_128 = 22 * 1024,
    TABLES_64 = 14 * 1024,
    BRICKS = 0x41, /* a PRECISION for int8 NHCWB16 */
    INT32_IFM = 9,
};

/* clang-format off */
#define CONV RUN(CONV, 0)
#define DMA RUN(DMA_START, 0)
#define ADD RUN(ELEMENTWISE, NPUC_ETHOS_ADD)
#define MAX_POOL RUN(POOL, NPUC_ETHOS_POOL_MAX)
#define AVERAGE RUN(POOL, NPUC_ETHOS_POOL_AVERAGE)
#define LOAD_TABLE(at) SET(DMA0_DST_REGION, NPUC_ETHOS_DMA_TO_SHRAM), SET(DMA0_DST, at), DMA
#define USE_TABLE(slot) SET(ACTIVATION, NPUC_ETHOS_FUNCTION_TABLE + (slot))
#define READ_THE_OFM SET(IFM_BASE0, SAMPLE_OFM), SET(OFM_BASE0, SPARE)
#define ONE_PIXEL_IFM SET(IFM_STRIDE_Y, 0), SET(IFM_STRIDE_X, 0)
#define COPY_ON SET(DMA0_SRC_REGION, 2), SET(DMA0_DST, 256), DMA
#define U65_BUFFERS SET(IFM_IB_END, 30), SET(AB_START, 30)
/* clang-format on */

/* `want` is the start of the only violation, as "rule: message", or NULL if there is none. */
static const struct {
    const char *name, *want;
    sample_step steps[SAMPLE_MAX_STEPS];
    const char *config; /* ethos-u55-128 unless given */
} cases[] = {
    {"the set-up", NULL, {CONV, ADD, MAX_POOL, DMA}},
    {"reserved mode", "decode: word", {RUN(POOL, 3)}},
    {"interrupt", "stop: drivers take an IRQ", {RUN(IRQ, 0)}},

    {"stride 3", NULL, {ONE_PIXEL_IFM, SET(KERNEL_STRIDE, 0x40), CONV}},
    {"stride 4", "limit: the stride is 4", {ONE_PIXEL_IFM, SET(KERNEL_STRIDE, 0x41), CONV}},
    {"kernel 64 high", NULL, {ONE_PIXEL_IFM, SET(KERNEL_HEIGHT_M1, 63), CONV}},
    {"kernel 65 high",
     "limit: the dilated kernel height is 65",
     {ONE_PIXEL_IFM, SET(KERNEL_HEIGHT_M1, 64), CONV}},
    {"kernel area 4096", NULL, {ONE_PIXEL_IFM, SET(KERNEL_WIDTH_M1, 4095), CONV}},
    {"kernel area 4097", "limit: the dilated kernel area", {ONE_PIXEL_IFM, SET(KERNEL_WIDTH_M1, 4096), CONV}},
    {"pool 256 high", NULL, {ONE_PIXEL_IFM, SET(KERNEL_HEIGHT_M1, 255), MAX_POOL}},
    {"pool 257 high",
     "limit: the dilated kernel height",
     {ONE_PIXEL_IFM, SET(KERNEL_HEIGHT_M1, 256), MAX_POOL}},
    {"padding at the limits",
     NULL,
     {SET(KERNEL_HEIGHT_M1, 255), SET(IFM_PAD_TOP, 127), SET(IFM_PAD_BOTTOM, 128), MAX_POOL}},
    {"top padding 128",
     "limit: the top or left padding",
     {SET(KERNEL_HEIGHT_M1, 255), SET(IFM_PAD_TOP, 128), SET(IFM_PAD_BOTTOM, 127), MAX_POOL}},
    {"bottom padding 129",
     "limit: the bottom or right padding",
     {SET(KERNEL_HEIGHT_M1, 255), SET(IFM_PAD_TOP, 126), SET(IFM_PAD_BOTTOM, 129), MAX_POOL}},
    {"padded average of 8", NULL, {SET(KERNEL_HEIGHT_M1, 7), SET(IFM_PAD_TOP, 1), AVERAGE}},
    {"padded average of 9",
     "limit: the side of a padded average",
     {SET(KERNEL_HEIGHT_M1, 8), SET(IFM_PAD_TOP, 1), AVERAGE}},
    {"32-bit pool", "limit: only elementwise", {ONE_PIXEL_IFM, SET(IFM_PRECISION, INT32_IFM), MAX_POOL}},
    {"mixed operand types", "limit: the IFM and IFM2", {SET(IFM2_PRECISION, 0), ADD}},
    {"8-bit shift left", "limit: CLZ and SHL", {RUN(ELEMENTWISE, NPUC_ETHOS_SHL)}},
    {"sum to 16 channels", "limit: REDUCE_SUM gives one", {RUN(POOL, NPUC_ETHOS_POOL_REDUCE_SUM)}},
    {"too few scale records",
     "limit: the scale length is 144; 16 channels need 160",
     {SET(SCALE_LENGTH, 144), CONV}},
    {"no weights", "limit: a core with output channels", {SET(WEIGHT_LENGTH, 0), CONV}},
    {"BLOCKDEP 4", "limit: BLOCKDEP is 4", {SET(BLOCKDEP, 4), CONV}},
    {"strided DMA", "limit: 2D and 3D", {SET(DMA0_SRC_REGION, 1 << 9), DMA}},

    {"odd block width on 64 MACs", NULL, {SET(OFM_BLK_WIDTH_M1, 6), CONV}, "ethos-u55-64"},
    {"odd block width", "block: the block's width is 7", {SET(OFM_BLK_WIDTH_M1, 6), CONV}},
    {"block 32 high",
     NULL,
     {SET(OFM_BLK_HEIGHT_M1, 31), SET(OFM_BLK_WIDTH_M1, 1), SET(OFM_BLK_DEPTH_M1, 7), CONV}},
    {"block 33 high", "block: the block's height is 33", {SET(OFM_BLK_HEIGHT_M1, 32), CONV}},
    {"block 136 deep", "block: the block's depth is 136", {SET(OFM_BLK_DEPTH_M1, 135), CONV}},

    {"smallest IFM buffer", NULL, {SET(IFM_IB_END, 6), CONV}},
    {"small IFM buffer", "shram: the IFM buffer needs 4 banks", {SET(IFM_IB_END, 4), CONV}},
    {"smallest accumulators", NULL, {SET(AB_START, 14), CONV}},
    {"small accumulators", "shram: the accumulator buffer needs 8 banks", {SET(AB_START, 16), CONV}},
    {"40-bit accumulators",
     "shram: the accumulator buffer needs 12",
     {SET(AB_START, 14), SET(ACC_FORMAT, 1), CONV}},
    {"overlapping buffers", "shram: IFM_IB_END (12), AB_START (10)", {SET(IFM_IB_END, 12), CONV}},
    {"odd bank", "shram: the IFM buffer runs from bank 2 to 7", {SET(IFM_IB_END, 7), CONV}},
    {"small IFM2 buffer", "shram: the IFM2 buffer needs 4 banks", {SET(IFM2_IB_START, 8), ADD}},
    {"table banks as accumulators", NULL, {SET(AB_START, 12), CONV}, "ethos-u55-64"},
    {"table banks with a table",
     "shram: the accumulator buffer",
     {LOAD_TABLE(TABLES_64), RUN(DMA_WAIT, 0), USE_TABLE(0), SET(AB_START, 12), CONV},
     "ethos-u55-64"},

    {"NHWC at any byte", NULL, {SET(IFM_BASE0, 1), CONV}},
    {"bricks off by 8",
     "alignment: the IFM base is 8",
     {SET(IFM_PRECISION, BRICKS), SET(IFM_BASE0, 8), CONV}},
    {"weights off by 8", "alignment: the weight base", {SET(WEIGHT_BASE, 8), CONV}},
    {"odd DMA on U65", NULL, {SET(DMA0_SRC, 1), SET(DMA0_LEN, 7), DMA}, "ethos-u65-256"},
    {"odd DMA on U55", "alignment: the DMA length", {SET(DMA0_LEN, 8), DMA}},

    {"OFM at the end", NULL, {SET(OFM_BASE0, SPARE), CONV}},
    {"OFM past the end",
     "bounds: the OFM: 1024 bytes at offset 3073 of region 1",
     {SET(OFM_BASE0, SPARE + 1), CONV}},
    {"rows reversed", NULL, {SET(IFM_BASE0, 896), SET(IFM_STRIDE_Y, -128), CONV}},
    {"rows reversed past the start", "bounds: the IFM", {SET(IFM_BASE0, 895), SET(IFM_STRIDE_Y, -128), CONV}},
    {"second tile outside", "bounds: the IFM", {SET(IFM_HEIGHT0_M1, 6), SET(IFM_BASE2, REGION_BYTES), CONV}},
    {"a region that was not given", "bounds: the weights", {SET(WEIGHT_REGION, 3), CONV}},
    {"OFM in the constants", "read-only: the OFM", {SET(OFM_REGION, 0), CONV}},
    {"DMA to the constants", "read-only: the DMA's destination", {SET(DMA0_DST_REGION, 0), DMA}},

    {"reads an earlier OFM", NULL, {CONV, READ_THE_OFM, CONV}},
    {"reads a missing channel",
     "undefined: the IFM: nothing has written offset 2063 of region 1",
     {SET(OFM_DEPTH_M1, 14), CONV, READ_THE_OFM, CONV}},
    {"weights never copied", "undefined: the weights", {SET(WEIGHT_REGION, 2), CONV}},
    {"DMA of data and padding", NULL, {SET(DMA0_SRC_REGION, 1), SET(DMA0_SRC, SAMPLE_OFM - 240), DMA}},
    {"DMA of nothing",
     "undefined: the DMA's source",
     {SET(DMA0_SRC_REGION, 1), SET(DMA0_SRC, SAMPLE_OFM), DMA}},

    {"sum in place", NULL, {SET(OFM_BASE0, SAMPLE_IFM2), ADD}},
    {"1x1 pool in place", NULL, {SET(OFM_BASE0, SAMPLE_IFM), AVERAGE}},
    {"interleaved channels", NULL, {SET(OFM_DEPTH_M1, 7), SET(IFM_DEPTH_M1, 7), SET(OFM_BASE0, 8), CONV}},
    {"convolution in place", "overlap: the OFM overlaps the IFM", {SET(OFM_BASE0, SAMPLE_IFM), CONV}},
    {"2x1 pool in place",
     "overlap: the OFM overlaps the IFM",
     {SET(OFM_BASE0, SAMPLE_IFM), SET(KERNEL_HEIGHT_M1, 1), SET(IFM_PAD_TOP, 1), AVERAGE}},
    {"sum shifted by a row", "overlap: the OFM overlaps IFM2", {SET(OFM_BASE0, SAMPLE_IFM2 + 128), ADD}},
    /* Each of the four blocks is two rows of 128 bytes. */
    {"output a block below its input", NULL, {SET(IFM_BASE0, 256), SET(OFM_BASE0, 0), CONV}},
    {"one byte less",
     "overlap: the OFM overlaps the IFM at offset 256 of region 1, which the same block or a later one reads",
     {SET(IFM_BASE0, 256), SET(OFM_BASE0, 1), CONV}},
    {"output a block above its input", "overlap: the OFM overlaps the IFM", {SET(OFM_BASE0, 256), CONV}},
    {"a window that reaches back",
     "overlap: the OFM overlaps the IFM",
     {SET(IFM_BASE0, 256), SET(OFM_BASE0, 0), SET(KERNEL_HEIGHT_M1, 1), SET(IFM_PAD_TOP, 1), CONV}},
    {"and a row more between them",
     NULL,
     {SET(IFM_BASE0, 384), SET(OFM_BASE0, 0), SET(KERNEL_HEIGHT_M1, 1), SET(IFM_PAD_TOP, 1), CONV}},
    {"each block over the channels of the one before",
     NULL,
     {SET(IFM_BASE0, 8), SET(OFM_BASE0, 0), SET(OFM_BLK_HEIGHT_M1, 7), SET(OFM_BLK_DEPTH_M1, 7),
      SET(IFM_STRIDE_X, 24), SET(OFM_STRIDE_X, 24), SET(IFM_STRIDE_Y, 192), SET(OFM_STRIDE_Y, 192),
      MAX_POOL}},
    {"which a convolution still needs",
     "overlap: the OFM overlaps the IFM",
     {SET(IFM_BASE0, 8), SET(OFM_BASE0, 0), SET(OFM_BLK_HEIGHT_M1, 7), SET(OFM_BLK_DEPTH_M1, 7),
      SET(IFM_STRIDE_X, 24), SET(OFM_STRIDE_X, 24), SET(IFM_STRIDE_Y, 192), SET(OFM_STRIDE_Y, 192), CONV}},
    {"a rolling buffer that wraps into the output",
     "overlap: the OFM overlaps the IFM",
     {SET(IFM_BASE0, 256), SET(IFM_HEIGHT0_M1, 5), SET(IFM_BASE2, 0), SET(OFM_BASE0, 0), CONV}},
    {"overwrites what the operation before reads",
     NULL,
     {CONV, SET(IFM_BASE0, SAMPLE_IFM2), SET(OFM_BASE0, SAMPLE_IFM), SET(BLOCKDEP, 3), CONV}},
    {"sum over its broadcast",
     "overlap: the OFM overlaps IFM2",
     {SET(IFM2_BROADCAST, 1), SET(OFM_BASE0, SAMPLE_IFM2), ADD}},

    {"table loaded", NULL, {LOAD_TABLE(TABLES_128), RUN(DMA_WAIT, 0), CONV, USE_TABLE(0), CONV}},
    {"another slot",
     "table: the table reaches",
     {LOAD_TABLE(TABLES_128), RUN(DMA_WAIT, 0), USE_TABLE(1), CONV}},
    {"table lost on 16 banks",
     "table: the table reaches",
     {LOAD_TABLE(TABLES_64), RUN(DMA_WAIT, 0), CONV, USE_TABLE(0), CONV},
     "ethos-u55-64"},
    {"DMA below the tables", "table: the DMA writes", {LOAD_TABLE(TABLES_128 - 16)}},
    {"table for one core of two",
     "table: the DMA's core mask",
     {SET(DMA0_DST_REGION, 0x101), SET(DMA0_DST, 46 * 1024), DMA},
     "ethos-u65-512"},

    {"weights awaited", NULL, {DMA, RUN(DMA_WAIT, 0), SET(WEIGHT_REGION, 2), CONV}},
    {"weights not awaited", "dma-wait: the weights", {DMA, SET(WEIGHT_REGION, 2), CONV}},
    {"table not awaited", "dma-wait: the table", {LOAD_TABLE(TABLES_128), USE_TABLE(0), CONV}},
    {"a second DMA ends the first on U55", NULL, {DMA, SET(DMA0_DST, 256), DMA, SET(WEIGHT_REGION, 2), CONV}},
    {"but not on U65",
     "dma-wait: the weights",
     {U65_BUFFERS, DMA, SET(DMA0_DST, 256), DMA, SET(WEIGHT_REGION, 2), CONV},
     "ethos-u65-256"},
    {"which may leave one in flight",
     NULL,
     {U65_BUFFERS, DMA, SET(DMA0_DST, 256), DMA, RUN(DMA_WAIT, 1), SET(WEIGHT_REGION, 2), CONV},
     "ethos-u65-256"},

    {"a DMA of what a DMA brings", NULL, {DMA, COPY_ON}},
    {"needs a wait on U65", "dma-wait: the DMA's source", {DMA, COPY_ON}, "ethos-u65-256"},
    {"and has it", NULL, {DMA, RUN(DMA_WAIT, 0), COPY_ON}, "ethos-u65-256"},
    {"or another DMA between them", NULL, {DMA, SET(DMA0_DST, 512), DMA, COPY_ON}, "ethos-u65-256"},
    {"two DMAs to one place", "dma-wait: the DMA's destination", {DMA, DMA}, "ethos-u65-256"},
    {"input overwritten while a DMA copies it",
     "dma-wait: the OFM",
     {SET(DMA0_SRC_REGION, 1), DMA, SET(IFM_BASE0, SAMPLE_IFM2), SET(OFM_BASE0, SAMPLE_IFM), CONV}},

    {"buffer reused after a wait",
     NULL,
     {DMA, RUN(DMA_WAIT, 0), SET(WEIGHT_REGION, 2), CONV, ADD, RUN(KERNEL_WAIT, 1), DMA}},
    {"buffer reused two operations on",
     NULL,
     {DMA, RUN(DMA_WAIT, 0), SET(WEIGHT_REGION, 2), CONV, ADD, ADD, DMA}},
    {"buffer reused early",
     "kernel-wait: the DMA's destination",
     {DMA, RUN(DMA_WAIT, 0), SET(WEIGHT_REGION, 2), CONV, ADD, DMA}},
    {"OFM copied early",
     "kernel-wait: the DMA's source",
     {CONV, SET(DMA0_SRC_REGION, 1), SET(DMA0_SRC, SAMPLE_OFM), DMA}},
    {"table loaded beside an operation", NULL, {CONV, LOAD_TABLE(TABLES_128)}},
    {"but not on 16 banks",
     "kernel-wait: the DMA's destination",
     {CONV, LOAD_TABLE(TABLES_64)},
     "ethos-u55-64"},

    /* The first job reads the first of four blocks, and with three rows of kernel also the second. */
    {"three blocks behind", NULL, {CONV, READ_THE_OFM, SET(BLOCKDEP, 3), CONV}},
    {"a taller window at 2",
     NULL,
     {CONV, READ_THE_OFM, SET(KERNEL_HEIGHT_M1, 2), SET(IFM_PAD_BOTTOM, 2), SET(BLOCKDEP, 2), CONV}},
    {"a taller window at 3",
     "blockdep: BLOCKDEP is 3, but may be at most 2",
     {CONV, READ_THE_OFM, SET(KERNEL_HEIGHT_M1, 2), SET(IFM_PAD_BOTTOM, 2), SET(BLOCKDEP, 3), CONV}},
    {"reads the last row first",
     "blockdep: BLOCKDEP is 1, but may be at most 0",
     {CONV, READ_THE_OFM, SET(IFM_BASE0, SPARE - 128), SET(IFM_STRIDE_Y, -128), SET(BLOCKDEP, 1), CONV}},
    {"starts at the newest rows of a rolling buffer",
     "blockdep: BLOCKDEP is 3, but may be at most 0",
     {CONV, READ_THE_OFM, SET(IFM_BASE0, SPARE - 256), SET(IFM_HEIGHT0_M1, 1), SET(IFM_BASE2, SAMPLE_OFM),
      SET(BLOCKDEP, 3), CONV}},
    {"wraps into them",
     "blockdep: BLOCKDEP is 3, but may be at most 1",
     {CONV, READ_THE_OFM, SET(IFM_HEIGHT0_M1, 1), SET(IFM_BASE2, SPARE - 256), SET(IFM_STRIDE_Y, 0),
      SET(BLOCKDEP, 3), CONV}},
    {"unless it has waited",
     NULL,
     {CONV, RUN(KERNEL_WAIT, 0), READ_THE_OFM, SET(IFM_BASE0, SPARE - 128), SET(IFM_STRIDE_Y, -128),
      SET(BLOCKDEP, 1), CONV}},
    {"broadcasts the last row",
     "blockdep: BLOCKDEP is 1, but may be at most 0: IFM2",
     {CONV, SET(OFM_BASE0, SPARE), SET(IFM2_BASE0, SPARE - 128), SET(IFM2_BROADCAST, 1), SET(BLOCKDEP, 1),
      ADD}},
    {"after a table on 16 banks",
     "blockdep: BLOCKDEP is 1, but must be 0",
     {LOAD_TABLE(TABLES_64), RUN(DMA_WAIT, 0), USE_TABLE(0), CONV, SET(ACTIVATION, 0), SET(BLOCKDEP, 1),
      CONV},
     "ethos-u55-64"},
};

static const npuc_ethos_range inputs = {1, SAMPLE_IFM, 2 * SAMPLE_MAP_BYTES};
static const npuc_ethos_memory memory = {{REGION_BYTES, REGION_BYTES, REGION_BYTES}, &inputs, 1};

static void expect(const char *name, const npuc_ethos_stream *stream, const npuc_ethos_memory *given,
                   const char *want)
{
    npuc_arena arena = {0};
    npuc_error err;
    npuc_ethos_violations found;
    assert_ok(npuc_ethos_check(&arena, stream, given, &found, &err), &err);
    const char *text = "";
    for (size_t i = 0; i < found.count; i++)
        text = npuc_arena_printf(&arena, "%s%s: %s\n", text, npuc_ethos_rule_name(found.items[i].rule),
                                 found.items[i].message);
    if (found.count != (want != NULL) || (want != NULL && strncmp(text, want, strlen(want)) != 0))
        fail_msg("%s: wanted %s, found:\n%s", name, want != NULL ? want : "nothing", text);
    npuc_arena_release(&arena);
}

static void build_case(size_t index, sample_stream *out_sample)
{
    sample_stream_build(out_sample, cases[index].config != NULL ? cases[index].config : "ethos-u55-128",
                        cases[index].steps);
}

static void each_rule_has_two_sides(void **state)
{
    (void)state;
    for (size_t i = 0; i < NPUC_COUNT(cases); i++) {
        sample_stream sample;
        build_case(i, &sample);
        expect(cases[i].name, &sample.stream, &memory, cases[i].want);
    }
}

static void the_stop_is_the_last_word(void **state)
{
    (void)state;
    sample_stream sample;
    build_case(0, &sample);
    sample.stream.commands.size += 4;
    expect("padded", &sample.stream, &memory, "stop: 4 bytes follow");
    sample.stream.commands.size -= 8;
    expect("cut", &sample.stream, &memory, "decode: word");
    sample.stream.commands.size += 4;
    sample.words[sample.count - 1] = npuc_ethos_command_word(NPUC_ETHOS_OP_STOP, 0);
    expect("mask", &sample.stream, &memory, "stop: STOP has the mask");
}

static void inputs_must_lie_in_their_region(void **state)
{
    (void)state;
    sample_stream sample;
    sample_stream_build(&sample, "ethos-u55-128", (sample_step[]){{0}});
    npuc_ethos_range outside = {1, 1, REGION_BYTES};
    expect("outside", &sample.stream, &(npuc_ethos_memory){{0, REGION_BYTES}, &outside, 1},
           "bounds: an input");
}

static void endless_work_is_refused(void **state)
{
    (void)state;
    sample_stream sample;
    sample_stream_build(&sample, "ethos-u55-128",
                        (sample_step[]){SET(OFM_HEIGHT_M1, 0xFFFF),
                                        SET(OFM_WIDTH_M1, 0xFFFF),
                                        SET(IFM_STRIDE_Y, 32),
                                        SET(IFM_STRIDE_X, 32),
                                        CONV,
                                        {0}});
    npuc_arena arena = {0};
    npuc_error err;
    npuc_ethos_violations found;
    assert_int_equal(
        npuc_ethos_check(&arena, &sample.stream, &(npuc_ethos_memory){{4096, 1 << 23}}, &found, &err),
        NPUC_UNSUPPORTED);
    assert_contains(err.message, "too much scattered memory");
    npuc_arena_release(&arena);
}

/* Under the sanitizers this also shows that no register value leads to an overflow. */
static void damaged_streams_are_refused_alike(void **state)
{
    (void)state;
    uint32_t random = 1;
    for (size_t round = 0; round < 40 * NPUC_COUNT(cases); round++) {
        sample_stream sample;
        build_case(round % NPUC_COUNT(cases), &sample);
        for (int change = 0; change < 3; change++) {
            random = random * 1664525 + 1013904223;
            sample.words[(random >> 8) % sample.count] ^= (random & 64 ? 0xFFFFu : 1u)
                                                          << (16 + (random >> 28));
        }
        npuc_arena arena = {0};
        npuc_buffer text = {0};
        npuc_error err;
        npuc_ethos_violations found;
        npuc_ethos_estimate estimate;
        npuc_ethos_timing timing = npuc_ethos_reference_timing(sample.stream.config);
        assert_ok(npuc_ethos_check(&arena, &sample.stream, &memory, &found, &err), &err);
        bool decodes = found.count == 0 || found.items[found.count - 1].rule != NPUC_ETHOS_RULE_DECODE;
        assert_int_equal(npuc_ethos_estimate_stream(&sample.stream, &timing, &estimate, &err) == NPUC_OK,
                         decodes);
        assert_int_equal(npuc_ethos_listing_write(&sample.stream, &timing, &text, &err) == NPUC_OK, decodes);
        npuc_buffer_release(&text);
        npuc_arena_release(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rule_has_two_sides),           cmocka_unit_test(the_stop_is_the_last_word),
        cmocka_unit_test(inputs_must_lie_in_their_region),   cmocka_unit_test(endless_work_is_refused),
        cmocka_unit_test(damaged_streams_are_refused_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
