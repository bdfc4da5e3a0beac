/* Elementwise operators, reductions and softmax, fused. Each reduction is one pass over a run of vectors,
 * which stays in the cache for the next. Sums are taken in double, in an order that the shape alone decides.
 */
#include "backend-cpu/wide/kernels/formula.h"

typedef npuc_formula_params parameters;

typedef struct total {
    doubles16 sums;
    f32x16 extremes;
} total;

INLINE bool is_sum(int32_t ending)
{
    return ending == NPUC_ENDING_SUM || ending == NPUC_ENDING_MEAN;
}

INLINE float neutral_element(int32_t ending)
{
    return is_sum(ending) ? 0 : ending == NPUC_ENDING_MIN ? INFINITE : -INFINITE;
}

INLINE f32x16 pick_extremes(int32_t ending, f32x16 a, f32x16 b)
{
    return ending == NPUC_ENDING_MIN   ? minimum(a, b)
           : ending == NPUC_ENDING_MAX ? maximum(a, b)
                                       : raise_to(a, b);
}

LATE void accumulate(const parameters *p, int32_t ending, total *so_far, const f32x16 *operand, size_t column)
{
    f32x16 reals = *operand;
    if (p->depths == 0 && p->columns % NPUC_LANES != 0)
        reals = LANE_NUMBERS < p->columns - (int32_t)column ? reals : neutral_element(ending);
    if (is_sum(ending))
        so_far->sums += CONVERT(doubles16, reals);
    else
        so_far->extremes = pick_extremes(ending, so_far->extremes, reals);
}

#define SWAP_4(from, distance) \
    (from) ^ (distance), ((from) + 1) ^ (distance), ((from) + 2) ^ (distance), ((from) + 3) ^ (distance)
#define SWAP(v, distance)                                                                        \
    __builtin_shufflevector(v, v, SWAP_4(0, distance), SWAP_4(4, distance), SWAP_4(8, distance), \
                            SWAP_4(12, distance))

LATE void conclude(const parameters *p, int32_t ending, const total *so_far, f32x16 *out_result)
{
    doubles16 sums = so_far->sums;
    f32x16 extremes = so_far->extremes;
    if (p->depths > 0) {
        sums = ending == NPUC_ENDING_MEAN ? sums / (double)p->depths : sums;
        *out_result = is_sum(ending) ? CONVERT(f32x16, sums) : extremes;
    } else if (is_sum(ending)) {
        typedef VECTOR(4, double) doubles4;
        doubles4 four = (sums.lo + sums.hi).lo + (sums.lo + sums.hi).hi;
        double sum = (four[0] + four[2]) + (four[1] + four[3]);
        *out_result = (float)(ending == NPUC_ENDING_MEAN ? sum / p->columns : sum);
    } else {
        extremes = pick_extremes(ending, extremes, SWAP(extremes, 8));
        extremes = pick_extremes(ending, extremes, SWAP(extremes, 4));
        extremes = pick_extremes(ending, extremes, SWAP(extremes, 2));
        *out_result = pick_extremes(ending, extremes, SWAP(extremes, 1))[0];
    }
}

INLINE void run_pass(const parameters *p, const npuc_formula_pass *pass, f32x16 *values, position start,
                     size_t vector_count)
{
    const npuc_formula *formula = &p->formula;
    run_steps(formula, pass->first, pass->loop_first, values, &start);
    if (pass->ending == NPUC_ENDING_STORE_ONE) {
        store_tensor(formula->result.dtype, locate(&formula->result, &start), &values[pass->operand],
                     start.column, p->depths > 0 ? (size_t)p->columns : 1);
        return;
    }
    total so_far = {0, neutral_element(pass->ending)};
    position at = start;
    ROLLED_FOR (size_t vector = 0; vector < vector_count; vector++) {
        at.column = start.column + (p->depths > 0 ? 0 : vector * NPUC_LANES);
        at.depth = vector;
        at.kept = start.kept + vector * sizeof(f32x16);
        run_steps(formula, pass->loop_first, pass->end, values, &at);
        if (pass->ending == NPUC_ENDING_STORE)
            store_tensor(formula->result.dtype, locate(&formula->result, &at), &values[pass->operand],
                         at.column, (size_t)p->columns);
        else
            accumulate(p, pass->ending, &so_far, &values[pass->operand], at.column);
    }
    if (pass->ending != NPUC_ENDING_STORE)
        conclude(p, pass->ending, &so_far, &values[pass->result]);
}

npuc_kernel npuc_kernel_formula;

void npuc_kernel_formula(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const parameters *p = params;
    uint32_t line_runs = count_parts(p->columns, p->run_columns);
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        int32_t column = (int32_t)(item % line_runs) * p->run_columns;
        position start = {.args = args, .line = item / line_runs, .column = (size_t)column, .kept = scratch};
        size_t vector_count = p->depths > 0
                                  ? (size_t)p->depths
                                  : count_parts(lesser(p->run_columns, p->columns - column), NPUC_LANES);
        f32x16 values[NPUC_FORMULA_MAX_VALUES];
        UNROLLED_FOR (int32_t i = 0; i < p->pass_count; i++)
            run_pass(p, &p->passes[i], values, start, vector_count);
    }
}
