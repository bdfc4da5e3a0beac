#include "backend-npu/constants.h"

#include <string.h>

typedef struct npuc_npu_stored {
    size_t offset, size;
    struct npuc_npu_stored *next;
} stored;

size_t npuc_npu_constants_begin(npuc_npu_constants *constants)
{
    npuc_buffer_align(constants->region, NPUC_NPU_ALIGNMENT);
    return constants->region->size;
}

/* A sample of the contents tells nearly all constants apart, without a pass over megabytes of weights. */
static size_t bucket_of(const uint8_t *data, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0, step = size / 64 + 1; at < size; at += step)
        hash = (hash ^ data[at]) * UINT64_C(0x100000001B3);
    return (size_t)((hash ^ hash >> 32) % NPUC_NPU_CONSTANT_BUCKETS);
}

npuc_status npuc_npu_constants_end(npuc_npu_constants *constants, size_t start, int64_t *out_offset,
                                   npuc_error *err)
{
    npuc_buffer *region = constants->region;
    npuc_buffer_align(region, NPUC_NPU_ALIGNMENT);
    NPUC_TRY(npuc_buffer_status(region, err));
    size_t size = region->size - start;
    stored **bucket = &constants->buckets[bucket_of(region->data + start, size)];
    for (const stored *old = *bucket; old != NULL; old = old->next)
        if (old->size == size && memcmp(region->data + old->offset, region->data + start, size) == 0) {
            region->size = start;
            *out_offset = (int64_t)old->offset;
            return NPUC_OK;
        }

    stored *added = NPUC_NEW(constants->arena, stored, 1);
    if (added == NULL)
        return npuc_out_of_memory(err);
    *added = (stored){start, size, *bucket};
    *bucket = added;
    *out_offset = (int64_t)start;
    return NPUC_OK;
}

npuc_status npuc_npu_constants_add(npuc_npu_constants *constants, const void *data, size_t size,
                                   int64_t *out_offset, npuc_error *err)
{
    size_t start = npuc_npu_constants_begin(constants);
    void *room = npuc_buffer_extend(constants->region, size);
    if (room == NULL)
        return npuc_out_of_memory(err);
    if (data == NULL)
        memset(room, 0, size);
    else
        memcpy(room, data, size);
    return npuc_npu_constants_end(constants, start, out_offset, err);
}
