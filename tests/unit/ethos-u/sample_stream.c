#include "unit/ethos-u/sample_stream.h"

#include "unit/check.h"

/* clang-format off */
#define MAP(name, base) \
    SET(name##_REGION, 1), SET(name##_PRECISION, 1), SET(name##_ZERO_POINT, 0), SET(name##_BASE0, base), \
    SET(name##_WIDTH0_M1, 0xFFFF), SET(name##_HEIGHT0_M1, 0xFFFF), SET(name##_HEIGHT1_M1, 0xFFFF), \
    SET(name##_STRIDE_Y, 128), SET(name##_STRIDE_X, 16), SET(name##_STRIDE_C, 128)

static const sample_step set_up[] = {
    MAP(IFM, SAMPLE_IFM), MAP(IFM2, SAMPLE_IFM2), MAP(OFM, SAMPLE_OFM),
    SET(OFM_HEIGHT_M1, 7), SET(OFM_WIDTH_M1, 7), SET(OFM_DEPTH_M1, 15), SET(IFM_DEPTH_M1, 15),
    SET(KERNEL_HEIGHT_M1, 0), SET(KERNEL_WIDTH_M1, 0), SET(KERNEL_STRIDE, 0), SET(IFM_UPSCALE, 0),
    SET(IFM_PAD_TOP, 0), SET(IFM_PAD_LEFT, 0), SET(IFM_PAD_BOTTOM, 0), SET(IFM_PAD_RIGHT, 0),
    SET(WEIGHT_REGION, 0), SET(WEIGHT_BASE, 0), SET(WEIGHT_LENGTH, SAMPLE_WEIGHT_BYTES),
    SET(SCALE_REGION, 0), SET(SCALE_BASE, SAMPLE_WEIGHT_BYTES), SET(SCALE_LENGTH, SAMPLE_SCALE_BYTES),
    SET(ACTIVATION, 0), SET(ACTIVATION_MIN, 0xFF80), SET(ACTIVATION_MAX, 127), SET(ACC_FORMAT, 0),
    SET(IFM2_BROADCAST, 0), SET(OPA_SCALE, 1), SET(OPB_SCALE, 1), SET(PARALLEL_MODE, 0),
    SET(OFM_BLK_HEIGHT_M1, 1), SET(OFM_BLK_WIDTH_M1, 7), SET(OFM_BLK_DEPTH_M1, 15), SET(BLOCKDEP, 0),
    SET(IFM2_IB_START, 6), SET(IFM_IB_END, 10), SET(AB_START, 10),
    SET(DMA0_SRC_REGION, 0), SET(DMA0_SRC, 0), SET(DMA0_DST_REGION, 2), SET(DMA0_DST, 0), SET(DMA0_LEN, 256),
    {0},
};
/* clang-format on */

static void add_steps(sample_stream *sample, const sample_step *steps)
{
    for (; steps->code != NPUC_ETHOS_OP_STOP; steps++) {
        bool has_data = steps->code & NPUC_ETHOS_HAS_DATA;
        assert_true(sample->count + 3 <= NPUC_COUNT(sample->words));
        sample->words[sample->count++] = npuc_ethos_command_word(steps->code, has_data ? 0 : steps->value);
        if (has_data)
            sample->words[sample->count++] = steps->value;
    }
}

void sample_stream_build(sample_stream *out_sample, const char *config_name, const sample_step *steps)
{
    out_sample->count = 0;
    add_steps(out_sample, set_up);
    add_steps(out_sample, steps);
    out_sample->words[out_sample->count++] =
        npuc_ethos_command_word(NPUC_ETHOS_OP_STOP, NPUC_ETHOS_STOP_MASK);
    out_sample->stream = (npuc_ethos_stream){npuc_ethos_config_by_name(config_name),
                                             {(const uint8_t *)out_sample->words, 4 * out_sample->count}};
    assert_non_null(out_sample->stream.config);
}
