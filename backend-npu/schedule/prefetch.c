/* Walks through a stream with a rough clock, and keeps the DMA as far ahead of the steps as the gaps between
 * the buffers allow. A DMA that cannot start holds up all commands behind it, so one is issued early only if
 * those before it will have ended by the time that the next step is due. */
#include <math.h>

#include "backend-npu/schedule/costs.h"
#include "backend-npu/schedule/gaps.h"
#include "base/checked.h"

enum {
    STEPS_BETWEEN_SWEEPS = 16
};

/* The clock is rough, and the next step's commands take time too. */
static const double trusted_share = 0.9, command_cycles = 200;

typedef struct queue {
    npuc_npu_transfer *const *next, *const *end;
} queue;

typedef struct prefetcher {
    npuc_npu_schedule *schedule;
    npuc_npu_gaps gaps;
    queue tables, fetches;

    npuc_npu_step_range steps;       /* of the stream */
    size_t step;                     /* the next to be issued */
    double kernel_start, kernel_end; /* of the step before it */
    double dma_end;
    bool out_of_memory;
} prefetcher;

/* When a transfer would end, if it ran beside the step that was issued last, or after it. */
static double end_of(const prefetcher *p, const npuc_npu_transfer *transfer, bool is_beside)
{
    double cycles = (double)npuc_ethos_dma_cost(&p->schedule->network->target->timing, &transfer->dma).cycles;
    return fmax(p->dma_end, is_beside ? p->kernel_start : p->kernel_end) + cycles;
}

static void issue(prefetcher *p, npuc_npu_transfer *transfer, bool is_beside)
{
    npuc_npu_transfer **entry = NPUC_PUSH(p->schedule->arena, &p->schedule->issued);
    p->out_of_memory |= entry == NULL;
    if (entry != NULL)
        *entry = transfer;
    transfer->is_issued = true;
    transfer->next_step = p->step;
    transfer->end_cycle = p->dma_end = end_of(p, transfer, is_beside);
}

static void issue_fetch(prefetcher *p, npuc_npu_transfer *transfer, int64_t offset, bool is_beside)
{
    npuc_ethos_range *to = &transfer->dma.destination;
    uint64_t *used = &p->schedule->memory_bytes[npuc_npu_memory_of(to->region)];
    to->offset = offset;
    *used = (uint64_t)npuc_max((int64_t)*used, offset + to->size);
    npuc_npu_gaps_take(&p->gaps, transfer);
    issue(p, transfer, is_beside);
}

static npuc_npu_cost step_cost(const prefetcher *p, unsigned slow)
{
    const npuc_npu_step *step = &p->schedule->steps.items[p->step];
    npuc_npu_cost cost =
        npuc_npu_stripe_cost(p->schedule->network, step->layer, step->piece, step->rows, slow);
    double share = npuc_npu_slice_share(step->layer, step->slice);
    cost.cycles *= share;
    cost.external_cycles *= share;
    return cost;
}

static size_t running_step(const prefetcher *p)
{
    return p->step > 0 ? p->step - 1 : 0;
}

/* Returns whether the transfer needs no DMA of its own. */
static bool share_lasting_copy(prefetcher *p, npuc_npu_transfer *transfer)
{
    npuc_npu_transfer *lasting = transfer->lasting;
    if (lasting == NULL)
        return false;
    if (!lasting->is_issued) {
        int64_t offset = npuc_npu_gaps_find(&p->gaps, lasting, running_step(p));
        p->schedule->lacked_room |= offset < 0;
        if (offset < 0)
            return false;
        issue_fetch(p, lasting, offset, true);
    }
    transfer->is_issued = true;
    transfer->dma = lasting->dma;
    transfer->end_cycle = lasting->end_cycle;
    return true;
}

/* The next step would have to wait for this one, so it may do better to read the source. */
static void settle_due_fetch(prefetcher *p, npuc_npu_transfer *transfer)
{
    const npuc_npu_step *step = &p->schedule->steps.items[p->step];
    int64_t offset =
        p->schedule->network->is_safe ? -1 : npuc_npu_gaps_find(&p->gaps, transfer, running_step(p));
    bool is_beside = offset >= 0;
    offset = is_beside ? offset : npuc_npu_gaps_find(&p->gaps, transfer, p->step);
    p->schedule->lacked_room |= !is_beside;
    if (offset < 0)
        return;
    unsigned slow = npuc_npu_slow_operands(p->schedule, step);
    unsigned fetched = slow & ~(transfer == step->input ? NPUC_NPU_SLOW_IFM : NPUC_NPU_SLOW_WEIGHTS);
    npuc_npu_cost direct = step_cost(p, slow);
    double direct_end = fmax(p->kernel_end + direct.cycles, p->dma_end + direct.external_cycles);
    if (transfer->last_step > transfer->first_step ||
        fmax(p->kernel_end, end_of(p, transfer, is_beside)) + step_cost(p, fetched).cycles < direct_end)
        issue_fetch(p, transfer, offset, is_beside);
}

static bool is_due(const prefetcher *p, const queue *q)
{
    return q->next < q->end && (*q->next)->first_step == p->step;
}

/* When the next step has all that it reads. */
static double ready_cycle(const prefetcher *p)
{
    const npuc_npu_step *step = &p->schedule->steps.items[p->step];
    const npuc_npu_transfer *transfers[] = {step->table, step->weights, step->input};
    double cycle = 0;
    for (size_t i = 0; i < NPUC_COUNT(transfers); i++)
        cycle =
            transfers[i] != NULL && transfers[i]->is_issued ? fmax(cycle, transfers[i]->end_cycle) : cycle;
    return cycle;
}

static bool continues(const npuc_ethos_range *first, const npuc_ethos_range *second)
{
    return first->region == second->region && first->offset + first->size == second->offset;
}

/* Joining saves commands, but the first part then counts as done only when the second is. */
static void try_to_join(prefetcher *p, double due)
{
    const npuc_npu_transfer_list *issued = &p->schedule->issued;
    if (issued->count < 2)
        return;
    npuc_npu_transfer *first = issued->items[issued->count - 2], *second = issued->items[issued->count - 1];
    second->joins_previous = first->next_step == p->step && first->first_step > p->step &&
                             second->end_cycle <= due && first->dma.to_shram == second->dma.to_shram &&
                             continues(&first->dma.source, &second->dma.source) &&
                             continues(&first->dma.destination, &second->dma.destination);
}

/* Tables go first: they are small, and their slots let them run only a little ahead. */
static void work_ahead(prefetcher *p)
{
    double due = p->kernel_start + trusted_share * (p->kernel_end - p->kernel_start) - command_cycles;
    due = fmax(due, fmax(p->kernel_start, ready_cycle(p)));
    for (; p->tables.next < p->tables.end && p->dma_end <= due; p->tables.next++) {
        if ((*p->tables.next)->earliest_step > running_step(p))
            break;
        issue(p, *p->tables.next, true);
        try_to_join(p, due);
    }
    bool table_is_next = p->tables.next < p->tables.end && (*p->tables.next)->first_step == p->step + 1;
    for (; p->fetches.next < p->fetches.end && p->dma_end <= due; p->fetches.next++) {
        npuc_npu_transfer *transfer = *p->fetches.next;
        if (transfer->first_step >= p->steps.end || (table_is_next && end_of(p, transfer, true) > due))
            break;
        if (share_lasting_copy(p, transfer))
            continue;
        int64_t offset = npuc_npu_gaps_find(&p->gaps, transfer, running_step(p));
        p->schedule->lacked_room |= offset < 0;
        if (offset < 0)
            break;
        issue_fetch(p, transfer, offset, true);
        try_to_join(p, due);
    }
}

static void run_step(prefetcher *p)
{
    for (; is_due(p, &p->tables); p->tables.next++)
        issue(p, *p->tables.next, (*p->tables.next)->earliest_step < p->step);
    for (; is_due(p, &p->fetches); p->fetches.next++)
        if (!share_lasting_copy(p, *p->fetches.next))
            settle_due_fetch(p, *p->fetches.next);
    if (!p->schedule->network->is_safe && p->step > p->steps.first)
        work_ahead(p);

    npuc_npu_cost cost =
        step_cost(p, npuc_npu_slow_operands(p->schedule, &p->schedule->steps.items[p->step]));
    p->kernel_start = fmax(p->kernel_end, ready_cycle(p));
    p->kernel_end = p->kernel_start + cost.cycles;
    /* What the step takes of the port, a DMA beside it loses. */
    if (p->dma_end > p->kernel_start)
        p->dma_end += fmin(cost.external_cycles, p->dma_end - p->kernel_start);
}

npuc_status npuc_npu_issue_transfers(npuc_npu_schedule *schedule, int64_t sram_bytes, npuc_error *err)
{
    prefetcher p = {schedule};
    NPUC_TRY(npuc_npu_gaps_start(schedule, sram_bytes, &p.gaps, err));
    if (schedule->wanted.count > 0)
        p.fetches = (queue){schedule->wanted.items, schedule->wanted.items + schedule->wanted.count};
    for (size_t stream = 0; stream < schedule->network->streams.count; stream++) {
        npuc_npu_transfer_list loads = {0};
        p.steps = npuc_npu_stream_steps(schedule, stream);
        NPUC_TRY(npuc_npu_list_table_loads(schedule, p.steps, &loads, err));
        p.tables = loads.count == 0 ? (queue){0} : (queue){loads.items, loads.items + loads.count};
        p.kernel_start = p.dma_end = p.kernel_end;
        for (p.step = p.steps.first; p.step < p.steps.end; p.step++) {
            run_step(&p);
            if (p.step % STEPS_BETWEEN_SWEEPS == 0)
                npuc_npu_gaps_advance(&p.gaps, p.step);
        }
    }
    return p.out_of_memory ? npuc_out_of_memory(err) : NPUC_OK;
}
