#include "backend-npu/embedding.h"

#include "base/checked.h"

bool npuc_npu_maps_coincide(const npuc_npu_map *a, const npuc_npu_map *b)
{
    return a->tensor == b->tensor && a->offset == b->offset && a->height == b->height &&
           a->width == b->width && a->depth == b->depth && (a->height == 1 || a->stride_y == b->stride_y) &&
           (a->width == 1 || a->stride_x == b->stride_x);
}

/* Adds the digits of `index`, times `count`, to `digits`, and returns its distance in the host. */
static int64_t add_digits(const npuc_npu_embedding *embedding, int64_t index, int64_t count, int64_t *digits)
{
    int64_t distance = 0;
    for (int i = 0; i < embedding->count; i++) {
        int64_t digit = i + 1 < embedding->count ? index % embedding->radix[i] : index;
        index /= embedding->radix[i];
        digits[i] += digit * count;
        distance += digit * embedding->stride[i];
    }
    return distance;
}

/* Opens a digit whose unit is `place` elements of the guest, unless the one below reaches as far. */
static bool open_digit(npuc_npu_embedding *embedding, int64_t *last_place, int64_t place, int64_t stride)
{
    if (place % *last_place != 0)
        return false;
    int top = embedding->count - 1;
    int64_t radix = place / *last_place;
    if (radix == 1) {
        embedding->stride[top] = stride;
    } else if (stride != radix * embedding->stride[top]) {
        embedding->radix[top] = radix;
        embedding->stride[embedding->count++] = stride;
        *last_place = place;
    }
    return true;
}

bool npuc_npu_embedding_guess(const npuc_npu_map *guest, const npuc_npu_map *host,
                              npuc_npu_embedding *out_embedding)
{
    npuc_npu_embedding found = {guest->tensor, host->tensor, npuc_dtype_size(guest->dtype), .count = 1,
                                .stride = {1}};
    struct {
        int64_t size, place, stride;
    } axes[] = {{guest->width, guest->stride_x, host->stride_x},
                {guest->height, guest->stride_y, host->stride_y}};
    int closest = axes[1].place < axes[0].place;
    int64_t last_place = 1;
    for (int i = 0; i < 2; i++) {
        int axis = i ^ closest;
        if (axes[axis].size > 1 && (axes[axis].place <= 0 || axes[axis].stride <= 0 ||
                                    !open_digit(&found, &last_place, axes[axis].place, axes[axis].stride)))
            return false;
    }
    found.radix[found.count - 1] =
        npuc_ceil_div(guest->tensor->size_bytes / (int64_t)found.element_bytes, last_place);
    int64_t unused[NPUC_NPU_MAX_DIGITS] = {0};
    found.offset = host->offset - add_digits(&found, guest->offset, 1, unused);
    *out_embedding = found;
    return true;
}

/* Positions stay linear in a map's coordinates as long as no digit carries. */
static bool embed_map(const npuc_npu_embedding *embedding, npuc_npu_map *map)
{
    if (map->tensor != embedding->guest)
        return true;
    if (npuc_dtype_size(map->dtype) != embedding->element_bytes)
        return false;
    map->tensor = embedding->host;
    if (embedding->count == 1 && embedding->stride[0] == 1) {
        map->offset += embedding->offset;
        return true;
    }
    if (map->stride_x < 0 || map->stride_y < 0)
        return false;
    int64_t last[NPUC_NPU_MAX_DIGITS] = {0};
    map->offset = embedding->offset + add_digits(embedding, map->offset, 1, last);
    if (map->depth > 1 && add_digits(embedding, 1, map->depth - 1, last) != 1)
        return false;
    map->stride_x = map->width > 1 ? add_digits(embedding, map->stride_x, map->width - 1, last) : map->depth;
    map->stride_y = map->height > 1 ? add_digits(embedding, map->stride_y, map->height - 1, last)
                                    : map->width * map->stride_x;
    for (int i = 0; i < embedding->count; i++)
        if (last[i] >= embedding->radix[i])
            return false;
    return true;
}

static bool embed_maps(const npuc_npu_embedding *embedding, npuc_npu_operation moved,
                       npuc_npu_operation *out_operation)
{
    if (!embed_map(embedding, &moved.ifm) || !embed_map(embedding, &moved.ifm2) ||
        !embed_map(embedding, &moved.ofm))
        return false;
    *out_operation = moved;
    return true;
}

static bool reshape_map(npuc_npu_map *map, int64_t elements, int64_t width, int64_t depth)
{
    if (map->tensor == NULL || npuc_npu_map_elements(map) == 1)
        return true;
    if (npuc_npu_map_elements(map) != elements || (map->width > 1 && map->stride_x != map->depth) ||
        (map->height > 1 && map->stride_y != map->width * map->depth))
        return false;
    map->height = elements / (width * depth);
    map->width = width;
    map->depth = map->stride_x = depth;
    map->stride_y = width * depth;
    return true;
}

/* Lowering gives an elementwise operation on unbroken runs whatever shape suits it alone. */
static bool embed_reshaped(const npuc_npu_embedding *embedding, int64_t width, int64_t depth,
                           npuc_npu_operation *operation)
{
    npuc_npu_operation reshaped = *operation;
    int64_t elements = npuc_npu_map_elements(&operation->ofm);
    if (elements % (width * depth) != 0 ||
        npuc_max(npuc_max(width, depth), elements / (width * depth)) > NPUC_NPU_MAX_DIMENSION)
        return false;
    return reshape_map(&reshaped.ifm, elements, width, depth) &&
           reshape_map(&reshaped.ifm2, elements, width, depth) &&
           reshape_map(&reshaped.ofm, elements, width, depth) && embed_maps(embedding, reshaped, operation);
}

bool npuc_npu_embed(const npuc_npu_embedding *embedding, const npuc_npu_map *hint,
                    npuc_npu_operation *operation)
{
    if (embed_maps(embedding, *operation, operation))
        return true;
    if (operation->code != NPUC_ETHOS_OP_ELEMENTWISE)
        return false;
    int64_t run = embedding->stride[0] == 1 ? embedding->radix[0] : 1;
    return embed_reshaped(embedding, hint->width, hint->depth, operation) ||
           embed_reshaped(embedding, hint->width, run, operation);
}
