/* backend-cpu/wide/kernels/formula.h: runs a formula. This reads like an interpreter, but the steps are
 * constants to the code generator, which leaves straight code on registers. Every kernel runs a step by the
 * same code, so fusion changes no bit. */
#ifndef NPUC_BACKEND_CPU_WIDE_KERNELS_FORMULA_H
#define NPUC_BACKEND_CPU_WIDE_KERNELS_FORMULA_H

#include "backend-cpu/wide/kernels/functions.h"

/* Where the 16 elements in hand lie. */
typedef struct position {
    void *const *args;
    uint32_t line;
    size_t column, depth;
    uint8_t *kept; /* their place in a run at the start of the scratch memory */
} position;

INLINE uint8_t *locate(const npuc_formula_tensor *tensor, const position *at)
{
    ptrdiff_t index = map_index(&tensor->lines, at->line) + (ptrdiff_t)at->column * tensor->column_stride +
                      (ptrdiff_t)at->depth * tensor->depth_stride;
    return (uint8_t *)at->args[tensor->arg] + tensor->offset_bytes +
           index * (ptrdiff_t)dtype_bytes(tensor->dtype);
}

INLINE bool is_spread(const npuc_formula_tensor *tensor)
{
    return tensor->column_stride != 0 && tensor->column_stride != 1;
}

INLINE ptrdiff_t find_lane(const npuc_formula_tensor *tensor, int32_t lane)
{
    return (ptrdiff_t)lane * tensor->column_stride * (ptrdiff_t)dtype_bytes(tensor->dtype);
}

INLINE f32x16 load_tensor(const npuc_formula_tensor *tensor, const position *at)
{
    const uint8_t *from = locate(tensor, at);
    if (!is_spread(tensor))
        return load_reals(tensor->dtype, from, tensor->column_stride == 0);
    f32x16 reals;
    UNROLLED_FOR (int32_t lane = 0; lane < NPUC_LANES; lane++)
        reals[lane] = load_reals(tensor->dtype, from + find_lane(tensor, lane), true)[0];
    return reals;
}

INLINE lanes apply_to_one(int32_t op, lanes a)
{
    switch (op) {
    case NPUC_FORMULA_NEG:
        return -a;
    case NPUC_FORMULA_ABS:
        return MAGNITUDE(a);
    case NPUC_FORMULA_ROUND:
        return nearest_integer(a);
    case NPUC_FORMULA_TRUNCATE:
        return CONVERT(lanes, CONVERT(lane_integers, a));
    case NPUC_FORMULA_SQRT:
        return __builtin_elementwise_sqrt(a);
    case NPUC_FORMULA_EXP:
        return exp_lanes(a);
    case NPUC_FORMULA_DECAY:
        return decay_lanes(a);
    case NPUC_FORMULA_EXPM1:
        return expm1_lanes(a);
    case NPUC_FORMULA_LOG:
        return log_lanes(a);
    case NPUC_FORMULA_SIGMOID:
        return sigmoid_lanes(a);
    case NPUC_FORMULA_TANH:
        return tanh_lanes(a);
    case NPUC_FORMULA_SOFTPLUS:
        return softplus_lanes(a);
    default:
        return erf_lanes(a);
    }
}

INLINE lanes apply_to_two(int32_t op, lanes a, lanes b)
{
    const lanes yes = 1, no = 0;
    switch (op) {
    case NPUC_FORMULA_ADD:
        return a + b;
    case NPUC_FORMULA_SUB:
        return a - b;
    case NPUC_FORMULA_MUL:
        return a * b;
    case NPUC_FORMULA_DIV:
        return a / b;
    case NPUC_FORMULA_MIN:
        return MINIMUM(a, b);
    case NPUC_FORMULA_MAX:
        return MAXIMUM(a, b);
    case NPUC_FORMULA_LOWER:
        return LOWER_TO(a, b);
    case NPUC_FORMULA_RAISE:
        return RAISE_TO(a, b);
    case NPUC_FORMULA_EQUAL:
        return a == b ? yes : no;
    case NPUC_FORMULA_LESS:
        return a < b ? yes : no;
    default:
        return a <= b ? yes : no;
    }
}

/* `at` has a position for each of the vectors that lie side by side. */
LATE void run_step(const npuc_formula *formula, const npuc_formula_step *step, lanes *values,
                   const position *at)
{
    lanes *result = &values[step->result];
    if (step->op == NPUC_FORMULA_LOAD) {
        UNROLLED_FOR (int32_t part = 0; part < SIDE_BY_SIDE; part++)
            PART(result, part) = load_tensor(&formula->tensors[step->a], &at[part]);
    } else if (step->op == NPUC_FORMULA_TO_F16 || step->op == NPUC_FORMULA_TO_BF16) {
        UNROLLED_FOR (int32_t part = 0; part < SIDE_BY_SIDE; part++) {
            f32x16 reals = PART(&values[step->a], part);
            PART(result, part) =
                step->op == NPUC_FORMULA_TO_F16 ? from_f16(to_f16(reals)) : round_to_bf16(reals);
        }
    } else if (step->op == NPUC_FORMULA_SCALAR) {
        *result = ((const float *)at->args[formula->constants_arg])[step->a];
    } else if (step->op == NPUC_FORMULA_KEEP) {
        /* NOLINTBEGIN(clang-analyzer-core.NullDereference): a product has one pass, so keeps nothing */
        STORE(lanes, at->kept + step->a, *result);
    } else if (step->op == NPUC_FORMULA_FETCH) {
        *result = LOAD(lanes, at->kept + step->a);
        /* NOLINTEND(clang-analyzer-core.NullDereference) */
    } else if (step->op < NPUC_FORMULA_ADD) {
        *result = apply_to_one(step->op, values[step->a]);
    } else if (step->op < NPUC_FORMULA_SELECT) {
        *result = apply_to_two(step->op, values[step->a], values[step->b]);
    } else {
        *result = values[step->a] != 0 ? values[step->b] : values[step->c];
    }
}

INLINE void run_steps(const npuc_formula *formula, int32_t first, int32_t end, lanes *values,
                      const position *at)
{
    UNROLLED_FOR (int32_t i = first; i < end; i++)
        run_step(formula, &formula->steps[i], values, at);
}

/* Only the last vector of `total` columns can be short, so both sizes are constants. */
LATE void store_result(const npuc_formula *formula, const position *at, const f32x16 *reals, size_t first,
                       size_t total)
{
    uint8_t *to = locate(&formula->result, at);
    if (is_spread(&formula->result))
        UNROLLED_FOR (int32_t lane = 0; lane < NPUC_LANES; lane++)
            store_reals(formula->result.dtype, to + find_lane(&formula->result, lane), (*reals)[lane], 1);
    else if (total % NPUC_LANES == 0 || (total > NPUC_LANES && total - first >= NPUC_LANES))
        store_reals(formula->result.dtype, to, *reals, NPUC_LANES);
    else
        store_reals(formula->result.dtype, to, *reals, total % NPUC_LANES);
}

/* Runs a product's formula on its sums for the channels from `first` on, of `total`, and stores the result.
 */
INLINE void finish_sums(const npuc_formula *formula, const position *at, f32x16 sums, size_t first,
                        size_t total)
{
    lanes values[NPUC_FORMULA_MAX_VALUES];
    PART(values, 0) = sums;
    run_steps(formula, 0, formula->step_count, values, at);
    store_result(formula, at, &PART(&values[formula->result_value], 0), first, total);
}

#endif
