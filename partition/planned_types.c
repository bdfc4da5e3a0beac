/* The type that each operator would compute in on the device.
 *
 * In a QDQ model every operator is written in float32. One is quantized if its operands come from
 * DequantizeLinear and its result goes to QuantizeLinear, with at most data movement before it, and an
 * activation or a constant scale or shift after it. Every other float32 operator really is one. */
#include "partition/planned.h"

typedef enum stage {
    PLAIN,   /* its type is that of its tensors */
    ON_GRID, /* dequantized values, perhaps moved */
    RAW      /* computed from such values, and not yet quantized */
} stage;

typedef struct note {
    stage stage;
    npuc_dtype quantized; /* unless it is PLAIN */
    bool is_constant, is_read_as_float;
} note;

static bool only_moves(const npuc_source_node *op)
{
    return npuc_source_is(op, "Concat DepthToSpace Expand Flatten Gather MaxPool Reshape Slice SpaceToDepth "
                              "Split Squeeze Tile Transpose Unsqueeze");
}

static bool is_product(const npuc_source_node *op)
{
    return npuc_source_is(op, "Conv ConvTranspose Gemm MatMul");
}

static npuc_dtype device_integer(npuc_dtype dtype)
{
    return dtype >= NPUC_I4 && dtype <= NPUC_U16 ? (npuc_dtype_size(dtype) == 2 ? NPUC_I16 : NPUC_I8) : dtype;
}

static bool is_float(const npuc_source_tensor *tensor)
{
    return tensor->value != NULL && npuc_dtype_is_float(tensor->value->type.dtype);
}

static bool is_constant(const note *notes, const npuc_source_tensor *tensor)
{
    if (tensor->producer != NPUC_NO_SOURCE)
        return notes[tensor->producer].is_constant;
    return tensor->value == NULL || tensor->value->op != NPUC_OP_INPUT;
}

/* Counts the float operands by their stage. A plain constant is only a parameter, unless it is a weight. */
static void count_operands(const npuc_source_node *op, const note *notes, size_t counts[RAW + 1],
                           note *result)
{
    for (size_t i = 0; i < op->input_count; i++) {
        const npuc_source_tensor *tensor = &op->inputs[i];
        const note *from = tensor->producer == NPUC_NO_SOURCE ? &(note){PLAIN} : &notes[tensor->producer];
        if (!is_float(tensor) ||
            (from->stage == PLAIN && is_constant(notes, tensor) && !(is_product(op) && i < 2)))
            continue;
        counts[from->stage]++;
        if (from->stage != PLAIN && from->quantized == NPUC_I16)
            result->quantized = NPUC_I16;
    }
}

static note note_from_operands(const npuc_source_node *op, const note *notes)
{
    note result = {PLAIN, NPUC_I8};
    size_t varying = 0, counts[RAW + 1] = {0};
    for (size_t i = 0; i < op->input_count; i++)
        varying += !is_constant(notes, &op->inputs[i]);
    result.is_constant = varying == 0;
    if (npuc_source_is(op, "DequantizeLinear")) {
        result.stage = is_float(&op->inputs[0]) ? PLAIN : ON_GRID;
        result.quantized = device_integer(op->inputs[0].value->type.dtype);
        return result;
    }
    count_operands(op, notes, counts, &result);
    if (counts[PLAIN] > 0 || counts[ON_GRID] + counts[RAW] == 0 || npuc_source_is(op, "QuantizeLinear"))
        return result;
    if (counts[RAW] == 0)
        result.stage = only_moves(op) ? ON_GRID : RAW;
    else if (only_moves(op) || (varying == 1 && npuc_source_is(op, "Add Clip LeakyRelu Mul PRelu Relu")))
        result.stage = RAW;
    return result;
}

/* Readers come first. A result that is never quantized undoes the whole chain that leads to it, and floats
 * that are only moved on their way to a QuantizeLinear may as well be moved after it. */
static void settle_by_readers(const npuc_source_list *operators, note *notes)
{
    for (size_t index = operators->count; index-- > 0;) {
        const npuc_source_node *op = &operators->items[index];
        note *own = &notes[index];
        bool gives_floats = is_float(&op->outputs[0]);
        if (own->stage == RAW && own->is_read_as_float && gives_floats)
            own->stage = PLAIN;
        else if (own->stage == PLAIN && !own->is_read_as_float && gives_floats && only_moves(op))
            own->stage = ON_GRID;
        bool quantizes = npuc_source_is(op, "QuantizeLinear") && !gives_floats;
        if (quantizes)
            own->quantized = device_integer(op->outputs[0].value->type.dtype);
        for (size_t i = 0; i < op->input_count; i++) {
            note *from = op->inputs[i].producer == NPUC_NO_SOURCE ? NULL : &notes[op->inputs[i].producer];
            if (from != NULL && own->stage == PLAIN && !quantizes)
                from->is_read_as_float = true;
            else if (from != NULL && from->stage == PLAIN)
                from->quantized = own->quantized;
        }
    }
}

/* Beside floats, integers are indices. An operator on integers, such as QLinearConv, has float scales. */
static npuc_dtype plain_type(const npuc_source_node *op)
{
    const npuc_node *first = op->input_count > 0 ? op->inputs[0].value : NULL, *result = op->outputs[0].value;
    if (npuc_source_is(op, "Cast CastLike Where Concat") && is_float(&op->outputs[0]))
        return result->type.dtype;
    if (npuc_source_is(op, "Where Concat") || first == NULL)
        first = result;
    return first == NULL ? NPUC_F32 : device_integer(first->type.dtype);
}

bool npuc_planned_find_types(npuc_planned *planned)
{
    const npuc_source_list *operators = &planned->outline->source_nodes;
    note *notes = NPUC_NEW(&planned->outline->arena, note, operators->count);
    npuc_dtype *types = NPUC_NEW(&planned->outline->arena, npuc_dtype, operators->count);
    if (notes == NULL || types == NULL)
        return false;
    for (size_t i = 0; i < operators->count; i++)
        notes[i] = note_from_operands(&operators->items[i], notes);
    for (size_t i = 0; i < planned->output_operators.count; i++)
        notes[planned->output_operators.items[i]].is_read_as_float = true;
    settle_by_readers(operators, notes);
    for (size_t i = 0; i < operators->count; i++) {
        const npuc_source_node *op = &operators->items[i];
        if (npuc_source_is(op, "QuantizeLinear"))
            types[i] = device_integer(op->outputs[0].value->type.dtype);
        else
            types[i] = notes[i].stage == PLAIN ? plain_type(op) : notes[i].quantized;
    }
    planned->types = types;
    return true;
}
