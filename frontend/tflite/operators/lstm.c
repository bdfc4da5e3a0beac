/* UNIDIRECTIONAL_SEQUENCE_LSTM, unrolled over time.
 *
 * The integer form rounds where the interpreter's kernel does: each gate's two products and their sum are
 * int16, the gates themselves have 15 fraction bits, and the cell has its tensor's scale. */
#include <inttypes.h>
#include <math.h>

#include "frontend/tflite/operators/families.h"

/* The inputs. Each list of four is in the order of the gates; the peepholes have none for CELL_GATE. */
enum {
    INPUT_WEIGHTS = 1,
    RECURRENT_WEIGHTS = 5,
    PEEPHOLES = 9,
    BIASES = 12,
    PROJECTION = 16,
    PROJECTION_BIAS,
    OUTPUT_STATE,
    CELL_STATE,
    LAYER_NORMS
};

enum {
    INPUT_GATE,
    FORGET_GATE,
    CELL_GATE,
    OUTPUT_GATE,
    GATE_COUNT
};

/* The options. */
enum {
    ACTIVATION,
    CELL_CLIP,
    PROJECTION_CLIP,
    TIME_MAJOR,
    DIAGONAL = 5
};

enum {
    HIDDEN_INTERMEDIATE = 4,
    MAX_STEPS = 4096
};

/* The grids are all NULL in a float model. */
typedef struct lstm {
    npuc_tflite_call *call;
    npuc_builder *builder;
    const npuc_grid *sum_grid, *gate_grid, *cell_grid, *hidden_grid, *output_grid;
    npuc_node *output, *cell; /* of the step before, as real numbers */
} lstm;

static npuc_node *round_to(lstm *l, npuc_node *x, const npuc_grid *grid)
{
    return grid == NULL ? x
                        : npuc_build_dequantize(l->builder, npuc_build_quantize(l->builder, x, grid), grid);
}

static npuc_node *clip(lstm *l, npuc_node *x, size_t option)
{
    float limit = npuc_tflite_float(l->call, option);
    return limit > 0 ? npuc_build_unary(l->builder, NPUC_UNARY_CLAMP, x, -limit, limit) : x;
}

static npuc_node *combine(lstm *l, npuc_binary function, npuc_node *a, npuc_node *b, const npuc_grid *grid)
{
    return round_to(l, npuc_build_binary(l->builder, function, a, b), grid);
}

/* `bias` is 0 for none. */
static npuc_node *product(lstm *l, npuc_node *x, const npuc_grid *x_grid, size_t weights, size_t bias)
{
    npuc_tflite_call *call = l->call;
    npuc_node *inputs[] = {x, call->inputs[weights], NULL};
    if (bias != 0)
        inputs[2] = npuc_tflite_bias(call, call->operands[bias].stored, x_grid, call->operands[weights].grid);
    npuc_node *result = npuc_compose(l->builder, NPUC_OP_MATMUL, &(npuc_attrs){.transpose_b = true}, inputs,
                                     inputs[2] != NULL ? 3 : 2);
    if (result != NULL)
        call->work += (uint64_t)npuc_type_elements(&result->type) * (uint64_t)x->type.dims[1];
    return result;
}

/* `from_input` is this step's rows of the input's product. */
static npuc_node *gate(lstm *l, size_t which, npuc_node *from_input)
{
    npuc_node *recurrent =
        round_to(l, product(l, l->output, l->output_grid, RECURRENT_WEIGHTS + which, 0), l->sum_grid);
    npuc_node *sum = combine(l, NPUC_BINARY_ADD, from_input, recurrent, l->sum_grid);
    npuc_node *peephole =
        which == CELL_GATE ? NULL : l->call->inputs[PEEPHOLES + which - (which == OUTPUT_GATE)];
    if (peephole != NULL)
        sum = combine(l, NPUC_BINARY_ADD, sum, combine(l, NPUC_BINARY_MUL, l->cell, peephole, l->sum_grid),
                      l->sum_grid);
    sum = npuc_compose_function(l->builder, which == CELL_GATE ? NPUC_UNARY_TANH : NPUC_UNARY_SIGMOID, sum);
    return round_to(l, sum, l->gate_grid);
}

/* Without input weights, the input gate is coupled to the forget gate. */
static void step(lstm *l, npuc_node *const from_input[GATE_COUNT])
{
    npuc_node *forget = gate(l, FORGET_GATE, from_input[FORGET_GATE]);
    npuc_node *admit =
        l->call->inputs[INPUT_WEIGHTS] != NULL
            ? gate(l, INPUT_GATE, from_input[INPUT_GATE])
            : combine(l, NPUC_BINARY_SUB, npuc_compose_scalar(l->builder, forget, 1), forget, l->gate_grid);
    npuc_node *kept = combine(l, NPUC_BINARY_MUL, forget, l->cell, l->cell_grid);
    npuc_node *added =
        combine(l, NPUC_BINARY_MUL, admit, gate(l, CELL_GATE, from_input[CELL_GATE]), l->cell_grid);
    l->cell = round_to(l, clip(l, npuc_build_binary(l->builder, NPUC_BINARY_ADD, kept, added), CELL_CLIP),
                       l->cell_grid);

    npuc_node *squashed =
        round_to(l, npuc_compose_function(l->builder, NPUC_UNARY_TANH, l->cell), l->gate_grid);
    npuc_node *hidden = npuc_build_binary(l->builder, NPUC_BINARY_MUL,
                                          gate(l, OUTPUT_GATE, from_input[OUTPUT_GATE]), squashed);
    if (l->call->inputs[PROJECTION] != NULL) {
        hidden = product(l, round_to(l, hidden, l->hidden_grid), l->hidden_grid, PROJECTION, PROJECTION_BIAS);
        l->output = round_to(l, clip(l, hidden, PROJECTION_CLIP), l->output_grid);
    } else if (l->hidden_grid != NULL) {
        /* The hidden integers become the output as they are. */
        l->output = npuc_build_dequantize(l->builder, npuc_build_quantize(l->builder, hidden, l->hidden_grid),
                                          l->output_grid);
    } else {
        l->output = hidden;
    }
}

static void read_grids(lstm *l)
{
    npuc_tflite_call *call = l->call;
    npuc_flat_vector intermediates = npuc_flat_get_vector(call->table, TFLITE_OPERATOR_INTERMEDIATES, 4);
    npuc_tflite_tensor hidden;
    if (intermediates.count != HIDDEN_INTERMEDIATE + 1) {
        npuc_tflite_unsupported(call,
                                "has %zu intermediate tensors; only the integer form with 5 is supported",
                                intermediates.count);
        return;
    }
    int32_t index = npuc_flat_int_at(intermediates, HIDDEN_INTERMEDIATE);
    if (!npuc_builder_check(l->builder,
                            npuc_tflite_tensor_read(call->model, index, &hidden, l->builder->err)))
        return;
    hidden.type.dtype = call->operands[0].grid->dtype;
    l->hidden_grid = npuc_tflite_tensor_grid(l->builder, &hidden);
    l->cell_grid = call->operands[CELL_STATE].grid;
    l->output_grid = call->operands[OUTPUT_STATE].grid;
    l->sum_grid = npuc_grid_per_tensor(&l->builder->graph->arena, NPUC_I16, ldexpf(1, -12), 0);
    l->gate_grid = npuc_grid_per_tensor(&l->builder->graph->arena, NPUC_I16, ldexpf(1, -15), 0);
    if (l->sum_grid == NULL || l->gate_grid == NULL)
        npuc_builder_check(l->builder, npuc_out_of_memory(l->builder->err));
    if (l->hidden_grid == NULL || l->cell_grid == NULL || l->output_grid == NULL)
        npuc_tflite_invalid(call,
                            "the input is quantized, but a state or the hidden intermediate has no scale");
}

static bool check_form(npuc_tflite_call *call)
{
    for (size_t i = LAYER_NORMS; i < LAYER_NORMS + GATE_COUNT; i++)
        if (call->inputs[i] != NULL)
            npuc_tflite_unsupported(call, "layer normalization is not supported");
    if (npuc_tflite_byte(call, DIAGONAL) != 0)
        npuc_tflite_unsupported(call, "diagonal recurrent weights are not supported");
    if (call->operands[0].grid == NULL && npuc_tflite_byte(call, ACTIVATION) != TFLITE_ACTIVATION_TANH)
        npuc_tflite_unsupported(call, "only TANH is supported as the cell's activation");
    if (call->inputs[OUTPUT_STATE] == NULL || call->inputs[CELL_STATE] == NULL) {
        npuc_tflite_invalid(call, "a state tensor is missing");
        return false;
    }
    return npuc_tflite_require_rank(call, 0, 3, "input");
}

/* A state may be declared flat. */
static npuc_node *state_rows(lstm *l, size_t index, int64_t batch)
{
    npuc_node *state = l->call->inputs[index];
    return npuc_compose_reshape(l->builder, state,
                                (npuc_ints){2, {batch, npuc_type_elements(&state->type) / batch}});
}

npuc_node *npuc_tflite_sequence_lstm(npuc_tflite_call *call)
{
    if (!check_form(call))
        return NULL;
    lstm l = {call, call->builder};
    const int64_t *dims = call->inputs[0]->type.dims;
    int time = npuc_tflite_byte(call, TIME_MAJOR) != 0 ? 0 : 1;
    int64_t steps = dims[time], batch = dims[1 - time];
    if (steps < 1 || steps > MAX_STEPS || batch < 1)
        return npuc_tflite_unsupported(
            call, "has %" PRId64 " steps in a batch of %" PRId64 "; 1 to %d steps are supported", steps,
            batch, MAX_STEPS);
    if (call->operands[0].grid != NULL)
        read_grids(&l);
    l.output = state_rows(&l, OUTPUT_STATE, batch);
    l.cell = state_rows(&l, CELL_STATE, batch);

    /* The input's products do not depend on the state, so each gate's weights are read once for all steps. */
    npuc_node *rows =
        npuc_compose_reshape(l.builder, call->inputs[0], (npuc_ints){2, {dims[0] * dims[1], dims[2]}});
    npuc_node *products[GATE_COUNT] = {0};
    for (size_t g = call->inputs[INPUT_WEIGHTS] != NULL ? 0 : 1; g < GATE_COUNT; g++) {
        npuc_node *all = round_to(
            &l, product(&l, rows, call->operands[0].grid, INPUT_WEIGHTS + g, BIASES + g), l.sum_grid);
        if (all != NULL)
            products[g] =
                npuc_compose_reshape(l.builder, all, (npuc_ints){3, {dims[0], dims[1], all->type.dims[1]}});
    }
    npuc_node **outputs = npuc_builder_alloc(l.builder, (size_t)steps, sizeof(npuc_node *));
    for (int64_t t = 0; t < steps && outputs != NULL && npuc_tflite_ok(call); t++) {
        npuc_node *from_input[GATE_COUNT] = {0};
        for (size_t g = 0; g < GATE_COUNT; g++)
            if (products[g] != NULL)
                from_input[g] =
                    npuc_compose_reshape(l.builder, npuc_compose_slice(l.builder, products[g], time, t, 1),
                                         (npuc_ints){2, {batch, products[g]->type.dims[2]}});
        step(&l, from_input);
        npuc_ints shape = {3, {batch, batch, l.output != NULL ? l.output->type.dims[1] : 0}};
        shape.at[time] = 1;
        outputs[t] = npuc_compose_reshape(l.builder, l.output, shape);
    }
    if (!npuc_tflite_ok(call))
        return NULL;
    npuc_node *result =
        npuc_compose(l.builder, NPUC_OP_CONCAT, &(npuc_attrs){.axis = time}, outputs, (size_t)steps);
    return l.output_grid != NULL ? npuc_build_quantize(l.builder, result, l.output_grid) : result;
}
