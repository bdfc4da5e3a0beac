/* Unrolls groups into steps, and notes the transfers that would bring their operands to SRAM. */
#include "backend-npu/schedule/costs.h"
#include "backend-npu/schedule/parts.h"
#include "backend-npu/schedule/schedule.h"
#include "base/checked.h"

typedef struct unrolling {
    npuc_npu_schedule *schedule;
    const npuc_npu_choice *choice;
    size_t first_stripes[NPUC_NPU_MAX_CASCADE]; /* the step with which each layer starts */
    uint32_t started;                           /* a bit for each layer */
    bool out_of_memory;
} unrolling;

static npuc_npu_transfer *want(unrolling *u, npuc_ethos_range source)
{
    npuc_npu_schedule *schedule = u->schedule;
    npuc_npu_transfer *transfer = NPUC_NEW(schedule->arena, npuc_npu_transfer, 1);
    npuc_npu_transfer **entry = transfer == NULL ? NULL : NPUC_PUSH(schedule->arena, &schedule->wanted);
    u->out_of_memory |= entry == NULL;
    if (entry == NULL)
        return NULL;
    *transfer =
        (npuc_npu_transfer){.dma = {source, {npuc_npu_sram_region(schedule->network), .size = source.size}},
                            .first_step = schedule->steps.count};
    return *entry = transfer;
}

static npuc_npu_transfer *want_input(unrolling *u, const npuc_npu_step *step)
{
    npuc_npu_operation stripe = *step->piece;
    npuc_npu_stripe(&stripe, step->first_row, step->rows);
    const npuc_npu_buffer *buffer = step->layer->accesses[NPUC_NPU_IFM].buffer;
    return want(u, npuc_npu_span_of(&u->schedule->homes[buffer->index], &stripe.ifm));
}

static void add_step(unrolling *u, const npuc_npu_step *step)
{
    npuc_npu_step *added = NPUC_PUSH(u->schedule->arena, &u->schedule->steps);
    u->out_of_memory |= added == NULL;
    if (added == NULL)
        return;
    *added = *step;
    if (step->weights != NULL)
        step->weights->last_step = u->schedule->steps.count - 1;
    if (step->input != NULL)
        step->input->last_step = u->schedule->steps.count - 1;
}

/* Each slice serves all pieces before the next is fetched. */
static void add_stripe(unrolling *u, int index, int64_t first_row, int64_t rows)
{
    int position = index - u->choice->group->first;
    npuc_npu_layer *layer = &u->schedule->network->layers.items[index];
    npuc_npu_step step = {layer, layer->pieces, first_row, rows};
    bool keeps = u->choice->keeps_weights >> position & 1,
         fetches = u->choice->fetches_weights >> position & 1;
    u->schedule->lacked_room |= layer->slices.count > 0 && !keeps && !fetches;
    bool is_first = !(u->started >> position & 1);
    u->started |= 1u << position;
    if (is_first)
        u->first_stripes[position] = u->schedule->steps.count;
    if (u->choice->stages_input >> position & 1)
        step.input = want_input(u, &step);
    for (; step.slice < (size_t)npuc_max(1, (int64_t)layer->slices.count) && !u->out_of_memory;
         step.slice++) {
        if (keeps && !is_first) {
            step.weights = u->schedule->steps.items[u->first_stripes[position] + step.slice].weights;
        } else if (keeps || fetches) {
            npuc_npu_span all = layer->slices.items[step.slice].all;
            step.weights = want(u, (npuc_ethos_range){NPUC_REGION_CONSTANTS, all.offset, all.size});
        }
        for (step.piece = layer->pieces; step.piece < layer->pieces + layer->piece_count; step.piece++) {
            step.rows = layer->piece_count > 1 ? step.piece->ofm.height : rows;
            add_step(u, &step);
        }
    }
}

/* How many rows there are from `row` of a map to the end of its ring, if it lies in one. */
static int64_t rows_before_wrap(const npuc_npu_schedule *schedule, const npuc_npu_access *access, int64_t row)
{
    const npuc_npu_home *home = access->buffer == NULL ? NULL : &schedule->homes[access->buffer->index];
    if (home == NULL || home->ring_rows == 0)
        return INT64_MAX;
    return home->ring_rows - npuc_npu_ring_row(home, access->first_row + row);
}

static void add_cascade(unrolling *u)
{
    const npuc_npu_group *group = u->choice->group;
    const npuc_npu_layer *layers = u->schedule->network->layers.items;
    int64_t made[NPUC_NPU_MAX_CASCADE] = {0}, first_round = 0, last_round = 0;
    for (int index = group->first; index < group->end; index++) {
        npuc_npu_pace pace = group->paces[group->end - 1 - index];
        first_round = npuc_min(first_round, -pace.lead / pace.rows);
        last_round = npuc_max(last_round, (layers[index].pieces->ofm.height - pace.lead) / pace.rows + 1);
    }
    for (int64_t round = first_round; round <= last_round; round++)
        for (int index = group->first; index < group->end; index++) {
            const npuc_npu_access *accesses = layers[index].accesses;
            npuc_npu_pace pace = group->paces[group->end - 1 - index];
            int64_t goal = npuc_min(pace.rows * round + pace.lead, layers[index].pieces->ofm.height);
            for (int64_t *row = &made[index - group->first], rows; *row < goal; *row += rows) {
                rows = npuc_min(goal - *row,
                                npuc_min(rows_before_wrap(u->schedule, &accesses[NPUC_NPU_OFM], *row),
                                         rows_before_wrap(u->schedule, &accesses[NPUC_NPU_IFM2], *row)));
                add_stripe(u, index, *row, rows);
            }
        }
}

static bool runs_upwards(const npuc_npu_schedule *schedule, const npuc_npu_overlap *overlap)
{
    if (overlap->input == NULL)
        return false;
    const npuc_npu_home *input = &schedule->homes[overlap->input->index],
                        *output = &schedule->homes[overlap->output->index];
    return input->region == output->region && input->offset < output->offset &&
           output->offset < input->offset + overlap->input->size_bytes;
}

static void add_stripes_upwards(unrolling *u)
{
    const npuc_npu_group *group = u->choice->group;
    int64_t height = u->schedule->network->layers.items[group->first].pieces->ofm.height,
            rows = group->paces->rows;
    for (int64_t row = (height - 1) / rows * rows; row >= 0; row -= rows)
        add_stripe(u, group->first, row, npuc_min(rows, height - row));
}

npuc_status npuc_npu_list_steps(npuc_npu_schedule *schedule, npuc_error *err)
{
    const npuc_npu_layer *layers = schedule->network->layers.items;
    schedule->layer_steps = NPUC_NEW(schedule->arena, npuc_npu_step_range, schedule->network->layers.count);
    unrolling u = {schedule, .out_of_memory = schedule->layer_steps == NULL};
    for (size_t i = 0; i < schedule->grouping.count && !u.out_of_memory; i++) {
        u.choice = &schedule->grouping.items[i];
        const npuc_npu_group *group = u.choice->group;
        size_t first = schedule->steps.count;
        u.started = 0;
        if (runs_upwards(schedule, &group->overlap))
            add_stripes_upwards(&u);
        else if (group->paces != NULL)
            add_cascade(&u);
        else if (layers[group->first].piece_count > 0)
            add_stripe(&u, group->first, 0, layers[group->first].pieces->ofm.height);
        for (int index = group->first; index < group->end; index++)
            schedule->layer_steps[index] = (npuc_npu_step_range){first, schedule->steps.count};
    }
    return u.out_of_memory ? npuc_out_of_memory(err) : NPUC_OK;
}

npuc_npu_step_range npuc_npu_stream_steps(const npuc_npu_schedule *schedule, size_t stream)
{
    npuc_npu_extent layers = schedule->network->streams.items[stream];
    return (npuc_npu_step_range){schedule->layer_steps[layers.first].first,
                                 schedule->layer_steps[layers.end].first};
}

unsigned npuc_npu_slow_operands(const npuc_npu_schedule *schedule, const npuc_npu_step *step)
{
    unsigned slow = 0;
    for (npuc_npu_role role = 0; role < NPUC_NPU_ROLE_COUNT && !schedule->network->target->arena_in_sram;
         role++) {
        const npuc_npu_buffer *buffer = step->layer->accesses[role].buffer;
        slow |= (unsigned)(buffer != NULL && schedule->homes[buffer->index].region == NPUC_REGION_ARENA)
                << role;
    }
    if (step->input != NULL && step->input->is_issued)
        slow &= ~NPUC_NPU_SLOW_IFM;
    if (step->layer->slices.count > 0 && (step->weights == NULL || !step->weights->is_issued))
        slow |= NPUC_NPU_SLOW_WEIGHTS;
    return slow;
}
