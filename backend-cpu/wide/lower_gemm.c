/* Sets up kernels/gemm_wide.c. */
#include <stdlib.h>

#include "backend-cpu/wide/movement.h"
#include "backend-cpu/wide/product.h"
#include "base/checked.h"

enum {
    /* A small panel stays in the first level of cache, but weights are fetched once for each panel. */
    MIN_PANEL_ROWS = 32,
    MAX_PANEL_ROWS = 100,
    SHARED_BLOCKS = 4,
    MAX_STEPS_IN_REGISTERS = 8, /* A longer formula is not worth a copy for each row of a tile. */
    SHORT_SUM_STEPS = 256       /* Nor is any, after more products than this. */
};

typedef npuc_gemm_wide_params parameters;

typedef struct planned_gemm {
    npuc_cpu_lowering *lowering;
    const npuc_wide_product *product;
    npuc_wide_weights weights; /* if they are packed */
    int64_t rows;              /* of one group */
    parameters p;
    npuc_cpu_step step;
} planned_gemm;

static int32_t step_elements(const parameters *p)
{
    return p->arithmetic == NPUC_WIDE_INTEGERS ? NPUC_DEPTH_WORDS : 1;
}

static int32_t count_blocks(const parameters *p)
{
    return p->blocks * p->y_phases.count * p->x_phases.count;
}

/* Result `o` takes tap `t` of input `i` if o + pad = i * stride + t * dilation. So the results with one
 * remainder modulo the stride are an ordinary convolution, whose taps source_tap finds. */
static npuc_wide_phases split_into_phases(npuc_q8_axis *axis)
{
    npuc_wide_phases phases = {axis->stride, axis->pad_before % axis->stride, axis->output};
    int32_t window = (axis->window - 1) * axis->dilation / axis->stride + 1;
    *axis = (npuc_q8_axis){.input = axis->input,
                           .output = (int32_t)npuc_ceil_div(axis->output + phases.cropped, axis->stride),
                           .window = window,
                           .stride = 1,
                           .dilation = 1,
                           .pad_before = window - 1 - axis->pad_before / axis->stride};
    return phases;
}

/* Returns -1 for a tap that is 0. */
static int32_t source_tap(const npuc_q8_axis *transposed, int32_t window, int32_t phase, int32_t tap)
{
    int32_t distance = phase + (window - 1 - tap) * transposed->stride;
    return distance % transposed->dilation == 0 && distance / transposed->dilation < transposed->window
               ? distance / transposed->dilation
               : -1;
}

static bool is_one_pixel(const npuc_q8_axis *axis)
{
    return axis->window == 1 && axis->pad_before == 0 &&
           (int64_t)(axis->output - 1) * axis->stride < axis->input;
}

static void describe_image(planned_gemm *g)
{
    const npuc_q8_image *image = &g->product->image;
    parameters *p = &g->p;
    p->y = image->y;
    p->x = image->x;
    if (g->product->node->op == NPUC_OP_CONV_TRANSPOSE) {
        p->y_phases = split_into_phases(&p->y);
        p->x_phases = split_into_phases(&p->x);
    }
    g->rows = (int64_t)image->batches * p->y.output * p->x.output;
    p->pixel_stride = image->channels;
    p->group_columns = p->outputs;
    p->input_groups = (npuc_index_map){1, {{1, 0, p->inputs}}};
    p->has_windows = !is_one_pixel(&p->y) || !is_one_pixel(&p->x);

    int64_t line = (int64_t)p->x.input * image->channels;
    int64_t strides[] = {line * p->y.input, line * p->y.stride, (int64_t)image->channels * p->x.stride};
    npuc_type pixels = {.rank = 3, .dims = {image->batches, p->y.output, p->x.output}};
    if (!p->has_windows)
        p->input_rows = npuc_index_map_make(&pixels, strides, npuc_axes_between(0, pixels.rank));
}

/* The kernel reads weights along their columns, so any others are transposed first. */
static npuc_status place_varying_weights(planned_gemm *g, npuc_strided *weights)
{
    npuc_cpu_place *place = &g->step.args[NPUC_WIDE_WEIGHTS];
    NPUC_TRY(npuc_strided_place(g->lowering, weights, place));
    if (weights->strides[weights->type.rank - 1] == 1 || g->p.outputs == 1)
        return NPUC_OK;
    npuc_movement movement = {.node = g->product->node,
                              .from = *weights,
                              .from_place = *place,
                              .to = npuc_strided_dense(NULL, &weights->type)};
    NPUC_TRY(npuc_cpu_place_temporary(g->lowering, npuc_type_bytes(&weights->type), &movement.to_place));
    *weights = movement.to;
    *place = movement.to_place;
    return npuc_movement_emit(g->lowering, &movement);
}

/* Each matrix of weights makes a group. With only one, all the batches are its rows. */
static npuc_status describe_matrices(planned_gemm *g)
{
    const npuc_type *result = &g->product->node->type;
    npuc_strided weights = g->product->weights;
    parameters *p = &g->p;
    int last = result->rank - 1;
    unsigned batch_axes =
        npuc_type_product(&weights.type, 0, weights.type.rank - 2) > 1 ? npuc_axes_between(0, last - 1) : 0;
    unsigned row_axes = npuc_axes_between(0, last) & ~batch_axes;
    g->rows = npuc_axes_product(result, row_axes);
    p->y.window = p->x.window = 1;
    p->groups = (int32_t)npuc_axes_product(result, batch_axes);
    p->group_lines = (int32_t)g->rows;
    p->input_groups = npuc_index_map_make(result, g->product->input.strides, batch_axes);
    p->input_rows = npuc_index_map_make(result, g->product->input.strides, row_axes);
    if (g->product->packs_weights)
        return NPUC_OK;
    NPUC_TRY(place_varying_weights(g, &weights));
    p->weight_groups = npuc_index_map_make(result, weights.strides, batch_axes);
    p->weight_step_stride = (int32_t)weights.strides[weights.type.rank - 2];
    return NPUC_OK;
}

static void choose_tiling(planned_gemm *g)
{
    const npuc_cpu_tuning *tuning = g->lowering->tuning;
    parameters *p = &g->p;
    p->steps = (int32_t)npuc_ceil_div((int64_t)p->inputs * p->y.window * p->x.window, step_elements(p));
    int64_t sum_bytes = p->steps * (int64_t)sizeof(float);
    int64_t row_stride_bytes = p->input_rows.terms[0].stride * (int64_t)sizeof(float);
    p->gathers = p->has_windows || p->arithmetic == NPUC_WIDE_INTEGERS || p->input.dtype != NPUC_F32 ||
                 !npuc_index_map_is_linear(&p->input_rows) || llabs(row_stride_bytes) > INT32_MAX;
    p->row_bytes = p->gathers ? npuc_cpu_spread(sum_bytes) : (int32_t)row_stride_bytes;

    /* Without a fused multiply-add, each product takes a register too. */
    int64_t sums = npuc_wide_tile_sums(g->lowering);
    sums -= p->arithmetic != NPUC_WIDE_FUSED && sums > 2;
    int64_t vectors =
        npuc_clamp(sums / npuc_min(g->rows, NPUC_WIDE_MAX_TILE_ROWS - 1), 1, NPUC_WIDE_MAX_TILE_VECTORS);
    vectors = npuc_min(vectors, npuc_ceil_div(p->outputs, NPUC_LANES));
    int64_t blocks = npuc_ceil_div(p->outputs, vectors * NPUC_LANES);
    bool has_few_weights = blocks * vectors * p->steps * NPUC_VECTOR_BYTES <= tuning->far_bytes / 4;
    int64_t wanted_rows =
        npuc_min(has_few_weights ? MIN_PANEL_ROWS : MAX_PANEL_ROWS, 2 * tuning->far_bytes / sum_bytes);
    p->tiling = npuc_wide_cut_rows(g->rows, sums / vectors,
                                   npuc_clamp(tuning->near_bytes / sum_bytes, wanted_rows, MAX_PANEL_ROWS));
    p->tiling.vectors = (int32_t)vectors;
    p->blocks = (int32_t)blocks;
}

typedef struct filter_sums {
    int64_t numbers, magnitudes;
} filter_sums;

static filter_sums sum_filter(const planned_gemm *g, int64_t first)
{
    filter_sums sums = {0};
    for (int64_t input = 0; input < g->product->inputs; input++) {
        for (int64_t tap = 0; tap < g->product->taps; tap++) {
            int64_t at = first + input * g->weights.input_stride + tap;
            int64_t weight = g->weights.dtype == NPUC_I8 ? ((const int8_t *)g->weights.data)[at]
                                                         : ((const int16_t *)g->weights.data)[at];
            sums.numbers += weight;
            sums.magnitudes += llabs(weight);
        }
    }
    return sums;
}

static bool could_overflow(const planned_gemm *g)
{
    const npuc_dtype_info *input = npuc_dtype_describe(g->p.input.dtype);
    int64_t span = npuc_max(input->max - g->p.input.zero_point, g->p.input.zero_point - input->min);
    for (int64_t output = 0; output < (int64_t)g->p.groups * g->p.outputs; output++)
        if (span * sum_filter(g, output * g->weights.output_stride).magnitudes > INT32_MAX)
            return true;
    return false;
}

/* The kernel multiplies the integers as it has gathered them, so their zero point is taken off here, once. */
static void write_offset(const planned_gemm *g, int64_t first, uint8_t *header, int32_t lane)
{
    const npuc_wide_source *input = &g->p.input;
    int64_t zero_point = input->zero_point + (input->dtype == NPUC_U16 ? INT16_MIN : 0);
    int64_t offset = -zero_point * sum_filter(g, first).numbers;
    if (g->p.is_chunked)
        ((double *)header)[lane] = (double)offset;
    else
        ((uint32_t *)header)[lane] = (uint32_t)offset;
}

static void pack_filter(const planned_gemm *g, int64_t first, int32_t phase, uint8_t *lane)
{
    const parameters *p = &g->p;
    const npuc_q8_image *image = &g->product->image;
    int64_t size = (int64_t)npuc_dtype_size(g->weights.dtype), depth = step_elements(p),
            stride = g->weights.input_stride;
    for (int32_t tap = 0; tap < p->y.window * p->x.window; tap++) {
        int32_t y = 0, x = tap;
        if (g->product->node->op == NPUC_OP_CONV_TRANSPOSE) {
            y = source_tap(&image->y, p->y.window, phase / p->x_phases.count, tap / p->x.window);
            x = source_tap(&image->x, p->x.window, phase % p->x_phases.count, tap % p->x.window);
        }
        for (int64_t input = 0; input < depth && y >= 0 && x >= 0; input++) {
            int64_t element = (int64_t)tap * p->inputs + input;
            npuc_wide_weights_copy(&g->weights, first + input * stride + y * image->x.window + x,
                                   depth * stride,
                                   lane + (element / depth * p->weight_step_stride + element % depth) * size,
                                   p->weight_step_stride, npuc_ceil_div(p->inputs - input, depth));
        }
    }
}

static npuc_status pack_weights(planned_gemm *g)
{
    parameters *p = &g->p;
    int64_t size = (int64_t)npuc_dtype_size(g->weights.dtype),
            width = (int64_t)p->tiling.vectors * NPUC_LANES;
    bool is_integer = p->arithmetic == NPUC_WIDE_INTEGERS;
    p->weights = (npuc_wide_source){g->weights.dtype, 0, 1};
    p->is_chunked = is_integer && could_overflow(g);
    p->weight_header_bytes =
        (int32_t)(!is_integer ? 0 : width * (int64_t)(p->is_chunked ? sizeof(double) : sizeof(int32_t)));
    p->weight_step_stride = (int32_t)width * step_elements(p);
    int64_t block_bytes =
        npuc_round_up(p->weight_header_bytes + size * p->weight_step_stride * p->steps, NPUC_VECTOR_BYTES);
    p->weight_block_stride = (int32_t)(block_bytes / size);
    p->weight_groups = (npuc_index_map){
        p->groups > 1, {{1, 0, p->groups > 1 ? p->weight_block_stride * count_blocks(p) : 0}}};

    void *bytes;
    NPUC_TRY(npuc_cpu_reserve_constant(g->lowering, (size_t)(block_bytes * count_blocks(p) * p->groups),
                                       &g->step.args[NPUC_WIDE_WEIGHTS], &bytes));
    for (int64_t block = 0; block < (int64_t)count_blocks(p) * p->groups; block++) {
        uint8_t *header = (uint8_t *)bytes + block * block_bytes;
        int64_t first_output = block % p->blocks * width, group = block / count_blocks(p);
        for (int32_t lane = 0; lane < width && first_output + lane < p->outputs; lane++) {
            int64_t first =
                group * g->weights.group_stride + (first_output + lane) * g->weights.output_stride;
            if (is_integer)
                write_offset(g, first, header, lane);
            pack_filter(g, first, (int32_t)(block % count_blocks(p) / p->blocks),
                        header + p->weight_header_bytes + lane * step_elements(p) * size);
        }
    }
    return NPUC_OK;
}

static void choose_prefetches(planned_gemm *g)
{
    parameters *p = &g->p;
    int64_t far_bytes = g->lowering->tuning->far_bytes,
            result_bytes = (int64_t)npuc_type_bytes(&g->product->node->type);
    p->prefetches_weights = far_bytes > 0 && g->product->packs_weights &&
                            (int64_t)p->steps * p->blocks * NPUC_VECTOR_BYTES > far_bytes / 4;
    p->prefetches_results =
        far_bytes > 0 && p->blocks > 1 && result_bytes > far_bytes / 2 && count_blocks(p) == p->blocks;
    for (int32_t i = 0; i < NPUC_FORMULA_MAX_TENSORS && p->prefetches_results; i++)
        if (p->formula.tensors[i].lines.count > 0 && p->formula.tensors[i].column_stride > 0)
            p->prefetched_tensor = i + 1;
}

static void plan_step(planned_gemm *g)
{
    parameters *p = &g->p;
    const npuc_wide_tiling *tiling = &p->tiling;
    int64_t step_bytes = (int64_t)tiling->vectors * NPUC_VECTOR_BYTES;
    p->stages_weights = !g->product->packs_weights ||
                        p->weights.dtype != (p->arithmetic == NPUC_WIDE_INTEGERS ? NPUC_I16 : NPUC_F32);
    p->finishes_in_registers = !p->is_chunked && count_blocks(p) == p->blocks &&
                               p->steps <= SHORT_SUM_STEPS && p->formula.step_count <= MAX_STEPS_IN_REGISTERS;
    p->sums_at = p->is_chunked ? (int32_t)(2 * tiling->rows * step_bytes) : 0;
    p->panel_at = p->sums_at +
                  (p->finishes_in_registers ? 0 : (int32_t)(tiling->panel_tiles * tiling->rows * step_bytes));
    p->weights_at =
        p->panel_at + (p->gathers ? tiling->panel_tiles * tiling->rows * p->row_bytes + NPUC_VECTOR_BYTES
                                  : 0); /* Gathering may overrun. */
    choose_prefetches(g);

    int64_t blocks = (int64_t)p->groups * count_blocks(p);
    g->step.spec = (npuc_kernel_spec){
        .name = "gemm_wide",
        .params = p,
        .params_size = sizeof *p,
        .work_items = (uint32_t)(blocks * npuc_ceil_div(tiling->count, tiling->panel_tiles)),
        .scratch_bytes = (uint32_t)(p->weights_at + (p->stages_weights ? p->steps * step_bytes : 0))};
    g->step.cost_cycles = (uint64_t)(blocks * g->rows * p->steps * tiling->vectors);
    g->step.shared_items = p->gathers ? (uint32_t)npuc_min(count_blocks(p), SHARED_BLOCKS) : 0;
}

npuc_status npuc_wide_lower_gemm(npuc_cpu_lowering *lowering, const npuc_wide_product *product,
                                 const npuc_schedule *schedule)
{
    planned_gemm g = {.lowering = lowering,
                      .product = product,
                      .p = {.arithmetic = product->arithmetic,
                            .input = npuc_wide_product_source(product, 0),
                            .groups = product->groups,
                            .inputs = product->inputs,
                            .outputs = product->outputs,
                            .y_phases.count = 1,
                            .x_phases.count = 1,
                            .formula = schedule->params.formula},
                      .step.node = product->node};
    if (product->node->op == NPUC_OP_MATMUL)
        NPUC_TRY(describe_matrices(&g));
    else
        describe_image(&g);
    choose_tiling(&g);
    if (product->packs_weights) {
        NPUC_TRY(npuc_wide_weights_read(lowering, product, &g.weights));
        NPUC_TRY(pack_weights(&g));
    } else {
        g.p.weights = npuc_wide_product_source(product, 1);
        g.p.weight_block_stride = g.p.tiling.vectors * NPUC_LANES;
    }
    plan_step(&g);
    NPUC_TRY(npuc_strided_place(lowering, &product->input, &g.step.args[NPUC_WIDE_INPUT]));
    return npuc_schedule_emit(lowering, schedule, &g.step);
}
