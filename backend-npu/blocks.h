/* backend-npu/blocks.h: cuts an operation's output into blocks, and lays out their buffers in SHRAM.
 * Blocks decide how often inputs and weights are fetched, but never a result. */
#ifndef NPUC_BACKEND_NPU_BLOCKS_H
#define NPUC_BACKEND_NPU_BLOCKS_H

#include "backend-npu/program.h"
#include "ethos-u/cycles.h"

/* Sets the kernel's block, accumulator and banks to about the fastest by the cycle model, and yields its
 * cost. All else that the model reads must be set, the traversal and the activation too. The order of the
 * weights depends on the block's depth, so `depth` can fix that; 0 leaves it free. Returns false if no block
 * of that depth fits; one that is 16 deep or less always does. */
bool npuc_npu_choose_block(const npuc_ethos_config *config, const npuc_ethos_timing *timing,
                           npuc_ethos_kernel *kernel, int depth, npuc_ethos_cost *out_cost);

/* The block depth to try after `depth`, or the first after 0. Returns 0 when there is none left. */
int npuc_npu_next_depth(const npuc_ethos_config *config, int ofm_depth, int depth);

/* How many input channels the hardware takes in at a time. */
int npuc_npu_input_block_depth(const npuc_npu_operation *operation, bool part_kernel_first);

/* The weights of one output channel, without the hardware's padding. */
int64_t npuc_npu_channel_weights(const npuc_npu_operation *operation);

#endif
