/* RNN, GRU and LSTM, unrolled over the static length of the sequence. */
#include <inttypes.h>
#include <math.h>

#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/quantization.h"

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
    P,
    W_SCALE, /* of DynamicQuantizeLSTM; each is followed by its zero point */
    R_SCALE = W_SCALE + 2
};

/* One direction. Matrices have a row for each sample, and their columns hold the gates one after another. */
typedef struct cell {
    npuc_onnx_call *call;
    npuc_builder *builder;
    int direction;
    int64_t size; /* of the hidden state */
    float clip;
    bool linear_before_reset, couples_input_and_forget;
    npuc_onnx_activation
        activations[3];        /* of the gates, the candidate and the result; an RNN has the first */
    npuc_node *weights, *bias; /* those that apply to the hidden state; the bias may be NULL */
    npuc_node *peepholes;      /* may be NULL */
    npuc_node *hidden, *memory;
} cell;

static npuc_node *gates_of(const cell *unit, npuc_node *x, int axis, int first, int count)
{
    return npuc_compose_slice(unit->builder, x, axis, first * unit->size, count * unit->size);
}

/* x[index] */
static npuc_node *entry(npuc_builder *builder, npuc_node *x, int64_t index)
{
    return x != NULL ? reshape(builder, slice(builder, x, 0, index, 1), npuc_shape_without(&x->type, 1))
                     : NULL;
}

static npuc_node *activate(const cell *unit, int which, npuc_node *x)
{
    if (isfinite(unit->clip))
        x = npuc_build_unary(unit->builder, NPUC_UNARY_CLAMP, x, -unit->clip, unit->clip);
    return npuc_onnx_activate(unit->builder, &unit->activations[which], x);
}

/* Quantized weights, whose scale is the input `scale`, come transposed, and x is quantized to match them. */
static npuc_node *project(const cell *unit, npuc_node *x, npuc_node *weights, npuc_node *bias, size_t scale)
{
    npuc_onnx_call *call = unit->call;
    if (call->inputs[scale] == NULL || x == NULL)
        return npuc_compose(unit->builder, NPUC_OP_MATMUL, &(npuc_attrs){.transpose_b = true},
                            (npuc_node *[]){x, weights, bias}, bias != NULL ? 3 : 2);
    npuc_quantization how = {entry(unit->builder, call->inputs[scale], unit->direction)};
    how.zero_point = entry(unit->builder, call->inputs[scale + 1], unit->direction);
    npuc_quantization fitted = npuc_onnx_fit_quantization(call, x);
    return npuc_onnx_integer_product(call, npuc_onnx_quantize(call, x, fitted, NPUC_U8), fitted, weights, how,
                                     bias);
}

static npuc_node *lstm_gate(const cell *unit, npuc_node *sums, int index)
{
    npuc_node *sum = gates_of(unit, sums, 1, index, 1);
    if (unit->peepholes != NULL)
        sum = add(unit->builder, sum,
                  multiply(unit->builder, unit->memory, gates_of(unit, unit->peepholes, 0, index, 1)));
    return activate(unit, 0, sum);
}

/* The gates are input, output, forget and cell. */
static void step_lstm(cell *unit, npuc_node *from_input, npuc_node *from_hidden)
{
    npuc_builder *b = unit->builder;
    npuc_node *sums = add(b, from_input, from_hidden), *input = lstm_gate(unit, sums, 0);
    npuc_node *forget = unit->couples_input_and_forget ? taken_from(b, input, 1) : lstm_gate(unit, sums, 2);
    npuc_node *kept = multiply(b, forget, unit->memory);
    unit->memory = add(b, kept, multiply(b, input, activate(unit, 1, gates_of(unit, sums, 1, 3, 1))));
    npuc_node *squashed = npuc_onnx_activate(b, &unit->activations[2], unit->memory);
    unit->hidden = multiply(b, lstm_gate(unit, sums, 1), squashed);
}

/* The gates are update, reset and hidden. */
static void step_gru(cell *unit, npuc_node *from_input, npuc_node *from_hidden)
{
    npuc_node *gates = gates_of(unit, from_input, 1, 0, 2);
    gates = activate(unit, 0, add(unit->builder, gates, gates_of(unit, from_hidden, 1, 0, 2)));
    npuc_node *update = gates_of(unit, gates, 1, 0, 1), *reset = gates_of(unit, gates, 1, 1, 1), *past;
    if (unit->linear_before_reset) {
        past = multiply(unit->builder, reset, gates_of(unit, from_hidden, 1, 2, 1));
    } else {
        npuc_node *weights = gates_of(unit, unit->weights, 0, 2, 1),
                  *bias = gates_of(unit, unit->bias, 0, 2, 1);
        past = project(unit, multiply(unit->builder, reset, unit->hidden), weights, bias, R_SCALE);
    }
    npuc_node *candidate = activate(unit, 1, add(unit->builder, gates_of(unit, from_input, 1, 2, 1), past));
    npuc_node *change = npuc_build_binary(unit->builder, NPUC_BINARY_SUB, unit->hidden, candidate);
    unit->hidden = add(unit->builder, candidate, multiply(unit->builder, update, change));
}

static void step(cell *unit, int kind, npuc_node *from_input)
{
    npuc_node *from_hidden = project(unit, unit->hidden, unit->weights, unit->bias, R_SCALE);
    if (kind == NPUC_ONNX_LSTM)
        step_lstm(unit, from_input, from_hidden);
    else if (kind == NPUC_ONNX_GRU)
        step_gru(unit, from_input, from_hidden);
    else
        unit->hidden = activate(unit, 0, add(unit->builder, from_input, from_hidden));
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

static int64_t hidden_size(const npuc_onnx_call *call)
{
    return dim(call->inputs[R], call->inputs[R_SCALE] != NULL ? 1 : 2);
}

/* The attribute lists those of each direction in turn, and each takes the next parameters if it has any. */
static void read_activations(npuc_onnx_call *call, cell *unit)
{
    size_t count = call->variant == NPUC_ONNX_RNN ? 1 : (size_t)call->variant - 1;
    for (size_t i = 0; i < count; i++)
        unit->activations[i].function = count > 1 && i == 0 ? NPUC_UNARY_SIGMOID : NPUC_UNARY_TANH;
    const Onnx__AttributeProto *names = npuc_onnx_attribute(call, "activations", NPUC_ONNX_KIND(STRINGS));
    npuc_onnx_reals alphas = npuc_onnx_real_list(call, "activation_alpha"),
                    betas = npuc_onnx_real_list(call, "activation_beta");
    for (size_t i = 0; names != NULL && i < names->n_strings && i < count * (size_t)(unit->direction + 1);
         i++)
        unit->activations[i % count] = npuc_onnx_find_activation(call, names->strings[i], &alphas, &betas);
}

static cell make_cell(npuc_onnx_call *call, int direction)
{
    npuc_builder *builder = call->builder;
    const npuc_type *x = &call->inputs[X]->type;
    cell unit = {call, builder, direction, hidden_size(call)};
    read_activations(call, &unit);
    unit.couples_input_and_forget = npuc_onnx_int(call, "input_forget", 0) != 0;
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

/* As a column; NULL if every sample is known to take all the steps. */
static npuc_node *read_lengths(npuc_onnx_call *call)
{
    npuc_node *lengths = npuc_compose_folded(call->builder, call->inputs[SEQUENCE_LENS]);
    bool all_full = lengths == NULL || npuc_node_is_constant(lengths);
    for (int64_t i = 0; all_full && i < elements(lengths); i++)
        all_full =
            npuc_element_real(lengths->data, lengths->type.dtype, i) == (double)dim(call->inputs[X], 0);
    return all_full ? NULL : npuc_compose_along(call->builder, lengths, 0, 2);
}

/* Returns the hidden state of every step, and leaves the last state in the cell. After the end of its
 * sequence a sample keeps its state and gives zeros. */
static npuc_node *run(npuc_onnx_call *call, cell *unit, bool backwards)
{
    npuc_builder *b = call->builder;
    int64_t steps = dim(call->inputs[X], 0);
    npuc_node *bias = gates_of(unit, entry(b, call->inputs[B], unit->direction), 0, 0, call->variant);
    npuc_node *from_inputs =
        project(unit, call->inputs[X], entry(b, call->inputs[W], unit->direction), bias, W_SCALE);
    npuc_node *lengths = read_lengths(call),
              **states = npuc_builder_alloc(b, (size_t)steps, sizeof(npuc_node *));
    if (states == NULL)
        return NULL;
    for (int64_t i = 0; i < steps; i++) {
        int64_t time = backwards ? steps - 1 - i : i;
        npuc_node *hidden = unit->hidden, *memory = unit->memory;
        step(unit, call->variant, entry(b, from_inputs, time));
        states[time] = unit->hidden;
        if (lengths == NULL)
            continue;
        npuc_node *goes_on = less(b, npuc_compose_scalar(b, lengths, (double)time), lengths);
        states[time] = or_else(b, goes_on, unit->hidden, 0);
        unit->hidden = npuc_compose_select(b, goes_on, unit->hidden, hidden);
        unit->memory = npuc_compose_select(b, goes_on, unit->memory, memory);
    }
    if (lengths != NULL) { /* In ONNX Runtime an empty sequence ends in zeros, whatever its first state. */
        npuc_node *has_steps = cast(b, lengths, NPUC_BOOL);
        unit->hidden = or_else(b, has_steps, unit->hidden, 0);
        unit->memory = or_else(b, has_steps, unit->memory, 0);
    }
    return stack(b, states, steps, 0);
}

static void check_shapes(npuc_onnx_call *call, int directions)
{
    npuc_node *const *in = call->inputs;
    int64_t size = hidden_size(call), columns = call->variant * size, steps = dim(in[X], 0),
            batch = dim(in[X], 1);
    bool is_quantized = in[R_SCALE] != NULL;
    npuc_onnx_require_shape(call, "R", in[R],
                            is_quantized ? INTS(directions, size, columns) : INTS(directions, columns, size));
    npuc_onnx_require_shape(call, "W", in[W],
                            is_quantized ? INTS(directions, dim(in[X], 2), columns)
                                         : INTS(directions, columns, dim(in[X], 2)));
    npuc_onnx_require_shape(call, "B", in[B], INTS(directions, 2 * columns));
    npuc_onnx_require_shape(call, "sequence_lens", in[SEQUENCE_LENS], INTS(batch));
    npuc_onnx_require_shape(call, "initial_h", in[INITIAL_H], INTS(directions, batch, size));
    npuc_onnx_require_shape(call, "initial_c", in[INITIAL_C], INTS(directions, batch, size));
    npuc_onnx_require_shape(call, "P", in[P], INTS(directions, 3 * size));
    if (steps < 1 || steps > MAX_STEPS)
        npuc_onnx_unsupported(call, "a sequence of %" PRId64 " steps is not supported; expected 1 to %d",
                              steps, MAX_STEPS);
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
    if (!npuc_onnx_ok(call))
        return NULL;

    npuc_node *sequences[2], *hidden[2], *memory[2];
    for (int i = 0; i < directions; i++) {
        cell unit = make_cell(call, i);
        sequences[i] = run(call, &unit, choice == 1 || i == 1);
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
