/* unit/ethos-u/sample_stream.h: short command streams, each told as its difference from one valid set-up.
 *
 * The set-up describes a 1x1 convolution of int8 8x8x16 NHWC to the same, in four blocks of 2x8x16, with the
 * IFM, IFM2 and OFM at the offsets below in region 1 and the weights and scales in region 0. It also
 * describes a DMA of 256 bytes from region 0 to region 2. Its SHRAM layout suits up to 128 MACs. */
#ifndef NPUC_TESTS_SAMPLE_STREAM_H
#define NPUC_TESTS_SAMPLE_STREAM_H

#include "ethos-u/decode.h"

enum {
    SAMPLE_MAP_BYTES = 1024,
    SAMPLE_IFM = 0,
    SAMPLE_IFM2 = 1024,
    SAMPLE_OFM = 2048,
    SAMPLE_WEIGHT_BYTES = 256,
    SAMPLE_SCALE_BYTES = 160,
    SAMPLE_MAX_STEPS = 24,
};

/* A register with its value, or an operation with its parameter. A zeroed step ends a list. */
typedef struct sample_step {
    npuc_ethos_code code;
    uint32_t value;
} sample_step;

/* clang-format off */
#define SET(name, value) {NPUC_ETHOS_##name, (uint32_t)(value)}
#define RUN(name, parameter) {NPUC_ETHOS_OP_##name, parameter}
/* clang-format on */

typedef struct sample_stream {
    uint32_t words[256];
    size_t count;
    npuc_ethos_stream stream;
} sample_stream;

/* The set-up, then the steps, then a STOP. */
void sample_stream_build(sample_stream *out_sample, const char *config_name, const sample_step *steps);

#endif
