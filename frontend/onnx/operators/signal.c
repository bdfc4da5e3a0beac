/* Fourier transforms, as float64 products with a constant matrix, and the windows and filters that go with
 * them. Tables are made with npuc's own sine and logarithm, so that they do not depend on the host's libm. */
#include <inttypes.h>
#include <math.h>

#include "base/checked.h"
#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/families.h"
#include "ir/eval/kernels/real.h"

enum {
    MAX_TABLE_ENTRIES = 1 << 25 /* so that a few bytes of model cannot ask for all memory */
};

typedef struct transform {
    int64_t length;
    bool is_inverse, is_one_sided;
} transform;

/* cos(2 pi turns / length), and exactly 0 or 1 at the quarters. */
static double cosine_of_turns(int64_t turns, int64_t length)
{
    static const double at_quarters[] = {1, 0, -1, 0};
    turns %= length;
    return 4 * turns % length == 0 ? at_quarters[4 * turns / length]
                                   : npuc_real_cos(2 * M_PI * (double)turns / (double)length);
}

static double *allocate_table(npuc_onnx_call *call, int64_t rows, int64_t columns)
{
    if (rows > MAX_TABLE_ENTRIES / npuc_max(columns, 1))
        return npuc_onnx_unsupported(
            call, "it needs a table of %" PRId64 " by %" PRId64 "; at most %d entries are supported", rows,
            columns, MAX_TABLE_ENTRIES);
    return npuc_builder_alloc(call->builder, (size_t)(rows * columns), sizeof(double));
}

/* What part `from` (0 for real, 1 for imaginary) of sample n adds to part `to` of result k. */
static double coefficient(const transform *t, int64_t n, int64_t from, int64_t k, int64_t to)
{
    int64_t turns = n * k % t->length;
    double value = from == to ? cosine_of_turns(turns, t->length)
                              : cosine_of_turns(4 * turns + 3 * t->length, 4 * t->length);
    value = from != to && (to == 1) != t->is_inverse ? -value : value;
    /* Each frequency of a one-sided spectrum also stands for its mirror image, if it has one. */
    value *= t->is_inverse && t->is_one_sided && n > 0 && 2 * n != t->length ? 2 : 1;
    return t->is_inverse ? value / (double)t->length : value;
}

/* Transforms x[..., samples, 1 or 2] along the samples. Those beyond the length are dropped, and missing ones
 * are 0. */
static npuc_node *fourier(npuc_onnx_call *call, npuc_node *x, transform t)
{
    npuc_builder *b = call->builder;
    if (x == NULL)
        return NULL;
    int rank = x->type.rank;
    int64_t half = t.length / 2 + 1, parts = dim(x, -1);
    if (parts != 1 && parts != 2)
        return npuc_onnx_invalid(
            call, "the last axis has %" PRId64 " elements; expected 1, or 2 for complex numbers", parts);
    int64_t samples = npuc_min(dim(x, -2), t.is_inverse && t.is_one_sided ? half : t.length);
    npuc_ints shape = shape_of(x);
    shape.at[rank - 2] = t.is_one_sided && !t.is_inverse ? half : t.length;
    int64_t result_parts = shape.at[rank - 1] = t.is_one_sided && t.is_inverse ? 1 : 2;
    int64_t rows = samples * parts, columns = shape.at[rank - 2] * result_parts;
    double *table = allocate_table(call, rows, columns);
    for (int64_t i = 0; table != NULL && i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            table[i * columns + j] =
                coefficient(&t, i / parts, i % parts, j / result_parts, j % result_parts);
    npuc_node *lines =
        reshape(b, slice(b, x, rank - 2, 0, samples), INTS(npuc_type_product(&x->type, 0, rank - 2), rows));
    npuc_node *matrix = npuc_build_constant(b, &(npuc_type){NPUC_F64, 2, {rows, columns}}, table);
    return reshape(
        b, cast(b, matmul(b, cast(b, lines, NPUC_F64), matrix, false), call->inputs[0]->type.dtype), shape);
}

npuc_node *npuc_onnx_dft(npuc_onnx_call *call)
{
    npuc_node *x = call->inputs[0];
    int rank = x->type.rank;
    npuc_ints given =
        call->inputs[2] != NULL ? npuc_onnx_ints(call, "axis", call->inputs[2]) : (npuc_ints){0};
    int64_t written =
        given.count > 0 ? given.at[0] : npuc_onnx_int(call, "axis", call->model->opset >= 20 ? -2 : 1);
    int axis = npuc_onnx_axis(call, written, rank);
    transform t = {dim(x, axis), npuc_onnx_int(call, "inverse", 0) != 0};
    t.is_one_sided = npuc_onnx_int(call, "onesided", 0) != 0;
    if (call->inputs[1] != NULL)
        t.length = npuc_onnx_size_input(call, "dft_length", call->inputs[1], 1);
    else if (t.is_inverse && t.is_one_sided)
        t.length = 2 * (t.length - 1);
    if (axis >= rank - 1 || t.length < 1)
        return npuc_onnx_invalid(call, "axis %d of %s holds no signal", axis,
                                 npuc_type_format(&x->type).text);
    x = fourier(call, transpose(call->builder, x, moving_axis(rank, axis, rank - 2)), t);
    return transpose(call->builder, x, moving_axis(rank, rank - 2, axis));
}

npuc_node *npuc_onnx_stft(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    npuc_node *signal = call->inputs[0], *window = call->inputs[2];
    if (signal->type.rank == 2) /* PyTorch leaves out the last axis of a real signal. */
        signal = reshape(b, signal, INTS(dim(signal, 0), dim(signal, 1), 1));
    int64_t step = npuc_onnx_size_input(call, "frame_step", call->inputs[1], 1), size = dim(signal, 1);
    transform t = {window != NULL ? dim(window, 0) : size,
                   .is_one_sided = npuc_onnx_int(call, "onesided", 1) != 0};
    if (call->inputs[3] != NULL)
        t.length = npuc_onnx_size_input(call, "frame_length", call->inputs[3], 1);
    if (t.length < 1 || t.length > size)
        npuc_onnx_invalid(call, "a frame of %" PRId64 " does not fit a signal of %" PRId64, t.length, size);
    if (!npuc_onnx_require_shape(call, "signal", signal, INTS(-1, -1, -1)) ||
        !npuc_onnx_require_shape(call, "window", window, INTS(t.length)))
        return NULL;
    npuc_node *starts = times(b, npuc_compose_iota(b, (size - t.length) / step + 1, 0, 2), (double)step);
    npuc_node *frames =
        gather(b, signal, cast(b, add(b, starts, npuc_compose_iota(b, t.length, 1, 2)), NPUC_I32), 1);
    frames = cast(b, frames, NPUC_F64);
    if (window != NULL)
        frames = multiply(b, frames, npuc_compose_along(b, cast(b, window, NPUC_F64), 2, 4));
    return fourier(call, frames, t);
}

static npuc_node *table_as_output(npuc_onnx_call *call, npuc_type type, const double *table)
{
    npuc_dtype dtype = npuc_onnx_dtype_attribute(call, "output_datatype", NPUC_F32);
    return cast(call->builder, npuc_build_constant(call->builder, &type, table), dtype);
}

npuc_node *npuc_onnx_cosine_window(npuc_onnx_call *call)
{
    static const double terms[][3] = {[NPUC_ONNX_HANN] = {0.5, 0.5},
                                      [NPUC_ONNX_HAMMING] = {25.0 / 46, 21.0 / 46},
                                      [NPUC_ONNX_BLACKMAN] = {0.42, 0.5, 0.08}};
    const double *a = terms[call->variant];
    int64_t size = npuc_onnx_size_input(call, "size", call->inputs[0], 0);
    int64_t period = npuc_max(npuc_onnx_int(call, "periodic", 1) != 0 ? size : size - 1, 1);
    double *table = allocate_table(call, size, 1);
    for (int64_t i = 0; table != NULL && i < size; i++)
        table[i] = a[0] - a[1] * cosine_of_turns(i, period) + a[2] * cosine_of_turns(2 * i, period);
    return table_as_output(call, (npuc_type){NPUC_F64, 1, {size}}, table);
}

/* Triangles whose corners are evenly spaced in log(1 + f / 700), each moved down to a whole frequency bin. */
npuc_node *npuc_onnx_mel_weight_matrix(npuc_onnx_call *call)
{
    int64_t filters = npuc_onnx_size_input(call, "num_mel_bins", call->inputs[0], 1);
    int64_t length = npuc_onnx_size_input(call, "dft_length", call->inputs[1], 1), bins = length / 2 + 1;
    double rate = (double)npuc_onnx_size_input(call, "sample_rate", call->inputs[2], 1);
    double low = npuc_real_log(1 + npuc_onnx_number(call, "lower_edge_hertz", call->inputs[3]) / 700);
    double high = npuc_real_log(1 + npuc_onnx_number(call, "upper_edge_hertz", call->inputs[4]) / 700);
    double *table = allocate_table(call, bins, filters);
    for (int64_t i = 0; table != NULL && i < filters; i++) {
        double corners[3];
        for (int j = 0; j < 3; j++) {
            double hertz =
                700 * (npuc_real_exp(low + (high - low) * (double)(i + j) / (double)(filters + 2)) - 1);
            corners[j] = floor((double)(length + 1) * hertz / rate);
        }
        for (int64_t bin = 0; bin < bins; bin++) {
            double at = (double)bin, foot = corners[at < corners[1] ? 0 : 2];
            table[bin * filters + i] = at == corners[1] ? 1
                                       : at > corners[0] && at < corners[2]
                                           ? (at - foot) / (corners[1] - foot)
                                           : 0;
        }
    }
    return table_as_output(call, (npuc_type){NPUC_F64, 2, {bins, filters}}, table);
}
