/* Gather with constant indices, and padding with the input's own elements: copies from known positions. */
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/runs.h"
#include "base/checked.h"

void npuc_npu_lower_gather(npuc_npu_lowering *lowering)
{
    const npuc_node *indices = npuc_node_input(lowering->node, 1);
    if (!npuc_node_is_constant(indices)) {
        npuc_npu_set_verdict(
            lowering,
            npuc_reject(NPUC_RULE_OPERATOR, "move it to an end of the model, or make the indices constant",
                        "its indices are computed at run time; %s needs constants", lowering->target_name));
        return;
    }
    npuc_npu_view input, result;
    if (!npuc_npu_operand(lowering, 0, &input) || !npuc_npu_result(lowering, &result))
        return;
    int axis = (int)lowering->node->attrs.axis;
    int64_t count = npuc_type_elements(&indices->type), size = input.size[axis];
    npuc_sample *samples = npuc_npu_alloc(lowering, count, sizeof *samples);
    if (samples == NULL)
        return;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = npuc_element_integer(indices->data, indices->type.dtype, i);
        samples[i].below = (uint32_t)npuc_clamp(index < 0 ? index + size : index, 0, size - 1);
    }
    npuc_npu_runs runs[NPUC_MAX_RANK] = {0};
    npuc_npu_find_runs(lowering, samples, 0, count, 0, &runs[axis]);

    npuc_npu_view shape = input;
    shape.size[axis] = count;
    result = npuc_npu_view_reshape(&result, shape.rank, shape.size);
    npuc_npu_copy_runs(lowering, &input, runs, &result);
}

static int64_t padding_source(npuc_pad_mode mode, int64_t position, int64_t size)
{
    if (mode == NPUC_PAD_EDGE || size == 1)
        return npuc_clamp(position, 0, size - 1);
    int64_t period = mode == NPUC_PAD_WRAP ? size : 2 * (size - 1);
    int64_t within = (position % period + period) % period;
    return within < size ? within : period - within;
}

void npuc_npu_lower_repeating_pad(npuc_npu_lowering *lowering)
{
    const npuc_attrs *attrs = &lowering->node->attrs;
    npuc_npu_view input, result;
    if (!npuc_npu_operand(lowering, 0, &input) || !npuc_npu_result(lowering, &result))
        return;
    npuc_npu_runs runs[NPUC_MAX_RANK] = {0};
    for (int axis = 0; axis < input.rank; axis++) {
        int64_t before = attrs->pad.before.at[axis], size = input.size[axis];
        if (result.size[axis] == size)
            continue;
        npuc_sample *samples = npuc_npu_alloc(lowering, result.size[axis], sizeof *samples);
        if (samples == NULL)
            return;
        for (int64_t i = 0; i < result.size[axis]; i++)
            samples[i].below = (uint32_t)padding_source(attrs->pad.mode, i - before, size);
        /* Apart, so that no border takes an element out of the middle's one run. */
        const int64_t ends[] = {0, before, before + size, result.size[axis]};
        for (size_t part = 1; part < NPUC_COUNT(ends); part++)
            npuc_npu_find_runs(lowering, samples, ends[part - 1], ends[part], 0, &runs[axis]);
    }
    npuc_npu_copy_runs(lowering, &input, runs, &result);
}
