#include "ethos-u/feature_map.h"

#include "base/checked.h"

static void measure_span(const npuc_ethos_feature_map *map, npuc_ethos_tile *tile)
{
    int last_brick = (map->depth - 1) / NPUC_ETHOS_BRICK_DEPTH;
    int64_t down = (tile->height - 1) * map->stride_y, across = (tile->width - 1) * map->stride_x;
    int64_t deep = last_brick * map->stride_c;

    /* The last brick can be short, so with a small or negative stride a full one ends later. */
    int64_t pixel_end = deep + (map->depth - last_brick * NPUC_ETHOS_BRICK_DEPTH) * map->element_bytes;
    if (last_brick > 0)
        pixel_end = npuc_max(pixel_end,
                             npuc_max(0, deep - map->stride_c) + NPUC_ETHOS_BRICK_DEPTH * map->element_bytes);

    tile->begin = tile->base + npuc_min(down, 0) + npuc_min(across, 0) + npuc_min(deep, 0);
    tile->end = tile->base + npuc_max(down, 0) + npuc_max(across, 0) + pixel_end;
}

int npuc_ethos_tiles(const npuc_ethos_feature_map *map, npuc_ethos_tile out_tiles[4])
{
    int count = 0;
    for (int index = 0; index < 4; index++) {
        bool right = index & 1, low = index & 2;
        int left_width = (int)npuc_min(map->width0, map->width);
        int top_height = (int)npuc_min(right ? map->height1 : map->height0, map->height);
        npuc_ethos_tile tile = {
            .index = index,
            .y = low ? top_height : 0,
            .x = right ? left_width : 0,
            .height = low ? map->height - top_height : top_height,
            .width = right ? map->width - left_width : left_width,
            .base = map->base[index],
        };
        if (tile.height > 0 && tile.width > 0) {
            measure_span(map, &tile);
            out_tiles[count++] = tile;
        }
    }
    return count;
}
