/* ethos-u/blocks.h: how the hardware cuts a kernel operation into blocks, for the checker, the cycle
 * model and the back end. Output blocks run with depth fastest, then x, then y. The arithmetic is safe for
 * any register values. */
#ifndef NPUC_ETHOS_BLOCKS_H
#define NPUC_ETHOS_BLOCKS_H

#include "ethos-u/decode.h"

enum {
    NPUC_ETHOS_SUBKERNEL_SIDE = 8, /* A larger kernel runs in parts that span at most this. */
    NPUC_ETHOS_MAX_BLOCK_HEIGHT = 32,
    NPUC_ETHOS_MAX_BLOCK_WIDTH = 64,
    NPUC_ETHOS_MAX_BLOCK_DEPTH = 128,
    NPUC_ETHOS_OUTPUT_BANKS = 2, /* at the start of SHRAM */
};

/* Positions `begin` up to but not including `end` along one axis. */
typedef struct npuc_ethos_interval {
    int begin, end;
} npuc_ethos_interval;

typedef struct npuc_ethos_box {
    npuc_ethos_interval rows, columns, channels;
} npuc_ethos_box;

/* One axis of a window. */
typedef struct npuc_ethos_axis {
    int stride, span, pad_before, upscale_factor;
    int input_size;
} npuc_ethos_axis;

npuc_ethos_axis npuc_ethos_row_axis(const npuc_ethos_kernel *kernel);
npuc_ethos_axis npuc_ethos_column_axis(const npuc_ethos_kernel *kernel);

/* Whether each output channel reads every input channel: CONV and REDUCE_SUM. */
bool npuc_ethos_mixes_channels(const npuc_ethos_kernel *kernel);

/* The input block that SHRAM must hold to compute one output block. */
npuc_ethos_block npuc_ethos_input_block(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel);

/* The banks of SHRAM that each input and the accumulators need, and where those that they may use end. */
int npuc_ethos_input_banks(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel);
int npuc_ethos_accumulator_banks(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel);
int npuc_ethos_working_banks(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel);

int64_t npuc_ethos_block_count(const npuc_ethos_kernel *kernel);

/* A job is one output block or, if channels mix, one input block's channels for one output block. */
int npuc_ethos_jobs_per_block(const npuc_ethos_kernel *kernel);

/* The part of the OFM that a block covers; `index` counts in the order that they run. */
npuc_ethos_box npuc_ethos_output_box(const npuc_ethos_kernel *kernel, int64_t index);

/* The part of `input`, which points to the kernel's IFM or IFM2, that some outputs read, or that a job reads.
 */
npuc_ethos_box npuc_ethos_input_box(const npuc_ethos_kernel *kernel, const npuc_ethos_feature_map *input,
                                    npuc_ethos_box outputs);
npuc_ethos_box npuc_ethos_job_box(const npuc_ethos_kernel *kernel, const npuc_ethos_feature_map *input,
                                  int64_t job);

#endif
