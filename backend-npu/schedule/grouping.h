/* backend-npu/schedule/grouping.h: cuts the network into groups, and says what each keeps in SRAM, so that
 * the estimated cycles and the price of the commands are least. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_GROUPING_H
#define NPUC_BACKEND_NPU_SCHEDULE_GROUPING_H

#include "backend-npu/schedule/cascades.h"

/* The masks have a bit for each layer, from the group's first on. */
typedef struct npuc_npu_choice {
    const npuc_npu_group *group;
    bool spills;              /* The buffers that start in it, other than rings, lie in DRAM. */
    uint32_t keeps_weights;   /* in SRAM, from the first stripe to the last */
    uint32_t fetches_weights; /* to SRAM, for each step anew; with neither bit they are read where they lie */
    uint32_t stages_input;
    int64_t feature_map_bytes, transfer_bytes; /* of SRAM that it counts on */
    int64_t spare_bytes;                       /* that it leaves */
} npuc_npu_choice;

typedef NPUC_LIST(npuc_npu_choice) npuc_npu_grouping;

/* Lists the choices in the order in which they run. At no time do their feature maps and the weights that
 * they keep add up to more than `sram_bytes`, which must be at least the network's least need. */
NPUC_MUST_USE npuc_status npuc_npu_choose_groups(npuc_arena *arena, npuc_npu_network *network,
                                                 int64_t sram_bytes, npuc_npu_grouping *out_grouping,
                                                 npuc_error *err);

#endif
