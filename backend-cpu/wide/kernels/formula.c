/* Elementwise operators, reductions and softmax, fused. Each reduction is one pass over a run of vectors,
 * which stays in the cache for the next. Sums are taken in double, in an order that the shape alone decides.
 */
#if defined(__AVX2__) || defined(__aarch64__)
#define SIDE_BY_SIDE 2
#endif
#include "backend-cpu/wide/kernels/formula.h"

typedef npuc_formula_params parameters;

enum {
    MAX_FLOAT_TERMS = 256
};

typedef struct total {
    doubles16 sums;
    f32x16 reals;
} total;

INLINE bool is_sum(int32_t ending)
{
    return ending <= NPUC_ENDING_POSITIVE_SUM;
}

/* A few terms of one sign lose little in float32. */
INLINE bool needs_doubles(const parameters *p, int32_t ending)
{
    int32_t terms = p->depths > 0 ? p->depths : p->columns / NPUC_LANES;
    return is_sum(ending) && (ending != NPUC_ENDING_POSITIVE_SUM || terms > MAX_FLOAT_TERMS);
}

INLINE float neutral_element(int32_t ending)
{
    return is_sum(ending) ? 0 : ending == NPUC_ENDING_MIN ? INFINITE : -INFINITE;
}

INLINE f32x16 combine(int32_t ending, f32x16 a, f32x16 b)
{
    if (is_sum(ending))
        return a + b;
    return ending == NPUC_ENDING_MIN   ? MINIMUM(a, b)
           : ending == NPUC_ENDING_MAX ? MAXIMUM(a, b)
                                       : RAISE_TO(a, b);
}

/* Leaves out the lanes past the end of the run. */
LATE void accumulate(const parameters *p, int32_t ending, total *so_far, const f32x16 *operand, size_t vector)
{
    f32x16 reals = *operand;
    size_t length = p->depths > 0 ? (size_t)p->depths * NPUC_LANES : (size_t)p->columns;
    if (length % (SIDE_BY_SIDE * NPUC_LANES) != 0 && vector >= length / NPUC_LANES) {
        __asm__ volatile(""); /* This is rare, so it is to stay a branch. */
        reals = LANE_NUMBERS < (int32_t)(length - vector * NPUC_LANES) ? reals : neutral_element(ending);
    }
    if (needs_doubles(p, ending))
        so_far->sums += CONVERT(doubles16, reals);
    else
        so_far->reals = combine(ending, so_far->reals, reals);
}

#define SWAP_4(from, distance) \
    (from) ^ (distance), ((from) + 1) ^ (distance), ((from) + 2) ^ (distance), ((from) + 3) ^ (distance)
#define SWAP(v, distance)                                                                        \
    __builtin_shufflevector(v, v, SWAP_4(0, distance), SWAP_4(4, distance), SWAP_4(8, distance), \
                            SWAP_4(12, distance))

LATE void conclude(const parameters *p, int32_t ending, const total *so_far, lanes *out_result)
{
    doubles16 sums = so_far->sums;
    f32x16 reals = so_far->reals;
    if (p->depths > 0) {
        sums = ending == NPUC_ENDING_MEAN ? sums / (double)p->depths : sums;
        UNROLLED_FOR (int32_t part = 0; part < SIDE_BY_SIDE; part++)
            PART(out_result, part) = needs_doubles(p, ending) ? CONVERT(f32x16, sums) : reals;
    } else if (needs_doubles(p, ending)) {
        typedef VECTOR(4, double) doubles4;
        doubles4 four = (sums.lo + sums.hi).lo + (sums.lo + sums.hi).hi;
        double sum = (four[0] + four[2]) + (four[1] + four[3]);
        *out_result = (float)(ending == NPUC_ENDING_MEAN ? sum / p->columns : sum);
    } else {
        reals = combine(ending, reals, SWAP(reals, 8));
        reals = combine(ending, reals, SWAP(reals, 4));
        reals = combine(ending, reals, SWAP(reals, 2));
        *out_result = combine(ending, reals, SWAP(reals, 1))[0];
    }
}

/* A place beyond the run takes its last vector once more. */
INLINE void find_positions(const parameters *p, const position *start, size_t first, size_t vector_count,
                           position *out_at)
{
    UNROLLED_FOR (size_t part = 0; part < SIDE_BY_SIDE; part++) {
        size_t vector = part == 0 || first + part < vector_count ? first + part : vector_count - 1;
        out_at[part] = *start;
        out_at[part].column += p->depths > 0 ? 0 : vector * NPUC_LANES;
        out_at[part].depth = vector;
        out_at[part].kept += vector * sizeof(f32x16);
    }
}

INLINE void run_pass(const parameters *p, const npuc_formula_pass *pass, lanes *values, const position *start,
                     size_t vector_count)
{
    const npuc_formula *formula = &p->formula;
    const f32x16 *operand = &PART(&values[pass->operand], 0);
    size_t columns = p->spreads_lanes ? NPUC_LANES : (size_t)p->columns;
    position at[SIDE_BY_SIDE];
    find_positions(p, start, 0, 1, at);
    run_steps(formula, pass->first, pass->loop_first, values, at);
    if (pass->ending == NPUC_ENDING_STORE_ONE) {
        store_result(formula, at, operand, at->column, p->depths > 0 ? columns : 1);
        return;
    }
    total so_far = {0, neutral_element(pass->ending)};
    ROLLED_FOR (size_t vector = 0; vector < vector_count; vector += SIDE_BY_SIDE) {
        find_positions(p, start, vector, vector_count, at);
        run_steps(formula, pass->loop_first, pass->end, values, at);
        UNROLLED_FOR (size_t part = 0; part < SIDE_BY_SIDE; part++) {
            if (pass->ending == NPUC_ENDING_STORE)
                store_result(formula, &at[part], &operand[part], at[part].column, columns);
            else
                accumulate(p, pass->ending, &so_far, &operand[part], vector + part);
        }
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
        if (p->spreads_lanes)
            column = lesser(column, p->columns - NPUC_LANES);
        position start = {.args = args, .line = item / line_runs, .column = (size_t)column, .kept = scratch};
        size_t vector_count = p->depths > 0
                                  ? (size_t)p->depths
                                  : count_parts(lesser(p->run_columns, p->columns - column), NPUC_LANES);
        lanes values[NPUC_FORMULA_MAX_VALUES];
        UNROLLED_FOR (int32_t i = 0; i < p->pass_count; i++)
            run_pass(p, &p->passes[i], values, &start, vector_count);
    }
}
