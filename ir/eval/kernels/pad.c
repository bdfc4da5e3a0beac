/* Surrounds a tensor with a constant, or with its own elements. */
#include "ir/eval/kernels/element.h"

enum {
    OUTSIDE = -1
};

/* The operand position that a result position shows. */
NPUC_INLINE int32_t source_position(int32_t mode, struct npuc_pad_axis axis, uint32_t position)
{
    bool is_before = position < axis.before;
    uint32_t distance = is_before ? axis.before - position : position - axis.before; /* from element 0 */
    if (!is_before && distance < axis.in)
        return (int32_t)distance;
    if (mode == NPUC_PAD_CONSTANT || axis.in == 0)
        return OUTSIDE;
    if (mode == NPUC_PAD_EDGE || axis.in == 1)
        return is_before ? 0 : (int32_t)axis.in - 1;
    if (mode == NPUC_PAD_WRAP)
        return (int32_t)((is_before ? axis.in - distance % axis.in : distance) % axis.in);
    uint32_t period = 2 * (axis.in - 1), phase = distance % period;
    return (int32_t)(phase < axis.in ? phase : period - phase);
}

NPUC_INLINE int32_t source_row(const npuc_pad_params *p, uint32_t row)
{
    uint32_t source = 0, stride = 1;
    for (uint32_t axis = 1; axis < p->rank; axis++) {
        int32_t position = source_position(p->mode, p->axes[axis], row % p->axes[axis].out);
        if (position == OUTSIDE)
            return OUTSIDE;
        source += (uint32_t)position * stride;
        stride *= p->axes[axis].in;
        row /= p->axes[axis].out;
    }
    return (int32_t)source;
}

NPUC_INLINE void fill(uint32_t bytes, void *restrict result, size_t at, const void *restrict value,
                      size_t count)
{
    for (size_t i = 0; i < count; i++)
        npuc_move(bytes, result, at + i, value, 0);
}

/* Positions `first` to `last` of the row that starts at `to`, whose operand row starts at `from`. */
NPUC_INLINE void pad_border(const npuc_pad_params *p, void *const *args, size_t to, size_t from,
                            uint32_t first, uint32_t last)
{
    size_t inner = p->inner;
    if (p->mode == NPUC_PAD_CONSTANT || p->axes[0].in == 0) {
        fill(p->element_bytes, args[2], to + first * inner, args[1], (last - first) * inner);
        return;
    }
    for (uint32_t position = first; position < last; position++)
        npuc_move_run(p->element_bytes, args[2], to + position * inner, args[0],
                      from + source_position(p->mode, p->axes[0], position) * inner, inner);
}

void npuc_kernel_pad(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_pad_params *p = params;
    struct npuc_pad_axis axis = p->axes[0];
    size_t inner = p->inner;
    (void)scratch;
    for (uint32_t row = begin; row < end; row++) {
        int32_t source = source_row(p, row);
        size_t to = row * inner * axis.out;
        if (source == OUTSIDE) {
            fill(p->element_bytes, args[2], to, args[1], axis.out * inner);
            continue;
        }
        size_t from = source * inner * axis.in;
        pad_border(p, args, to, from, 0, axis.before);
        npuc_move_run(p->element_bytes, args[2], to + axis.before * inner, args[0], from, axis.in * inner);
        pad_border(p, args, to, from, axis.before + axis.in, axis.out);
    }
}
