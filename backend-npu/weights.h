/* backend-npu/weights.h: puts an operation's weights in the order in which its blocks consume them,
 * compresses them, and stores them with their biases and scales. It holds one operation's weights at a time.
 */
#ifndef NPUC_BACKEND_NPU_WEIGHTS_H
#define NPUC_BACKEND_NPU_WEIGHTS_H

#include "backend-npu/blocks.h"
#include "backend-npu/constants.h"

typedef struct npuc_npu_span {
    int64_t offset, size;
} npuc_npu_span;

/* One piece of the constant region, so that one DMA moves it all. */
typedef struct npuc_npu_weights {
    npuc_npu_span all;
    npuc_npu_span scales[NPUC_ETHOS_MAX_CORES], streams[NPUC_ETHOS_MAX_CORES]; /* from the start of `all` */
} npuc_npu_weights;

/* What sets the order in which the hardware reads weights. */
typedef struct npuc_npu_weight_order {
    int block_depth;
    bool part_kernel_first;
} npuc_npu_weight_order;

/* Working memory that is kept from one operation to the next. A zeroed one is ready; release it at the end.
 */
typedef struct npuc_npu_weight_encoder {
    npuc_buffer block, ordered;
} npuc_npu_weight_encoder;

NPUC_MUST_USE npuc_status npuc_npu_weights_encode(npuc_npu_weight_encoder *encoder,
                                                  const npuc_ethos_config *config,
                                                  const npuc_npu_operation *operation,
                                                  npuc_npu_weight_order reading,
                                                  npuc_npu_constants *constants,
                                                  npuc_npu_weights *out_weights, npuc_error *err);

/* About how many bytes the weights of one output channel will compress to, judged by a few of them. */
double npuc_npu_likely_channel_bytes(npuc_npu_weight_encoder *encoder, const npuc_npu_operation *operation);

void npuc_npu_weight_encoder_release(npuc_npu_weight_encoder *encoder);

#endif
