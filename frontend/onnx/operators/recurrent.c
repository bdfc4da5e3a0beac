/* RNN, GRU and LSTM with their default activations, unrolled over the static length of the sequence. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "frontend/onnx/operators/families.h"

enum {
    MAX_STEPS = 2048 /* Each step takes about 25 nodes. */
};

enum {
    X,
    W,
    R,
    B,
    SEQUENCE_LENS,
    INITIAL_H,
    INITIAL_C,
    P
};

/* One direction. Matrices have a row for each sample, and their columns hold the gates one after another. */
typedef struct cell {
    npuc_builder *builder;
    int64_t size; /* of the hidden state */
    float clip;
    bool linear_before_reset;
    npuc_node *weights, *bias; /* those that apply to the hidden state; the bias may be NULL */
    npuc_node *peepholes;      /* may be NULL */
    npuc_node *hidden, *memory;
} cell;

static npuc_node *add(const cell *unit, npuc_node *a, npuc_node *b)
{
    return npuc_build_binary(unit->builder, NPUC_BINARY_ADD, a, b);
}

static npuc_node *multiply(const cell *unit, npuc_node *a, npuc_node *b)
{
    return npuc_build_binary(unit->builder, NPUC_BINARY_MUL, a, b);
}

static npuc_node *gates_of(const cell *unit, npuc_node *x, int axis, int first, int count)
{
    return npuc_compose_slice(unit->builder, x, axis, first * unit->size, count * unit->size);
}

static npuc_node *activate(const cell *unit, npuc_unary function, npuc_node *x)
{
    if (isfinite(unit->clip))
        x = npuc_build_unary(unit->builder, NPUC_UNARY_CLAMP, x, -unit->clip, unit->clip);
    return npuc_compose_function(unit->builder, function, x);
}

static npuc_node *project(npuc_builder *builder, npuc_node *x, npuc_node *weights, npuc_node *bias)
{
    return npuc_compose(builder, NPUC_OP_MATMUL, &(npuc_attrs){.transpose_b = true},
                        (npuc_node *[]){x, weights, bias}, bias != NULL ? 3 : 2);
}

static npuc_node *lstm_gate(const cell *unit, npuc_node *sums, int index)
{
    npuc_node *sum = gates_of(unit, sums, 1, index, 1);
    if (unit->peepholes != NULL)
        sum = add(unit, sum, multiply(unit, unit->memory, gates_of(unit, unit->peepholes, 0, index, 1)));
    return activate(unit, NPUC_UNARY_SIGMOID, sum);
}

/* The gates are input, output, forget and cell. */
static void step_lstm(cell *unit, npuc_node *from_input, npuc_node *from_hidden)
{
    npuc_node *sums = add(unit, from_input, from_hidden);
    npuc_node *kept = multiply(unit, lstm_gate(unit, sums, 2), unit->memory);
    npuc_node *candidate = activate(unit, NPUC_UNARY_TANH, gates_of(unit, sums, 1, 3, 1));
    unit->memory = add(unit, kept, multiply(unit, lstm_gate(unit, sums, 0), candidate));
    npuc_node *squashed = npuc_compose_function(unit->builder, NPUC_UNARY_TANH, unit->memory);
    unit->hidden = multiply(unit, lstm_gate(unit, sums, 1), squashed);
}

/* The gates are update, reset and hidden. */
static void step_gru(cell *unit, npuc_node *from_input, npuc_node *from_hidden)
{
    npuc_node *gates = gates_of(unit, from_input, 1, 0, 2);
    gates = activate(unit, NPUC_UNARY_SIGMOID, add(unit, gates, gates_of(unit, from_hidden, 1, 0, 2)));
    npuc_node *update = gates_of(unit, gates, 1, 0, 1), *reset = gates_of(unit, gates, 1, 1, 1), *past;
    if (unit->linear_before_reset) {
        past = multiply(unit, reset, gates_of(unit, from_hidden, 1, 2, 1));
    } else {
        npuc_node *weights = gates_of(unit, unit->weights, 0, 2, 1),
                  *bias = gates_of(unit, unit->bias, 0, 2, 1);
        past = project(unit->builder, multiply(unit, reset, unit->hidden), weights, bias);
    }
    npuc_node *candidate =
        activate(unit, NPUC_UNARY_TANH, add(unit, gates_of(unit, from_input, 1, 2, 1), past));
    npuc_node *change = npuc_build_binary(unit->builder, NPUC_BINARY_SUB, unit->hidden, candidate);
    unit->hidden = add(unit, candidate, multiply(unit, update, change));
}

static void step(cell *unit, int kind, npuc_node *from_input)
{
    npuc_node *from_hidden = project(unit->builder, unit->hidden, unit->weights, unit->bias);
    if (kind == NPUC_ONNX_LSTM)
        step_lstm(unit, from_input, from_hidden);
    else if (kind == NPUC_ONNX_GRU)
        step_gru(unit, from_input, from_hidden);
    else
        unit->hidden = activate(unit, NPUC_UNARY_TANH, add(unit, from_input, from_hidden));
}

/* x[index] */
static npuc_node *entry(npuc_builder *builder, npuc_node *x, int64_t index)
{
    if (x == NULL)
        return NULL;
    return npuc_compose_reshape(builder, npuc_compose_slice(builder, x, 0, index, 1),
                                npuc_shape_without(&x->type, 1));
}

/* Joins the parts along a new axis. */
static npuc_node *stack(npuc_builder *builder, npuc_node **parts, int64_t count, int axis)
{
    for (int64_t i = 0; i < count && parts[i] != NULL; i++) {
        npuc_ints shape = {parts[i]->type.rank + 1};
        for (int each = 0; each < shape.count; each++)
            shape.at[each] = each == axis ? 1 : parts[i]->type.dims[each - (each > axis)];
        parts[i] = npuc_compose_reshape(builder, parts[i], shape);
    }
    return count == 1
               ? parts[0]
               : npuc_compose(builder, NPUC_OP_CONCAT, &(npuc_attrs){.axis = axis}, parts, (size_t)count);
}

static cell make_cell(npuc_onnx_call *call, int direction)
{
    npuc_builder *builder = call->builder;
    const npuc_type *x = &call->inputs[X]->type;
    cell unit = {.builder = builder, .size = call->inputs[R]->type.dims[2]};
    unit.clip = npuc_onnx_float(call, "clip", INFINITY);
    unit.linear_before_reset = npuc_onnx_int(call, "linear_before_reset", 0) != 0;
    unit.weights = entry(builder, call->inputs[R], direction);
    unit.bias = gates_of(&unit, entry(builder, call->inputs[B], direction), 0, call->variant, call->variant);
    unit.peepholes = entry(builder, call->inputs[P], direction);
    npuc_node *zeros = npuc_compose_broadcast(builder, npuc_build_scalar(builder, x->dtype, 2, 0),
                                              (npuc_ints){2, {x->dims[1], unit.size}});
    unit.hidden =
        call->inputs[INITIAL_H] != NULL ? entry(builder, call->inputs[INITIAL_H], direction) : zeros;
    unit.memory =
        call->inputs[INITIAL_C] != NULL ? entry(builder, call->inputs[INITIAL_C], direction) : zeros;
    return unit;
}

/* Returns the hidden state of every step, and leaves the last state in the cell. */
static npuc_node *run(npuc_onnx_call *call, cell *unit, int direction, bool backwards)
{
    npuc_builder *builder = call->builder;
    int64_t steps = call->inputs[X]->type.dims[0];
    npuc_node *bias = gates_of(unit, entry(builder, call->inputs[B], direction), 0, 0, call->variant);
    npuc_node *from_inputs =
        project(builder, call->inputs[X], entry(builder, call->inputs[W], direction), bias);
    npuc_node **states = npuc_builder_alloc(builder, (size_t)steps, sizeof(npuc_node *));
    if (states == NULL)
        return NULL;
    for (int64_t i = 0; i < steps; i++) {
        int64_t time = backwards ? steps - 1 - i : i;
        step(unit, call->variant, entry(builder, from_inputs, time));
        states[time] = unit->hidden;
    }
    return stack(builder, states, steps, 0);
}

static void require_shape(npuc_onnx_call *call, size_t index, const char *name, npuc_type wanted)
{
    const npuc_node *input = call->inputs[index];
    wanted.dtype = call->inputs[X]->type.dtype;
    if (input != NULL && !npuc_type_equal(&input->type, &wanted))
        npuc_onnx_invalid(call, "input '%s' is %s; expected %s", name, npuc_type_format(&input->type).text,
                          npuc_type_format(&wanted).text);
}

static void check_shapes(npuc_onnx_call *call, int directions)
{
    const npuc_type *x = &call->inputs[X]->type, *r = &call->inputs[R]->type;
    int64_t size = r->rank == 3 ? r->dims[2] : 0, columns = call->variant * size;
    require_shape(call, R, "R", (npuc_type){.rank = 3, .dims = {directions, columns, size}});
    require_shape(call, W, "W", (npuc_type){.rank = 3, .dims = {directions, columns, x->dims[2]}});
    require_shape(call, B, "B", (npuc_type){.rank = 2, .dims = {directions, 2 * columns}});
    require_shape(call, INITIAL_H, "initial_h",
                  (npuc_type){.rank = 3, .dims = {directions, x->dims[1], size}});
    require_shape(call, INITIAL_C, "initial_c",
                  (npuc_type){.rank = 3, .dims = {directions, x->dims[1], size}});
    require_shape(call, P, "P", (npuc_type){.rank = 2, .dims = {directions, 3 * size}});
}

static void check_support(npuc_onnx_call *call)
{
    int64_t steps = call->inputs[X]->type.dims[0];
    if (steps < 1 || steps > MAX_STEPS)
        npuc_onnx_unsupported(call, "a sequence of %" PRId64 " steps is not supported; expected 1 to %d",
                              steps, MAX_STEPS);
    if (npuc_onnx_int(call, "input_forget", 0) != 0)
        npuc_onnx_unsupported(call, "attribute 'input_forget' is not supported");
    npuc_onnx_list lengths = npuc_onnx_long_list(call, "sequence_lens", call->inputs[SEQUENCE_LENS]);
    for (size_t i = 0; i < lengths.count; i++)
        if (lengths.at[i] != steps)
            npuc_onnx_unsupported(call, "sequences of differing lengths are not supported");

    /* The defaults, for each direction: Tanh; Sigmoid, Tanh; or Sigmoid, Tanh, Tanh. */
    size_t period = call->variant == NPUC_ONNX_RNN ? 1 : (size_t)call->variant - 1;
    const Onnx__AttributeProto *names = npuc_onnx_attribute(call, "activations", NPUC_ONNX_KIND(STRINGS));
    for (size_t i = 0; names != NULL && i < names->n_strings; i++) {
        const char *usual = period > 1 && i % period == 0 ? "Sigmoid" : "Tanh";
        if (names->strings[i].len != strlen(usual) ||
            memcmp(names->strings[i].data, usual, strlen(usual)) != 0)
            npuc_onnx_unsupported(call, "other activations than the default ones are not supported");
    }
}

/* With layout 1 the batch comes first in every input and output. */
static npuc_node *swap_first_axes(npuc_onnx_call *call, npuc_node *x)
{
    if (x == NULL || x->type.rank != 3 || npuc_onnx_int(call, "layout", 0) == 0)
        return x;
    return npuc_build_transpose(call->builder, x, &(npuc_ints){3, {1, 0, 2}});
}

npuc_node *npuc_onnx_recurrent(npuc_onnx_call *call)
{
    static const char *const names[] = {"forward", "reverse", "bidirectional", NULL};
    npuc_builder *builder = call->builder;
    int choice = npuc_onnx_choice(call, "direction", names), directions = choice == 2 ? 2 : 1;
    call->inputs[X] = swap_first_axes(call, call->inputs[X]);
    call->inputs[INITIAL_H] = swap_first_axes(call, call->inputs[INITIAL_H]);
    call->inputs[INITIAL_C] = swap_first_axes(call, call->inputs[INITIAL_C]);
    if (call->inputs[X] == NULL || call->inputs[X]->type.rank != 3)
        return npuc_onnx_invalid(call, "input 'X' must have 3 dimensions");
    check_shapes(call, directions);
    check_support(call);
    if (!npuc_onnx_ok(call))
        return NULL;

    npuc_node *sequences[2], *hidden[2], *memory[2];
    for (int i = 0; i < directions; i++) {
        cell unit = make_cell(call, i);
        sequences[i] = run(call, &unit, i, choice == 1 || i == 1);
        hidden[i] = unit.hidden;
        memory[i] = unit.memory;
    }
    npuc_onnx_set_output(call, 1, swap_first_axes(call, stack(builder, hidden, directions, 0)));
    npuc_onnx_set_output(call, 2, swap_first_axes(call, stack(builder, memory, directions, 0)));
    npuc_node *result = stack(builder, sequences, directions, 1);
    if (npuc_onnx_int(call, "layout", 0) != 0)
        result = npuc_build_transpose(builder, result, &(npuc_ints){4, {2, 0, 1, 3}});
    return result;
}
