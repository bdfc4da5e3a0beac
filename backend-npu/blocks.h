/* backend-npu/blocks.h: cuts an operation's output into blocks, and lays out their buffers in SHRAM.
 * Blocks decide how often inputs and weights are fetched, but never a result. */
#ifndef NPUC_BACKEND_NPU_BLOCKS_H
#define NPUC_BACKEND_NPU_BLOCKS_H

#include "backend-npu/program.h"
#include "ethos-u/cycles.h"

enum {
    NPUC_NPU_MAX_BLOCK_DEPTH = 128
};

/* Sets the kernel's block, accumulator and banks to about the fastest by the cycle model, and yields its
 * cost. All else that the model reads must be set, the traversal and the activation too. The order of the
 * weights depends on the block's depth, so `depth` can fix that; 0 leaves it free. Returns false if no block
 * of that depth fits; one that is 16 deep or less always does. */
bool npuc_npu_choose_block(const npuc_ethos_config *config, const npuc_ethos_timing *timing,
                           npuc_ethos_kernel *kernel, int depth, npuc_ethos_cost *out_cost);

/* The block depth to try after `depth`, or the first after 0. Returns 0 when there is none left. */
int npuc_npu_next_depth(const npuc_ethos_config *config, int ofm_depth, int depth);

typedef struct npuc_npu_blocking {
    npuc_ethos_block block;
    bool part_kernel_first; /* the order in which a convolution reads its weights */
    npuc_ethos_accumulator accumulator;
    int ifm_end_bank, ifm2_start_bank, accumulator_start_bank;
} npuc_npu_blocking;

/* The blocking of this block depth that fetches least, where a byte of weights counts as `weight_cost` bytes
 * of input. Returns false if no block of that depth fits; one that is 16 deep or less always does. */
bool npuc_npu_blocking_choose(const npuc_ethos_config *config, const npuc_npu_operation *operation, int depth,
                              double weight_cost, npuc_npu_blocking *out_blocking);

/* The block depth to try after `depth`, or the first after 0. Returns 0 when there is none left. */
int npuc_npu_next_block_depth(const npuc_ethos_config *config, const npuc_npu_operation *operation,
                              int depth);

/* How many times the operation reads all its weights: once for each block of its height and width. */
int64_t npuc_npu_weight_passes(const npuc_npu_operation *operation, const npuc_ethos_block *block);

/* How many input channels the hardware takes in at a time. */
int npuc_npu_input_block_depth(const npuc_npu_operation *operation, bool part_kernel_first);

/* The weights of one output channel, without the hardware's padding. */
int64_t npuc_npu_channel_weights(const npuc_npu_operation *operation);

#endif
