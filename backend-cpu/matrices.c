/* Sets up kernels/pack_q8.c, and kernels/gemm_q8.c after it. */
#include "backend-cpu/matrices.h"

#include "base/checked.h"

enum {
    MAX_INPUTS = INT32_MAX / NPUC_Q8_SPAN / NPUC_Q8_SPAN,
    PACKED_BYTES_PER_CYCLE = 4
};

/* Where the elements of some matrices lie. */
typedef struct layout {
    npuc_q8_groups groups;
    int32_t row_stride, column_stride;
} layout;

static npuc_ints dense_strides(const npuc_type *type)
{
    npuc_ints strides = {type->rank};
    for (int axis = 0; axis < type->rank; axis++)
        strides.at[axis] = npuc_type_product(type, axis + 1, type->rank);
    return strides;
}

/* False if the axes before the last two do not merge into two. */
static bool find_layout(const npuc_type *shape, const npuc_ints *strides, layout *out_layout)
{
    int64_t counts[2] = {1, 1}, steps[2] = {0, 0};
    for (int axis = shape->rank - 3, used = 0; axis >= 0; axis--) {
        if (shape->dims[axis] == 1)
            continue;
        if (used == 0 || strides->at[axis] != counts[used - 1] * steps[used - 1]) {
            if (used == 2)
                return false;
            steps[used++] = strides->at[axis];
        }
        counts[used - 1] *= shape->dims[axis];
    }
    *out_layout = (layout){{(int32_t)counts[0], (int32_t)steps[0], (int32_t)steps[1]},
                           (int32_t)strides->at[shape->rank - 2],
                           (int32_t)strides->at[shape->rank - 1]};
    return true;
}

/* Of a dense operand, which repeats along the axes where only the result has several matrices. */
static bool find_broadcast_layout(const npuc_type *operand, const npuc_type *result, layout *out_layout)
{
    npuc_ints own = dense_strides(operand), strides = {result->rank};
    for (int axis = result->rank - operand->rank, i = 0; i < operand->rank; axis++, i++)
        strides.at[axis] = operand->dims[i] > 1 || i >= operand->rank - 2 ? own.at[i] : 0;
    return find_layout(result, &strides, out_layout);
}

static bool set_left(npuc_cpu_matrices *matrices, const npuc_node *value, layout left)
{
    if (left.column_stride != 1)
        return false;
    matrices->conv.input = value;
    matrices->conv.input_groups = left.groups;
    matrices->conv.image.channels = left.row_stride;
    return true;
}

static bool set_right(npuc_cpu_matrices *matrices, const npuc_node *value, layout right, bool is_transposed)
{
    if (right.row_stride != 1 && right.column_stride != 1)
        return false;
    matrices->right = value;
    matrices->pack.groups = right.groups;
    matrices->pack.input_stride = is_transposed ? right.column_stride : right.row_stride;
    matrices->pack.output_stride = is_transposed ? right.row_stride : right.column_stride;
    return true;
}

static bool set_result(npuc_cpu_matrices *matrices, const npuc_node *value, layout result)
{
    if (result.column_stride != 1)
        return false;
    matrices->conv.result = value;
    matrices->conv.result_groups = result.groups;
    matrices->conv.epilogue.pixel_stride = result.row_stride;
    return true;
}

static bool describe_numbers(const npuc_node *node, npuc_cpu_matrices *matrices)
{
    npuc_cpu_convolution *conv = &matrices->conv;
    if (!npuc_q8_from_grid(node->inputs[0].grid, &conv->image.input) ||
        !npuc_q8_from_grid(node->inputs[1].grid, &matrices->right_integers) ||
        !npuc_cpu_describe_result(node, &conv->epilogue))
        return false;
    conv->largest_weight = -INT8_MIN;
    conv->has_weight_zero_points =
        matrices->right_integers.zero_point != (matrices->right_integers.is_signed ? 0 : 128);
    double product_scale = (double)node->inputs[0].grid->scales[0] * node->inputs[1].grid->scales[0];
    matrices->multiplier = (float)(product_scale / (node->grid != NULL ? node->grid->scales[0] : 1));
    return conv->group_inputs <= MAX_INPUTS &&
           npuc_cpu_can_scale(node, (double)conv->group_inputs * NPUC_Q8_SPAN * NPUC_Q8_SPAN,
                              matrices->multiplier, 0);
}

bool npuc_cpu_matrices_describe(const npuc_node *node, npuc_cpu_matrices *out_matrices)
{
    const npuc_node *a = npuc_node_input(node, 0), *b = npuc_node_input(node, 1);
    const npuc_type *type = &node->type;
    if (node->op != NPUC_OP_MATMUL || node->input_count > 2)
        return false;
    int32_t inputs = (int32_t)a->type.dims[a->type.rank - 1], outputs = (int32_t)type->dims[type->rank - 1];
    *out_matrices =
        (npuc_cpu_matrices){.conv = {.image = {.batches = (int32_t)type->dims[type->rank - 2],
                                               .y = npuc_q8_plain_axis(1),
                                               .x = npuc_q8_plain_axis(1)},
                                     .groups = (int32_t)npuc_type_product(type, 0, type->rank - 2),
                                     .group_inputs = inputs,
                                     .group_outputs = outputs,
                                     .taps = 1},
                            .pack = {.inputs = inputs, .outputs = outputs}};
    layout left, right, result;
    if (!describe_numbers(node, out_matrices) || !find_broadcast_layout(&a->type, type, &left) ||
        !find_broadcast_layout(&b->type, type, &right) || !find_broadcast_layout(type, type, &result))
        return false;
    return set_left(out_matrices, a, left) && set_right(out_matrices, b, right, node->attrs.transpose_b) &&
           set_result(out_matrices, node, result);
}

static bool has_matrices_of(const npuc_type *type, int64_t count, int64_t rows, int64_t columns)
{
    return type->rank >= 2 && type->dims[type->rank - 2] == rows && type->dims[type->rank - 1] == columns &&
           npuc_type_product(type, 0, type->rank - 2) == count;
}

static bool is_transpose(const npuc_node *node)
{
    return node->op == NPUC_OP_VIEW && !npuc_node_has_grids(node) &&
           npuc_view_is_transpose(&node->attrs.view, &npuc_node_input(node, 0)->type);
}

bool npuc_cpu_matrices_read_through(npuc_cpu_matrices *matrices, const npuc_node *node, size_t operand,
                                    const npuc_node *transpose)
{
    const npuc_type *read = &npuc_node_input(node, operand)->type;
    if (!is_transpose(transpose) || !has_matrices_of(&transpose->type, matrices->conv.groups,
                                                     read->dims[read->rank - 2], read->dims[read->rank - 1]))
        return false;
    const npuc_node *value = npuc_node_input(transpose, 0);
    npuc_ints dense = dense_strides(&value->type),
              strides = npuc_ints_permute(&dense, &transpose->attrs.view.perm);
    layout found;
    return find_layout(&transpose->type, &strides, &found) &&
           (operand == 0 ? set_left(matrices, value, found)
                         : set_right(matrices, value, found, node->attrs.transpose_b));
}

bool npuc_cpu_matrices_write_through(npuc_cpu_matrices *matrices, const npuc_node *transpose)
{
    const npuc_cpu_convolution *conv = &matrices->conv;
    if (!is_transpose(transpose))
        return false;
    const npuc_type *shape = &npuc_node_input(transpose, 0)->type;
    npuc_ints dense = dense_strides(&transpose->type), back = npuc_ints_invert(&transpose->attrs.view.perm);
    npuc_ints strides = npuc_ints_permute(&dense, &back);
    layout found;
    return has_matrices_of(shape, conv->groups, conv->image.batches, conv->group_outputs) &&
           find_layout(shape, &strides, &found) && set_result(matrices, transpose, found);
}

/* Leaves the places of the weights and channels in `product`. */
static npuc_status emit_packing(npuc_cpu_lowering *lowering, const npuc_cpu_matrices *matrices,
                                const npuc_gemm_q8_params *gemm, npuc_cpu_step *product)
{
    npuc_pack_q8_params p = matrices->pack;
    p.is_signed = matrices->right_integers.is_signed;
    p.tile = gemm->tile;
    p.blocks = gemm->blocks;
    p.steps = gemm->steps;
    npuc_pack_q8_numbers numbers = {npuc_cpu_offset_factor(&matrices->conv, p.tile.dot),
                                    matrices->multiplier};
    uint64_t vectors = (uint64_t)gemm->groups * p.blocks * p.tile.vectors;
    uint64_t weight_bytes = vectors * p.steps * NPUC_LANES * npuc_q8_dot_depth(p.tile.dot);
    npuc_cpu_step step = {.node = matrices->conv.result,
                          .spec = {"pack_q8", &p, sizeof p, (uint32_t)vectors, 0},
                          .arg_count = NPUC_PACK_ARG_COUNT,
                          .cost_cycles = weight_bytes / PACKED_BYTES_PER_CYCLE};
    NPUC_TRY(npuc_cpu_place_value(lowering, matrices->right, &step.args[NPUC_PACK_INPUT]));
    NPUC_TRY(npuc_cpu_place_zero_point(lowering, matrices->late_right_zero_point,
                                       matrices->right_integers.zero_point,
                                       &step.args[NPUC_PACK_ZERO_POINT]));
    NPUC_TRY(npuc_cpu_place_bytes(lowering, &numbers, sizeof numbers, &step.args[NPUC_PACK_NUMBERS]));
    NPUC_TRY(npuc_cpu_place_temporary(lowering, vectors * sizeof(npuc_q8_channels),
                                      &step.args[NPUC_PACK_CHANNELS]));
    NPUC_TRY(npuc_cpu_place_temporary(lowering, weight_bytes, &step.args[NPUC_PACK_WEIGHTS]));
    product->args[NPUC_CONV_CHANNELS] = step.args[NPUC_PACK_CHANNELS];
    product->args[NPUC_CONV_WEIGHTS] = step.args[NPUC_PACK_WEIGHTS];
    return npuc_cpu_emit(lowering, &step);
}

npuc_status npuc_cpu_matrices_lower(npuc_cpu_lowering *lowering, const npuc_cpu_matrices *matrices)
{
    npuc_cpu_convolution conv = matrices->conv;
    conv.has_weight_zero_points |= matrices->late_right_zero_point != NULL;
    npuc_gemm_q8_params p;
    npuc_cpu_step step;
    npuc_cpu_plan_gemm(&conv, lowering->tuning, &p, &step);
    NPUC_TRY(emit_packing(lowering, matrices, &p, &step));
    NPUC_TRY(npuc_cpu_convolution_place(lowering, &conv, &step));
    return npuc_cpu_emit(lowering, &step);
}
