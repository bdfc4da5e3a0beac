#include "unit/ethos-u/rig.h"

#include <stdlib.h>
#include <string.h>

#include "ethos-u/weight_codec.h"
#include "unit/check.h"

/* clang-format off */
#define DENSE_MAP(map, base) SET(map##_BASE0, base), SET(map##_STRIDE_X, 8), SET(map##_STRIDE_Y, 16)

static const sample_step defaults[] = {
    DENSE_MAP(IFM, RIG_IFM), DENSE_MAP(IFM2, RIG_IFM2), DENSE_MAP(OFM, RIG_OFM),
    SET(OFM_HEIGHT_M1, 1), SET(OFM_WIDTH_M1, 1), SET(OFM_DEPTH_M1, 7), SET(IFM_DEPTH_M1, 7),
    SET(OFM_PRECISION, RIG_INT8 | RIG_GLOBAL_SCALE), SET(OFM_SCALE, 1), SET(IFM2_SCALAR, 0),
    SET(WEIGHT_BASE, RIG_WEIGHTS), SET(WEIGHT_LENGTH, RIG_WEIGHT_BYTES),
    SET(SCALE_BASE, RIG_SCALES), SET(SCALE_LENGTH, RIG_SCALE_BYTES),
    {0},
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

void rig_start(rig *r, const char *config_name)
{
    *r = (rig){.config_name = config_name};
    rig_add(r, defaults);
    rig_encode_diagonal(1, r->memory[0] + RIG_WEIGHTS);
    for (int channel = 0; channel < 8; channel++)
        r->memory[0][RIG_SCALES + channel * NPUC_ETHOS_SCALE_RECORD_BYTES + 5] = 1;
    for (int i = 0; i < 256; i++)
        r->memory[0][RIG_TABLE + i] = (uint8_t)(128 - i);
    for (int i = 0; i < RIG_ELEMENTS; i++)
        r->memory[1][RIG_IFM + i] = (uint8_t)(i - 16);
}

void rig_add(rig *r, const sample_step *steps)
{
    for (; steps->code != NPUC_ETHOS_OP_STOP; steps++) {
        assert_true(r->step_count + 1 < RIG_MAX_STEPS);
        r->steps[r->step_count++] = *steps;
    }
    sample_stream_build(&r->sample, r->config_name, r->steps);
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
    uint8_t *regions[NPUC_ETHOS_REGION_COUNT] = {0};
    for (size_t i = 0; i < NPUC_COUNT(r->memory); i++)
        regions[i] = memcpy(allocate(RIG_REGION_BYTES), r->memory[i], RIG_REGION_BYTES);

    npuc_ethos_simulator_setup setup = {r->sample.stream,
                                        {regions[0], RIG_REGION_BYTES},
                                        {0, RIG_REGION_BYTES, RIG_REGION_BYTES},
                                        r->portable};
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
