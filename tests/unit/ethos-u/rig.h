/* unit/ethos-u/rig.h: a sample stream, and memory with data in it to simulate the stream on. */
#ifndef NPUC_TESTS_ETHOS_RIG_H
#define NPUC_TESTS_ETHOS_RIG_H

#include "ethos-u/simulator.h"
#include "unit/ethos-u/sample_stream.h"

#define COPY(from_region, from, to_region, to, size)                                         \
    SET(DMA0_SRC_REGION, from_region), SET(DMA0_SRC, from), SET(DMA0_DST_REGION, to_region), \
        SET(DMA0_DST, to), SET(DMA0_LEN, size), RUN(DMA_START, 0)
#define STEPS(...) ((const sample_step[]){__VA_ARGS__, {0}})

/* The default registers describe 1x1 operations on dense int8 maps of 2x2x8 in region 1, without scaling.
 * Region 0 holds a convolution's identity weights and unit scales, and a table that negates. */
enum {
    RIG_REGION_BYTES = 4096,
    RIG_ELEMENTS = 32,
    RIG_IFM = 0,
    RIG_IFM2 = 256,
    RIG_OFM = 512,
    RIG_WEIGHTS = 0,
    RIG_WEIGHT_BYTES = 320,
    RIG_SCALES = RIG_WEIGHTS + RIG_WEIGHT_BYTES,
    RIG_SCALE_BYTES = 80,
    RIG_TABLE = 1024,
    RIG_MAX_STEPS = 64,
    /* Values of the PRECISION registers. */
    RIG_INT8 = 0x1,
    RIG_IFM_INT16 = 0x5,
    RIG_IFM_INT32 = 0x9,
    RIG_OFM_INT16 = 0x3,
    RIG_OFM_INT32 = 0x5,
    RIG_GLOBAL_SCALE = 0x100,
};

typedef struct rig {
    const char *config_name;
    sample_step steps[RIG_MAX_STEPS];
    size_t step_count;
    sample_stream sample;
    uint8_t memory[3][RIG_REGION_BYTES];
    bool portable;
    npuc_error err;
} rig;

/* The IFM holds -16 to 15. Each of these rebuilds `sample`. */
void rig_start(rig *r, const char *config_name);
void rig_add(rig *r, const sample_step *steps);

/* Encodes `count` weights at `out`, as RIG_WEIGHT_BYTES. The default convolution has 8 outputs of 8 inputs,
 * and then 192 weights of padding. */
void rig_encode_weights(const int16_t *weights, size_t count, uint8_t *out);
void rig_encode_diagonal(int16_t weight, uint8_t *out);

/* Simulates `sample` on heap copies of the regions, where a sanitizer sees any stray
 * access. */
npuc_status rig_simulate(rig *r);

#endif
