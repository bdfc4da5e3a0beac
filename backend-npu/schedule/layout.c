#include "backend-npu/schedule/layout.h"

#include "backend-npu/schedule/network.h"
#include "backend-npu/schedule/parts.h"
#include "backend-npu/simplify.h"
#include "base/checked.h"

enum {
    BRICK = NPUC_ETHOS_BRICK_DEPTH,
    MAX_FOLDED_DEPTH = 128,
};

int64_t npuc_npu_stored_bytes(const npuc_npu_image *image, int64_t dense_bytes)
{
    return image->has_bricks ? dense_bytes / image->depth * npuc_round_up(image->depth, BRICK) : dense_bytes;
}

static int64_t element_bytes(const npuc_npu_map *map)
{
    return (int64_t)npuc_dtype_size(map->dtype);
}

/* A map that skips rows shows a longer row than there is, so the shortest counts. */
static void observe(const npuc_npu_map *map, npuc_npu_image *images)
{
    if (map->tensor == NULL)
        return;
    int64_t row = map->height > 1 ? map->stride_y : map->tensor->size_bytes / element_bytes(map);
    int64_t depth = map->width > 1 ? map->stride_x : row, row_bytes = row * element_bytes(map);
    npuc_npu_image *image = &images[map->tensor->index];
    bool is_image = row > 0 && depth > 0 && row % depth == 0 && map->tensor->size_bytes % row_bytes == 0;
    if (is_image && (image->row_bytes == 0 || row_bytes < image->row_bytes))
        *image = (npuc_npu_image){row_bytes, row / depth, depth};
}

static bool has_free_shape(const npuc_npu_operation *operation)
{
    const npuc_npu_map *ifm2 = &operation->ifm2, *ofm = &operation->ofm;
    bool is_like = ifm2->height == ofm->height && ifm2->width == ofm->width && ifm2->depth == ofm->depth;
    return npuc_npu_is_pointwise(operation) && npuc_npu_is_dense(&operation->ifm) && npuc_npu_is_dense(ofm) &&
           (ifm2->tensor == NULL || (is_like && npuc_npu_is_dense(ifm2)));
}

/* Pixels of few channels would leave the hardware's lanes idle, so neighbours are taken together. */
static void take_shape(npuc_npu_operation *operation, npuc_npu_image image)
{
    int64_t row = image.width * image.depth;
    int64_t elements = operation->ofm.height * operation->ofm.width * operation->ofm.depth;
    int64_t depth = image.depth < BRICK ? MAX_FOLDED_DEPTH : image.depth;
    while (depth > 0 && row % depth != 0)
        depth -= NPUC_ETHOS_IFM_MICRO_DEPTH;
    if (depth == 0 || elements % row != 0 ||
        npuc_max(depth, npuc_max(elements / row, row / depth)) > NPUC_NPU_MAX_DIMENSION)
        return;
    npuc_npu_reshape(operation, elements / row, row / depth);
}

static void adopt_shape(npuc_npu_operation *operation, npuc_npu_image *images)
{
    for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT; role++) {
        const npuc_npu_tensor *tensor = npuc_npu_map_of(operation, role)->tensor;
        if (tensor != NULL && images[tensor->index].depth != 0 &&
            images[tensor->index].row_bytes < tensor->size_bytes) {
            take_shape(operation, images[tensor->index]);
            break;
        }
    }
    for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT; role++) {
        const npuc_npu_map *map = npuc_npu_map_of(operation, role);
        if (map->tensor != NULL && images[map->tensor->index].row_bytes == 0)
            observe(map, images);
    }
}

/* Whether the map is a box of the image, with whole rows skipped at most, that starts at a brick's first
 * channel. */
static bool suits_bricks(const npuc_npu_image *image, const npuc_npu_map *map)
{
    int64_t width = image->width, depth = image->depth;
    int64_t channel = map->offset % depth, x = map->offset / depth % width;
    return width * depth * element_bytes(map) == image->row_bytes && channel % BRICK == 0 &&
           channel + map->depth <= depth && x + map->width <= width &&
           (map->width == 1 || map->stride_x == depth) &&
           (map->height == 1 || (map->stride_y > 0 && map->stride_y % (width * depth) == 0));
}

/* Bricks let the hardware fetch 16 channels of many pixels in one burst. They are worth a little padding. */
static bool gains_from_bricks(const npuc_npu_image *image)
{
    return image->width > 1 && image->depth > BRICK &&
           2 * npuc_round_up(image->depth, BRICK) <= 3 * image->depth;
}

static void choose_bricks(const npuc_storage *storage, const npuc_npu_program *program,
                          npuc_npu_image *images)
{
    for (size_t i = 0; i < program->tensors.count; i++)
        images[i].has_bricks =
            gains_from_bricks(&images[i]) && npuc_npu_is_private(storage, program->tensors.items[i]);
    for (size_t i = 0; i < program->operations.count; i++) {
        const npuc_npu_operation *operation = &program->operations.items[i];
        bool sums_channels = operation->code == NPUC_ETHOS_OP_POOL && npuc_npu_mixes_channels(operation);
        for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT; role++) {
            const npuc_npu_map *map = npuc_npu_map_of(operation, role);
            npuc_npu_image *image = map->tensor == NULL ? NULL : &images[map->tensor->index];
            if (image != NULL && image->has_bricks)
                image->has_bricks = suits_bricks(image, map) && !(sums_channels && role == NPUC_NPU_IFM);
        }
    }
}

void npuc_npu_lay_out(const npuc_storage *storage, npuc_npu_program *program, npuc_npu_image *images)
{
    npuc_npu_operation *operations = program->operations.items;
    for (size_t i = 0; i < program->operations.count; i++)
        for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT && !has_free_shape(&operations[i]); role++)
            observe(npuc_npu_map_of(&operations[i], role), images);
    for (size_t i = 0; i < program->operations.count; i++)
        if (has_free_shape(&operations[i]))
            adopt_shape(&operations[i], images);
    choose_bricks(storage, program, images);
}
