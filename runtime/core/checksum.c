#include "runtime/core/checksum.h"

/* Independent lanes hide the latency of the multiplication. */
enum {
    LANE_COUNT = 8,
    BLOCK_BYTES = LANE_COUNT * sizeof(uint64_t)
};

typedef struct checksum_state {
    uint64_t lanes[LANE_COUNT];
    uint64_t sum; /* of every value that a lane has had, so that a later error cannot undo an earlier one */
} checksum_state;

/* One-to-one in each argument: the multiplier, 2^64 over the golden ratio, is odd. */
static uint64_t mix(uint64_t value, uint64_t word)
{
    uint64_t product = (value ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return product << 29 | product >> 35;
}

static void add_blocks(checksum_state *state, const uint8_t *data, size_t block_count)
{
    checksum_state local =
        *state; /* `data` could alias the original, which would keep it out of registers. */
    for (size_t block = 0; block < block_count; block++, data += BLOCK_BYTES) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANE_COUNT; lane++) {
            local.lanes[lane] = mix(local.lanes[lane], npuc_load_u64(data + lane * sizeof(uint64_t)));
            local.sum += local.lanes[lane];
        }
    }
    *state = local;
}

uint64_t npuc_checksum(const npuc_bytes *parts, size_t part_count)
{
    checksum_state state = {.lanes = {1, 2, 3, 4, 5, 6, 7, 8}};
    uint8_t pending[BLOCK_BYTES];
    uint64_t length = 0;
    for (size_t i = 0; i < part_count; i++) {
        for (size_t done = 0; done < parts[i].size;) {
            size_t filled = length % BLOCK_BYTES, left = parts[i].size - done, taken;
            if (filled == 0 && left >= BLOCK_BYTES) {
                taken = left - left % BLOCK_BYTES;
                add_blocks(&state, parts[i].data + done, taken / BLOCK_BYTES);
            } else {
                taken = left < BLOCK_BYTES - filled ? left : BLOCK_BYTES - filled;
                __builtin_memcpy(pending + filled, parts[i].data + done, taken);
                add_blocks(&state, pending, (filled + taken) / BLOCK_BYTES);
            }
            done += taken;
            length += taken;
        }
    }
    __builtin_memset(pending + length % BLOCK_BYTES, 0, BLOCK_BYTES - length % BLOCK_BYTES);
    add_blocks(&state, pending, 1);

    uint64_t result = mix(length, state.sum);
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        result = mix(result, state.lanes[lane]);
    return result;
}
