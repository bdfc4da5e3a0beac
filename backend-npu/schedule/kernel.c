#include "backend-npu/schedule/kernel.h"

#include "backend-npu/schedule/parts.h"
#include "base/checked.h"

enum {
    BRICK = NPUC_ETHOS_BRICK_DEPTH
};

int64_t npuc_npu_home_bytes(const npuc_npu_buffer *buffer, const npuc_npu_home *home)
{
    return home->ring_rows == 0 ? buffer->size_bytes
                                : npuc_round_up(home->ring_rows * buffer->row_bytes, NPUC_NPU_ALIGNMENT);
}

npuc_ethos_range npuc_npu_span_of(const npuc_npu_home *home, const npuc_npu_map *map)
{
    int64_t bytes = (int64_t)npuc_dtype_size(map->dtype);
    int64_t end =
        map->offset + (map->height - 1) * map->stride_y + (map->width - 1) * map->stride_x + map->depth;
    int64_t begin = map->offset * bytes / NPUC_NPU_ALIGNMENT * NPUC_NPU_ALIGNMENT;
    return (npuc_ethos_range){home->region, home->offset + begin,
                              npuc_round_up(end * bytes, NPUC_NPU_ALIGNMENT) - begin};
}

static void address_bricks(const npuc_npu_buffer *buffer, const npuc_npu_map *map,
                           npuc_ethos_feature_map *located)
{
    int64_t depth = buffer->brick_depth, row = buffer->brick_width * depth;
    located->layout = NPUC_ETHOS_NHCWB16;
    located->stride_x = BRICK * located->element_bytes;
    located->stride_c = buffer->brick_width * located->stride_x;
    located->stride_y = (map->height > 1 ? map->stride_y / row : 1) * buffer->row_bytes;
    located->base[0] = map->offset / row * buffer->row_bytes + map->offset % row / depth * located->stride_x +
                       map->offset % depth / BRICK * located->stride_c;
}

/* The rows beyond the end of the ring are the lower tile. */
static void address_ring(const npuc_npu_buffer *buffer, const npuc_npu_home *home,
                         npuc_ethos_feature_map *located)
{
    int64_t within = located->base[0] % buffer->row_bytes;
    int64_t row = npuc_npu_ring_row(home, located->base[0] / buffer->row_bytes);
    located->base[0] = row * buffer->row_bytes + within;
    if (row + located->height <= home->ring_rows)
        return;
    located->height0 = located->height1 = (int)(home->ring_rows - row);
    located->base[2] = home->offset + within;
}

npuc_ethos_feature_map npuc_npu_locate(const npuc_npu_buffer *buffer, const npuc_npu_home *home,
                                       const npuc_npu_map *map)
{
    const npuc_dtype_info *type = npuc_dtype_describe(map->dtype);
    int bytes = (int)type->size_bytes;
    npuc_ethos_feature_map located = {
        .region = home->region,
        .layout = NPUC_ETHOS_NHWC,
        .element_bytes = bytes,
        .is_signed = type->is_signed,
        .zero_point = map->zero_point,
        .height = (int)map->height,
        .width = (int)map->width,
        .depth = (int)map->depth,
        .width0 = (int)map->width,
        .height0 = (int)map->height,
        .height1 = (int)map->height,
        .base = {map->offset * bytes},
        .stride_y = map->stride_y * bytes,
        .stride_x = map->stride_x * bytes,
        .stride_c = BRICK * bytes,
    };
    if (buffer == NULL)
        return located;
    if (buffer->brick_depth != 0)
        address_bricks(buffer, map, &located);
    if (home->ring_rows != 0)
        address_ring(buffer, home, &located);
    located.base[0] += home->offset;
    return located;
}

static npuc_ethos_window window_of(const npuc_npu_operation *operation, bool part_kernel_first)
{
    const npuc_npu_axis *y = &operation->y, *x = &operation->x;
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
        .upscale = operation->upscales ? NPUC_ETHOS_UPSCALE_NEAREST : NPUC_ETHOS_UPSCALE_NONE,
        .part_kernel_first = part_kernel_first,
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

static npuc_ethos_range weight_range(const npuc_npu_home *home, npuc_npu_span span)
{
    return (npuc_ethos_range){home->region, home->offset + span.offset, span.size};
}

/* Vela sets the flag on every pool, but only on those elementwise operations that can scale. */
static bool has_global_scale(const npuc_npu_operation *operation)
{
    if (operation->code != NPUC_ETHOS_OP_ELEMENTWISE)
        return operation->code == NPUC_ETHOS_OP_POOL;
    return operation->mode == NPUC_ETHOS_ADD || operation->mode == NPUC_ETHOS_SUB ||
           operation->mode == NPUC_ETHOS_MUL || operation->mode == NPUC_ETHOS_ABS ||
           operation->mode == NPUC_ETHOS_LRELU;
}

void npuc_npu_make_kernel(const npuc_ethos_config *config, const npuc_npu_layer *layer,
                          const npuc_npu_operation *part, const npuc_npu_weights *weights,
                          const npuc_npu_homes *homes, npuc_ethos_kernel *out_kernel)
{
    const npuc_npu_access *accesses = layer->accesses;
    *out_kernel = (npuc_ethos_kernel){
        .code = part->code,
        .mode = part->mode,
        .ifm = npuc_npu_locate(accesses[NPUC_NPU_IFM].buffer, &homes->maps[NPUC_NPU_IFM], &part->ifm),
        .ifm2 = npuc_npu_locate(accesses[NPUC_NPU_IFM2].buffer, &homes->maps[NPUC_NPU_IFM2], &part->ifm2),
        .ofm = npuc_npu_locate(accesses[NPUC_NPU_OFM].buffer, &homes->maps[NPUC_NPU_OFM], &part->ofm),
        .reads_ifm2 = part->ifm2.tensor != NULL,
        .window = window_of(part, layer->slices.order.part_kernel_first),
        .operands = operands_of(part),
        .cores = config->cores,
        .has_global_scale = has_global_scale(part),
        .global_scale = {part->scale.multiplier, part->scale.shift},
        .rounding = part->rounding,
        .activation = activation_of(part),
    };
    if (npuc_npu_is_padded_average(part))
        out_kernel->global_scale = (npuc_ethos_scale){1, 0};
    for (int core = 0; weights != NULL && core < config->cores; core++) {
        out_kernel->weights[core] = weight_range(&homes->weights, weights->streams[core]);
        out_kernel->scales[core] = weight_range(&homes->weights, weights->scales[core]);
    }
}
