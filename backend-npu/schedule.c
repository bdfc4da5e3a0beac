/* The layer-by-layer schedule. A layer with weights is cut into slices of its output channels, and the
 * weights of each slice move to SRAM while the slice before it runs. So at most two buffers are in use at a
 * time. */
#include "backend-npu/schedule.h"

#include "backend-npu/lower/lowering.h"
#include "backend-npu/simplify.h"
#include "backend-npu/tuning.h"

enum {
    PREFETCH_STEPS = 3 /* A buffer may fill this many steps early, if none of those needs a buffer. */
};

typedef struct scheduler {
    npuc_arena *arena;
    npuc_storage *storage;
    npuc_npu_schedule *schedule;
    npuc_npu_tuner tuner;
    npuc_npu_constants constants;
    npuc_npu_weight_encoder encoder;
    npuc_slot *fast_buffers[2];
    size_t buffer_count;
    const npuc_node *failed;
} scheduler;

static npuc_status lower_subgraph(scheduler *s, const npuc_target *target, const npuc_subgraph *subgraph,
                                  npuc_npu_program *out_program, npuc_error *err)
{
    npuc_npu_lowering lowering = {.arena = s->arena, .target_name = target->name, .target = target};
    for (size_t i = 0; i < subgraph->nodes.count; i++) {
        if (npuc_npu_lower(&lowering, subgraph->nodes.items[i]))
            continue;
        if (lowering.out_of_memory)
            return npuc_out_of_memory(err);
        s->failed = subgraph->nodes.items[i];
        return npuc_fail(err, NPUC_UNSUPPORTED, "%s", lowering.verdict.message);
    }
    *out_program = lowering.program;
    return NPUC_OK;
}

/* The first step before which the buffer of step `index` may start to fill. */
static size_t earliest_fetch(const npuc_npu_schedule *schedule, size_t index)
{
    size_t first = index;
    while (first > 0 && index - first < PREFETCH_STEPS && schedule->steps.items[first - 1].buffer == NULL)
        first--;
    return first;
}

/* For how long a transfer for the next step could run beside earlier steps without slowing them. */
static int64_t idle_cycles(const scheduler *s)
{
    const npuc_npu_schedule *schedule = s->schedule;
    const npuc_ethos_timing *timing = s->tuner.timing;
    size_t first = earliest_fetch(schedule, schedule->steps.count);
    int64_t cycles = 0;
    for (size_t i = first > 0 ? first - 1 : 0; i < schedule->steps.count; i++) {
        npuc_ethos_kernel kernel = npuc_npu_step_kernel(schedule, &schedule->steps.items[i]);
        npuc_ethos_cost cost = npuc_ethos_kernel_cost(schedule->config, timing, &kernel);
        cycles += cost.cycles - cost.port_cycles[timing->region_port[NPUC_NPU_CONSTANT_REGION]];
    }
    return cycles;
}

/* In the arena each buffer is a slot of its own, which takes room only while it is needed. Fast memory holds
 * nothing else, so two slots take turns there, and no gap in the memory plan can push them over the budget.
 */
static npuc_slot *take_buffer(scheduler *s, uint64_t size_bytes)
{
    if (s->tuner.buffer_memory == NPUC_MEMORY_ARENA)
        return npuc_storage_add(s->storage, NPUC_MEMORY_ARENA, size_bytes);
    npuc_slot **buffer = &s->fast_buffers[s->buffer_count++ % NPUC_COUNT(s->fast_buffers)];
    if (*buffer == NULL)
        *buffer = npuc_storage_add(s->storage, NPUC_MEMORY_FAST, size_bytes);
    else if ((*buffer)->size_bytes < size_bytes)
        (*buffer)->size_bytes = size_bytes;
    return *buffer;
}

static npuc_status store_weights(scheduler *s, bool buffered, npuc_npu_step *step, npuc_error *err)
{
    NPUC_TRY(npuc_npu_weights_encode(&s->encoder, s->schedule->config, &step->operation, &step->blocking,
                                     &s->constants, &step->weights, err));
    /* Weights that compress far worse than was expected are read where they lie after all. */
    if (!buffered || step->weights.all.size > s->tuner.buffer_bytes)
        return NPUC_OK;
    step->buffer = take_buffer(s, step->weights.all.size);
    return step->buffer == NULL ? npuc_out_of_memory(err) : NPUC_OK;
}

/* Adds the output channels from `first` on, of operations that share their weights. */
static npuc_status add_slice(scheduler *s, const npuc_npu_operation *operations, size_t count,
                             const npuc_npu_tuning *tuning, int64_t first, npuc_error *err)
{
    npuc_npu_step step = {0};
    for (size_t i = 0; i < count; i++) {
        step.operation = npuc_npu_slice(&operations[i], first, tuning->slice_depth);
        if (tuning->block_depth == 0 ||
            !npuc_npu_blocking_choose(s->schedule->config, &operations[i], tuning->block_depth,
                                      tuning->weight_cost, &step.blocking))
            return npuc_fail(err, NPUC_UNSUPPORTED, "no block of it fits the NPU's buffers");
        if (i == 0 && step.operation.filter != NULL)
            NPUC_TRY(store_weights(s, tuning->buffered, &step, err));
        const npuc_npu_table *table = &step.operation.table;
        if (table->data != NULL)
            NPUC_TRY(npuc_npu_constants_add(&s->constants, table->data, table->size_bytes, &step.table_offset,
                                            err));
        npuc_npu_step *added = NPUC_PUSH(s->arena, &s->schedule->steps);
        if (added == NULL)
            return npuc_out_of_memory(err);
        *added = step;
    }
    return NPUC_OK;
}

/* The images of a batch, or the pieces of one image. */
static bool share_weights(const npuc_npu_operation *a, const npuc_npu_operation *b)
{
    return a->filter != NULL && a->filter == b->filter && a->first_output == b->first_output;
}

static npuc_status add_steps(scheduler *s, const npuc_npu_program *program, npuc_error *err)
{
    for (size_t i = 0, count; i < program->operations.count; i += count) {
        const npuc_npu_operation *operations = &program->operations.items[i];
        for (count = 1;
             i + count < program->operations.count && share_weights(operations, operations + count);)
            count++;
        npuc_npu_tuning tuning =
            npuc_npu_tune(&s->tuner, operations, count, operations->filter != NULL ? idle_cycles(s) : 0);
        for (int64_t first = 0; first < operations->ofm.depth; first += tuning.slice_depth) {
            npuc_status status = add_slice(s, operations, count, &tuning, first, err);
            if (status == NPUC_UNSUPPORTED)
                s->failed = operations->node;
            NPUC_TRY(status);
        }
    }
    return NPUC_OK;
}

static void plan_prefetches(npuc_npu_schedule *schedule)
{
    npuc_npu_step *steps = schedule->steps.items;
    for (size_t i = 0; i < schedule->steps.count; i++)
        if (steps[i].buffer != NULL && (i == 0 || steps[i].buffer != steps[i - 1].buffer))
            steps[earliest_fetch(schedule, i)].prefetch = &steps[i];
}

static void use_map(const scheduler *s, const npuc_npu_map *map)
{
    if (map->tensor != NULL && s->schedule->places[map->tensor->index].slot != NULL)
        npuc_storage_use(s->storage, s->schedule->places[map->tensor->index].slot);
}

/* A transfer runs beside the step before the one that it precedes, so its buffer is in use from that step on.
 */
static void mark_lifetimes(const scheduler *s)
{
    const npuc_npu_step *steps = s->schedule->steps.items;
    for (size_t i = 0; i < s->schedule->steps.count; i++) {
        use_map(s, &steps[i].operation.ifm);
        use_map(s, &steps[i].operation.ifm2);
        use_map(s, &steps[i].operation.ofm);
        if (steps[i].buffer != NULL)
            npuc_storage_use(s->storage, steps[i].buffer);
        for (size_t next = i; next <= i + 1 && next < s->schedule->steps.count; next++)
            if (steps[next].prefetch != NULL)
                npuc_storage_use(s->storage, steps[next].prefetch->buffer);
        npuc_storage_next_step(s->storage);
    }
}

static npuc_status build(scheduler *s, const npuc_target *target, const npuc_subgraph *subgraph,
                         npuc_error *err)
{
    npuc_npu_program program;
    NPUC_TRY(lower_subgraph(s, target, subgraph, &program, err));
    NPUC_TRY(npuc_npu_simplify(s->arena, s->storage, &program, err));
    NPUC_TRY(
        npuc_npu_place_tensors(s->arena, &program, s->storage, &s->constants, &s->schedule->places, err));
    NPUC_TRY(add_steps(s, &program, err));
    plan_prefetches(s->schedule);
    mark_lifetimes(s);
    return NPUC_OK;
}

npuc_status npuc_npu_schedule_subgraph(npuc_arena *arena, const npuc_target *target,
                                       const npuc_npu_options *options, const npuc_subgraph *subgraph,
                                       npuc_storage *storage, npuc_buffer *constants,
                                       npuc_npu_schedule **out_schedule, const npuc_node **out_failed,
                                       npuc_error *err)
{
    *out_failed = NULL;
    npuc_npu_schedule *schedule = NPUC_NEW(arena, npuc_npu_schedule, 1);
    if (schedule == NULL)
        return npuc_out_of_memory(err);
    schedule->config = target->npu;
    scheduler s = {
        .arena = arena,
        .storage = storage,
        .schedule = schedule,
        .tuner = {.schedule = schedule,
                  .timing = &target->timing,
                  .buffer_memory = target->arena_in_sram ? NPUC_MEMORY_ARENA : NPUC_MEMORY_FAST,
                  .buffer_bytes = (int64_t)(options->weight_buffer_bytes / 2)},
        .constants = {.arena = arena, .region = constants},
    };
    npuc_status status = build(&s, target, subgraph, err);
    npuc_npu_weight_encoder_release(&s.encoder);
    *out_failed = s.failed;
    if (status == NPUC_OK)
        *out_schedule = schedule;
    return status;
}
