#include "backend-cpu/wide/schedule.h"

#include <string.h>

#include "base/checked.h"

enum {
    RUN_COLUMNS = 1024, /* of an item, unless a reduction needs the whole line */
    MAX_SHORT_RUN = 8,
    FUNCTION_CYCLES = 24,
    DIVISION_CYCLES = 8
};

/* The part that each axis of the domain plays. */
typedef struct layout {
    unsigned lines, depths, columns;
    bool spreads_lanes;
} layout;

typedef struct scheduler {
    const npuc_expression *e;
    npuc_schedule *schedule;
    bool follows_product, may_keep, is_full;
    int32_t run_bytes, scalar_count;
    struct value_state {
        bool varies; /* along a run */
        bool is_kept, is_done;
        int32_t kept_at, scalar;
    } states[NPUC_FORMULA_MAX_VALUES];
} scheduler;

static bool moves_evenly(const npuc_expression *e, unsigned axes, bool are_neighbours)
{
    for (int i = 0; i < e->tensor_count; i++) {
        npuc_index_map map = npuc_index_map_make(&e->domain, e->tensors[i].at.strides, axes);
        if (!npuc_index_map_is_linear(&map) || (are_neighbours && map.count > 0 && map.terms[0].stride != 1))
            return false;
    }
    return true;
}

/* As many axes before `end` as every tensor can walk as one, but none before `first`. */
static unsigned choose_columns(const npuc_expression *e, int first, int end, bool are_neighbours)
{
    int begin = end;
    while (begin > first && moves_evenly(e, npuc_axes_between(begin - 1, end), are_neighbours))
        begin--;
    return npuc_axes_between(begin, end);
}

/* Reduced axes that are innermost lie along the lanes, unless they would leave most of them empty. Then each
 * lane takes a run of its own, as it does for any other reduction. */
static bool choose_layout(const npuc_expression *e, bool follows_product, layout *out)
{
    const npuc_type *domain = &e->domain;
    unsigned reduced = e->reduced_axes;
    int first = reduced == 0 ? 0 : __builtin_ctz(reduced), end = first;
    while (reduced >> end != 0)
        end++;
    int64_t least_columns = npuc_min(npuc_type_elements(domain), 2);
    if (follows_product) {
        *out = (layout){.columns = 1u << (domain->rank - 1)};
        least_columns = 1;
    } else if (reduced == 0 || npuc_type_product(domain, end, domain->rank) > 1) {
        *out = (layout){.depths = reduced, .columns = choose_columns(e, end, domain->rank, true)};
    } else if (npuc_axes_product(domain, reduced) <= MAX_SHORT_RUN &&
               npuc_type_product(domain, 0, first) >= NPUC_LANES) {
        *out =
            (layout){.depths = reduced, .columns = choose_columns(e, 0, first, false), .spreads_lanes = true};
        least_columns = NPUC_LANES;
    } else {
        *out = (layout){.columns = reduced};
    }
    out->lines = npuc_axes_between(0, domain->rank) & ~(out->columns | out->depths);
    return npuc_axes_product(domain, out->columns) >= least_columns &&
           moves_evenly(e, out->columns, !out->spreads_lanes) && moves_evenly(e, out->depths, false);
}

static npuc_formula_tensor describe_tensor(const npuc_type *domain, const layout *axes,
                                           const npuc_strided *at)
{
    npuc_index_map depths = npuc_index_map_make(domain, at->strides, axes->depths);
    return (npuc_formula_tensor){.dtype = at->type.dtype,
                                 .lines = npuc_index_map_make(domain, at->strides, axes->lines),
                                 .column_stride =
                                     npuc_index_map_make(domain, at->strides, axes->columns).terms[0].stride,
                                 .depth_stride = depths.terms[0].stride};
}

/* The arguments are the stored tensors, the constants, and the result. The constants start with the scalars.
 */
static bool describe_tensors(scheduler *s, const layout *axes)
{
    const npuc_expression *e = s->e;
    npuc_formula *formula = &s->schedule->params.formula;
    int32_t arg = s->follows_product ? NPUC_WIDE_WEIGHTS + 1 : 0;
    for (int i = 0; i < e->tensor_count; i++) {
        formula->tensors[i] = describe_tensor(&e->domain, axes, &e->tensors[i].at);
        formula->tensors[i].arg = e->tensors[i].reals == NULL ? arg++ : 0;
    }
    int64_t bytes = npuc_round_up(s->scalar_count * (int64_t)sizeof(float), NPUC_VECTOR_BYTES);
    for (int i = 0; i < e->tensor_count; i++) {
        if (e->tensors[i].reals == NULL)
            continue;
        formula->tensors[i].arg = arg;
        formula->tensors[i].offset_bytes = (int32_t)bytes;
        bytes += npuc_round_up((int64_t)npuc_type_bytes(&e->tensors[i].at.type), NPUC_VECTOR_BYTES);
    }
    npuc_strided result = npuc_strided_dense(e->root, &e->root->type);
    formula->constants_arg = arg;
    formula->result = describe_tensor(&e->domain, axes, &result);
    formula->result.arg = arg + 1;
    s->schedule->constant_bytes = (int32_t)bytes;
    return formula->result.arg < NPUC_KERNEL_MAX_ARGS && bytes <= INT32_MAX;
}

static void find_varying(scheduler *s)
{
    const npuc_formula_params *p = &s->schedule->params;
    for (int i = 0; i < s->e->value_count; i++) {
        const npuc_value *value = &s->e->values[i];
        const npuc_formula_tensor *tensor = &p->formula.tensors[value->tensor];
        bool varies =
            s->follows_product || (value->op == NPUC_FORMULA_LOAD &&
                                   (p->depths > 0 ? tensor->depth_stride : tensor->column_stride) != 0);
        for (int j = 0; j < value->operand_count && value->op != NPUC_FORMULA_GIVEN; j++)
            varies |= s->states[value->operands[j]].varies;
        s->states[i].varies = varies;
    }
}

static void add_step(scheduler *s, npuc_formula_step step)
{
    npuc_formula *formula = &s->schedule->params.formula;
    s->is_full |= formula->step_count == NPUC_FORMULA_MAX_STEPS;
    if (!s->is_full)
        formula->steps[formula->step_count++] = step;
    bool is_function = step.op >= NPUC_FORMULA_SQRT && step.op <= NPUC_FORMULA_ERF;
    s->schedule->vector_cycles += is_function                   ? FUNCTION_CYCLES
                                  : step.op == NPUC_FORMULA_DIV ? DIVISION_CYCLES
                                                                : 1;
}

/* A scalar is read where it is used, which leaves the registers to the vectors. */
static void read_if_scalar(scheduler *s, int index)
{
    if (s->e->values[index].op == NPUC_FORMULA_SCALAR)
        add_step(s, (npuc_formula_step){NPUC_FORMULA_SCALAR, index, s->states[index].scalar});
}

static bool is_at_hand(const scheduler *s, int index)
{
    const struct value_state *state = &s->states[index];
    npuc_formula_op op = s->e->values[index].op;
    return op == NPUC_FORMULA_GIVEN || op == NPUC_FORMULA_SCALAR ||
           (state->is_done && (!state->varies || (s->may_keep && op != NPUC_FORMULA_LOAD)));
}

static void provide_value(scheduler *s, int index)
{
    const npuc_value *value = &s->e->values[index];
    struct value_state *state = &s->states[index];
    if (is_at_hand(s, index)) {
        state->is_kept |= state->is_done && state->varies;
        if (state->is_kept)
            add_step(s, (npuc_formula_step){NPUC_FORMULA_FETCH, index, state->kept_at});
        return;
    }
    for (int i = 0; i < value->operand_count; i++)
        read_if_scalar(s, value->operands[i]);
    add_step(s, (npuc_formula_step){value->op, index,
                                    value->op == NPUC_FORMULA_LOAD ? value->tensor : value->operands[0],
                                    value->operands[1], value->operands[2]});
    state->is_done = true;
    if (state->is_kept) {
        state->kept_at = s->schedule->kept_bytes;
        s->schedule->kept_bytes += s->run_bytes;
        add_step(s, (npuc_formula_step){NPUC_FORMULA_KEEP, index, state->kept_at});
    }
}

static void add_pass(scheduler *s, npuc_formula_ending ending, int operand, int result)
{
    npuc_formula_params *p = &s->schedule->params;
    s->is_full |= p->pass_count == NPUC_FORMULA_MAX_PASSES;
    if (s->is_full)
        return;
    bool is_needed[NPUC_FORMULA_MAX_VALUES] = {0};
    is_needed[operand] = true;
    for (int i = operand; i >= 0; i--)
        for (int j = 0; is_needed[i] && !is_at_hand(s, i) && j < s->e->values[i].operand_count; j++)
            is_needed[s->e->values[i].operands[j]] = true;

    npuc_formula_pass *pass = &p->passes[p->pass_count++];
    *pass = (npuc_formula_pass){
        .first = p->formula.step_count, .ending = ending, .operand = operand, .result = result};
    read_if_scalar(s, operand);
    for (int varying = 0; varying <= 1; varying++) {
        pass->loop_first = p->formula.step_count;
        for (int i = 0; i <= operand; i++)
            if (is_needed[i] && s->states[i].varies == varying)
                provide_value(s, i);
    }
    pass->end = p->formula.step_count;
}

static void add_passes(scheduler *s)
{
    const npuc_expression *e = s->e;
    npuc_schedule *schedule = s->schedule;
    schedule->params.pass_count = schedule->params.formula.step_count = 0;
    schedule->kept_bytes = schedule->vector_cycles = 0;
    for (int i = 0; i < e->value_count; i++)
        s->states[i].is_done = false;
    for (int i = 0; i < e->value_count; i++)
        if (e->values[i].op == NPUC_FORMULA_GIVEN && e->values[i].operand_count > 0)
            add_pass(s, e->values[i].ending, e->values[i].operands[0], i);
    bool is_whole = npuc_type_same_shape(&e->root->type, &e->domain);
    add_pass(s, is_whole ? NPUC_ENDING_STORE : NPUC_ENDING_STORE_ONE, e->result, 0);
    schedule->params.formula.result_value = e->result;
}

bool npuc_schedule_make(const npuc_expression *e, bool follows_product, int32_t max_kept_bytes,
                        npuc_schedule *out_schedule)
{
    layout axes;
    if (e->is_refused || !choose_layout(e, follows_product, &axes))
        return false;
    *out_schedule = (npuc_schedule){.expression = e, .lines = npuc_axes_product(&e->domain, axes.lines)};
    npuc_formula_params *p = &out_schedule->params;
    p->spreads_lanes = axes.spreads_lanes;
    p->columns = (int32_t)npuc_axes_product(&e->domain, axes.columns);
    p->depths = axes.depths != 0 ? (int32_t)npuc_axes_product(&e->domain, axes.depths) : 0;
    p->run_columns = p->depths > 0          ? NPUC_LANES
                     : e->reduced_axes != 0 ? p->columns
                                            : (int32_t)npuc_min(p->columns, RUN_COLUMNS);

    int64_t run_vectors = npuc_max(p->depths, npuc_ceil_div(p->run_columns, NPUC_LANES));
    int64_t run_bytes = npuc_round_up(run_vectors, NPUC_FORMULA_MAX_SIDE_BY_SIDE) * NPUC_VECTOR_BYTES;
    scheduler s = {e, out_schedule, follows_product, run_bytes <= max_kept_bytes,
                   .run_bytes = (int32_t)run_bytes};
    for (int i = 0; i < e->value_count; i++)
        s.states[i].scalar = e->values[i].op == NPUC_FORMULA_SCALAR ? s.scalar_count++ : 0;
    if (!describe_tensors(&s, &axes))
        return false;
    find_varying(&s);
    add_passes(&s); /* This finds the values that are worth keeping, */
    add_passes(&s); /* and this keeps them. */
    return !s.is_full;
}

static npuc_status place_constants(npuc_cpu_lowering *lowering, const npuc_schedule *schedule,
                                   npuc_cpu_place *out_place)
{
    const npuc_expression *e = schedule->expression;
    void *bytes;
    NPUC_TRY(npuc_cpu_reserve_constant(lowering, (size_t)schedule->constant_bytes, out_place, &bytes));
    float *scalars = bytes;
    for (int i = 0; i < e->value_count; i++)
        if (e->values[i].op == NPUC_FORMULA_SCALAR)
            *scalars++ = e->values[i].scalar;
    for (int i = 0; i < e->tensor_count; i++)
        if (e->tensors[i].reals != NULL)
            memcpy((uint8_t *)bytes + schedule->params.formula.tensors[i].offset_bytes, e->tensors[i].reals,
                   npuc_type_bytes(&e->tensors[i].at.type));
    return NPUC_OK;
}

npuc_status npuc_schedule_emit(npuc_cpu_lowering *lowering, const npuc_schedule *schedule,
                               npuc_cpu_step *step)
{
    const npuc_expression *e = schedule->expression;
    const npuc_formula *formula = &schedule->params.formula;
    for (int i = 0; i < e->tensor_count; i++)
        if (e->tensors[i].reals == NULL)
            NPUC_TRY(npuc_strided_place(lowering, &e->tensors[i].at, &step->args[formula->tensors[i].arg]));
    NPUC_TRY(place_constants(lowering, schedule, &step->args[formula->constants_arg]));
    NPUC_TRY(npuc_cpu_place_value(lowering, e->root, &step->args[formula->result.arg]));
    step->node = step->node != NULL ? step->node : e->root;
    step->arg_count = (size_t)formula->result.arg + 1;
    int64_t vectors = schedule->lines * npuc_max(schedule->params.depths, 1) *
                      npuc_ceil_div(schedule->params.columns, NPUC_LANES);
    step->cost_cycles += (uint64_t)(vectors * (schedule->vector_cycles + 2));
    return npuc_cpu_emit(lowering, step);
}

npuc_status npuc_schedule_emit_alone(npuc_cpu_lowering *lowering, const npuc_schedule *schedule)
{
    const npuc_formula_params *p = &schedule->params;
    int64_t items = schedule->lines * npuc_ceil_div(p->columns, p->run_columns);
    npuc_cpu_step step = {.spec = {"formula", p, sizeof *p, (uint32_t)items, (uint32_t)schedule->kept_bytes}};
    return npuc_schedule_emit(lowering, schedule, &step);
}
