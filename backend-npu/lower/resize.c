/* Resizing. The reference gives each result's sources, so every mapping and factor is met in the same way. */
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/interpolate.h"
#include "backend-npu/lower/pointwise.h"
#include "ir/eval/plan_resize.h"

/* Whether the runs make result i from input i / factor. */
static bool only_repeats(const npuc_npu_runs *runs, int64_t inputs, int64_t factor)
{
    if (runs->count != (size_t)factor)
        return false;
    for (size_t i = 0; i < runs->count; i++) {
        const npuc_npu_run *run = &runs->items[i];
        if (run->count != inputs || run->from != 0 || run->weight != 0 ||
            (inputs > 1 && (run->to_step != factor || run->from_step != 1)))
            return false;
    }
    return true;
}

static bool is_doubled_image(const npuc_npu_view *input, const npuc_npu_runs *runs,
                             const npuc_npu_view *result)
{
    return input->rank == 4 && runs[0].count == 0 && runs[3].count == 0 &&
           only_repeats(&runs[1], input->size[1], 2) && only_repeats(&runs[2], input->size[2], 2) &&
           result->size[1] <= NPUC_NPU_MAX_DIMENSION && result->size[2] <= NPUC_NPU_MAX_DIMENSION &&
           result->size[3] <= NPUC_NPU_MAX_DIMENSION && npuc_npu_view_same_grid(input, result);
}

static void upscale_images(npuc_npu_lowering *lowering, const npuc_npu_view *input,
                           const npuc_npu_view *result)
{
    npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_POOL, NPUC_ETHOS_POOL_AVERAGE);
    operation.upscales = true;
    operation.min = result->min;
    operation.max = result->max;
    for (int64_t image = 0; image < input->size[0] && !npuc_npu_failed(lowering); image++) {
        operation.ifm = npuc_npu_view_map(input, image);
        operation.ofm = npuc_npu_view_map(result, image);
        operation.ifm.zero_point = operation.ofm.zero_point = 0;
        npuc_npu_add(lowering, &operation);
    }
}

/* Leaves an axis that stays as it is without runs. Returns whether any result lies between two inputs. */
static bool plan_axis(npuc_npu_lowering *lowering, int axis, int64_t inputs, int64_t results, float tolerance,
                      npuc_npu_runs *runs)
{
    const npuc_attrs *attrs = &lowering->node->attrs;
    if (inputs == results && attrs->resize.scales.at[axis] == 1)
        return false;
    npuc_sample *samples = npuc_npu_alloc(lowering, results, sizeof *samples);
    if (samples == NULL)
        return false;
    bool blends = false;
    for (int64_t i = 0; i < results; i++) {
        npuc_sample sample = npuc_resize_sample(attrs, axis, inputs, i);
        if (sample.weight <= tolerance || sample.weight >= 1 - tolerance)
            sample = (npuc_sample){sample.below + (sample.weight > 0.5f), 0};
        blends |= sample.weight > 0;
        samples[i] = sample;
    }
    npuc_npu_find_runs(lowering, samples, 0, results, tolerance, runs);
    return blends;
}

void npuc_npu_lower_resize(npuc_npu_lowering *lowering)
{
    npuc_npu_view input, result;
    bool is_linear = lowering->node->attrs.resize.mode == NPUC_RESIZE_LINEAR;
    if (is_linear ? !npuc_npu_quantized_ends(lowering, &input, &result)
                  : !npuc_npu_operand(lowering, 0, &input) || !npuc_npu_result(lowering, &result))
        return;
    npuc_npu_runs runs[NPUC_MAX_RANK] = {0};
    float tolerance = npuc_npu_weight_tolerance(&input, &result);
    bool blends = false;
    for (int axis = 0; axis < input.rank; axis++)
        blends |= plan_axis(lowering, axis, input.size[axis], result.size[axis], tolerance, &runs[axis]);
    if (npuc_npu_failed(lowering))
        return;
    if (blends)
        npuc_npu_interpolate_runs(lowering, &input, runs, &result);
    else if (is_doubled_image(&input, runs, &result))
        upscale_images(lowering, &input, &result);
    else
        npuc_npu_copy_runs(lowering, &input, runs, &result);
}
