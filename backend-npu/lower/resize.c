/* Nearest-neighbour resizing that repeats each element a whole number of times. */
#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/pointwise.h"

/* Whether, with a scale of `factor`, result i is input floor(i / factor). */
static bool repeats_evenly(npuc_resize_mapping mapping, npuc_resize_mode mode, int64_t factor)
{
    bool rounds = mode == NPUC_RESIZE_ROUND_PREFER_FLOOR || mode == NPUC_RESIZE_ROUND_PREFER_CEIL;
    switch (mapping) {
    case NPUC_RESIZE_ASYMMETRIC:
        return factor == 1 || mode == NPUC_RESIZE_FLOOR ||
               (factor == 2 && mode == NPUC_RESIZE_ROUND_PREFER_FLOOR);
    case NPUC_RESIZE_ALIGN_CORNERS:
        return factor == 1 || (factor == 2 && rounds);
    case NPUC_RESIZE_TF_HALF_PIXEL_FOR_NN:
        return mode == NPUC_RESIZE_FLOOR;
    default:
        return factor == 1 || rounds;
    }
}

static bool accepts_axis(npuc_npu_lowering *lowering, int axis, int64_t from, int64_t to)
{
    const npuc_attrs *attrs = &lowering->node->attrs;
    int64_t factor = to / from;
    if (from == 1)
        return true;
    if (attrs->resize.mode == NPUC_RESIZE_LINEAR && from != to)
        return npuc_npu_refuse(lowering, NPUC_RULE_OPERATOR, "resize with mode 'nearest'",
                               "it interpolates linearly; npuc runs only nearest-neighbour resizing on %s",
                               lowering->target_name);
    if (to % from != 0 || attrs->resize.scales.at[axis] != (double)factor)
        return npuc_npu_refuse(lowering, NPUC_RULE_SHAPE, "enlarge by a whole factor",
                               "it scales an axis by %g, from %lld to %lld; %s can only repeat each element",
                               attrs->resize.scales.at[axis], (long long)from, (long long)to,
                               lowering->target_name);
    if (!repeats_evenly(attrs->resize.mapping, attrs->resize.mode, factor))
        return npuc_npu_refuse(
            lowering, NPUC_RULE_OPERATOR, "use 'asymmetric' with 'floor', or 'half_pixel' with rounding",
            "its coordinate mapping and rounding do not take each element %lld times, as %s does",
            (long long)factor, lowering->target_name);
    return true;
}

static bool is_doubled_image(const npuc_npu_view *input, const npuc_npu_view *result)
{
    if (input->rank != 4)
        return false;
    for (int axis = 0; axis < 4; axis++)
        if (result->size[axis] != input->size[axis] * (axis == 1 || axis == 2 ? 2 : 1) ||
            result->size[axis] > NPUC_NPU_MAX_DIMENSION)
            return false;
    return true;
}

static void upscale_images(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                           const npuc_npu_view *result)
{
    npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_POOL, NPUC_ETHOS_POOL_AVERAGE);
    operation.upscales = true;
    operation.min = result->min;
    operation.max = result->max;
    for (int64_t image = 0; image < input->size[0]; image++) {
        operation.ifm = npuc_npu_view_map(input, image);
        operation.ofm = npuc_npu_view_map(result, image);
        operation.ifm.zero_point = operation.ofm.zero_point = 0;
        npuc_npu_add(lowering, &operation);
    }
}

/* A copy that broadcasts along a new axis behind each of the input's. */
static void repeat_by_copies(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                             const npuc_npu_view *result)
{
    int64_t from[NPUC_NPU_MAX_RANK], to[NPUC_NPU_MAX_RANK];
    for (int axis = 0; axis < input->rank; axis++) {
        from[2 * axis] = to[2 * axis] = input->size[axis];
        from[2 * axis + 1] = 1;
        to[2 * axis + 1] = result->size[axis] / input->size[axis];
    }
    npuc_npu_view source = npuc_npu_view_reshape(input, 2 * input->rank, from);
    npuc_npu_view destination = npuc_npu_view_reshape(result, 2 * input->rank, to);
    npuc_npu_copy(lowering, &source, &destination);
}

void npuc_npu_lower_resize(npuc_npu_lowering *lowering)
{
    const npuc_type *from = &npuc_node_input(lowering->node, 0)->type, *to = &lowering->node->type;
    /* The geometry comes first, because quantizing would not cure a fault in it. */
    for (int axis = 0; axis < from->rank; axis++)
        if (from->dims[axis] > 0 && !accepts_axis(lowering, axis, from->dims[axis], to->dims[axis]))
            return;
    npuc_npu_view input, result;
    if (!npuc_npu_operand(lowering, 0, &input) || !npuc_npu_result(lowering, &result))
        return;
    if (is_doubled_image(&input, &result) && !npuc_node_has_grids(lowering->node))
        upscale_images(lowering, &input, &result);
    else
        repeat_by_copies(lowering, &input, &result);
}
