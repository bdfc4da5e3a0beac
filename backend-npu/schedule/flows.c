#include "backend-npu/schedule/flows.h"

#include "base/checked.h"

static int64_t floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

npuc_npu_flow *npuc_npu_flows_find(npuc_npu_flows *flows, const npuc_npu_buffer *buffer)
{
    for (int i = flows->count; i-- > 0;)
        if (flows->items[i].buffer == buffer)
            return &flows->items[i];
    return NULL;
}

/* `need` and `tail` are in rows of the map. */
static npuc_npu_flow *join(npuc_npu_flows *flows, const npuc_npu_access *access, int64_t rate, int64_t need,
                           int64_t tail)
{
    need += access->first_row;
    tail += access->first_row;
    npuc_npu_flow *joined = npuc_npu_flows_find(flows, access->buffer);
    if (joined == NULL) {
        joined = &flows->items[flows->count++];
        *joined = (npuc_npu_flow){access->buffer, rate, need, .tail = tail};
    }
    joined->need = npuc_max(joined->need, need);
    joined->tail = npuc_min(joined->tail, tail);
    joined->is_irregular |= !access->by_rows || rate != joined->rate;
    return joined;
}

void npuc_npu_flows_add(npuc_npu_flows *flows, const npuc_npu_layer *layer, npuc_npu_pace pace)
{
    const npuc_npu_access *accesses = layer->accesses;
    const npuc_npu_axis *y = &layer->pieces->y;
    npuc_npu_flow *output = join(flows, &accesses[NPUC_NPU_OFM], pace.rows, pace.lead, pace.lead);
    output->top = output->need;
    output->is_written = true;
    output->is_upscaled |= layer->pieces->upscales;
    int64_t tail = pace.lead * y->stride - y->pad_before;
    if (layer->pieces->upscales)
        join(flows, &accesses[NPUC_NPU_IFM], pace.rows / 2, pace.lead / 2, pace.lead / 2);
    else
        join(flows, &accesses[NPUC_NPU_IFM], pace.rows * y->stride, tail - y->stride + npuc_npu_reach(y),
             tail);
    if (accesses[NPUC_NPU_IFM2].buffer != NULL)
        join(flows, &accesses[NPUC_NPU_IFM2], pace.rows, pace.lead, pace.lead);
}

/* The hardware can wrap only an IFM. A ring of whole stripes, in step with its writer, never splits one. */
npuc_npu_ring npuc_npu_flow_ring(const npuc_npu_flow *flow, bool is_tight)
{
    const npuc_npu_buffer *buffer = flow->buffer;
    /* An operation that upscales must not be split between two rows that come from one. */
    int64_t top = flow->top + (flow->is_upscaled && flow->top % 2 != 0);
    int64_t rows = flow->rate + top - flow->tail;
    npuc_npu_ring ring = {buffer, is_tight && !flow->is_upscaled ? rows : npuc_round_up(rows, flow->rate),
                          top, .carries_rows = rows > flow->rate};
    if (ring.rows >= buffer->rows)
        ring = (npuc_npu_ring){buffer, buffer->rows, .carries_rows = ring.carries_rows};
    return ring;
}

/* The furthest that the bytes up to `reach` of one buffer get ahead of the tail of another. Both move at a
 * steady rate between two rests, so that happens where the tail starts to move or the other stops. */
static int64_t lead_between(const npuc_npu_flow *behind, const npuc_npu_flow *ahead, int64_t reach)
{
    int64_t turns[] = {floor_div(-behind->tail, behind->rate) + 1,
                       floor_div(ahead->buffer->rows - reach, ahead->rate)};
    int64_t lead = 1;
    for (int i = 0; i < 4; i++) {
        int64_t round = turns[i / 2] + i % 2;
        int64_t head = npuc_clamp(ahead->rate * round + reach, 0, ahead->buffer->rows);
        int64_t tail = npuc_clamp(behind->rate * (round - 1) + behind->tail, 0, behind->buffer->rows);
        lead = npuc_max(lead, head * ahead->buffer->row_bytes - tail * behind->buffer->row_bytes);
    }
    return npuc_round_up(lead, NPUC_NPU_ALIGNMENT);
}

int64_t npuc_npu_flow_lead(const npuc_npu_flow *input, const npuc_npu_flow *output)
{
    return lead_between(input, output, output->top);
}

/* From the bottom up, the rows that a stripe writes must lie beyond all that it and those above it read. */
int64_t npuc_npu_flow_rise(const npuc_npu_flow *input, const npuc_npu_flow *output)
{
    return lead_between(output, input, input->need);
}
