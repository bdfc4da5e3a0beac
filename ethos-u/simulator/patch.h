/* ethos-u/simulator/patch.h: the unit of the simulator's work. An operation's output is cut into rectangles
 * of a few hundred pixels, so that what each needs stays in the host's caches. Tiles, layouts, padding,
 * upscaling and broadcasting all end here, in a list of addresses; the arithmetic sees only dense arrays. */
#ifndef NPUC_ETHOS_SIMULATOR_PATCH_H
#define NPUC_ETHOS_SIMULATOR_PATCH_H

#include "ethos-u/simulator/routines.h"

enum {
    NPUC_ETHOS_PATCH_PIXELS = 256,
    NPUC_ETHOS_PATCH_VALUES = NPUC_ETHOS_PATCH_PIXELS * NPUC_ETHOS_LANES,
    NPUC_ETHOS_PADDING = -1, /* in place of an address */
    /* One more region, in the scratch memory, for copies of inputs that the output overlaps. */
    NPUC_ETHOS_SAVED_REGION = NPUC_ETHOS_REGION_COUNT,
};

/* The size of an operation's patches, and of the arrays that vary with its window. */
typedef struct npuc_ethos_patch_plan {
    int height, width;
    size_t input_pixels, input_values, terms;
} npuc_ethos_patch_plan;

npuc_ethos_patch_plan npuc_ethos_plan_patches(const npuc_ethos_kernel *kernel);

/* A run's working memory. Arrays with a lane for each pixel come first, to keep them aligned. */
typedef struct npuc_ethos_patch {
    int32_t values[NPUC_ETHOS_PATCH_VALUES], second_values[NPUC_ETHOS_PATCH_VALUES];
    int64_t wide_values[NPUC_ETHOS_PATCH_VALUES];
    uint8_t tables[NPUC_ETHOS_TABLE_BYTES];

    npuc_bytes readable[NPUC_ETHOS_SAVED_REGION + 1];
    uint8_t *const *writable;
    const npuc_ethos_routines *routines;
    const npuc_ethos_kernel *kernel;

    /* Set by npuc_ethos_patch_locate. Addresses are those of channel 0. */
    int pixel_count, input_pixel_count, input_width;
    int input_pitch; /* values from one pixel of `input` to the next */
    int64_t ofm_addresses[NPUC_ETHOS_PATCH_PIXELS], ifm2_addresses[NPUC_ETHOS_PATCH_PIXELS];
    int64_t *ifm_addresses;                  /* of the rectangle that the windows cover, row by row */
    int32_t pixels[NPUC_ETHOS_PATCH_PIXELS]; /* where each window starts in `input` */
    int32_t *terms;                          /* where each term lies from there */
    int16_t *input;
} npuc_ethos_patch;

/* The scratch memory for every operation whose plan has no field larger than `largest`. */
size_t npuc_ethos_patch_bytes(const npuc_ethos_patch_plan *largest);
npuc_ethos_patch *npuc_ethos_patch_place(const npuc_ethos_patch_plan *largest, void *scratch);

/* Moves to the patch of `patch->kernel` whose first pixel is (y, x). */
void npuc_ethos_patch_locate(npuc_ethos_patch *patch, const npuc_ethos_patch_plan *plan, int y, int x);

/* The loads take the brick that starts at `channel`. Lanes past the map's depth get any value of its type. */

/* Fills `input` with 8- or 16-bit elements as stored, and `padding` elsewhere. A CONV gets all bricks at
 * once. */
void npuc_ethos_patch_load_windows(npuc_ethos_patch *patch, int channel, int16_t padding);
void npuc_ethos_patch_load_all_channels(npuc_ethos_patch *patch);

/* Loads one element for each output pixel from the IFM or IFM2, less the zero point. */
void npuc_ethos_patch_load_values(const npuc_ethos_patch *patch, const npuc_ethos_feature_map *map,
                                  const int64_t *addresses, int channel, int32_t *out_values);

/* Stores `values`, which must fit the OFM's type. */
void npuc_ethos_patch_store(npuc_ethos_patch *patch, int channel);

/* How many lanes of the brick at `channel` are channels of the map. */
static inline int npuc_ethos_live_lanes(const npuc_ethos_feature_map *map, int channel)
{
    return map->depth - channel < NPUC_ETHOS_LANES ? map->depth - channel : NPUC_ETHOS_LANES;
}

#endif
