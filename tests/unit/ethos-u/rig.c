#include "unit/ethos-u/rig.h"

#include <stdlib.h>
#include <string.h>

#include "ethos-u/weight_codec.h"
#include "unit/check.h"

/* clang-format off */
#define DEFAULT_MAP(map, base, precision) \
    SET(map##_REGION, 1), SET(map##_PRECISION, precision), SET(map##_ZERO_POINT, 0), SET(map##_WIDTH0_M1, 1), \
    SET(map##_HEIGHT0_M1, 1), SET(map##_HEIGHT1_M1, 1), SET_DATA(map##_BASE0, base), \
    SET_DATA(map##_STRIDE_X, 8), SET_DATA(map##_STRIDE_Y, 16), SET_DATA(map##_STRIDE_C, 1)

static const rig_command defaults[] = {
    DEFAULT_MAP(IFM, RIG_IFM, RIG_INT8), DEFAULT_MAP(IFM2, RIG_IFM2, RIG_INT8),
    DEFAULT_MAP(OFM, RIG_OFM, RIG_INT8 | RIG_GLOBAL_SCALE),
    SET(OFM_HEIGHT_M1, 1), SET(OFM_WIDTH_M1, 1), SET(OFM_DEPTH_M1, 7), SET(IFM_DEPTH_M1, 7),
    SET(IFM_PAD_TOP, 0), SET(IFM_PAD_LEFT, 0), SET(IFM_PAD_BOTTOM, 0), SET(IFM_PAD_RIGHT, 0),
    SET(IFM_UPSCALE, 0), SET(KERNEL_HEIGHT_M1, 0), SET(KERNEL_WIDTH_M1, 0), SET(KERNEL_STRIDE, 0),
    SET(OFM_BLK_HEIGHT_M1, 1), SET(OFM_BLK_WIDTH_M1, 1), SET(OFM_BLK_DEPTH_M1, 7), SET(PARALLEL_MODE, 0),
    SET(IFM_IB_END, 10), SET(IFM2_IB_START, 6), SET(AB_START, 10), SET(ACC_FORMAT, 0), SET(BLOCKDEP, 0),
    SET(ACTIVATION, 0), SET(ACTIVATION_MIN, 0x8000), SET(ACTIVATION_MAX, 0x7FFF),
    SET(IFM2_BROADCAST, 0), SET(IFM2_SCALAR, 0),
    SET_SCALE(OFM_SCALE, 1, 0), SET_SCALE(OPA_SCALE, 1, 0), SET_SCALE(OPB_SCALE, 1, 0),
    SET(WEIGHT_REGION, 0), SET_DATA(WEIGHT_BASE, RIG_WEIGHTS), SET_DATA(WEIGHT_LENGTH, RIG_WEIGHT_BYTES),
    SET(SCALE_REGION, 0), SET_DATA(SCALE_BASE, RIG_SCALES), SET_DATA(SCALE_LENGTH, RIG_SCALE_BYTES),
};
/* clang-format on */

void rig_encode_weights(const int16_t *weights, size_t count, uint8_t *out)
{
    npuc_buffer stream = {0};
    npuc_error err;
    assert_ok(npuc_ethos_weights_encode(weights, count, &stream, &err), &err);
    assert_true(stream.size <= RIG_WEIGHT_BYTES);
    memset(out, 0xFF, RIG_WEIGHT_BYTES); /* end markers */
    memcpy(out, stream.data, stream.size);
    npuc_buffer_release(&stream);
}

void rig_encode_diagonal(int16_t weight, uint8_t *out)
{
    int16_t weights[256] = {0};
    for (int channel = 0; channel < 8; channel++)
        weights[channel * 8 + channel] = weight;
    rig_encode_weights(weights, NPUC_COUNT(weights), out);
}

void rig_start(rig *r, const char *config, npuc_ethos_code omitted)
{
    *r = (rig){.config = npuc_ethos_config_by_name(config)};
    for (size_t i = 0; i < NPUC_COUNT(defaults); i++)
        if (defaults[i].code != omitted)
            rig_add(r, COMMANDS(defaults[i]));

    rig_encode_diagonal(1, r->memory[0] + RIG_WEIGHTS);
    for (int channel = 0; channel < 8; channel++)
        r->memory[0][RIG_SCALES + channel * NPUC_ETHOS_SCALE_RECORD_BYTES + 5] = 1;
    for (int i = 0; i < 256; i++)
        r->memory[0][RIG_TABLE + i] = (uint8_t)(128 - i);
    for (int i = 0; i < RIG_ELEMENTS; i++)
        r->memory[1][RIG_IFM + i] = (uint8_t)(i - 16);
}

void rig_add(rig *r, const rig_command *commands)
{
    for (; commands->is_set; commands++) {
        assert_true(r->word_count + 2 <= RIG_STREAM_WORDS);
        r->words[r->word_count++] = npuc_ethos_command_word(commands->code, commands->parameter);
        if (commands->code & NPUC_ETHOS_HAS_DATA)
            r->words[r->word_count++] = commands->data;
    }
}

npuc_ethos_stream rig_stream(const rig *r)
{
    return (npuc_ethos_stream){r->config, {(const uint8_t *)r->words, 4 * r->word_count}};
}

static uint8_t *allocate(size_t size)
{
    uint8_t *block = malloc(size);
    if (block == NULL)
        abort();
    return memset(block, 0xA5, size);
}

npuc_status rig_simulate(rig *r)
{
    rig_add(r, COMMANDS(RUN(STOP, NPUC_ETHOS_STOP_MASK)));
    uint8_t *regions[NPUC_ETHOS_REGION_COUNT] = {0};
    for (size_t i = 0; i < NPUC_COUNT(r->memory); i++)
        regions[i] = memcpy(allocate(RIG_REGION_BYTES), r->memory[i], RIG_REGION_BYTES);

    npuc_ethos_simulator_setup setup = {
        rig_stream(r), {regions[0], RIG_REGION_BYTES}, {0, RIG_REGION_BYTES, RIG_REGION_BYTES}, r->portable};
    npuc_ethos_simulator *simulator = NULL;
    npuc_status status = npuc_ethos_simulator_create(&setup, &simulator, &r->err);
    if (status == NPUC_OK) {
        uint8_t *scratch = allocate(npuc_ethos_simulator_scratch_bytes(simulator) + 1);
        status = npuc_ethos_simulator_run(simulator, regions, scratch + 1, &r->err);
        free(scratch);
    }
    npuc_ethos_simulator_destroy(simulator);
    for (size_t i = 0; i < NPUC_COUNT(r->memory); i++) {
        memcpy(r->memory[i], regions[i], RIG_REGION_BYTES);
        free(regions[i]);
    }
    return status;
}
