/* backend-npu/placement.h: gives each tensor of a program its memory and its layout. */
#ifndef NPUC_BACKEND_NPU_PLACEMENT_H
#define NPUC_BACKEND_NPU_PLACEMENT_H

#include "backend-npu/constants.h"
#include "backend-npu/program.h"
#include "ethos-u/feature_map.h"
#include "partition/storage.h"

enum {
    NPUC_NPU_CONSTANT_REGION = 0
};

typedef struct npuc_npu_place {
    npuc_slot *slot; /* NULL for a constant, and for a tensor that no operation touches */
    int64_t constant_offset;
    /* Unless 0, the tensor is an image of this width and depth in the NHCWB16 layout. */
    int64_t brick_width, brick_depth;
} npuc_npu_place;

/* One place for each tensor, by index, in `arena`. */
NPUC_MUST_USE npuc_status npuc_npu_place_tensors(npuc_arena *arena, const npuc_npu_program *program,
                                                 npuc_storage *storage, npuc_npu_constants *constants,
                                                 const npuc_npu_place **out_places, npuc_error *err);

static inline int npuc_npu_region_of(const npuc_slot *slot)
{
    return slot->memory == NPUC_MEMORY_FAST ? 2 : 1;
}

/* A map as the hardware addresses it. Its base is final only once the slots have their offsets.
 * A map without a tensor has just its type and zero point. */
npuc_ethos_feature_map npuc_npu_locate(const npuc_npu_place *places, const npuc_npu_map *map);

#endif
