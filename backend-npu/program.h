/* backend-npu/program.h: what lowering yields and the scheduler takes: hardware operations on strided parts
 * of tensors, in an order in which they can run. They fix every bit of every result, but have no addresses,
 * blocks or encoded weights. A program lives in one arena and borrows from the graph. */
#ifndef NPUC_BACKEND_NPU_PROGRAM_H
#define NPUC_BACKEND_NPU_PROGRAM_H

#include "ethos-u/config.h"
#include "ethos-u/registers.h"
#include "ir/graph.h"

enum {
    NPUC_NPU_MAX_DIMENSION = 65535,
    NPUC_NPU_SUBKERNEL = 8, /* The hardware walks a larger window in parts of this height and width. */
};

typedef enum npuc_npu_tensor_kind {
    NPUC_NPU_VALUE,   /* the result of a node, and of every reshape of it */
    NPUC_NPU_SCRATCH, /* passed between the operations of one node */
    NPUC_NPU_CONSTANT,
} npuc_npu_tensor_kind;

typedef struct npuc_npu_tensor {
    npuc_npu_tensor_kind kind;
    size_t index; /* in the program's list; for side tables */
    int64_t size_bytes;
    const npuc_node *node; /* of a value */
    const void *data;      /* of a constant; NULL stands for zeros */
    /* Of a uint16 value: the same numbers less 32768, as int16, which is what operations work on. */
    struct npuc_npu_tensor *signed_twin;
} npuc_npu_tensor;

/* A feature map: the part of a dense tensor that an operation reads or writes. Channels are adjacent. */
typedef struct npuc_npu_map {
    const npuc_npu_tensor *tensor; /* NULL if the operation has no such map */
    npuc_dtype dtype;              /* int8, uint8, int16 or int32 */
    int32_t zero_point;
    int64_t height, width, depth;
    int64_t offset, stride_y, stride_x; /* in elements */
} npuc_npu_map;

/* How a window slides along one axis. */
typedef struct npuc_npu_axis {
    int64_t taps, stride, dilation, pad_before, pad_after;
} npuc_npu_axis;

static inline int64_t npuc_npu_reach(const npuc_npu_axis *axis)
{
    return (axis->taps - 1) * axis->dilation + 1;
}

/* multiplier / 2^shift */
typedef struct npuc_npu_scale {
    uint32_t multiplier;
    int shift;
} npuc_npu_scale;

typedef struct npuc_npu_channel {
    int64_t bias;
    npuc_npu_scale scale;
    int weight_gain; /* The weights are multiplied by this, which leaves the bias a finer grid. */
} npuc_npu_channel;

/* The weights of a convolution or a matrix product, where they lie in the model: one byte each. */
typedef struct npuc_npu_filter {
    const uint8_t *data;
    const npuc_grid *grid;
    int64_t outputs, inputs, height, width; /* `inputs` are those of one group */
    int64_t output_stride, input_stride;    /* The taps of one input are adjacent. */
    int64_t group_outputs;
    int64_t bundle; /* how many groups one operation does, with zero weights between them */
    int64_t fold;   /* how many neighbouring columns the operation sees as the channels of one */
    const npuc_npu_channel *channels;
} npuc_npu_filter;

/* 256 entries of 8 or 32 bits, or 512 pairs of a 16-bit base and slope. */
typedef struct npuc_npu_table {
    const void *data; /* NULL if there is no table */
    int size_bytes;
} npuc_npu_table;

typedef struct npuc_npu_operation {
    const npuc_node *node;
    npuc_ethos_code code;
    int mode;                    /* an npuc_ethos_pool_mode or npuc_ethos_elementwise_mode */
    npuc_npu_map ifm, ifm2, ofm; /* IFM2 is broadcast along its axes of size 1. */

    npuc_npu_axis y, x;
    bool upscales; /* Each input element is first repeated 2x2 times. */
    const npuc_npu_filter *filter;
    int64_t first_output; /* the filter's output that is the OFM's first channel */

    bool has_scalar; /* in place of IFM2, of which only the type and zero point are then set */
    int32_t scalar;
    bool swapped; /* IFM2 is the first operand. */
    npuc_ethos_operand_scaling operand_scaling;
    npuc_npu_scale operand_scale;
    uint16_t second_factor; /* of the second operand, if both are scaled */

    npuc_npu_scale scale; /* unused with a filter */
    npuc_ethos_rounding rounding;
    int32_t min, max;
    npuc_npu_table table;
    bool only_looks_up; /* It is part of a lookup of a whole tensor in an 8-bit table, and does nothing else.
                         */
} npuc_npu_operation;

typedef struct npuc_npu_program {
    NPUC_LIST(npuc_npu_tensor *) tensors;
    NPUC_LIST(npuc_npu_operation) operations;
} npuc_npu_program;

/* Whether each output channel depends on all input channels, not just on its own. */
static inline bool npuc_npu_mixes_channels(const npuc_npu_operation *operation)
{
    return operation->code == NPUC_ETHOS_OP_CONV ||
           (operation->code == NPUC_ETHOS_OP_POOL && operation->mode == NPUC_ETHOS_POOL_REDUCE_SUM);
}

#endif
