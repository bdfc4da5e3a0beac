/* Sets up kernels/move.c, kernels/transpose.c and kernels/table_bytes.c. */
#include "backend-cpu/wide/movement.h"

#include "base/checked.h"

enum {
    MIN_RUN_BYTES = 16, /* Shorter runs do not repay the divisions that find them. */
    BYTES_PER_CYCLE = 8
};

/* As many of the last axes as are contiguous on both sides. */
static unsigned find_run(const npuc_movement *movement)
{
    const npuc_type *shape = &movement->from.type;
    int first = shape->rank;
    for (int64_t run = 1; first > 0; run *= shape->dims[--first])
        if (shape->dims[first - 1] > 1 &&
            (movement->from.strides[first - 1] != run || movement->to.strides[first - 1] != run))
            break;
    return npuc_axes_between(first, shape->rank);
}

/* The axis along which a tensor is contiguous, and those that continue it on both sides. */
static unsigned find_contiguous(const npuc_strided *tensor, const npuc_strided *other,
                                int32_t *out_other_stride)
{
    const npuc_type *shape = &tensor->type;
    int axis = shape->rank - 1;
    while (axis >= 0 && tensor->strides[axis] != 1)
        axis--;
    if (axis < 0)
        return 0;
    *out_other_stride = (int32_t)other->strides[axis];
    unsigned axes = 1u << axis;
    for (int64_t run = shape->dims[axis--]; axis >= 0; run *= shape->dims[axis--]) {
        if (tensor->strides[axis] != run || other->strides[axis] != run * *out_other_stride)
            break;
        axes |= 1u << axis;
    }
    return axes;
}

/* Returns the axes that the transposition covers, or 0 if this is none. */
static unsigned describe_transposition(const npuc_movement *movement, npuc_move_params *p)
{
    int32_t to_stride = 0, from_stride = 0;
    unsigned columns = find_contiguous(&movement->from, &movement->to, &to_stride);
    unsigned rows = find_contiguous(&movement->to, &movement->from, &from_stride);
    if (columns == 0 || rows == 0 || (columns & rows) != 0 || p->element_bytes > (int32_t)sizeof(float))
        return 0;
    p->columns = (int32_t)npuc_axes_product(&movement->from.type, columns);
    p->rows = (int32_t)npuc_axes_product(&movement->from.type, rows);
    p->from_row_stride = from_stride;
    p->to_column_stride = to_stride;
    return columns | rows;
}

static npuc_move_params describe(const npuc_movement *movement, int64_t *out_lines)
{
    const npuc_type *shape = &movement->from.type;
    npuc_move_params p = {.element_bytes = (int32_t)npuc_dtype_size(shape->dtype)};
    unsigned inner = describe_transposition(movement, &p);
    if (inner == 0) {
        inner = find_run(movement);
        p.columns = (int32_t)npuc_axes_product(shape, inner);
    }
    unsigned outer = npuc_axes_between(0, shape->rank) & ~inner;
    p.from_lines = npuc_index_map_make(shape, movement->from.strides, outer);
    p.to_lines = npuc_index_map_make(shape, movement->to.strides, outer);
    *out_lines = npuc_axes_product(shape, outer);
    return p;
}

npuc_status npuc_movement_emit(npuc_cpu_lowering *lowering, const npuc_movement *movement)
{
    int64_t items;
    npuc_move_params p = describe(movement, &items);
    int64_t line_bytes = (int64_t)p.columns * p.element_bytes;
    items *= p.rows > 0
                 ? npuc_ceil_div(line_bytes, NPUC_VECTOR_BYTES) * npuc_ceil_div(p.rows, NPUC_TRANSPOSED_ROWS)
                 : npuc_ceil_div(line_bytes, NPUC_MOVED_BYTES);
    npuc_cpu_step step = {.node = movement->node,
                          .spec = {p.rows > 0 ? "transpose" : "move", &p, sizeof p, (uint32_t)items, 0},
                          .args = {movement->from_place, movement->to_place},
                          .arg_count = 2,
                          .cost_cycles =
                              (uint64_t)items + npuc_type_bytes(&movement->from.type) / BYTES_PER_CYCLE};
    return npuc_cpu_emit(lowering, &step);
}

npuc_status npuc_cpu_lower_view(npuc_cpu_lowering *lowering, const npuc_node *node, const npuc_node *follower,
                                size_t *out_count)
{
    (void)follower;
    npuc_movement movement = {node, npuc_strided_view(node), npuc_strided_dense(node, &node->type)};
    int64_t lines;
    npuc_move_params p = describe(&movement, &lines);
    if (p.rows == 0 && (int64_t)p.columns * p.element_bytes < MIN_RUN_BYTES && p.from_lines.count > 1)
        return NPUC_OK;
    NPUC_TRY(npuc_strided_place(lowering, &movement.from, &movement.from_place));
    NPUC_TRY(npuc_strided_place(lowering, &movement.to, &movement.to_place));
    *out_count = 1;
    return npuc_movement_emit(lowering, &movement);
}

/* Where a part starts is in its argument, so parts of one shape share their code. */
npuc_status npuc_cpu_lower_concat(npuc_cpu_lowering *lowering, const npuc_node *node,
                                  const npuc_node *follower, size_t *out_count)
{
    (void)follower;
    npuc_movement movement = {.node = node, .to = npuc_strided_dense(node, &node->type)};
    for (size_t i = 0; i < node->input_count; i++) {
        const npuc_node *part = npuc_node_input(node, i);
        if (npuc_type_elements(&part->type) == 0)
            continue;
        movement.from = npuc_strided_dense(part, &part->type);
        movement.to.type = part->type;
        NPUC_TRY(npuc_strided_place(lowering, &movement.from, &movement.from_place));
        NPUC_TRY(npuc_strided_place(lowering, &movement.to, &movement.to_place));
        NPUC_TRY(npuc_movement_emit(lowering, &movement));
        movement.to.start += npuc_type_product(&part->type, (int)node->attrs.axis, part->type.rank);
    }
    *out_count = 1;
    return NPUC_OK;
}

npuc_status npuc_cpu_lower_table(npuc_cpu_lowering *lowering, const npuc_node *node,
                                 const npuc_node *follower, size_t *out_count)
{
    (void)follower;
    const npuc_node *input = npuc_node_input(node, 0);
    const uint8_t *entries = npuc_node_input(node, 1)->data;
    if ((input->type.dtype != NPUC_I8 && input->type.dtype != NPUC_U8) ||
        npuc_dtype_size(node->type.dtype) != 1)
        return NPUC_OK;
    uint8_t by_bits[UINT8_MAX + 1];
    for (size_t i = 0; i < sizeof by_bits; i++)
        by_bits[i] = entries[input->type.dtype == NPUC_I8 ? i ^ 0x80 : i];

    npuc_table_bytes_params p = {(int32_t)npuc_type_elements(&node->type)};
    npuc_cpu_step step = {.node = node,
                          .spec = {"table_bytes", &p, sizeof p,
                                   (uint32_t)npuc_ceil_div(p.elements, NPUC_VECTOR_BYTES),
                                   2 * sizeof by_bits},
                          .arg_count = 3,
                          .cost_cycles = (uint64_t)p.elements / 2};
    NPUC_TRY(npuc_cpu_place_value(lowering, input, &step.args[0]));
    NPUC_TRY(npuc_cpu_place_bytes(lowering, by_bits, sizeof by_bits, &step.args[1]));
    NPUC_TRY(npuc_cpu_place_value(lowering, node, &step.args[2]));
    *out_count = 1;
    return npuc_cpu_emit(lowering, &step);
}
