/* A cascade is grown backwards from its last layer. The stripes of the layers so far say how fast, and how
 * far ahead, each earlier layer must run; so every length of it is a group, for the work of one layer more.
 */
#include "backend-npu/schedule/cascades.h"

#include "backend-npu/schedule/costs.h"
#include "backend-npu/schedule/flows.h"
#include "backend-npu/schedule/kernel.h"
#include "backend-npu/schedule/parts.h"
#include "base/checked.h"

enum {
    MAX_STRIPES = 256,       /* of a cascade's last layer */
    MAX_ALL_STRIPES = 32768, /* of all layers together, to bound the stream and the time to try it */
    SHORT_CASCADE = 3,       /* layers; these are always listed */
};

typedef struct cascade {
    npuc_npu_network *network;
    npuc_npu_group group;
    npuc_npu_pace *paces;
    npuc_npu_ring *rings;
    bool is_tight;
    npuc_npu_flows flows;
    /* Of the rings that carry rows, and of the others during each layer, from the last back. */
    int64_t carried_bytes, passing_bytes[NPUC_NPU_MAX_CASCADE];
} cascade;

static void add_ring(cascade *c, npuc_npu_ring ring)
{
    const npuc_npu_buffer *buffer = ring.buffer;
    c->rings[c->group.ring_count++] = ring;

    int64_t bytes = npuc_round_up(ring.rows * buffer->row_bytes, NPUC_NPU_ALIGNMENT), passing = 0;
    c->carried_bytes += ring.carries_rows ? bytes : 0;
    for (int layer = buffer->first; layer < c->group.end; layer++) {
        int64_t *during = &c->passing_bytes[c->group.end - 1 - layer];
        *during += !ring.carries_rows && layer <= buffer->last ? bytes : 0;
        passing = npuc_max(passing, *during);
    }
    c->group.ring_bytes = c->carried_bytes + passing;
}

static bool could_lie_in_sram(const npuc_npu_network *network, const npuc_npu_buffer *buffer)
{
    return !buffer->is_constant && (network->target->arena_in_sram || buffer->lane != 0);
}

static void offer_overlap(npuc_npu_group *group, const npuc_npu_buffer *input, const npuc_npu_buffer *output,
                          int64_t lead_bytes, int64_t rise_bytes)
{
    int64_t saved_bytes = npuc_min(output->size_bytes - lead_bytes, input->size_bytes);
    if (saved_bytes > group->overlap.saved_bytes)
        group->overlap = (npuc_npu_overlap){input, output, lead_bytes,
                                            npuc_min(rise_bytes, input->size_bytes), saved_bytes};
}

static void find_overlap(cascade *c)
{
    npuc_npu_group *group = &c->group;
    const npuc_npu_flow *flows = c->flows.items, *end = flows + c->flows.count;
    group->overlap = (npuc_npu_overlap){0};
    for (const npuc_npu_flow *input = flows; input < end; input++) {
        if (input->is_irregular || input->is_written || input->buffer->last >= group->end ||
            !could_lie_in_sram(c->network, input->buffer))
            continue;
        for (const npuc_npu_flow *output = flows; output < end; output++) {
            if (output->is_irregular || output->buffer->first < group->first ||
                output->buffer->last < group->end || !could_lie_in_sram(c->network, output->buffer))
                continue;
            int64_t rise_bytes =
                group->end - group->first == 1 ? npuc_npu_flow_rise(input, output) : INT64_MAX;
            offer_overlap(group, input->buffer, output->buffer, npuc_npu_flow_lead(input, output),
                          rise_bytes);
        }
    }
}

/* Counts what starts and ends with the layer that has just become the group's first. */
static void count_layer(npuc_npu_network *network, npuc_npu_group *group)
{
    npuc_npu_layer *layer = &network->layers.items[group->first];
    const npuc_npu_buffer *output = layer->accesses[NPUC_NPU_OFM].buffer;
    for (npuc_npu_role role = NPUC_NPU_IFM; role <= NPUC_NPU_IFM2; role++)
        if (layer->accesses[role].buffer != NULL && layer->accesses[role].buffer->last < group->end)
            group->dead_lanes |= layer->accesses[role].buffer->lane;
    group->dead_lanes |= output->last < group->end ? output->lane : 0;
    if (output->first == group->first && !npuc_npu_is_ring(group, output) &&
        could_lie_in_sram(network, output)) {
        group->born_bytes += output->size_bytes;
        group->born_lanes |= output->last >= group->end ? output->lane : 0;
    }
    int64_t rows = npuc_npu_stripe_rows(network, group, group->first);
    group->least_cycles +=
        npuc_npu_layer_cost(network, layer, rows, 0).cycles + npuc_npu_layer_price(network, layer, rows);
}

static bool keep_group(npuc_npu_network *network, const npuc_npu_group *group)
{
    const npuc_npu_group *copy = npuc_arena_copy(network->arena, group, sizeof *group);
    const npuc_npu_group **entry =
        copy == NULL ? NULL : NPUC_PUSH(network->arena, &network->layers.items[group->end - 1].groups);
    if (entry != NULL)
        *entry = copy;
    return entry != NULL;
}

/* Puts the layer before the cascade at its front, if that layer can feed it row by row. */
static bool extend(cascade *c, int64_t last_rows)
{
    npuc_npu_group *group = &c->group;
    const npuc_npu_layer *layer = &c->network->layers.items[group->first - 1];
    const npuc_npu_access *output = &layer->accesses[NPUC_NPU_OFM];
    if (!layer->can_stripe || group->end - group->first == NPUC_NPU_MAX_CASCADE)
        return false;
    npuc_npu_pace pace = {last_rows, 0};
    if (group->first < group->end) {
        const npuc_npu_flow *wanted = npuc_npu_flows_find(&c->flows, output->buffer);
        if (wanted == NULL || wanted->is_irregular || !output->by_rows)
            return false;
        pace = (npuc_npu_pace){wanted->rate, wanted->need - output->first_row};
    }
    if (layer->pieces->upscales && (pace.rows % 2 != 0 || output->first_row % 2 != 0))
        return false;
    pace.lead += layer->pieces->upscales && pace.lead % 2 != 0;
    if (pace.rows >= layer->pieces->ofm.height ||
        npuc_ceil_div(layer->pieces->ofm.height, pace.rows) > 2 * MAX_STRIPES)
        return false;

    c->paces[group->end - group->first--] = pace;
    npuc_npu_flows_add(&c->flows, layer, pace);
    const npuc_npu_flow *written = npuc_npu_flows_find(&c->flows, output->buffer);
    if (npuc_npu_is_ring(group, output->buffer)) {
        if (written->is_irregular)
            return false;
        add_ring(c, npuc_npu_flow_ring(written, c->is_tight));
    }
    count_layer(c->network, group);
    find_overlap(c);
    return true;
}

/* A cascade that saves nothing is only more commands. */
static bool saves_memory(const npuc_npu_network *network, const npuc_npu_group *group)
{
    return group->ring_count > 0 || group->overlap.input != NULL ||
           network->layers.items[group->first].can_stage;
}

/* Where the network holds no more than at an end of the cascade, two cascades do as well as one. If the ends
 * may lie in DRAM, that is true only of a much narrower place. */
static bool has_waist(const npuc_npu_network *network, int64_t narrowest_bytes, int end)
{
    return narrowest_bytes * (network->target->arena_in_sram ? 1 : 2) <=
           network->layers.items[end].held_bytes;
}

static bool list_cascades(npuc_npu_network *network, int end, int64_t last_rows, bool is_tight)
{
    cascade c = {network, .is_tight = is_tight};
    c.paces = NPUC_NEW(network->arena, npuc_npu_pace, NPUC_NPU_MAX_CASCADE);
    c.rings = NPUC_NEW(network->arena, npuc_npu_ring, NPUC_NPU_MAX_CASCADE);
    c.group = (npuc_npu_group){end, end, c.paces, c.rings};
    bool ok = c.paces != NULL && c.rings != NULL;
    for (int64_t narrowest_bytes = INT64_MAX / 2; ok && extend(&c, last_rows);) {
        bool is_short = end - c.group.first <= SHORT_CASCADE;
        if (!is_short && has_waist(network, narrowest_bytes, end))
            break;
        if (saves_memory(network, &c.group) &&
            (is_short || !has_waist(network, narrowest_bytes, c.group.first)))
            ok = keep_group(network, &c.group);
        /* An output overlaps only one input, so the others weigh twice. */
        const npuc_npu_layer *first = &network->layers.items[c.group.first];
        int64_t others_bytes =
            npuc_max(0, first->held_bytes - first->accesses[NPUC_NPU_IFM].buffer->size_bytes);
        narrowest_bytes = npuc_min(narrowest_bytes, first->held_bytes + others_bytes);
    }
    return ok;
}

static bool has_same_addresses(const npuc_npu_layer *layer, npuc_npu_role role)
{
    const npuc_npu_home origin = {0};
    npuc_ethos_feature_map input =
        npuc_npu_locate(layer->accesses[role].buffer, &origin, npuc_npu_map_of(layer->pieces, role));
    npuc_ethos_feature_map output =
        npuc_npu_locate(layer->accesses[NPUC_NPU_OFM].buffer, &origin, &layer->pieces->ofm);
    return input.layout == output.layout && input.element_bytes == output.element_bytes &&
           input.height == output.height && input.width == output.width && input.depth == output.depth &&
           input.base[0] == output.base[0] && input.stride_y == output.stride_y &&
           input.stride_x == output.stride_x && input.stride_c == output.stride_c;
}

static void find_in_place(const npuc_npu_network *network, npuc_npu_group *group)
{
    const npuc_npu_layer *layer = &network->layers.items[group->first];
    const npuc_npu_buffer *output = layer->accesses[NPUC_NPU_OFM].buffer;
    if (!npuc_npu_is_pointwise(layer->pieces) || output->first != group->first ||
        !could_lie_in_sram(network, output))
        return;
    for (npuc_npu_role role = NPUC_NPU_IFM; role <= NPUC_NPU_IFM2; role++) {
        const npuc_npu_buffer *input = layer->accesses[role].buffer;
        npuc_npu_role other = role == NPUC_NPU_IFM ? NPUC_NPU_IFM2 : NPUC_NPU_IFM;
        if (input != NULL && input->last == group->first && could_lie_in_sram(network, input) &&
            has_same_addresses(layer, role) &&
            (layer->accesses[other].buffer != input || has_same_addresses(layer, other)))
            offer_overlap(group, input, output, 0, INT64_MAX);
    }
}

static bool list_groups_ending(npuc_npu_network *network, int end)
{
    const npuc_npu_layer *last = &network->layers.items[end - 1];
    npuc_npu_group whole = {end - 1, end};
    if (last->piece_count > 0)
        count_layer(network, &whole);
    if (last->piece_count > 0 && !network->is_safe)
        find_in_place(network, &whole);
    bool ok = keep_group(network, &whole);
    if (!last->can_stripe || network->is_safe)
        return ok;
    int64_t height = last->pieces->ofm.height, rows = 1;
    int64_t most_stripes = npuc_clamp(MAX_ALL_STRIPES / (int64_t)network->layers.count, 4, MAX_STRIPES);
    while (2 * rows < height)
        rows *= 2;
    for (; ok && rows > 0 && rows * most_stripes >= height; rows /= 2)
        ok = list_cascades(network, end, rows, rows == 1);
    return ok;
}

static int64_t two_slices_bytes(const npuc_npu_layer *layer, const npuc_npu_layer *next)
{
    int64_t next_bytes = next->slices.count > 0 ? next->slices.items[0].all.size : 0;
    return layer->slices.largest_bytes +
           npuc_max(next_bytes, layer->slices.count > 1 ? layer->slices.largest_bytes : 0);
}

npuc_status npuc_npu_list_groups(npuc_npu_network *network, npuc_error *err)
{
    int count = (int)network->layers.count;
    int64_t *least = NPUC_NEW(network->arena, int64_t, count + 1); /* for the layers before each */
    if (least == NULL)
        return npuc_out_of_memory(err);
    int64_t whole = 0, fluent = 0;
    for (int end = 1; end <= count; end++) {
        if (!list_groups_ending(network, end))
            return npuc_out_of_memory(err);
        const npuc_npu_layer *last = &network->layers.items[end - 1];
        int64_t bytes = npuc_npu_group_bytes(network, last->groups.items[0]);
        whole = npuc_max(whole, bytes);
        fluent = npuc_max(fluent, bytes + (last->piece_count > 0 ? two_slices_bytes(last, last + 1) : 0));
        least[end] = INT64_MAX;
        for (size_t i = 0; i < last->groups.count; i++) {
            const npuc_npu_group *group = last->groups.items[i];
            least[end] =
                npuc_min(least[end], npuc_max(least[group->first], npuc_npu_group_bytes(network, group)));
        }
    }
    network->needs = (npuc_npu_needs){network->target->arena_in_sram ? (uint64_t)least[count] : 0,
                                      (uint64_t)whole, (uint64_t)fluent};
    return NPUC_OK;
}
