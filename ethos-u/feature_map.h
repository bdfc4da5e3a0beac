/* ethos-u/feature_map.h: where the elements of an operation's input or output lie in memory.
 * With the sizes and strides that registers can hold, none of this arithmetic overflows. */
#ifndef NPUC_ETHOS_FEATURE_MAP_H
#define NPUC_ETHOS_FEATURE_MAP_H

#include "ethos-u/registers.h"

/* Columns before `width0` lie in tile 0 and, from row `height0` on, in tile 2. The other columns lie in tile
 * 1 and, from row `height1` on, in tile 3. */
typedef struct npuc_ethos_feature_map {
    int region;
    npuc_ethos_layout layout;
    int element_bytes; /* 1, 2 or 4 */
    bool is_signed;
    int32_t zero_point;
    int height, width, depth; /* what the operation touches: 1 along a broadcast axis */
    int width0, height0, height1;
    int64_t base[4]; /* 0 for a tile that is not reached */
    /* Bytes from one row, column and group of 16 channels to the next; they can be negative. Each layout
     * ignores one of the registers, and its field holds the distance that the layout implies. */
    int64_t stride_y, stride_x, stride_c;
} npuc_ethos_feature_map;

typedef struct npuc_ethos_tile {
    int index;
    int y, x, height, width; /* the part of the feature map that lies in it */
    int64_t base;
    int64_t begin, end; /* the least span of addresses that holds all its elements; `begin` can be negative */
} npuc_ethos_tile;

/* Lists the tiles that hold at least one element, and returns their number. */
int npuc_ethos_tiles(const npuc_ethos_feature_map *map, npuc_ethos_tile out_tiles[4]);

/* An element's offset in the map's region. */
static inline int64_t npuc_ethos_address(const npuc_ethos_feature_map *map, int y, int x, int channel)
{
    bool right = x >= map->width0;
    int top_height = right ? map->height1 : map->height0;
    bool low = y >= top_height;
    return map->base[right + 2 * low] + (y - (low ? top_height : 0)) * map->stride_y +
           (x - (right ? map->width0 : 0)) * map->stride_x +
           channel / NPUC_ETHOS_BRICK_DEPTH * map->stride_c +
           channel % NPUC_ETHOS_BRICK_DEPTH * map->element_bytes;
}

#endif
