/* Any convolution, transposed convolution or matrix product of floats or 16-bit integers, as a matrix
 * product. A panel of rows stays in the cache while each block of columns is computed, and the next block's
 * weights are fetched meanwhile. */
#include "backend-cpu/wide/kernels/formula.h"
#include "backend-cpu/wide/kernels/gather.h"

/* One block of columns, for the rows of one panel. */
typedef struct block_job {
    void *const *args;
    uint8_t *scratch;
    f32x16 *sums; /* of the tile in hand */
    const uint8_t *header;
    uint32_t group, phase;
    int32_t first_column;
    wide_operands operands;
} block_job;

INLINE int32_t count_phases(const parameters *p)
{
    return p->y_phases.count * p->x_phases.count;
}

/* Returns false for a pixel that a transposed convolution crops. */
INLINE bool find_result(const parameters *p, const block_job *job, size_t row, position *out_at)
{
    *out_at = (position){.args = job->args,
                         .line = job->group * p->group_lines + (uint32_t)row,
                         .column = job->group * p->group_columns + job->first_column};
    if (count_phases(p) == 1)
        return true;
    const npuc_wide_phases *ys = &p->y_phases, *xs = &p->x_phases;
    uint32_t line = (uint32_t)row / p->x.output, batch = line / p->y.output;
    uint32_t y = line % p->y.output * ys->count + job->phase / xs->count - ys->cropped;
    uint32_t x = (uint32_t)row % p->x.output * xs->count + job->phase % xs->count - xs->cropped;
    out_at->line = (batch * ys->output + y) * xs->output + x;
    return y < (uint32_t)ys->output && x < (uint32_t)xs->output;
}

INLINE void finish_vector(const parameters *p, const block_job *job, size_t row, int32_t vector, f32x16 sums)
{
    position at;
    int32_t first = job->first_column + vector * NPUC_LANES;
    if (!find_result(p, job, row, &at) || (p->tiling.vectors > 1 && first >= p->outputs))
        return;
    at.column += (size_t)vector * NPUC_LANES;
    if (p->arithmetic == NPUC_WIDE_INTEGERS && !p->is_chunked)
        sums = CONVERT(f32x16, BITS(i32x16, sums));
    finish_sums(&p->formula, &at, sums, (size_t)first, (size_t)p->outputs);
}

/* A row is a cache line or more from the next, which is too far apart for the hardware to foresee. */
INLINE void prefetch_results(const parameters *p, const block_job *job, size_t first_row, int32_t rows)
{
    UNROLLED_FOR (int32_t row = 0; row < rows; row++) {
        position at;
        find_result(p, job, first_row + row, &at);
        __builtin_prefetch(locate(&p->formula.result, &at));
        if (p->prefetched_tensor > 0)
            __builtin_prefetch(locate(&p->formula.tensors[p->prefetched_tensor - 1], &at));
    }
}

/* Sums that could overflow int32 are moved to doubles, in which they stay exact, every so many steps. */
INLINE void multiply_in_chunks(const parameters *p, const block_job *job, int32_t rows)
{
    int32_t vectors = p->tiling.vectors;
    doubles16 *totals = (doubles16 *)job->scratch;
    ROLLED_FOR (int32_t i = 0; i < rows * vectors; i++)
        totals[i] = ((const doubles16 *)job->header)[i % vectors];

    wide_operands operands = job->operands;
    ROLLED_FOR (int32_t first = 0; first < p->steps; first += NPUC_WIDE_CHUNK_STEPS) {
        wide_row sums[NPUC_WIDE_MAX_TILE_ROWS] = {0};
        vacate_registers();
        multiply_wide_tile(p->arithmetic, rows, vectors, &operands,
                           lesser(NPUC_WIDE_CHUNK_STEPS, p->steps - first), sums);
        UNROLLED_FOR (int32_t i = 0; i < rows * vectors; i++)
            totals[i] += CONVERT(doubles16, BITS(i32x16, sums[i / vectors][i % vectors]));
        operands.activations += NPUC_WIDE_CHUNK_STEPS * sizeof(float);
        operands.weights += NPUC_WIDE_CHUNK_STEPS * vectors * sizeof(f32x16);
        operands.upcoming += NPUC_WIDE_CHUNK_STEPS * operands.upcoming_step_bytes;
    }
    ROLLED_FOR (int32_t i = 0; i < rows * vectors; i++)
        job->sums[i] = CONVERT(f32x16, totals[i]);
}

/* Finishes the sums, or leaves them in the scratch memory. */
INLINE void compute_tile(const parameters *p, const block_job *job, size_t first_row, int32_t rows)
{
    if (p->prefetches_results)
        prefetch_results(p, job, first_row, rows);
    if (p->is_chunked) {
        multiply_in_chunks(p, job, rows);
        return;
    }
    int32_t vectors = p->tiling.vectors;
    wide_row sums[NPUC_WIDE_MAX_TILE_ROWS];
    vacate_registers();
    UNROLLED_FOR (int32_t i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] =
            p->weight_header_bytes > 0 ? ((const f32x16 *)job->header)[i % vectors] : 0;
    multiply_wide_tile(p->arithmetic, rows, vectors, &job->operands, (size_t)p->steps, sums);
    if (p->finishes_in_registers)
        UNROLLED_FOR (int32_t i = 0; i < rows * vectors; i++)
            finish_vector(p, job, first_row + i / vectors, i % vectors, sums[i / vectors][i % vectors]);
    else
        UNROLLED_FOR (int32_t i = 0; i < rows * vectors; i++)
            job->sums[i] = sums[i / vectors][i % vectors];
}

INLINE void prepare_block(const parameters *p, block_job *job, uint32_t block)
{
    ptrdiff_t element_bytes = (ptrdiff_t)dtype_bytes(p->weights.dtype);
    ptrdiff_t start = map_index(&p->weight_groups, job->group) + (ptrdiff_t)block * p->weight_block_stride;
    job->phase = block / (uint32_t)p->blocks;
    job->first_column = (int32_t)(block % (uint32_t)p->blocks) * p->tiling.vectors * NPUC_LANES;
    job->header = (const uint8_t *)job->args[NPUC_WIDE_WEIGHTS] + start * element_bytes;
    job->operands.weights = job->header + p->weight_header_bytes;
    job->operands.upcoming = job->header + p->weight_block_stride * element_bytes;
    if (p->prefetches_weights)
        job->operands.upcoming_step_bytes =
            count_parts(p->weight_step_stride * element_bytes, p->tiling.panel_tiles);
    if (p->stages_weights) {
        stage_weights(p, (f32x16 *)(job->scratch + p->weights_at), job->operands.weights, job->first_column);
        job->operands.weights = job->scratch + p->weights_at;
    }
}

INLINE void multiply_block(const parameters *p, block_job *job, const panel *rows)
{
    const npuc_wide_tiling *tiling = &p->tiling;
    size_t row = rows->first_row;
    f32x16 *sums = job->sums = (f32x16 *)(job->scratch + p->sums_at);
    ROLLED_FOR (uint32_t tile = rows->first_tile; tile < rows->end_tile; tile++) {
        size_t height = (size_t)tiling->rows - !is_tall_tile(tiling, tile);
        if (is_tall_tile(tiling, tile))
            compute_tile(p, job, row, tiling->rows);
        else
            compute_tile(p, job, row, tiling->rows - 1);
        job->sums += height * tiling->vectors;
        row += height;
        job->operands.activations += (ptrdiff_t)height * p->row_bytes;
        job->operands.upcoming += p->steps * job->operands.upcoming_step_bytes;
    }
    /* One long loop hides the latency of a formula, and short ones do not. */
    if (!p->finishes_in_registers)
        ROLLED_FOR (size_t i = 0; i < rows->rows * tiling->vectors; i++)
            finish_vector(p, job, rows->first_row + i / tiling->vectors, (int32_t)(i % tiling->vectors),
                          sums[i]);
}

npuc_kernel npuc_kernel_gemm_wide;

void npuc_kernel_gemm_wide(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const parameters *p = params;
    uint32_t blocks = (uint32_t)(p->blocks * count_phases(p));
    uint32_t panels = count_parts(p->tiling.count, p->tiling.panel_tiles);
    uint8_t *gathered = (uint8_t *)scratch + p->panel_at;
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        block_job job = {
            .args = args, .scratch = scratch, .group = p->groups == 1 ? 0 : item / blocks / panels};
        panel rows = find_panel(&p->tiling, item / blocks % panels);
        const uint8_t *input =
            (const uint8_t *)args[NPUC_WIDE_INPUT] +
            map_index(&p->input_groups, job.group) * (ptrdiff_t)dtype_bytes(p->input.dtype);
        if (p->gathers && (item == begin || item % blocks == 0))
            gather_panel(p, gathered, input, &rows);
        job.operands.activations = p->gathers ? gathered : find_row(p, input, rows.first_row);
        job.operands.row_bytes = p->row_bytes;
        prepare_block(p, &job, item % blocks);
        multiply_block(p, &job, &rows);
    }
}
