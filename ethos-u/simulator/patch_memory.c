/* Moves bricks between the regions and a patch's arrays. Each loop runs over the lanes of one element type,
 * through local arrays, which is the form that compilers turn into vector code. */
#include <string.h>

#include "ethos-u/simulator/patch.h"

#define PER_PIXEL static inline __attribute__((always_inline))

enum {
    LANES = NPUC_ETHOS_LANES
};

/* One brick of a feature map, at any of its pixels. */
typedef struct brick_reader {
    const uint8_t *region;
    int64_t offset, last_whole; /* A whole brick can be read at any address up to `last_whole`. */
    size_t live_bytes;
} brick_reader;

static brick_reader start_reading(const npuc_ethos_patch *patch, const npuc_ethos_feature_map *map,
                                  int channel)
{
    npuc_bytes region = patch->readable[map->region];
    return (brick_reader){
        .region = region.data,
        .offset = channel / LANES * map->stride_c,
        .last_whole = (int64_t)region.size - LANES * map->element_bytes,
        .live_bytes = (size_t)npuc_ethos_live_lanes(map, channel) * map->element_bytes,
    };
}

/* Even a short brick is read whole, which is faster, unless that would leave the region. */
PER_PIXEL void read_brick(const brick_reader *reader, int64_t address, void *out_lanes, size_t size)
{
    int64_t at = address + reader->offset;
    const uint8_t *from = reader->region + at;
    uint8_t spare[LANES * sizeof(int32_t)];
    if (at > reader->last_whole) {
        memset(spare, 0, sizeof spare);
        from = memcpy(spare, from, reader->live_bytes);
    }
    memcpy(out_lanes, from, size);
}

/* Widens a brick of 8- or 16-bit elements. Flipping the top bit and subtracting it extends the sign. */
PER_PIXEL void read_small_brick(const brick_reader *reader, int64_t address, int element_bytes,
                                uint8_t sign_bit, int16_t *restrict out_lanes)
{
    if (element_bytes == 2) {
        read_brick(reader, address, out_lanes, LANES * sizeof *out_lanes);
        return;
    }
    uint8_t bytes[LANES];
    read_brick(reader, address, bytes, sizeof bytes);
    for (int lane = 0; lane < LANES; lane++)
        out_lanes[lane] = (int16_t)((bytes[lane] ^ sign_bit) - sign_bit);
}

static void load_brick(npuc_ethos_patch *patch, int channel, int16_t padding, int16_t *restrict to)
{
    const npuc_ethos_feature_map *ifm = &patch->kernel->ifm;
    const brick_reader reader = start_reading(patch, ifm, channel);
    const int64_t *addresses = patch->ifm_addresses;
    int count = patch->input_pixel_count, pitch = patch->input_pitch, element_bytes = ifm->element_bytes;
    uint8_t sign_bit = ifm->is_signed ? 0x80 : 0;
    for (int pixel = 0; pixel < count; pixel++) {
        int16_t *lanes = to + (size_t)pixel * pitch;
        if (addresses[pixel] != NPUC_ETHOS_PADDING)
            read_small_brick(&reader, addresses[pixel], element_bytes, sign_bit, lanes);
        else
            for (int lane = 0; lane < LANES; lane++)
                lanes[lane] = padding;
    }
}

void npuc_ethos_patch_load_windows(npuc_ethos_patch *patch, int channel, int16_t padding)
{
    load_brick(patch, channel, padding, patch->input);
}

void npuc_ethos_patch_load_all_channels(npuc_ethos_patch *patch)
{
    /* A short last brick spills into the next pixel, so it goes first and the others overwrite the spill. */
    const npuc_ethos_feature_map *ifm = &patch->kernel->ifm;
    for (int channel = (ifm->depth - 1) / LANES * LANES; channel >= 0; channel -= LANES)
        load_brick(patch, channel, (int16_t)ifm->zero_point, patch->input + channel);
}

void npuc_ethos_patch_load_values(const npuc_ethos_patch *patch, const npuc_ethos_feature_map *map,
                                  const int64_t *addresses, int channel, int32_t *restrict out_values)
{
    const brick_reader reader = start_reading(patch, map, channel);
    int count = patch->pixel_count, element_bytes = map->element_bytes;
    int32_t zero_point = map->zero_point;
    uint8_t sign_bit = map->is_signed ? 0x80 : 0;
    for (int pixel = 0; pixel < count; pixel++) {
        int32_t *lanes = out_values + pixel * LANES;
        if (element_bytes == 4) { /* Its zero point is 0. */
            read_brick(&reader, addresses[pixel], lanes, LANES * sizeof *lanes);
            continue;
        }
        int16_t small[LANES];
        read_small_brick(&reader, addresses[pixel], element_bytes, sign_bit, small);
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] = small[lane] - zero_point;
    }
}

/* Unlike one memcpy of either size, this leaves the usual whole brick a plain vector store. */
PER_PIXEL void copy_short(uint8_t *to, const uint8_t *from, size_t size)
{
    size_t done = 0;
    for (; done + sizeof(uint64_t) <= size; done += sizeof(uint64_t))
        npuc_store_u64(to + done, npuc_load_u64(from + done));
    for (; done < size; done++)
        to[done] = from[done];
}

PER_PIXEL void write_brick(uint8_t *to, const void *lanes, size_t size, size_t live_bytes)
{
    if (live_bytes == size)
        memcpy(to, lanes, size);
    else
        copy_short(to, lanes, live_bytes);
}

void npuc_ethos_patch_store(npuc_ethos_patch *patch, int channel)
{
    const npuc_ethos_feature_map *ofm = &patch->kernel->ofm;
    uint8_t *region = patch->writable[ofm->region];
    int64_t offset = channel / LANES * ofm->stride_c;
    int count = patch->pixel_count, element_bytes = ofm->element_bytes;
    size_t live_bytes = (size_t)npuc_ethos_live_lanes(ofm, channel) * element_bytes;
    for (int pixel = 0; pixel < count; pixel++) {
        const int32_t *values = patch->values + pixel * LANES;
        uint8_t *to = region + (patch->ofm_addresses[pixel] + offset);
        if (element_bytes == 1) {
            uint8_t lanes[LANES];
            for (int lane = 0; lane < LANES; lane++)
                lanes[lane] = (uint8_t)values[lane];
            write_brick(to, lanes, sizeof lanes, live_bytes);
        } else if (element_bytes == 2) {
            uint16_t lanes[LANES];
            for (int lane = 0; lane < LANES; lane++)
                lanes[lane] = (uint16_t)values[lane];
            write_brick(to, lanes, sizeof lanes, live_bytes);
        } else {
            write_brick(to, values, LANES * sizeof *values, live_bytes);
        }
    }
}
