/* backend-npu/schedule/costs.h: what a layer takes by the cycle model, in stripes of some height and with its
 * operands in some memories. Layers remember their answers, which depend on nothing but the question. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_COSTS_H
#define NPUC_BACKEND_NPU_SCHEDULE_COSTS_H

#include "backend-npu/schedule/network.h"

/* The operands that lie outside SRAM. A constant map does, whatever these say. */
enum {
    NPUC_NPU_SLOW_IFM = 1 << NPUC_NPU_IFM,
    NPUC_NPU_SLOW_IFM2 = 1 << NPUC_NPU_IFM2,
    NPUC_NPU_SLOW_OFM = 1 << NPUC_NPU_OFM,
    NPUC_NPU_SLOW_WEIGHTS = 1 << NPUC_NPU_ROLE_COUNT,
};

typedef struct npuc_npu_cost {
    double cycles;          /* INFINITY if no block fits */
    double external_cycles; /* in which it uses the port that weights come through */
} npuc_npu_cost;

/* Of all slices of one stripe of a piece. */
npuc_npu_cost npuc_npu_stripe_cost(const npuc_npu_network *network, npuc_npu_layer *layer,
                                   const npuc_npu_operation *piece, int64_t rows, unsigned slow);

/* Gives the kernel of any slice of such a stripe the blocks with which it has that cost. */
void npuc_npu_set_blocks(const npuc_npu_network *network, npuc_npu_layer *layer,
                         const npuc_npu_operation *piece, int64_t rows, unsigned slow,
                         npuc_ethos_kernel *kernel);

npuc_npu_cost npuc_npu_layer_cost(const npuc_npu_network *network, npuc_npu_layer *layer, int64_t rows,
                                  unsigned slow);

/* The same for a layer that is not tuned yet, run whole with slices that are only imagined. */
npuc_npu_cost npuc_npu_trial_cost(const npuc_npu_network *network, const npuc_npu_layer *layer,
                                  unsigned slow);

/* The part of a stripe's cost that falls on one slice. */
double npuc_npu_slice_share(const npuc_npu_layer *layer, size_t slice);

/* The cycles that the commands of one step, and of all steps of a layer, are worth as flash. */
double npuc_npu_step_price(const npuc_npu_network *network);
double npuc_npu_layer_price(const npuc_npu_network *network, const npuc_npu_layer *layer, int64_t rows);

/* What a DMA must move to bring the input of one stripe. */
int64_t npuc_npu_staged_bytes(const npuc_npu_layer *layer, int64_t rows);

double npuc_npu_external_bytes_per_cycle(const npuc_npu_network *network);

#endif
