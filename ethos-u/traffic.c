#include "ethos-u/traffic.h"

#include <math.h>

#include "base/checked.h"

enum {
    /* Bursts of feature maps on one port, as Arm's driver sets them; for writes, half as many. */
    U55_READS_IN_FLIGHT = 32,
    U65_READS_IN_FLIGHT = 64,
    BEAT_BYTES = 8,
};

/* `count` transfers of `bytes` adjacent bytes each. */
typedef struct transfers {
    int region;
    bool is_write;
    double count;
    int64_t bytes;
} transfers;

/* A transfer keeps the port busy for its data, but for at least a whole burst; or for its share of the
 * latency if too few bursts can be in flight to hide that. Returns the cycles. */
static double add_transfers(npuc_ethos_traffic *total, const npuc_ethos_timing *timing, transfers moved,
                            int bursts_in_flight)
{
    if (moved.bytes == 0)
        return 0;
    int index = timing->region_port[moved.region];
    const npuc_ethos_port *port = &timing->ports[index];
    double cycles = (double)npuc_max(moved.bytes, port->burst_bytes) / port->bytes_per_cycle;
    if (bursts_in_flight > 0) {
        double latency = moved.is_write ? port->write_latency_cycles : port->read_latency_cycles;
        cycles =
            fmax(cycles, (double)npuc_ceil_div(moved.bytes, port->burst_bytes) * latency / bursts_in_flight);
    }
    total->port_cycles[index] += moved.count * cycles;
    (moved.is_write ? total->written_bytes : total->read_bytes)[index] += moved.count * (double)moved.bytes;
    return moved.count * cycles;
}

void npuc_ethos_traffic_add_range(npuc_ethos_traffic *total, const npuc_ethos_timing *timing,
                                  npuc_ethos_range range, bool is_write, double count)
{
    const npuc_ethos_port *port = npuc_ethos_port_of(timing, range.region);
    add_transfers(total, timing, (transfers){range.region, is_write, count, range.size},
                  is_write ? port->max_writes : port->max_reads);
}

/* How one row of a block moves. Each of its bricks is one transfer. So is a row of NHWC if the block holds
 * whole pixels without padding channels; otherwise each pixel goes alone or, if it is that small, with those
 * that share its beat. The output stage yields 16 channels at a time, so deeper pixels are stored in pieces.
 */
static transfers row_transfers(const npuc_ethos_feature_map *map, bool is_write, int64_t width, int64_t depth)
{
    int64_t bricks = npuc_ceil_div(depth, NPUC_ETHOS_BRICK_DEPTH), pixel_bytes = depth * map->element_bytes;
    int64_t row_bytes = width * pixel_bytes, bytes = pixel_bytes;
    bool is_packed = pixel_bytes == map->stride_x;
    if (map->layout == NPUC_ETHOS_NHCWB16) {
        bytes = width * NPUC_ETHOS_BRICK_DEPTH * map->element_bytes;
        row_bytes = bricks * bytes;
    } else if (is_write && bricks > 1) {
        bytes = (int64_t)NPUC_ETHOS_BRICK_DEPTH * map->element_bytes;
    } else if (is_packed && depth % NPUC_ETHOS_IFM_MICRO_DEPTH == 0) {
        bytes = row_bytes;
    } else if (is_packed && pixel_bytes < BEAT_BYTES) {
        bytes = npuc_min(row_bytes, BEAT_BYTES);
    }
    return (transfers){map->region, is_write, (double)row_bytes / (double)bytes, bytes};
}

void npuc_ethos_traffic_add_block(npuc_ethos_traffic *total, const npuc_ethos_config *config,
                                  const npuc_ethos_timing *timing, const npuc_ethos_feature_map *map,
                                  bool is_write, double count, npuc_ethos_block block)
{
    transfers moved =
        row_transfers(map, is_write, npuc_min(block.width, map->width), npuc_min(block.depth, map->depth));
    moved.count *= count * (double)npuc_min(block.height, map->height);
    int reads_in_flight = config->product == NPUC_ETHOS_U55 ? U55_READS_IN_FLIGHT : U65_READS_IN_FLIGHT;
    *(is_write ? &total->store_cycles : &total->fetch_cycles) +=
        add_transfers(total, timing, moved, is_write ? reads_in_flight / 2 : reads_in_flight);
}
