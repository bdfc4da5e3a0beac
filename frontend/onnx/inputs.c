/* Settles the static type of each input, from the model's declaration and the caller's shapes. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "frontend/onnx/tensor.h"

typedef Onnx__TensorShapeProto__Dimension dimension;

typedef struct model_input {
    const char *name;
    npuc_dtype dtype;
    const Onnx__TensorShapeProto *declared; /* NULL if even the rank is unknown */
    const npuc_ints *given;                 /* NULL if the caller gave no shape */
} model_input;

typedef struct binder {
    npuc_onnx *model;
    NPUC_LIST(model_input) inputs;
    const npuc_log *log;
    npuc_error *err;
} binder;

static npuc_status declare_input(binder *bind, const Onnx__ValueInfoProto *info)
{
    if (info->type == NULL || info->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return npuc_fail(bind->err, NPUC_UNSUPPORTED,
                         "is not a tensor; sequences, maps and optional values are not supported");
    model_input *input = NPUC_PUSH(&bind->model->arena, &bind->inputs);
    if (input == NULL)
        return npuc_out_of_memory(bind->err);
    input->name = npuc_onnx_text(info->name);
    input->declared = info->type->tensor_type->shape;
    if (input->declared != NULL && input->declared->n_dim > NPUC_MAX_RANK)
        return npuc_fail(bind->err, NPUC_UNSUPPORTED,
                         "a shape of %zu dimensions is not supported; the limit is %d",
                         input->declared->n_dim, NPUC_MAX_RANK);
    return npuc_onnx_dtype(info->type->tensor_type->elem_type, &input->dtype, bind->err);
}

/* An input that has an initializer is a weight: before IR version 4, all of them had to be listed. */
static npuc_status declare_inputs(binder *bind)
{
    const Onnx__GraphProto *graph = bind->model->proto->graph;
    npuc_name_table weights = {0};
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!npuc_name_table_put(&bind->model->arena, &weights, npuc_onnx_text(graph->initializer[i]->name),
                                 graph->initializer[i]))
            return npuc_out_of_memory(bind->err);

    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = npuc_onnx_text(graph->input[i]->name);
        if (npuc_name_table_find(&weights, name) == NULL && declare_input(bind, graph->input[i]) != NPUC_OK)
            return npuc_error_prefix(bind->err, "input '%s'", name);
    }
    return NPUC_OK;
}

const char *npuc_onnx_initializer_name(const npuc_onnx *model, size_t index)
{
    const Onnx__GraphProto *graph = model->proto->graph;
    return index < graph->n_initializer ? npuc_onnx_text(graph->initializer[index]->name) : NULL;
}

bool npuc_onnx_has_initializer(const npuc_onnx *model, const char *name)
{
    const Onnx__GraphProto *graph = model->proto->graph;
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (strcmp(npuc_onnx_text(graph->initializer[i]->name), name) == 0)
            return true;
    return false;
}

static npuc_status hint_input_names(const binder *bind)
{
    npuc_buffer names = {0};
    for (size_t i = 0; i < bind->inputs.count; i++)
        npuc_buffer_printf(&names, "%s'%s'", i > 0 ? ", " : "", bind->inputs.items[i].name);
    npuc_status status =
        npuc_error_hint(bind->err, "write --shape NAME=1x3x224x224; the model's inputs are: %s",
                        bind->inputs.count > 0 ? npuc_buffer_text(&names) : "none");
    npuc_buffer_release(&names);
    return status;
}

/* NULL after a failure. */
static model_input *find_input(const binder *bind, const char *name)
{
    if (name == NULL) {
        if (bind->inputs.count == 1)
            return bind->inputs.items;
        npuc_error_set(bind->err, NPUC_BAD_ARGUMENT,
                       "--shape needs an input's name, because the model has %zu", bind->inputs.count);
        hint_input_names(bind);
        return NULL;
    }
    npuc_nearest nearest = {.word = name};
    for (size_t i = 0; i < bind->inputs.count; i++) {
        if (strcmp(bind->inputs.items[i].name, name) == 0)
            return &bind->inputs.items[i];
        npuc_nearest_offer(&nearest, bind->inputs.items[i].name);
    }
    npuc_error_set(bind->err, NPUC_BAD_ARGUMENT, "--shape names '%s', which is not an input of the model",
                   name);
    if (nearest.best != NULL)
        npuc_error_hint(bind->err, "did you mean '%s'?", nearest.best);
    else
        hint_input_names(bind);
    return NULL;
}

/* Some exporters write -1 for an unknown size. */
static bool is_fixed(const dimension *dim)
{
    return dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE && dim->dim_value >= 0;
}

/* NULL if the dimension has no name of its own. */
static const char *symbol_of(const dimension *dim)
{
    bool is_named = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
                    dim->dim_param[0] != '\0' && strcmp(dim->dim_param, "?") != 0;
    return is_named ? dim->dim_param : NULL;
}

/* Shows the --shape to give, with the sizes that the model leaves open as placeholders. */
static npuc_status hint_shape(const binder *bind, const model_input *input)
{
    npuc_buffer dims = {0};
    for (size_t i = 0; i < input->declared->n_dim; i++) {
        const dimension *dim = input->declared->dim[i];
        npuc_buffer_printf(&dims, "%s", i > 0 ? "x" : "");
        if (is_fixed(dim) || i == 0)
            npuc_buffer_printf(&dims, "%" PRId64, is_fixed(dim) ? dim->dim_value : 1);
        else
            npuc_buffer_printf(&dims, "<%.40s>", symbol_of(dim) != NULL ? symbol_of(dim) : "size");
    }
    npuc_status status =
        npuc_error_hint(bind->err, "give --shape %s=%s", input->name, npuc_buffer_text(&dims));
    npuc_buffer_release(&dims);
    return status;
}

static npuc_status give_shape(binder *bind, const npuc_input_shape *shape)
{
    model_input *input = find_input(bind, shape->name);
    if (input == NULL)
        return NPUC_BAD_ARGUMENT;
    if (input->given != NULL)
        return npuc_fail(bind->err, NPUC_BAD_ARGUMENT, "--shape is given twice for input '%s'", input->name);
    if (input->declared != NULL && input->declared->n_dim != (size_t)shape->dims.count) {
        npuc_error_set(bind->err, NPUC_BAD_ARGUMENT, "--shape gives input '%s' %d dimensions, but it has %zu",
                       input->name, shape->dims.count, input->declared->n_dim);
        return hint_shape(bind, input);
    }
    input->given = &shape->dims;
    return NPUC_OK;
}

/* The size that the caller's shapes give a named dimension, in any input; -1 if they give it none. */
static int64_t size_of_symbol(const binder *bind, const char *symbol)
{
    for (size_t i = 0; symbol != NULL && i < bind->inputs.count; i++) {
        const model_input *input = &bind->inputs.items[i];
        for (size_t axis = 0; input->given && input->declared && axis < input->declared->n_dim; axis++)
            if (strcmp(npuc_onnx_text(symbol_of(input->declared->dim[axis])), symbol) == 0)
                return input->given->at[axis];
    }
    return -1;
}

static npuc_status settle_shape(const binder *bind, const model_input *input, npuc_ints *out_dims)
{
    if (input->declared == NULL) {
        npuc_error_set(bind->err, NPUC_BAD_ARGUMENT,
                       "the model does not give its shape, which must be static");
        return npuc_error_hint(bind->err, "give --shape %s=<size>x<size>...", input->name);
    }
    out_dims->count = (int32_t)input->declared->n_dim;
    for (int axis = 0; axis < out_dims->count; axis++) {
        const dimension *dim = input->declared->dim[axis];
        out_dims->at[axis] = is_fixed(dim) ? dim->dim_value : size_of_symbol(bind, symbol_of(dim));
        if (out_dims->at[axis] < 0 && axis > 0) {
            npuc_error_set(bind->err, NPUC_BAD_ARGUMENT,
                           "dimension %d has no fixed size, and shapes must be static", axis);
            return hint_shape(bind, input);
        }
    }
    if (out_dims->count > 0 && out_dims->at[0] < 0) {
        out_dims->at[0] = 1;
        npuc_log_write(
            bind->log, NPUC_NOTE,
            "%s: the first dimension of input '%s' is symbolic; using 1 (--shape sets another size)",
            bind->model->path, input->name);
    }
    return NPUC_OK;
}

static npuc_status settle_type(const binder *bind, const model_input *input, npuc_type *out_type)
{
    npuc_ints dims = {0};
    if (input->given != NULL)
        dims = *input->given;
    else
        NPUC_TRY(settle_shape(bind, input, &dims));
    return npuc_onnx_make_type(input->dtype, dims.at, (size_t)dims.count, out_type, bind->err);
}

static npuc_status bind_all(binder *bind, const npuc_input_shape *shapes, size_t shape_count,
                            npuc_bound_inputs *bound)
{
    NPUC_TRY(declare_inputs(bind));
    for (size_t i = 0; i < shape_count; i++)
        NPUC_TRY(give_shape(bind, &shapes[i]));
    for (size_t i = 0; i < bind->inputs.count; i++) {
        npuc_bound_input *input = NPUC_PUSH(&bind->model->arena, bound);
        if (input == NULL)
            return npuc_out_of_memory(bind->err);
        input->name = bind->inputs.items[i].name;
        if (settle_type(bind, &bind->inputs.items[i], &input->type) != NPUC_OK)
            return npuc_error_prefix(bind->err, "input '%s'", input->name);
    }
    return NPUC_OK;
}

npuc_status npuc_onnx_bind_inputs(npuc_onnx *model, const npuc_input_shape *shapes, size_t shape_count,
                                  const npuc_log *log, npuc_bound_inputs *out_inputs, npuc_error *err)
{
    binder bind = {.model = model, .log = log, .err = err};
    npuc_bound_inputs bound = {0};
    if (bind_all(&bind, shapes, shape_count, &bound) != NPUC_OK)
        return npuc_error_prefix(err, "%s", model->path);
    *out_inputs = bound;
    return NPUC_OK;
}
