/* backend-npu/schedule/tuning.h: fixes the order and the slices of each layer's weights, and encodes them.
 * That happens once, whatever the SRAM, so that trying another schedule costs little. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_TUNING_H
#define NPUC_BACKEND_NPU_SCHEDULE_TUNING_H

#include "backend-npu/schedule/network.h"

/* Fills the `slices` of a stream's layers. If no block of a layer fits, `*out_failed` names its node. */
NPUC_MUST_USE npuc_status npuc_npu_tune(npuc_npu_network *network, npuc_npu_extent stream,
                                        const npuc_node **out_failed, npuc_error *err);

#endif
