#include "backend-npu/placement.h"

#include "backend-npu/simplify.h"
#include "base/checked.h"

enum {
    BRICK = NPUC_ETHOS_BRICK_DEPTH
};

/* Bricks let the hardware fetch 16 channels of many pixels in one burst. They are worth a little padding. */
static void propose_bricks(const npuc_npu_tensor *tensor, npuc_npu_place *place)
{
    const npuc_type *type = &tensor->node->type;
    if (type->rank < 3)
        return;
    int64_t width = type->dims[type->rank - 2], depth = type->dims[type->rank - 1];
    if (width > 1 && depth > BRICK && 2 * npuc_round_up(depth, BRICK) <= 3 * depth) {
        place->brick_width = width;
        place->brick_depth = depth;
    }
}

/* Whether the map is a box of the image, with whole rows skipped at most, that starts at a brick's first
 * channel. */
static bool suits_bricks(const npuc_npu_place *place, const npuc_npu_map *map)
{
    int64_t width = place->brick_width, depth = place->brick_depth;
    int64_t channel = map->offset % depth, x = map->offset / depth % width;
    return channel % BRICK == 0 && channel + map->depth <= depth && x + map->width <= width &&
           (map->width == 1 || map->stride_x == depth) &&
           (map->height == 1 || (map->stride_y > 0 && map->stride_y % (width * depth) == 0));
}

static void note_map(const npuc_npu_map *map, bool allows_bricks, npuc_npu_place *places, bool *touched)
{
    if (map->tensor == NULL)
        return;
    npuc_npu_place *place = &places[map->tensor->index];
    touched[map->tensor->index] = true;
    if (place->brick_depth != 0 && !(allows_bricks && suits_bricks(place, map)))
        place->brick_width = place->brick_depth = 0;
}

static npuc_status give_memory(const npuc_npu_tensor *tensor, npuc_storage *storage,
                               npuc_npu_constants *constants, npuc_npu_place *place, npuc_error *err)
{
    if (tensor->kind == NPUC_NPU_CONSTANT)
        return npuc_npu_constants_add(constants, tensor->data, tensor->size_bytes, &place->constant_offset,
                                      err);
    int64_t size_bytes = tensor->size_bytes;
    if (place->brick_depth != 0)
        size_bytes = size_bytes / place->brick_depth * npuc_round_up(place->brick_depth, BRICK);
    place->slot = npuc_npu_is_private(storage, tensor)
                      ? npuc_storage_add(storage, NPUC_MEMORY_ARENA, size_bytes)
                      : npuc_storage_of(storage, tensor->node);
    return place->slot == NULL ? npuc_out_of_memory(err) : NPUC_OK;
}

npuc_status npuc_npu_place_tensors(npuc_arena *arena, const npuc_npu_program *program, npuc_storage *storage,
                                   npuc_npu_constants *constants, const npuc_npu_place **out_places,
                                   npuc_error *err)
{
    npuc_npu_place *places = NPUC_NEW(arena, npuc_npu_place, program->tensors.count);
    bool *touched = NPUC_NEW(arena, bool, program->tensors.count);
    if (places == NULL || touched == NULL)
        return npuc_out_of_memory(err);

    for (size_t i = 0; i < program->tensors.count; i++) {
        const npuc_npu_tensor *tensor = program->tensors.items[i];
        if (tensor->kind == NPUC_NPU_VALUE && npuc_npu_is_private(storage, tensor))
            propose_bricks(tensor, &places[i]);
    }
    for (size_t i = 0; i < program->operations.count; i++) {
        const npuc_npu_operation *operation = &program->operations.items[i];
        bool sums_channels = operation->code == NPUC_ETHOS_OP_POOL && npuc_npu_mixes_channels(operation);
        note_map(&operation->ifm, !sums_channels, places, touched);
        note_map(&operation->ifm2, true, places, touched);
        note_map(&operation->ofm, true, places, touched);
    }
    for (size_t i = 0; i < program->tensors.count; i++)
        if (touched[i])
            NPUC_TRY(give_memory(program->tensors.items[i], storage, constants, &places[i], err));
    *out_places = places;
    return NPUC_OK;
}

static void address_bricks(const npuc_npu_place *place, const npuc_npu_map *map,
                           npuc_ethos_feature_map *located)
{
    int64_t width = place->brick_width, depth = place->brick_depth, row = width * depth;
    int64_t row_bytes = width * npuc_round_up(depth, BRICK) * located->element_bytes;
    located->layout = NPUC_ETHOS_NHCWB16;
    located->stride_x = BRICK * located->element_bytes;
    located->stride_c = width * located->stride_x;
    located->stride_y = map->height > 1 ? map->stride_y / row * row_bytes : row_bytes;
    located->base[0] = map->offset / row * row_bytes + map->offset % row / depth * located->stride_x +
                       map->offset % depth / BRICK * located->stride_c;
}

npuc_ethos_feature_map npuc_npu_locate(const npuc_npu_place *places, const npuc_npu_map *map)
{
    const npuc_dtype_info *type = npuc_dtype_describe(map->dtype);
    int bytes = (int)type->size_bytes;
    npuc_ethos_feature_map located = {
        .layout = NPUC_ETHOS_NHWC,
        .element_bytes = bytes,
        .is_signed = type->is_signed,
        .zero_point = map->zero_point,
        .height = (int)map->height,
        .width = (int)map->width,
        .depth = (int)map->depth,
        .width0 = (int)map->width,
        .height0 = (int)map->height,
        .height1 = (int)map->height,
        .base = {map->offset * bytes},
        .stride_y = map->stride_y * bytes,
        .stride_x = map->stride_x * bytes,
        .stride_c = BRICK * bytes,
    };
    if (map->tensor == NULL)
        return located;
    const npuc_npu_place *place = &places[map->tensor->index];
    if (place->brick_depth != 0)
        address_bricks(place, map, &located);
    located.region = place->slot != NULL ? npuc_npu_region_of(place->slot) : NPUC_NPU_CONSTANT_REGION;
    located.base[0] += place->slot != NULL ? (int64_t)place->slot->offset : place->constant_offset;
    return located;
}
