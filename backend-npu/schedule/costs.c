#include "backend-npu/schedule/costs.h"

#include <math.h>

#include "backend-npu/schedule/kernel.h"
#include "backend-npu/schedule/parts.h"
#include "base/checked.h"

enum {
    STEP_BYTES = 112, /* of commands, typically, when the step before belongs to another layer */
    FLASH_WEIGHT = 2, /* One percent more flash must save so many percent of the cycles. */
};

/* The pieces of a layer differ in nothing else that matters to their blocks. */
typedef struct question {
    int32_t rows, width;
    int16_t stride_y, stride_x;
    unsigned slow;
} question;

typedef struct npuc_npu_known_cost {
    question asked;
    npuc_npu_cost cost;
    npuc_ethos_block block;
    npuc_ethos_accumulator accumulator;
    int ifm_end_bank, ifm2_start_bank, accumulator_start_bank;
} known_cost;

double npuc_npu_external_bytes_per_cycle(const npuc_npu_network *network)
{
    const npuc_ethos_timing *timing = &network->target->timing;
    return timing->ports[timing->region_port[NPUC_REGION_CONSTANTS]].bytes_per_cycle;
}

static npuc_npu_homes imagine_homes(const npuc_npu_network *network, const npuc_npu_layer *layer,
                                    unsigned slow)
{
    int sram = npuc_npu_sram_region(network);
    npuc_npu_homes homes = {.weights = {slow & NPUC_NPU_SLOW_WEIGHTS ? NPUC_REGION_CONSTANTS : sram}};
    for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT; role++) {
        const npuc_npu_buffer *buffer = layer->accesses[role].buffer;
        bool is_constant = buffer != NULL && buffer->is_constant;
        homes.maps[role].region = is_constant        ? NPUC_REGION_CONSTANTS
                                  : slow >> role & 1 ? NPUC_REGION_ARENA
                                                     : sram;
    }
    return homes;
}

/* `kernel` is that of the first. */
static npuc_ethos_cost cost_of_last_slice(const npuc_target *target, const npuc_npu_layer *layer,
                                          npuc_ethos_kernel kernel)
{
    int64_t depth = (layer->pieces->ofm.depth - 1) % layer->slices.depth + 1;
    for (int core = 0; core < kernel.cores; core++) {
        kernel.weights[core].size = kernel.weights[core].size * depth / layer->slices.depth;
        kernel.scales[core].size = kernel.scales[core].size * depth / layer->slices.depth;
    }
    kernel.ofm.depth = (int)depth;
    kernel.ifm.depth = kernel.code == NPUC_ETHOS_OP_DEPTHWISE ? (int)depth : kernel.ifm.depth;
    return npuc_ethos_kernel_cost(target->npu, &target->timing, &kernel);
}

/* A stripe from the middle stands for all, and its first slice chooses the blocks. */
static known_cost measure(const npuc_npu_network *network, const npuc_npu_layer *layer,
                          const npuc_npu_operation *piece, int64_t rows, unsigned slow)
{
    const npuc_target *target = network->target;
    npuc_npu_operation part = *piece;
    npuc_npu_stripe(&part, (piece->ofm.height - rows) / 4 * 2, rows);
    if (layer->slices.count > 1)
        npuc_npu_slice(&part, 0, layer->slices.depth);
    npuc_npu_homes homes = imagine_homes(network, layer, slow);
    npuc_ethos_kernel kernel;
    npuc_npu_make_kernel(target->npu, layer, &part, layer->slices.items, &homes, &kernel);
    npuc_ethos_cost cost;
    if (!npuc_npu_choose_block(target->npu, &target->timing, &kernel, layer->slices.order.block_depth, &cost))
        return (known_cost){.cost = {INFINITY}};

    int port = target->timing.region_port[NPUC_REGION_CONSTANTS];
    double others = (double)npuc_max((int64_t)layer->slices.count, 1) - 1;
    double cycles = (double)cost.cycles, external = (double)cost.port_cycles[port];
    if (others > 0) {
        npuc_ethos_cost last = cost_of_last_slice(target, layer, kernel);
        cycles += (others - 1) * (double)cost.busy_cycles + (double)last.busy_cycles;
        external += (others - 1) * external + (double)last.port_cycles[port];
    }
    external += STEP_BYTES / npuc_npu_external_bytes_per_cycle(network);
    return (known_cost){.cost = {fmax(cycles, external), external},
                        kernel.block,
                        kernel.accumulator,
                        kernel.ifm_end_bank,
                        kernel.ifm2_start_bank,
                        kernel.accumulator_start_bank};
}

/* If there is no memory to remember an answer in, it is returned in `spare`. */
static const known_cost *recall(const npuc_npu_network *network, npuc_npu_layer *layer,
                                const npuc_npu_operation *piece, int64_t rows, unsigned slow,
                                known_cost *spare)
{
    question asked = {(int32_t)rows, (int32_t)piece->ofm.width, (int16_t)piece->y.stride,
                      (int16_t)piece->x.stride, slow};
    for (size_t i = 0; i < layer->costs.count; i++) {
        const question *known = &layer->costs.items[i].asked;
        if (known->rows == asked.rows && known->slow == slow && known->width == asked.width &&
            known->stride_y == asked.stride_y && known->stride_x == asked.stride_x)
            return &layer->costs.items[i];
    }
    known_cost *added = NPUC_PUSH(network->arena, &layer->costs);
    added = added == NULL ? spare : added;
    *added = measure(network, layer, piece, rows, slow);
    added->asked = asked;
    return added;
}

npuc_npu_cost npuc_npu_stripe_cost(const npuc_npu_network *network, npuc_npu_layer *layer,
                                   const npuc_npu_operation *piece, int64_t rows, unsigned slow)
{
    known_cost spare;
    return recall(network, layer, piece, rows, slow, &spare)->cost;
}

void npuc_npu_set_blocks(const npuc_npu_network *network, npuc_npu_layer *layer,
                         const npuc_npu_operation *piece, int64_t rows, unsigned slow,
                         npuc_ethos_kernel *kernel)
{
    known_cost spare;
    const known_cost *known = recall(network, layer, piece, rows, slow, &spare);
    kernel->block = known->block;
    kernel->accumulator = known->accumulator;
    kernel->ifm_end_bank = known->ifm_end_bank;
    kernel->ifm2_start_bank = known->ifm2_start_bank;
    kernel->accumulator_start_bank = known->accumulator_start_bank;
}

static npuc_npu_cost times(npuc_npu_cost cost, double count)
{
    return (npuc_npu_cost){cost.cycles * count, cost.external_cycles * count};
}

npuc_npu_cost npuc_npu_layer_cost(const npuc_npu_network *network, npuc_npu_layer *layer, int64_t rows,
                                  unsigned slow)
{
    if (layer->piece_count == 1)
        return times(npuc_npu_stripe_cost(network, layer, layer->pieces, rows, slow),
                     (double)layer->pieces->ofm.height / (double)rows);
    npuc_npu_cost total = {0};
    for (const npuc_npu_operation *piece = layer->pieces; piece < layer->pieces + layer->piece_count;
         piece++) {
        npuc_npu_cost cost = npuc_npu_stripe_cost(network, layer, piece, piece->ofm.height, slow);
        total = (npuc_npu_cost){total.cycles + cost.cycles, total.external_cycles + cost.external_cycles};
    }
    return total;
}

npuc_npu_cost npuc_npu_trial_cost(const npuc_npu_network *network, const npuc_npu_layer *layer, unsigned slow)
{
    const npuc_npu_operation *largest = layer->pieces;
    int64_t pixels = 0;
    for (const npuc_npu_operation *piece = layer->pieces; piece < layer->pieces + layer->piece_count;
         piece++) {
        pixels += piece->ofm.height * piece->ofm.width;
        if (piece->ofm.height * piece->ofm.width > largest->ofm.height * largest->ofm.width)
            largest = piece;
    }
    return times(measure(network, layer, largest, largest->ofm.height, slow).cost,
                 (double)pixels / (double)(largest->ofm.height * largest->ofm.width));
}

double npuc_npu_slice_share(const npuc_npu_layer *layer, size_t slice)
{
    if (layer->slices.count <= 1)
        return 1;
    int64_t depth = layer->pieces->ofm.depth;
    return (double)npuc_min(layer->slices.depth, depth - (int64_t)slice * layer->slices.depth) /
           (double)depth;
}

double npuc_npu_step_price(const npuc_npu_network *network)
{
    double cycles = 0, bytes = (double)network->constants.region->size;
    for (size_t i = 0; i < network->layers.count; i++) {
        npuc_npu_layer *layer = &network->layers.items[i];
        if (layer->piece_count > 0)
            cycles += npuc_npu_layer_cost(network, layer, layer->pieces->ofm.height, 0).cycles;
        bytes += STEP_BYTES;
    }
    return FLASH_WEIGHT * STEP_BYTES * cycles / bytes;
}

double npuc_npu_layer_price(const npuc_npu_network *network, const npuc_npu_layer *layer, int64_t rows)
{
    /* Further slices of a stripe change only a few registers. */
    double steps = 1 + 0.5 * (double)(npuc_max((int64_t)layer->slices.count, 1) - 1);
    return network->step_price * steps * (double)npuc_ceil_div(layer->pieces->ofm.height, rows);
}

int64_t npuc_npu_staged_bytes(const npuc_npu_layer *layer, int64_t rows)
{
    npuc_npu_map input = layer->pieces->ifm;
    const npuc_npu_axis *y = &layer->pieces->y;
    input.height = npuc_min(input.height, (rows - 1) * y->stride + npuc_npu_reach(y));
    return npuc_npu_span_of(&(npuc_npu_home){0}, &input).size;
}
