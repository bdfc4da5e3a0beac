#include "backend-npu/schedule.h"

static npuc_ethos_window window_of(const npuc_npu_step *step)
{
    const npuc_npu_axis *y = &step->operation.y, *x = &step->operation.x;
    return (npuc_ethos_window){
        .height = (int)y->taps,
        .width = (int)x->taps,
        .stride_y = (int)y->stride,
        .stride_x = (int)x->stride,
        .dilation_y = (int)y->dilation,
        .dilation_x = (int)x->dilation,
        .pad_top = (int)y->pad_before,
        .pad_left = (int)x->pad_before,
        .pad_bottom = (int)y->pad_after,
        .pad_right = (int)x->pad_after,
        .upscale = step->operation.upscales ? NPUC_ETHOS_UPSCALE_NEAREST : NPUC_ETHOS_UPSCALE_NONE,
        .part_kernel_first = step->blocking.part_kernel_first,
    };
}

static npuc_ethos_operands operands_of(const npuc_npu_operation *operation)
{
    const npuc_npu_map *ifm2 = &operation->ifm2, *ofm = &operation->ofm;
    bool is_map = ifm2->tensor != NULL;
    return (npuc_ethos_operands){
        .is_binary = is_map || operation->has_scalar,
        .is_scalar = operation->has_scalar,
        .swapped = operation->swapped,
        .broadcast_height = is_map && ifm2->height != ofm->height,
        .broadcast_width = is_map && ifm2->width != ofm->width,
        .broadcast_depth = is_map && ifm2->depth != ofm->depth,
        .scalar = operation->scalar,
        .scaling = operation->operand_scaling,
        .scale_a = {operation->operand_scale.multiplier, operation->operand_scale.shift},
        .scale_b = {operation->operand_scaling == NPUC_ETHOS_SCALE_BOTH ? operation->second_factor : 0, 0},
    };
}

static npuc_ethos_activation activation_of(const npuc_npu_operation *operation)
{
    const npuc_dtype_info *type = npuc_dtype_describe(operation->ofm.dtype);
    npuc_ethos_activation activation = {.min = operation->min,
                                        .max = operation->max,
                                        .index_bytes = (int)type->size_bytes,
                                        .index_is_signed = type->is_signed};
    if (operation->table.data != NULL) {
        activation.function = NPUC_ETHOS_FUNCTION_TABLE;
        activation.table_bytes = operation->table.size_bytes;
        activation.index_bytes = operation->ofm.dtype == NPUC_I16 ? 2 : 1;
    } else if (operation->ofm.dtype == NPUC_I32) {
        /* 32-bit results are not clamped, and the registers have 16 bits. */
        activation.min = INT16_MIN;
        activation.max = INT16_MAX;
    }
    return activation;
}

static npuc_ethos_range weight_range(const npuc_npu_step *step, npuc_npu_span span)
{
    if (step->buffer == NULL)
        return (npuc_ethos_range){NPUC_NPU_CONSTANT_REGION, step->weights.all.offset + span.offset,
                                  span.size};
    return (npuc_ethos_range){npuc_npu_region_of(step->buffer), (int64_t)step->buffer->offset + span.offset,
                              span.size};
}

static bool is_padded_average(const npuc_npu_operation *operation)
{
    return operation->code == NPUC_ETHOS_OP_POOL && operation->mode == NPUC_ETHOS_POOL_AVERAGE &&
           operation->y.pad_before + operation->y.pad_after + operation->x.pad_before +
                   operation->x.pad_after >
               0;
}

/* Vela sets the flag on every pool, but only on those elementwise operations that can scale. */
static bool has_global_scale(const npuc_npu_operation *operation)
{
    if (operation->code != NPUC_ETHOS_OP_ELEMENTWISE)
        return operation->code == NPUC_ETHOS_OP_POOL;
    return operation->mode == NPUC_ETHOS_ADD || operation->mode == NPUC_ETHOS_SUB ||
           operation->mode == NPUC_ETHOS_MUL;
}

npuc_ethos_kernel npuc_npu_step_kernel(const npuc_npu_schedule *schedule, const npuc_npu_step *step)
{
    const npuc_npu_operation *operation = &step->operation;
    npuc_ethos_kernel kernel = {
        .code = operation->code,
        .mode = operation->mode,
        .ifm = npuc_npu_locate(schedule->places, &operation->ifm),
        .ifm2 = npuc_npu_locate(schedule->places, &operation->ifm2),
        .ofm = npuc_npu_locate(schedule->places, &operation->ofm),
        .reads_ifm2 = operation->ifm2.tensor != NULL,
        .window = window_of(step),
        .operands = operands_of(operation),
        .cores = schedule->config->cores,
        .accumulator = step->blocking.accumulator,
        .has_global_scale = has_global_scale(operation),
        .global_scale = {operation->scale.multiplier, operation->scale.shift},
        .rounding = operation->rounding,
        .activation = activation_of(operation),
        .block = step->blocking.block,
        .ifm_end_bank = step->blocking.ifm_end_bank,
        .ifm2_start_bank = step->blocking.ifm2_start_bank,
        .accumulator_start_bank = step->blocking.accumulator_start_bank,
    };
    if (is_padded_average(operation))
        kernel.global_scale = (npuc_ethos_scale){1, 0};
    for (int core = 0; operation->filter != NULL && core < kernel.cores; core++) {
        kernel.weights[core] = weight_range(step, step->weights.streams[core]);
        kernel.scales[core] = weight_range(step, step->weights.scales[core]);
    }
    return kernel;
}
